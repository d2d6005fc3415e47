"""The plot that a report opens with. It is narrow, so that its labels can be read on a phone."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eigenleak.analysis.figures import canvas
from eigenleak.analysis.metrics import label

_MAX_NUMBERED = 30


def leakage_against_utility(table: pd.DataFrame, utility: str) -> Figure:
    """One point a row of a trade-off table, numbered by its place there. Among many, only a few are numbered."""
    plot = Figure(figsize=(5.2, 3.5))
    plot.subplots_adjust(left=0.16, right=0.97, bottom=0.15, top=0.96)
    axes = plot.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    rows = table.dropna(subset=["leakage", "utility"])
    bounded = rows.dropna(subset=["leakage_low", "leakage_high"])
    axes.vlines(bounded["utility"], bounded["leakage_low"], bounded["leakage_high"], color=canvas.GREY, alpha=0.35)
    for efficient, colour in ((False, canvas.BLUE), (True, canvas.ORANGE)):
        points = rows[rows["efficient"] == efficient]
        axes.plot(points["utility"], points["leakage"], "D" if efficient else "o", color=colour, markersize=5)
    numbered = rows if len(rows) <= _MAX_NUMBERED else rows[rows["efficient"] | (rows.index == rows.index[0])]
    for place, row in numbered.iterrows():
        position = row["utility"], row["leakage"]
        axes.annotate(str(place + 1), position, xytext=(4, 2), textcoords="offset points", fontsize=9)
    if rows["chance"].notna().any():
        axes.axhline(rows["chance"].mean(), color=canvas.GREY, linestyle="--", linewidth=0.9)
    axes.set_ylim(bottom=0)
    axes.set_xlabel(f"{label(utility)} (right is better)", fontsize=11)
    axes.set_ylabel("leakage (lower is better)", fontsize=11)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(canvas.AS_PERCENT)
    if utility == "test_accuracy":
        axes.xaxis.set_major_formatter(canvas.AS_PERCENT)
    return plot
