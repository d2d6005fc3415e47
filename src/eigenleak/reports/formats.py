"""How numbers read on a page. A value that is missing never looks like a number."""

import math
from numbers import Real
from typing import Any

MISSING = "n/a"


def known(value: Any) -> bool:
    """Whether a value is a finite number."""
    return isinstance(value, Real) and math.isfinite(value)


def number(value: Any, places: int = 2) -> str:
    """Fixed decimals, for correlations and scores."""
    return f"{value:z.{places}f}" if known(value) else MISSING


def rate(value: Any) -> str:
    """An AUC or a TPR: three decimals, and more where needed so that a small rate never reads as zero."""
    if not known(value):
        return MISSING
    return number(value, 3 if value == 0 else max(3, 1 - math.floor(math.log10(abs(value)))))


def percent(value: Any) -> str:
    """A share as a percentage with two significant digits, or whole from 10% up: 0.0288 reads 2.9%."""
    if not known(value):
        return MISSING
    hundredths = 100 * value
    return f"{hundredths:.0f}%" if hundredths >= 10 else f"{float(f'{hundredths:.2g}'):g}%"


def share_with_range(value: float, low: float, high: float) -> str:
    """``2.88% (2.10% to 3.95%)``. A figure with no upper bound is only ``at least`` its lower one."""
    return f"{value:.2%} (at least {low:.2%})" if high == 1 else f"{value:.2%} ({low:.2%} to {high:.2%})"


def counted(count: int, noun: str) -> str:
    """``1 model``, or ``1,200 models``."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def whole(value: Any) -> str:
    """A whole number with thousands separated."""
    return f"{value:,.0f}" if known(value) else MISSING


def p_value(value: Any) -> str:
    """Three decimals, and a bound below that."""
    return "<0.001" if known(value) and value < 0.001 else number(value, 3)
