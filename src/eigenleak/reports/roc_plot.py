"""The log-log ROC of one model."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from eigenleak.reports.axes import log_axes


def roc_figure(curves: Mapping[str, Mapping[str, Sequence[float]]], non_members: int) -> Figure:
    figure = Figure(figsize=(6.4, 4.4))
    figure.subplots_adjust(left=0.13, right=0.77, bottom=0.12, top=0.96)
    axes, floor = figure.subplots(), 10.0 ** -math.ceil(math.log10(non_members))
    for name, curve in curves.items():
        axes.plot(curve["fpr"][1:], curve["tpr"][1:], label=name, linewidth=2.2 if name == "robust" else 1.1)
    axes.plot([floor, 1], [floor, 1], "--", color="grey", linewidth=1, label="guessing")
    log_axes(axes)
    axes.set(xlim=(floor, 1), ylim=(floor, 1), xlabel="False-positive rate", ylabel="True-positive rate")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    return figure
