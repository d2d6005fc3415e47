"""The paper's correlations over a grid's configurations, each of which counts once, as the mean of its cohort."""

from functools import partial
from pathlib import Path

import pandas as pd

from eigenleak.reports.formats import number
from eigenleak.runtime.store.sources import load_sources
from eigenleak.study.analysis.estimable import Row
from eigenleak.study.analysis.metrics import AUC, FIGURES, GAP, LOG_ALPHA_NORM, STABLE_RANK, STRICT_TPR, label
from eigenleak.study.analysis.paper.claims import lead_over_gap, verdict
from eigenleak.study.analysis.paper.published import CORRELATIONS
from eigenleak.study.analysis.resampling import estimate, spearman

Pair = tuple[str, str]
AXES = ["model", "learning_rate", "weight_decay"]
CLAIMED = {AUC: (STABLE_RANK, 1), STRICT_TPR: (LOG_ALPHA_NORM, -1)}
"""The metric that the paper sets against the gap for each figure, and its sign."""
HEADLINES = [(metric, figure) for figure, (spectral, _) in CLAIMED.items() for metric in (spectral, GAP)]


def saved_runs(root: Path, name: str) -> pd.DataFrame:
    return load_sources([str(root / f"results/{name}.csv.xz")], None)


def cohort_means(runs: pd.DataFrame, attack: str = "combined") -> pd.DataFrame:
    """One row a configuration, with that attack's figures under their bare names."""
    usable = runs[runs["excluded"] == ""].rename(columns={f"{attack}_{figure}": figure for figure in FIGURES})
    names = ["parameters", *dict.fromkeys(name for pair in CORRELATIONS for name in pair)]
    return usable.groupby([*AXES, "cohort"])[names].mean().dropna().reset_index()


def correlation(means: pd.DataFrame, pair: Pair) -> Row:
    """Spearman's, with its interval."""
    estimate(row := {}, "rho", spearman, *(means[name] for name in pair))
    return row


def rho(means: pd.DataFrame, pair: Pair, within: str | None = None) -> str:
    """Spearman's alone, or what is left of it once each value of the axis `within` has its own mean rank."""
    controls = pd.get_dummies(means[within], drop_first=True, dtype=float).to_numpy().T if within else ()
    return number(float(spearman(*(means[name].to_numpy() for name in pair), *controls)))


def cell(row: Row) -> str:
    return f"{number(row['rho'])} [{number(row['rho_low'])}, {number(row['rho_high'])}]"


def named(pair: Pair) -> str:
    return " with ".join(map(label, pair)).replace("generalisation ", "")


def published(pair: Pair) -> float:
    """On CIFAR-10."""
    return CORRELATIONS[pair][0][0]


def lead(means: pd.DataFrame, figure: str) -> str:
    """Of the paper's metric over the gap, with the verdict on its claim."""
    metric, sign = CLAIMED[figure]
    estimate(row := {}, "rho", partial(lead_over_gap, sign), means[metric], means[GAP], means[figure])
    return f"{cell(row)}, {verdict(row['rho_low'], row['rho_high'])}"


def lead_rows(grids: list[pd.DataFrame]) -> list[list[str]]:
    return [
        [f"{label(metric)}'s lead, for {label(figure)}", *(lead(means, figure) for means in grids)]
        for figure, (metric, _) in CLAIMED.items()
    ]
