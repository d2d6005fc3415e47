"""Axes that draw quickly. Every target gets its plots, and Matplotlib's typeset powers of ten are slow."""

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator


def log_axes(axes: Axes) -> None:
    axes.set(xscale="log", yscale="log")
    axes.grid(alpha=0.25)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(NullLocator())
