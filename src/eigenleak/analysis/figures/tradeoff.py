"""The plot that a report opens with. It is narrow, so that its labels can be read on a phone."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eigenleak.analysis.figures import canvas
from eigenleak.analysis.metrics import label

_NUMBER_WIDTH, _NUMBER_HEIGHT = 0.07, 0.06
"""As shares of the points' range."""


def _with_room_for_a_number(rows: pd.DataFrame) -> pd.DataFrame:
    """The leakiest, the efficient and then the rest, leaving out each whose number would cover an earlier one's."""
    points = rows[["utility", "leakage"]]
    room = (points.max() - [points["utility"].min(), 0]) * [_NUMBER_WIDTH, _NUMBER_HEIGHT]
    kept: list[int] = []
    for place in dict.fromkeys([rows.index[0], *rows.index[rows["efficient"]][::-1], *rows.index]):
        if ((points.loc[kept] - points.loc[place]).abs() > room).any(axis=1).all():
            kept.append(place)
    return rows.loc[kept]


def leakage_against_utility(table: pd.DataFrame, utility: str) -> Figure:
    """One point a row of a trade-off table, numbered by its place there. In a crowd, only some are numbered."""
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
    for place, row in _with_room_for_a_number(rows).iterrows():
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
