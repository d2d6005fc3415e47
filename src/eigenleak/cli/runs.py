from enum import StrEnum
from typing import Annotated

import typer

import eigenleak
from eigenleak.cli.terminal import TrackingUri, print_json, print_table

_SHOWN = (
    "test_accuracy",
    "generalisation_gap",
    "ww_stable_rank",
    "lira_auc",
    "robust_auc",
    "robust_tpr_at_fpr_0.01",
    "combined_tpr_at_fpr_0.01",
)


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def runs(
    experiment: Annotated[str, typer.Argument(metavar="EXPERIMENT")],
    form: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="csv and json have every column.")
    ] = Format.table,
    tracking_uri: TrackingUri = None,
) -> None:
    """List an experiment's models, one row each."""
    table = eigenleak.load_runs(experiment, tracking_uri=tracking_uri)
    if form is Format.csv:
        from eigenleak.reports import csv_text

        print(csv_text(table), end="")
    elif form is Format.json:
        print_json(table.astype(object).where(table.notna(), None).to_dict("records"))
    else:
        axes = [axis for axes in table["grid_axes"].unique() for axis in axes.split(",") if axis]
        columns = list(dict.fromkeys(["model", *axes, "role", "member", *_SHOWN, "excluded"]))
        print_table(columns, table.reindex(columns=columns).itertuples(index=False))
