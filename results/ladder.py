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

SHRUNK_BY = {"sixteenth": 16, "eighth": 8, "quarter": 4, "full": 1}
CONFIGURATIONS = 44
Rungs = dict[str, pd.DataFrame]


def at_full_size(runs: pd.DataFrame, shrunk_by: int) -> pd.DataFrame:
    """Each model under its name in the paper's grid, since its own name is another configuration's on the next rung."""
    sizes = zip(runs["depth"], runs["width"] * shrunk_by, strict=True)
    return runs.assign(model=[f"mlp-{depth:.0f}x{width:.0f}" for depth, width in sizes])


def read(root: Path) -> Rungs:
    """The runs of each finished rung, from the smallest up. Part of a grid has other correlations than the whole."""
    begun = {name: by for name, by in SHRUNK_BY.items() if (root / f"results/ladder-{name}.csv.xz").exists()}
    rungs = {f"1/{by}": at_full_size(saved_runs(root, f"ladder-{name}"), by) for name, by in begun.items()}
    return {title: runs for title, runs in rungs.items() if runs["cohort"].nunique() == CONFIGURATIONS}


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
        counts = (f"{each.sum()} of {len(each)}" for each in (fitted, fast_leaks_less))
        return [cell(correlation(means, ("parameters", AUC))), cell(given), *counts]

    names = [
        "Parameter count with AUC",
        "Stable rank with AUC, given that count",
        "Configurations that fit over 95% of their rows",
        "Architectures that leak less at the higher rate",
    ]
    return markdown(["", *rungs], zip(names, *map(column, rungs.values()), strict=True))


def rebuild(rungs: Rungs) -> dict[str, str]:
    means = {title: cohort_means(runs) for title, runs in rungs.items()}
    return {
        "ladder": table_3(means),
        "ladder-within": within_table(means),
        "ladder-causes": causes_table(means),
        "ladder-scorings": scorings_table(rungs),
    }
