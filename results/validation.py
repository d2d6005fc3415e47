"""How a screen would have done on models that its calibration never saw."""

import pandas as pd
from scipy.stats import beta

from eigenleak.calibration.features import TIERS
from eigenleak.calibration.fitting import fit_calibration
from eigenleak.config.policy import Policy
from eigenleak.screening.verdict import ATTACK_FIRST, LOWER_PRIORITY, assess


def held_out_verdicts(models: pd.DataFrame, policy: Policy, by: str) -> pd.DataFrame:
    """Screen the models of each value of the column `by` with a calibration on the rest, a row a model and tier.

    The rule that data must match the calibration's is lifted, to show what it protects against.
    """
    parts = []
    for value, held in models.groupby(by):
        calibration = fit_calibration(models[models[by] != value], policy.attack)
        calibration = calibration.model_copy(update={"inputs": None, "classes": None})
        measured = held[f"{policy.attack}_{policy.figure}"]
        for tier in TIERS:
            _, low, high = calibration.predict(tier, policy.figure, held).T
            verdicts = [assessment.verdict for assessment in assess(calibration, policy, tier, held, None)]
            columns = {"covered": measured.between(low, high), "vulnerable": measured > policy.limit}
            parts.append(held[["dataset", "cohort"]].assign(tier=tier, verdict=verdicts, **columns))
    return pd.concat(parts, ignore_index=True)


def score_verdicts(verdicts: pd.DataFrame) -> dict[str, float]:
    """`cohort_bound` is the one-sided 95% bound on the share of cohorts with a vulnerable model that have a miss."""
    lowered, vulnerable = verdicts["verdict"] == LOWER_PRIORITY, verdicts["vulnerable"]
    cohorts, missed = (verdicts.loc[rows, "cohort"].nunique() for rows in (vulnerable, vulnerable & lowered))
    return {
        "coverage": verdicts["covered"].mean(),
        "vulnerable": vulnerable.sum(),
        "missed": (vulnerable & lowered).sum(),
        "vulnerable_cohorts": cohorts,
        "missed_cohorts": missed,
        "cohort_bound": beta.ppf(0.95, missed + 1, cohorts - missed) if missed < cohorts else 1.0,
        "vulnerable_attack_first": (vulnerable & (verdicts["verdict"] == ATTACK_FIRST)).sum(),
        "saved": lowered.mean(),
    }
