import shlex
from pathlib import Path
from typing import Annotated

import typer

import eigenleak
from eigenleak.cli.terminal import printable


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The workspace. A file here means --table.")] = Path(),
    table: Annotated[Path | None, typer.Option(metavar="FILE", help="Your table. [default: the digits]")] = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="Its label. [default: the last column]")] = None,
) -> None:
    """Write a starter workspace, with a sweep for your table if you name one."""
    from eigenleak.config.loading import load
    from eigenleak.config.sweep import SweepConfig

    if table is None and (folder.is_file() or folder.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet")):
        folder, table = Path(), folder
    written = eigenleak.init_workspace(folder, table=table, label=label)
    name = shlex.quote(load(folder / "sweep.yaml", SweepConfig).name)
    steps = [f"cd {shlex.quote(str(folder))}"] * (folder != Path())
    steps += ["eigenleak sweep sweep.yaml", f"eigenleak analyze {name} --out reports/{name}"]
    print(f"Wrote {', '.join(file.name for file in written if file.suffix == '.yaml')} and their schemas. Next:")
    print(printable("\n".join(f"  {step}" for step in steps)))
