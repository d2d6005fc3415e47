from contextlib import suppress
from typing import Annotated

import typer

import eigenleak
from eigenleak.cli.terminal import TrackingUri


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="The port on 127.0.0.1.")] = 5000,
    tracking_uri: TrackingUri = None,
) -> None:
    """Browse the store in MLflow's web UI."""
    with suppress(KeyboardInterrupt):
        eigenleak.serve_ui(port=port, tracking_uri=tracking_uri)
