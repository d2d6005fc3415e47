from pathlib import Path
from typing import Annotated, Any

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
    general: Annotated[bool, typer.Option("--general", help="For new datasets. It needs runs on 8 or more.")] = False,
    tracking_uri: TrackingUri = None,
) -> None:
    """Learn to predict leakage from finished experiments, for `screen`."""
    found = eigenleak.build_calibration(
        experiments, out, attack=attack, pool=pool, general=general, tracking_uri=tracking_uri
    )
    (_print_general if general else _print_local)(out, found)


def _print_general(out: Path, found: dict[str, Any]) -> None:
    print(f"{out}: {found['cohorts']:,} cohorts on {len(found['datasets'])} datasets. With each held out in turn:")
    scores = [(tier, *each) for tier, fit in found["tiers"].items() for each in fit["held_out"].items()]
    print_table(
        ["tier", "figure", "Spearman", "coverage"],
        ([tier, name, f"{score['spearman']:.2f}", f"{score['coverage']:.0%}"] for tier, name, score in scores),
    )


def _print_local(out: Path, found: dict[str, Any]) -> None:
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
