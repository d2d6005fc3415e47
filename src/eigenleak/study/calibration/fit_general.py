"""Learn a general calibration from a runs table: ridge regressions, with ranges from held-out datasets."""

import re

import numpy as np
import pandas as pd

from eigenleak.core.errors import InputError
from eigenleak.maths.attacks import DEFAULT_ATTACK
from eigenleak.maths.deciding.adequacy import LEAST_A_SIDE, shadows_a_side
from eigenleak.maths.roc import FPRS
from eigenleak.maths.scoring import METHOD_VERSION, tpr_name
from eigenleak.study.analysis.resampling import spearman
from eigenleak.study.calibration import general
from eigenleak.study.calibration.fit_local import sound_models
from eigenleak.study.calibration.general import (
    CLEARING,
    ESTIMATOR_LOSSES,
    OUTCOMES,
    TIERS,
    HeldOut,
    TierLines,
    class_figure,
)
from eigenleak.study.calibration.predictor import Line, to_scale, upper_bound
from eigenleak.study.datasets import dataset_names
from eigenleak.study.ridge import each_fold, fit_line, held_out_predictions, standardised

MIN_DATASETS, _MIN_COHORTS = 8, 4
_MEMBERS_A_COHORT, _PENALTY, _MARGIN = 5, 10.0, 0.15
"""The members of a cohort share one truth, so a few teach as much as all. For the penalty, a cohort weighs 1."""
_COVERAGE = 0.9
"""So a range's upper end is too low for one model in twenty, as an audit's is."""


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _ranges(inputs: np.ndarray) -> np.ndarray:
    """[2, inputs]: what was seen, and a little more."""
    margin = _MARGIN * np.ptp(inputs, axis=0) + 1e-3
    return np.array([inputs.min(0) - margin, inputs.max(0) + margin])


def _within_ranges(inputs: np.ndarray, fit: np.ndarray) -> np.ndarray:
    return standardised(inputs.clip(*_ranges(inputs[fit])), fit)


def fit_tier(models: pd.DataFrame, names: tuple[str, ...]) -> TierLines:
    """A range reaches as far as the errors of fits that each left one dataset out."""
    inputs, splits = general.inputs_of(models, names), each_fold(pd.factorize(models["dataset"])[0])
    outcomes = np.column_stack([to_scale(models[name].to_numpy(), name, end) for name, (_, end) in OUTCOMES.items()])
    weights = np.full(len(models), 1 / (_PENALTY * _MEMBERS_A_COHORT))
    errors = outcomes - held_out_predictions(inputs, outcomes, weights, splits, _within_ranges)
    ends = np.quantile(errors, [0.5 - _COVERAGE / 2, 0.5 + _COVERAGE / 2], 0)
    lines = {
        figure: Line(intercept=round(intercept, 4), slopes=slopes.round(4), below=_rounded(-low), above=_rounded(high))
        for figure, intercept, slopes, low, high in zip(
            OUTCOMES, *fit_line(inputs, outcomes, weights), *ends, strict=True
        )
    }
    return TierLines(inputs=dict(zip(names, _ranges(inputs).T.round(4), strict=True)), lines=lines)


def _in_doubt(models: pd.DataFrame) -> pd.Series:
    """Those that the screen would not let wait, whatever their prediction."""
    swapped = general.fits_test_rows_better(models["margin_auc"], models["members"], models["non_members"])
    return general.hides_a_class(models) | models["model"].str.contains("|".join(general.SINGLE_TREES)) | swapped


def with_predictions(targets: pd.DataFrame, fit: TierLines, a_side: float, in_doubt: bool | pd.Series) -> pd.DataFrame:
    """With `value_`, `low_`, `high_` and `bound_` for each figure. The bound is 1 for a model that could not wait."""
    guarded, found = fit.outside(targets).any(axis=1) | in_doubt, dict[str, np.ndarray]()
    for figure in OUTCOMES:
        ends = fit.predict(figure, targets)
        found |= {f"{end}_{figure}": values for end, values in zip(("value", "low", "high"), ends.T, strict=True)}
        found[f"bound_{figure}"] = np.where(guarded, 1, upper_bound(ends, a_side))
    return targets.assign(**found)


