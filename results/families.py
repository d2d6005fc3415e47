"""The ResNets and transformers of sweeps/architectures/: whether what was learnt of MLPs holds for them."""

from pathlib import Path

import pandas as pd

from eigenleak.config.policy import DEFAULT_POLICY
from eigenleak.reports.formats import number
from eigenleak.runtime.store.sources import load_sources
from eigenleak.study.analysis.metrics import SPECTRAL
from eigenleak.study.calibration.fit_general import (
    fit_tier,
    held_out_figures,
    models_of,
    teaching_models,
    with_predictions,
)
from eigenleak.study.calibration.general import LOSSES_ALONE, TIERS
from results.correlations import HEADLINES, cell, cohort_means, correlation, lead_rows, named
from results.markdown import markdown

GRIDS = {
    "ResNet, CIFAR-10": ("resnet", "CIFAR-10 (JPEG copy)"),
    "ResNet, digits": ("resnet", "digits"),
    "Transformer, CIFAR-10": ("transformer", "CIFAR-10 (JPEG copy)"),
    "Transformer, text": ("transformer", "banking77"),
}
RUNGS = {"eighth": "MLP at 1/8"}
"""The paper's own ground, to compare with."""
PREDICTORS = {"size and spectra": ("parameters", "members", *SPECTRAL), "losses": TIERS[LOSSES_ALONE]}
Grids = dict[str, pd.DataFrame]


def read(root: Path) -> Grids:
    runs = {family: pd.read_csv(root / f"results/{family}.csv.xz") for family, _ in GRIDS.values()}
    return {title: runs[family][runs[family]["dataset"] == data] for title, (family, data) in GRIDS.items()}


def correlations_table(grids: Grids) -> str:
    means = [cohort_means(runs) for runs in grids.values()]
    rows = [
        [named(pair), *(f"{cell(correlation(m, pair))}, {number(correlation(m, pair, 'model')['rho'])}" for m in means)]
        for pair in HEADLINES
    ]
    return markdown(["Overall, and within an architecture", *grids], rows + lead_rows(means))


def carried_table(root: Path) -> str:
    """Each predictor is fitted as a calibration's tier is, on the study's MLPs less those of CIFAR-10."""

    def models(*tables: str) -> pd.DataFrame:
        return teaching_models(load_sources([str(root / f"results/{name}.csv.xz") for name in tables], None))

    mlps, figure = models_of(LOSSES_ALONE, models("study")), DEFAULT_POLICY.figure
    families = {family: models(family).query("member == 0") for family in dict(GRIDS.values())}
    targets = [families[family][families[family]["dataset"] == data] for family, data in GRIDS.values()]
    targets += [models(f"ladder-{name}").query("member == 0") for name in RUNGS]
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
    return markdown(["Fitted on MLPs", *GRIDS, *RUNGS.values()], rows)


def rebuild(root: Path) -> dict[str, str]:
    return {"families": correlations_table(read(root)), "carried": carried_table(root)}
