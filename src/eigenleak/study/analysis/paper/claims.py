"""The paper's four claims, each judged on cohort means by the 95% interval of a paired difference."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from eigenleak.study.analysis.estimable import NOT_ESTIMABLE, Row, add_note, estimable, new_row
from eigenleak.study.analysis.groups import ModelGroup
from eigenleak.study.analysis.metrics import AUC, GAP, LOG_ALPHA_NORM, LOOSE_TPR, STABLE_RANK, STRICT_TPR
from eigenleak.study.analysis.paper.classifiers import MAIN_THRESHOLD, require_classes, roc_auc
from eigenleak.study.analysis.prediction.held_out import MIN_CLASS_COHORTS, cohort_errors, skill_gain
from eigenleak.study.analysis.prediction.predictors import CONSTANT, Predictor, architecture_splits, predict_held_out
from eigenleak.study.analysis.resampling import MIN_COHORTS, blank, estimate, spearman


@dataclass(frozen=True)
class Comparison:
    figure: str
    wording: str
    measure: Callable[[Row, pd.DataFrame, str], None]
    """Fills a row's ``difference`` from the cohort means and the name of the attack's score."""


def claim_table(group: ModelGroup, scorings: list[str], primary_only: bool = False) -> pd.DataFrame:
    """One row a claim, comparison and scoring. A claim's first comparison is ``primary`` and decides it."""
    rows: list[Row] = []
    for claim, comparisons in CLAIMS.items():
        for position, comparison in enumerate(comparisons[:1] if primary_only else comparisons):
            for scoring in scorings:
                names = {"claim": claim, "comparison": comparison.wording, "primary": position == 0, "scoring": scoring}
                with new_row(rows, **names, verdict=NOT_ESTIMABLE, **blank("difference"), n=0) as row:
                    comparison.measure(row, group.means, f"{scoring}_{comparison.figure}")
                    row["verdict"] = verdict(row["difference_low"], row["difference_high"])
                    if row["difference_low"] == row["difference_high"]:
                        add_note(row, "the resamples all agree, so this interval understates the uncertainty")
    return pd.DataFrame(rows)


def verdict(low: float, high: float) -> str:
    """Supported if the whole interval is above 0, not supported if none of it is."""
    if np.isnan(low):
        return NOT_ESTIMABLE
    return "supported" if low > 0 else "not supported" if high <= 0 else "undecided"


def _cohorts(row: Row, means: pd.DataFrame, *names: str) -> pd.DataFrame:
    data = estimable(means, names, minimum=MIN_COHORTS)
    row["n"] = len(data)
    return data


def lead_over_gap(sign: int, metric: np.ndarray, gap: np.ndarray, leakage: np.ndarray) -> np.ndarray:
    """The metric is held to the paper's sign. The gap counts in either, since either would make it a predictor."""
    return sign * spearman(metric, leakage) - np.abs(spearman(gap, leakage))


def _beats_gap(row: Row, means: pd.DataFrame, score: str, *, metric: str, sign: int) -> None:
    data = _cohorts(row, means, metric, GAP, score)
    estimate(row, "difference", partial(lead_over_gap, sign), data[metric], data[GAP], data[score])


def _complements_gap(row: Row, means: pd.DataFrame, score: str, *, metric: str) -> None:
    """On held-out architectures, because on the fitted rows a second predictor always helps."""
    outcome = score if score.endswith(AUC) else f"ln_{score}"
    data = _cohorts(row, means, metric, GAP, outcome)
    splits = architecture_splits(means.loc[data.index])
    rivals = [CONSTANT, Predictor("gap", (GAP,)), Predictor("spectrum", (metric,))]
    predictions = {
        predictor.name: predict_held_out(predictor, data, data[outcome], data.index.to_numpy(), splits)
        for predictor in (*rivals, Predictor("both", (GAP, metric)))
    }
    errors = cohort_errors(pd.DataFrame(predictions, index=data.index), data[outcome], data.index.to_series())
    estimate(row, "difference", skill_gain, errors[CONSTANT.name], errors["both"], *(errors[r.name] for r in rivals))


def _flags_risk(row: Row, means: pd.DataFrame, score: str, *, threshold: float | None, against_gap: bool) -> None:
    """Low log alpha-norm as the flag. With no threshold, high risk is above the median."""

    def difference(vulnerable: np.ndarray, norm: np.ndarray, *gap: np.ndarray) -> np.ndarray:
        baseline = 0.5 + (np.abs(roc_auc(gap[0], vulnerable) - 0.5) if gap else 0)
        return roc_auc(-norm, vulnerable) - baseline

    metrics = [LOG_ALPHA_NORM, GAP] if against_gap else [LOG_ALPHA_NORM]
    data = _cohorts(row, means, score, *metrics)
    vulnerable = data[score] > (data[score].median() if threshold is None else threshold)
    require_classes(vulnerable.to_numpy(), MIN_CLASS_COHORTS)
    estimate(row, "difference", difference, vulnerable, *(data[name] for name in metrics))


_NORM_BEATS_GAP = partial(_beats_gap, metric=LOG_ALPHA_NORM, sign=-1)
_NORM_COMPLEMENTS_GAP = partial(_complements_gap, metric=LOG_ALPHA_NORM)
_FLAG = f"TPR@0.001 above {MAIN_THRESHOLD}: ROC-AUC of low log alpha-norm"

CLAIMS = {
    "Stable rank beats the gap for AUC": (
        Comparison(
            AUC, "AUC: Spearman of high stable rank, less the gap's", partial(_beats_gap, metric=STABLE_RANK, sign=1)
        ),
    ),
    "Log alpha-norm beats the gap for TPR": (
        Comparison(STRICT_TPR, "TPR@0.001: Spearman of low log alpha-norm, less the gap's", _NORM_BEATS_GAP),
        Comparison(LOOSE_TPR, "TPR@0.01: Spearman of low log alpha-norm, less the gap's", _NORM_BEATS_GAP),
    ),
    "Spectrum and gap complement each other": (
        Comparison(
            AUC,
            "AUC: held-out skill of gap with log stable rank, less the best alone",
            partial(_complements_gap, metric=f"ln_{STABLE_RANK}"),
        ),
        Comparison(
            STRICT_TPR,
            "TPR@0.001: held-out skill of gap with log alpha-norm, less the best alone",
            _NORM_COMPLEMENTS_GAP,
        ),
        Comparison(
            LOOSE_TPR, "TPR@0.01: held-out skill of gap with log alpha-norm, less the best alone", _NORM_COMPLEMENTS_GAP
        ),
    ),
    "Spectra pick out high-risk models": (
        Comparison(STRICT_TPR, f"{_FLAG}, less 0.5", partial(_flags_risk, threshold=MAIN_THRESHOLD, against_gap=False)),
        Comparison(
            STRICT_TPR, f"{_FLAG}, less the gap's", partial(_flags_risk, threshold=MAIN_THRESHOLD, against_gap=True)
        ),
        Comparison(
            LOOSE_TPR,
            "TPR@0.01 above the median: ROC-AUC of low log alpha-norm, less 0.5",
            partial(_flags_risk, threshold=None, against_gap=False),
        ),
    ),
}
