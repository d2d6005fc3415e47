"""What the commands share: options, and printing that keeps users' text as text."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

TrackingUri = Annotated[
    str | None,
    typer.Option(metavar="URI", help="The MLflow store. [default: MLFLOW_TRACKING_URI, or sqlite:///mlflow.db]"),
]
StudyUri = Annotated[
    str | None,
    typer.Option(metavar="URI", help="Optuna's database. [default: EIGENLEAK_STUDY_URI, or sqlite:///optuna.db]"),
]
Experiments = Annotated[list[str], typer.Argument(metavar="EXPERIMENT...", help="Experiments, or runs tables (.csv).")]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Work in N local processes.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on the Dask cluster at this address.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def printable(text: str) -> str:
    """Without the control characters that would steer a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


class StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each line, so that lines appear above a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def _cell(value: object) -> str:
    if value is None or value != value:
        return "-"
    return f"{value:.4g}" if isinstance(value, float) else printable(str(value)).replace("\n", " ")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut short, however narrow the terminal."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
