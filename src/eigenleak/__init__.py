"""Measure and predict how much a trained model reveals about its training data.

The names in `__all__` are the public interface. Each loads its dependencies on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from eigenleak.errors import EigenleakError, InputError

if TYPE_CHECKING:
    from eigenleak.analysis.run import analyze_experiments
    from eigenleak.audit.notebook import audit_model
    from eigenleak.audit.run import run_audit
    from eigenleak.calibration.run import build_calibration
    from eigenleak.cohorts.rescore import rescore_experiment
    from eigenleak.export.run import export_experiment
    from eigenleak.hardening.notebook import harden_model
    from eigenleak.hardening.run import run_hardening
    from eigenleak.screening.screen import screen_models
    from eigenleak.screening.spectra import measure_spectra
    from eigenleak.search.run import run_search
    from eigenleak.starter import init_workspace
    from eigenleak.sweep.preview import preview_sweep
    from eigenleak.sweep.run import run_sweep
    from eigenleak.tracking.table import load_runs
    from eigenleak.tracking.ui import serve_ui

_HOMES = {
    "analyze_experiments": "analysis.run",
    "audit_model": "audit.notebook",
    "build_calibration": "calibration.run",
    "export_experiment": "export.run",
    "harden_model": "hardening.notebook",
    "init_workspace": "starter",
    "load_runs": "tracking.table",
    "measure_spectra": "screening.spectra",
    "preview_sweep": "sweep.preview",
    "rescore_experiment": "cohorts.rescore",
    "run_audit": "audit.run",
    "run_hardening": "hardening.run",
    "run_search": "search.run",
    "run_sweep": "sweep.run",
    "screen_models": "screening.screen",
    "serve_ui": "tracking.ui",
}
__all__ = [
    "EigenleakError",
    "InputError",
    "analyze_experiments",
    "audit_model",
    "build_calibration",
    "export_experiment",
    "harden_model",
    "init_workspace",
    "load_runs",
    "measure_spectra",
    "preview_sweep",
    "rescore_experiment",
    "run_audit",
    "run_hardening",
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
