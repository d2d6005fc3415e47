"""Open a table's file by the ending of its name."""

import io
from dataclasses import replace
from pathlib import Path
from typing import IO, TypeAlias

import pandas as pd

from eigenleak.data import statistical
from eigenleak.data.delimited import Cells, parse_as_pandas, parse_text
from eigenleak.data.foreign import refuse_foreign
from eigenleak.data.layout import find_column
from eigenleak.data.options import TableOptions
from eigenleak.data.spreadsheet import read_sheet
from eigenleak.data.unpacking import check_values, open_unpacked

Table: TypeAlias = Path | pd.DataFrame
_SNIFFED_BYTES = 1024


def _frame_cells(frame: pd.DataFrame, options: TableOptions) -> Cells:
    """A level of the index becomes a column if a setting names it."""
    named = (options.label, options.group, options.sample_weight, *options.subgroups)
    wanted = {name.casefold() for name in named if name}
    levels = [name for name in frame.index.names if str(name).casefold() in wanted and name not in frame]
    table = frame.reset_index(levels).rename(columns=str)
    return Cells(table, find_column(list(table.columns), options.label, "label"))


def _read_parquet(stream: IO[bytes]) -> pd.DataFrame:
    from pyarrow import parquet

    described = parquet.read_metadata(stream)
    groups = map(described.row_group, range(described.num_row_groups))
    check_values(described.num_rows, described.num_columns, sum(group.total_byte_size for group in groups))
    return pd.read_parquet(stream)


def _read_feather(stream: IO[bytes]) -> pd.DataFrame:
    from pyarrow import dataset

    if stream.read(6) == b"ARROW1":  # the first version of the format has no compression
        fragment = dataset.IpcFileFormat().make_fragment(stream)
        check_values(fragment.count_rows(), len(fragment.physical_schema))
    stream.seek(0)
    return pd.read_feather(stream)


def read_cells(source: Table, options: TableOptions, *, as_pandas: bool = False) -> Cells:
    """With `as_pandas`, text is typed as `pd.read_csv` types it. Rows and columns are the same either way."""
    if isinstance(source, pd.DataFrame):
        return _frame_cells(source, options)
    if source.is_dir() and source.suffix.lower() == ".parquet":  # in parts, as Spark writes it
        return _frame_cells(pd.read_parquet(source), options)
    parse = parse_as_pandas if as_pandas else parse_text
    stream, suffix = open_unpacked(source)
    with stream:
        start = stream.read(_SNIFFED_BYTES)
        stream.seek(0)
        if suffix in (".parquet", ".pq"):
            return _frame_cells(_read_parquet(stream), options)
        if suffix in (".feather", ".arrow", ".ftr"):
            return _frame_cells(_read_feather(stream), options)
        if suffix in statistical.READERS:
            return _frame_cells(statistical.read_statistical(stream, suffix, options), options)
        if suffix in (".xlsx", ".xlsm") and start.startswith(b"PK"):
            return read_sheet(stream, options.sheet, lambda text: parse(text, replace(options, quotes=True)))
        refuse_foreign(start, suffix)
        return parse(io.TextIOWrapper(stream, encoding=options.encoding), options)
