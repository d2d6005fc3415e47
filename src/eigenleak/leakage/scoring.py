"""Attack every model of a cohort with every attack, and name the figures."""

from dataclasses import dataclass, field
from itertools import count, takewhile
from types import ModuleType

import numpy as np

from eigenleak.leakage.attacks import all_attacks, robust
from eigenleak.leakage.intervals import Interval, auc_interval, mean_interval, tpr_bracket, tpr_interval
from eigenleak.leakage.moments import Evidence
from eigenleak.leakage.roc import FPRS, Roc, chance_tpr
from eigenleak.leakage.signals import Signals

METHOD_VERSION = 1
MIN_SHADOWS = 2


@dataclass
class Leakage:
    """One model's figures."""

    non_members: int
    """Rows, or people."""
    records_without_in_shadow: int
    records_without_out_shadow: int
    chance: dict[str, float]
    """What a blind attack would measure for each figure."""
    metrics: dict[str, float] = field(default_factory=dict)
    roc: dict[str, dict[str, list[float]]] = field(default_factory=dict)


def tpr_name(fpr: float) -> str:
    return f"tpr_at_fpr_{fpr}"


def _named(name: str, interval: Interval) -> dict[str, float]:
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def unit_scores(attack: ModuleType, evidence: Evidence) -> np.ndarray:
    """[models, rows or people]. Log likelihood ratios add up over a person's rows; other scores are averaged."""
    return evidence.signals.by_unit(attack.score(evidence), total=getattr(attack, "LOG_RATIO", False))


def _rocs(attack: ModuleType, evidence: Evidence) -> list[Roc]:
    return list(map(Roc, unit_scores(attack, evidence), evidence.signals.member_units))


def _chance(non_members: int) -> dict[str, float]:
    return {"auc": 0.5} | {tpr_name(fpr): chance_tpr(non_members, fpr) for fpr in FPRS}


def score_cohort(signals: Signals) -> tuple[list[Leakage], dict[str, float]]:
    """Each model's figures with the others as its shadows, and the `cohort_` figures over all of them."""
    evidence, non_members = Evidence(signals), (~signals.member_units).sum(1).tolist()
    unseen = ((side.count == 0).sum(1).tolist() for side in (evidence.margin.inside, evidence.margin.outside))
    models = [Leakage(n, inside, outside, _chance(n)) for n, inside, outside in zip(non_members, *unseen, strict=True)]
    cohort: dict[str, float] = {}

    def record(name: str, intervals: list[Interval], brackets: list[tuple[float, float]] | None = None) -> None:
        for model, interval in zip(models, intervals, strict=True):
            model.metrics |= _named(name, interval)
        values = [interval.value for interval in intervals]
        cohort.update(_named(f"cohort_{name}", mean_interval(values, brackets)))
        cohort[f"cohort_{name}_sd"] = float(np.std(values, ddof=1))

    for name, attack in all_attacks().items():
        rocs = _rocs(attack, evidence)
        read = Roc.interpolated_tpr if getattr(attack, "INTERPOLATE", False) else Roc.tpr
        record(f"{name}_auc", [auc_interval(roc) for roc in rocs])
        for fpr in FPRS:
            intervals = [tpr_interval(roc, fpr, read(roc, fpr)) for roc in rocs]
            record(f"{name}_{tpr_name(fpr)}", intervals, [tpr_bracket(roc, fpr) for roc in rocs])
        for model, roc in zip(models, rocs, strict=True):
            model.roc[name] = roc.points()
    return models, cohort | _growth(signals)


def score_with_outsider(signals: Signals) -> tuple[list[Leakage], dict[str, float]]:
    """As `score_cohort`, but model 0 was trained by someone else: it is nobody's shadow and enters no mean."""
    shadows, cohort = score_cohort(signals[1:])
    return [score_cohort(signals)[0][0], *shadows], cohort


def _growth(signals: Signals) -> dict[str, float]:
    """The robust attack's cohort means with 2, 4, 8, ... shadows, from disjoint smaller cohorts."""
    models = len(signals.member)
    figures: dict[str, float] = {}
    for shadows in takewhile(lambda k: k < models - 1, (2**power for power in count(1))):
        parts = (signals[start : start + shadows + 1] for start in range(0, models - shadows, shadows + 1))
        rocs = [roc for part in parts for roc in _rocs(robust, Evidence(part))]
        values = {"auc": [roc.auc_with_variance()[0] for roc in rocs]}
        values |= {tpr_name(fpr): [roc.tpr(fpr) for roc in rocs] for fpr in FPRS}
        figures |= {f"cohort_robust_{name}_with_{shadows}_shadows": float(np.mean(v)) for name, v in values.items()}
    return figures
