from pathlib import Path
from typing import Annotated

import typer

import eigenleak
from eigenleak.cli.terminal import Experiments, TrackingUri, print_table, printable


def calibrate(
    experiments: Experiments,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON file to write.")],
    attack: Annotated[
        str | None, typer.Option(metavar="NAME", help="The attack to predict. [default: combined]")
    ] = None,
    pool: Annotated[bool, typer.Option("--pool", help="Add the runs of a search to those of a grid.")] = False,
    tracking_uri: TrackingUri = None,
) -> None:
    """Learn to predict leakage from finished experiments, for `screen`."""
    found = eigenleak.build_calibration(experiments, out, attack=attack, pool=pool, tracking_uri=tracking_uri)
    print(
        f"{out}: {found['cohorts']} cohorts, {found['coverage']:.0%} intervals. Skill on held-out {found['held_out']}:"
    )
    skills = [(tier, name, fit["skill"]) for tier, figures in found["tiers"].items() for name, fit in figures.items()]
    print_table(
        ["tier", "figure", "over a constant", "over size", "beats both"],
        (
            [tier, name, f"{s['over_constant']:.2f}", f"{s['over_size']:.2f}", "yes" if s["beats_baselines"] else "no"]
            for tier, name, s in skills
        ),
    )
    scope = f"It holds for {found['train_size'][1]} training rows of the dataset {found['datasets'][0]!r}."
    print(printable(f"It only ranks, because {found['ranks_only']}." if found["ranks_only"] else scope))
