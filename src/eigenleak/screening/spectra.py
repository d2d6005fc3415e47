"""The spectra of a model file."""

from os import PathLike
from pathlib import Path
from typing import Any

from eigenleak.checkpoints.checkpoint import read_checkpoint
from eigenleak.reports import png_bytes
from eigenleak.reports.files import write_file


def measure_spectra(model: str | PathLike[str], *, plot: str | PathLike[str] | None = None) -> dict[str, Any]:
    """The four `ww_` metrics of a checkpoint, with `layers`, `share_analysed` and `flags`.

    A metric is None if no layer could be analysed. `plot` names a PNG file to draw the spectra in.
    """
    checkpoint = read_checkpoint(Path(model))
    spectra = checkpoint.spectra()
    if plot:
        from eigenleak.reports.spectrum_plot import spectrum_figure

        write_file(Path(plot), png_bytes(spectrum_figure(spectra.analysed)), ".png")
    return spectra.to_json() | {"flags": checkpoint.flags}
