"""The figure that opens docs/results.md: the paper's two claims up the ladder, and on other architectures."""

from pathlib import Path

import numpy as np
import pandas as pd

from eigenleak.study.analysis.metrics import GAP, label
from eigenleak.study.analysis.plots.canvas import BLUE, ORANGE, caption, panels
from results.correlations import CLAIMED, cohort_means, correlation, published
from results.families import Grids
from results.ladder import Rungs


def draw(root: Path, rungs: Rungs, others: Grids) -> None:
    means = [cohort_means(runs) for runs in (*rungs.values(), *others.values())]
    paper = len(rungs)
    places = np.r_[:paper, paper + 1.7 + 1.5 * np.arange(len(others))]
    plot, grid = panels("The paper's correlations as MLPs grow, and on other architectures", 2, 1, 6)
    for axes, (figure, (spectral, _)) in zip(grid, CLAIMED.items(), strict=True):
        for metric, colour, shift in ((spectral, BLUE, -0.06), (GAP, ORANGE, 0.06)):
            found = pd.DataFrame(correlation(each, (metric, figure)) for each in means)
            axes.vlines(places + shift, found["rho_low"], found["rho_high"], colour)
            axes.plot(places + shift, found["rho"], "o", color=colour, label=label(metric))
            axes.plot(places[:paper] + shift, found["rho"][:paper], color=colour)
            axes.plot(paper + shift, published((metric, figure)), "D", color=colour, fillstyle="none")
        axes.axhline(0, color="lightgrey", zorder=0)
        axes.axvline(paper + 0.7, color="lightgrey", linestyle=":")
        axes.set(ylim=(-1, 1.05))
        axes.set_xticks([*places, paper], [*(f"MLP at {scale}" for scale in rungs), *others, "Published"])
        axes.legend(fontsize=8, frameon=False, loc="lower left")
        caption(axes, f"With the attack's {label(figure)}", y="Spearman")
    plot.savefig(root / "docs/images/ladder.png", dpi=110)
