"""The ResNets and transformers of sweeps/architectures/: whether what was learnt of MLPs holds for them."""

from pathlib import Path

import pandas as pd

from eigenleak.config.policy import DEFAULT_POLICY
from eigenleak.study.analysis.metrics import SPECTRAL
from eigenleak.study.calibration.fit_general import (
    fit_tier,
    held_out_figures,
    models_of,
    teaching_models,
    with_predictions,
)
from eigenleak.study.calibration.general import LOSSES_ALONE, TIERS
from results.correlations import HEADLINES, cell, cohort_means, correlation, lead_rows, named, rho, saved_runs
from results.ladder import Rungs
from results.markdown import markdown

GRIDS = {
    "ResNet, CIFAR-10": ("resnet", "CIFAR-10 (JPEG copy)"),
    "ResNet, digits": ("resnet", "digits"),
    "Transformer, CIFAR-10": ("transformer", "CIFAR-10 (JPEG copy)"),
    "Transformer, text": ("transformer", "banking77"),
}
PREDICTORS = {"size and spectra": ("parameters", "members", *SPECTRAL), "losses": TIERS[LOSSES_ALONE]}
Grids = dict[str, pd.DataFrame]


def read(root: Path) -> Grids:
    runs = {family: saved_runs(root, family) for family in dict(GRIDS.values())}
    return {title: runs[family][runs[family]["dataset"] == data] for title, (family, data) in GRIDS.items()}


def correlations_table(grids: Grids) -> str:
    means = [cohort_means(runs) for runs in grids.values()]
    rows = [
        [named(pair), *(f"{cell(correlation(m, pair))}, {rho(m, pair, 'model')}" for m in means)] for pair in HEADLINES
    ]
    return markdown(["Overall, and within an architecture", *grids], rows + lead_rows(means))


def carried_table(study: pd.DataFrame, grids: Grids) -> str:
    """Each predictor is fitted as a calibration's tier is, on the study's MLPs less those of CIFAR-10."""
    mlps, figure = models_of(LOSSES_ALONE, teaching_models(study)), DEFAULT_POLICY.figure
    targets = [teaching_models(runs).query("member == 0") for runs in grids.values()]
    rows = []
    for name, inputs in PREDICTORS.items():
        fit = fit_tier(mlps[mlps["dataset"] != "cifar10-jpeg"].dropna(subset=list(inputs)), inputs)
        predicted = [with_predictions(each, fit, mlps["a_side"].min(), in_doubt=False) for each in targets]
        records = [held_out_figures(each, figure, with_models=True).record(DEFAULT_POLICY.limits) for each in predicted]
        outside = [[each[figure] < each[f"low_{figure}"], each[figure] > each[f"high_{figure}"]] for each in predicted]
        rows += [
            [f"From {name}: Spearman", *(cell(correlation(each, (f"value_{figure}", figure))) for each in predicted)],
            ["Under its range, and over", *(f"{under.sum()}, {over.sum()}" for under, over in outside)],
            ["Leaky missed, and saved", *(f"{each.missed} of {each.leaky}, {each.saved}" for each in records)],
        ]
    return markdown(["Fitted on MLPs", *grids], rows)


def rebuild(root: Path, grids: Grids, rungs: Rungs) -> dict[str, str]:
    scale, rung = list(rungs.items())[-1]
    carried = carried_table(saved_runs(root, "study"), grids | {f"MLP at {scale}": rung})
    return {"families": correlations_table(grids), "carried": carried}
