"""Analyse experiments of the store, or runs tables saved from them."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from eigenleak.analysis.report import write_report
from eigenleak.tracking.sources import is_table_file, load_sources
from eigenleak.tracking.store import open_store


def analyze_experiments(
    experiments: str | Sequence[str],
    out: str | PathLike[str],
    *,
    attack: str = "robust",
    pool: bool = False,
    tracking_uri: str | None = None,
) -> Path:
    """Write the report, tables and figures into `out`, log them to the store, and return the report's path.

    A name that ends in .csv, .csv.gz or .csv.xz is a runs table. Runs that differ in data, fixed settings or shadow
    count are analysed apart, unless `pool` is set.
    """
    names = [experiments] if isinstance(experiments, str) else list(dict.fromkeys(experiments))
    files = write_report(load_sources(names, tracking_uri), Path(out), attack=attack, pool=pool)
    if stored := [name for name in names if not is_table_file(name)]:
        with open_store(tracking_uri) as store:
            store.follow_move()
            tags = {"role": "report", "experiments": ", ".join(stored), "attack": attack}
            store.log_files(store.experiment(stored[0]), "report", tags, Path(out), files)
    return files[0]
