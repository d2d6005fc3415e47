"""Open a table's file by the ending of its name."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, TypeAlias

import pandas as pd

from eigenleak.data.delimited import Cells, parse_as_pandas, parse_text
from eigenleak.data.layout import find_column
from eigenleak.data.options import TableOptions
from eigenleak.errors import InputError

MAX_FILE_BYTES = 8 << 30
_OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
Table: TypeAlias = Path | pd.DataFrame


def _frame_cells(frame: pd.DataFrame, options: TableOptions) -> Cells:
    """A level of the index becomes a column if a setting names it."""
    named = (options.label, options.group, options.sample_weight, *options.subgroups)
    wanted = {name.casefold() for name in named if name}
    levels = [name for name in frame.index.names if str(name).casefold() in wanted and name not in frame]
    table = frame.reset_index(levels).rename(columns=str)
    return Cells(table, find_column(list(table.columns), options.label, "label"))


def read_cells(source: Table, options: TableOptions, *, as_pandas: bool = False) -> Cells:
    """With `as_pandas`, text is typed as `pd.read_csv` types it. Rows and columns are the same either way."""
    if isinstance(source, pd.DataFrame):
        return _frame_cells(source, options)
    suffix, parse = source.suffix.lower(), parse_as_pandas if as_pandas else parse_text
    if source.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"it is past the limit of {MAX_FILE_BYTES >> 30} GB for a table.")
    if suffix in (".parquet", ".pq"):
        return _frame_cells(pd.read_parquet(source), options)
    if suffix == ".xlsx":
        cells = pd.read_excel(source, header=None, dtype=object, keep_default_na=False)
        return parse(io.StringIO(cells.to_csv(index=False, header=False)), options)
    with _OPENERS.get(suffix, open)(source, "rt", encoding=options.encoding) as text:
        return parse(text, options)