def held_out_targets(models: pd.DataFrame, tier: str, a_side: float) -> pd.DataFrame:
    """Each cohort's target, with the predictions of a fit on the other datasets."""
    parts = []
    for dataset, targets in models[models["member"] == 0].groupby("dataset"):
        fit = fit_tier(models[models["dataset"] != dataset], TIERS[tier])
        parts.append(with_predictions(targets, fit, a_side, tier in CLEARING and _in_doubt(targets)))
    return pd.concat(parts)


def held_out_figures(targets: pd.DataFrame, figure: str, with_models: bool) -> HeldOut:
    def rank_correlation(rows: pd.DataFrame) -> float:
        return float(spearman(rows[f"value_{figure}"].to_numpy(), rows[figure].to_numpy()))

    rows = targets[[f"bound_{figure}", figure, f"bound_{class_figure(figure)}", class_figure(figure)]].map(_rounded)
    within = pd.Series([rank_correlation(rows) for _, rows in targets.groupby("dataset")]).fillna(0)
    return HeldOut(
        spearman=round(np.nan_to_num(rank_correlation(targets)), 3),
        spearman_within_datasets=round(within.mean(), 3),
        coverage=round(targets[figure].between(targets[f"low_{figure}"], targets[f"high_{figure}"]).mean(), 3),
        models=rows.to_numpy().tolist() if with_models else (),
    )


def teaching_models(runs: pd.DataFrame) -> pd.DataFrame:
    """The sound classifiers whose membership is by row, each with its cohort's truth under each figure's name."""
    models = sound_models(runs, pool=False).assign(dataset=dataset_names)
    truths = models.reindex(columns=[metric for metric, _ in OUTCOMES.values()]).set_axis(list(OUTCOMES), axis=1)
    models = pd.concat([models, truths.groupby(models["cohort"]).transform("max")], axis=1)
    sides = map(shadows_a_side, models["shadows_used"], models["members"], models["non_members"])
    models = models.assign(a_side=list(sides))
    fit = (models["membership"] == "row") & (models["doubt"] == "") & (models["a_side"] >= LEAST_A_SIDE)
    return models[fit].dropna(subset=list(OUTCOMES)).reset_index(drop=True)


def models_of(tier: str, models: pd.DataFrame) -> pd.DataFrame:
    """Those of `teaching_models` that a tier learns from."""
    complete = models.reindex(columns=TIERS[tier]).notna().all(axis=1) & (models["member"] < _MEMBERS_A_COHORT)
    of_its_kind = models["parameters"].isna() == (tier == ESTIMATOR_LOSSES)
    chosen = models[complete & of_its_kind]
    return chosen[chosen.groupby("dataset")["cohort"].transform("nunique") >= _MIN_COHORTS]


def fit_general(runs: pd.DataFrame) -> general.GeneralCalibration:
    """Without estimators on enough datasets, the calibration has no tier for them."""
    models, tiers = teaching_models(runs), {}
    a_side = float(models["a_side"].min())
    for tier, names in TIERS.items():
        if (count := (own := models_of(tier, models))["dataset"].nunique()) >= MIN_DATASETS:
            targets = held_out_targets(own, tier, a_side)
            held_out = {name: held_out_figures(targets, name, tier in CLEARING) for name in map(tpr_name, FPRS)}
            tiers[tier] = general.Tier(**dict(fit_tier(own, names)), held_out=held_out)
        elif tier != ESTIMATOR_LOSSES:
            raise InputError(
                f"A general calibration needs {MIN_DATASETS} datasets, each with {_MIN_COHORTS} cohorts of MLPs that "
                f"have today's metrics and enough shadows. These runs have {count}. Leave out --general, or sweep more."
            )
    estimators = models_of(ESTIMATOR_LOSSES, models)["model"].unique() if ESTIMATOR_LOSSES in tiers else ()
    return general.GeneralCalibration(
        format_version=general.FORMAT_VERSION,
        kind="general",
        method_version=METHOD_VERSION,
        attack=DEFAULT_ATTACK,
        datasets=tuple(sorted(models["dataset"].unique())),
        estimators=tuple(sorted({re.split(r"[:. ]", name.partition("(")[0])[-1] for name in estimators})),
        cohorts=models["cohort"].nunique(),
        models=len(models),
        shadows=models["shadows_used"].min(),
        shadows_a_side=round(a_side, 3),
        fewest_test_rows=models["non_members"].min(),
        coverage=_COVERAGE,
        tiers=tiers,
    )
