"""The paper's grid on CIFAR-10 (JPEG copy) at each scale of sweeps/ladder/: the tables of docs/paper.md."""

from pathlib import Path

import pandas as pd

from eigenleak.reports.formats import number
from eigenleak.study.analysis.metrics import AUC, STABLE_RANK
from eigenleak.study.analysis.paper.published import CORRELATIONS
from eigenleak.study.analysis.resampling import estimate, spearman
from results.correlations import (
    HEADLINES,
    Pair,
    cell,
    cohort_means,
    correlation,
    lead_rows,
    named,
    published,
    rho,
    saved_runs,
)
from results.markdown import markdown

RUNGS = {"sixteenth": "1/16", "eighth": "1/8", "quarter": "1/4", "full": "Full"}
CONFIGURATIONS = 44
Rungs = dict[str, pd.DataFrame]


def begun(root: Path) -> Rungs:
    """The runs of each rung that has any, from the smallest up."""
    names = [name for name in RUNGS if (root / f"results/ladder-{name}.csv.xz").exists()]
    return {RUNGS[name]: saved_runs(root, f"ladder-{name}") for name in names}


def read(root: Path) -> Rungs:
    """Those that are whole. A rung's cheaper half alone would have other correlations."""
    return {title: runs for title, runs in begun(root).items() if runs["cohort"].nunique() == CONFIGURATIONS}


def table_3(rungs: Rungs) -> str:
    def row(pair: Pair) -> list[str]:
        return [named(pair), *(cell(correlation(means, pair)) for means in rungs.values()), number(published(pair))]

    leads = ([*row, ""] for row in lead_rows(list(rungs.values())))
    return markdown(["Spearman", *rungs, "Paper"], [*map(row, CORRELATIONS), *leads])


def within_table(rungs: Rungs) -> str:
    def left(means: pd.DataFrame, pair: Pair) -> str:
        return ", ".join(rho(means, pair, axis) for axis in ("model", "learning_rate"))

    rows = ([named(pair), *(left(means, pair) for means in rungs.values())] for pair in CORRELATIONS)
    return markdown(["Within an architecture, and a learning rate", *rungs], rows)


def scorings_table(rungs: Rungs) -> str:
    scored = [[cohort_means(runs, attack) for attack in ("lira", "lira_fixed")] for runs in rungs.values()]
    rows = ([named(pair), *(", ".join(rho(means, pair) for means in rung) for rung in scored)] for pair in HEADLINES)
    return markdown(["By `lira`, and `lira_fixed`", *rungs], rows)


def causes_table(rungs: Rungs) -> str:
    """Unlike the other tables, it was chosen after the first two rungs were seen."""

    def column(means: pd.DataFrame) -> list[object]:
        estimate(given := {}, "rho", spearman, means[STABLE_RANK], means[AUC], means["parameters"])
        by_rate = means.pivot_table(AUC, "model", "learning_rate")
        fitted, fast_leaks_less = means["train_accuracy"] > 0.95, by_rate[0.01] < by_rate[0.001]
        return [cell(correlation(means, ("parameters", AUC))), cell(given), fitted.sum(), fast_leaks_less.sum()]

    names = [
        "Parameter count with AUC",
        "Stable rank with AUC, given that count",
        "Configurations that fit over 95% of their rows, of 44",
        "Architectures that leak less at the higher rate, of 11",
    ]
    return markdown(["", *rungs], zip(names, *map(column, rungs.values()), strict=True))


def rebuild(root: Path) -> dict[str, str]:
    rungs = read(root)
    means = {title: cohort_means(runs) for title, runs in rungs.items()}
    return {
        "ladder": table_3(means),
        "ladder-within": within_table(means),
        "ladder-causes": causes_table(means),
        "ladder-scorings": scorings_table(rungs),
    }
