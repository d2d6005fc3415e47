from pathlib import Path
from typing import Annotated

import typer

import eigenleak
from eigenleak.cli.terminal import Scheduler, TrackingUri, Workers, print_table, printable


def _preview(file: Path, tracking_uri: str | None) -> None:
    from eigenleak.reports.formats import counted
    from eigenleak.reports.progress import duration

    plan = eigenleak.preview_sweep(file, tracking_uri=tracking_uri)
    estimated = plan["seconds"].notna().all()
    times = plan["seconds"].map(duration) if estimated else [None] * len(plan)
    print_table(
        ["cohort", "models", "to train", "time"],
        zip(plan["cohort"], plan["models"], plan["to_train"], times, strict=True),
    )
    counts = f"{counted(len(plan), 'cohort')} and {plan['models'].sum():,} models"
    print(f"{counts}, of which {plan['to_train'].sum():,} are to train.")
    if estimated:
        print(
            f"Estimate on this machine: {duration(plan['seconds'].sum())}, {plan['memory_bytes'].max() / 1e9:.1f} GB "
            f"of memory and {plan['disk_bytes'].sum() / 1e9:.2f} GB of disk."
        )


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A sweep file (YAML).")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the cohorts and estimate their cost.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Train, attack and log a grid of models and their shadows."""
    from eigenleak.reports.formats import counted

    if dry_run:
        _preview(file, tracking_uri)
        return
    result = eigenleak.run_sweep(file, workers=workers, scheduler=scheduler, tracking_uri=tracking_uri)
    print(
        f"{printable(result.experiment)}: {counted(result.cohorts, 'cohort')} and {result.models:,} models; "
        f"{result.trained:,} trained now, {result.diverged:,} diverged."
    )
    if result.failed_cohorts:
        raise eigenleak.EigenleakError(
            f"{result.failed_cohorts} of the cohorts diverged, so their leakage is unknown. Lower `learning_rate`."
        )
