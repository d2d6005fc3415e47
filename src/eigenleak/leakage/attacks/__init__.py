"""Membership attacks, one a file. The file's name prefixes its metrics.

A file defines `score(evidence) -> [models, records]`, higher meaning "member". Row i attacks model i with the others
as its shadows, and must not depend on row i of the membership. `INTERPOLATE = True` reads the TPR as SACRO-ML does.
`LOG_RATIO = True` sums the scores of a person's rows, which are otherwise averaged.
Raise `METHOD_VERSION` in `leakage/scoring.py` with any change that alters a figure or adds one.
"""

import functools
import importlib
import pkgutil
from types import ModuleType


@functools.cache
def all_attacks() -> dict[str, ModuleType]:
    return {found.name: importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)}
