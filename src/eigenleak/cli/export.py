from pathlib import Path
from typing import Annotated

import typer

import eigenleak
from eigenleak.cli.terminal import TrackingUri


def export(
    experiment: Annotated[str, typer.Argument(metavar="EXPERIMENT")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="An empty folder, or an earlier export.")],
    tracking_uri: TrackingUri = None,
) -> None:
    """Write the reports and model-level tables that may leave a secure facility."""
    print(*eigenleak.export_experiment(experiment, out, tracking_uri=tracking_uri), sep="\n")
