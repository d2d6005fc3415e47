"""Build a calibration file from experiments."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from eigenleak.calibration.fitting import fit_calibration, usable_models
from eigenleak.reports.files import write_file
from eigenleak.tracking.sources import load_sources


def build_calibration(
    experiments: str | Sequence[str],
    out: str | PathLike[str],
    *,
    attack: str = "robust",
    pool: bool = False,
    tracking_uri: str | None = None,
) -> dict[str, Any]:
    """Learn to predict `attack`'s figures from experiments or runs tables. Writes JSON to `out`, and returns it.

    The runs of a search join those of a grid only if `pool` is set.
    """
    runs = load_sources([experiments] if isinstance(experiments, str) else experiments, tracking_uri)
    calibration = fit_calibration(usable_models(runs, attack, pool), attack)
    write_file(Path(out), calibration.model_dump_json(indent=1).encode() + b"\n")
    return calibration.model_dump(mode="json")
