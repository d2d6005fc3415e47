"""Measure and predict how much a trained network reveals about its training data.

The names in `__all__` are the public interface. Each loads its dependencies on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from eigenleak.errors import EigenleakError, InputError

if TYPE_CHECKING:
    from eigenleak.screening.screen import screen_models
    from eigenleak.screening.spectra import measure_spectra
    from eigenleak.studies.analyze import analyze_experiments
    from eigenleak.studies.audit.run import run_audit
    from eigenleak.studies.calibrate import build_calibration
    from eigenleak.studies.export import export_experiment
    from eigenleak.studies.preview import preview_sweep
    from eigenleak.studies.rescore import rescore_experiment
    from eigenleak.studies.search.run import run_search
    from eigenleak.studies.starter import init_workspace
    from eigenleak.studies.sweep import run_sweep
    from eigenleak.tracking.table import load_runs
    from eigenleak.tracking.ui import serve_ui

_HOMES = {
    "analyze_experiments": "studies.analyze",
    "build_calibration": "studies.calibrate",
    "export_experiment": "studies.export",
    "init_workspace": "studies.starter",
    "load_runs": "tracking.table",
    "measure_spectra": "screening.spectra",
    "preview_sweep": "studies.preview",
    "rescore_experiment": "studies.rescore",
    "run_audit": "studies.audit.run",
    "run_search": "studies.search.run",
    "run_sweep": "studies.sweep",
    "screen_models": "screening.screen",
    "serve_ui": "tracking.ui",
}
__all__ = [
    "EigenleakError",
    "InputError",
    "analyze_experiments",
    "build_calibration",
    "export_experiment",
    "init_workspace",
    "load_runs",
    "measure_spectra",
    "preview_sweep",
    "rescore_experiment",
    "run_audit",
    "run_search",
    "run_sweep",
    "screen_models",
    "serve_ui",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'eigenleak' has no attribute {name!r}")
    return getattr(importlib.import_module(f"eigenleak.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
