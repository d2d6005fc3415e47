from typing import Annotated

import typer

import eigenleak
from eigenleak.cli.terminal import TrackingUri


def rescore(experiment: Annotated[str, typer.Argument(metavar="EXPERIMENT")], tracking_uri: TrackingUri = None) -> None:
    """Run the attacks again from the stored signals, with no training."""
    print(f"{eigenleak.rescore_experiment(experiment, tracking_uri=tracking_uri)} cohorts rescored.")
