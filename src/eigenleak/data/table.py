"""A table file: delimited text (plain, .gz, .xz or .bz2), xlsx or Parquet."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from eigenleak.data.columns import type_columns
from eigenleak.data.layout import find_column, find_layout
from eigenleak.data.records import Records, check_size, encode_labels
from eigenleak.errors import InputError

MAX_FILE_BYTES = 8 << 30
_OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_HEAD_LINES = 200


@dataclass(frozen=True)
class TableOptions:
    """Columns are given by name or by position."""

    label: str
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    header: bool | None = None
    encoding: str = "utf-8-sig"
    decimal: str | None = None
    day_first: bool | None = None


def _parse(text: IO[str], options: TableOptions) -> tuple[pd.DataFrame, int]:
    layout = find_layout(list(islice(text, _HEAD_LINES)), options.label, options.header)
    text.seek(0)
    for _ in islice(csv.reader(iter(text.readline, ""), delimiter=layout.separator), layout.skipped):
        pass
    # Where the decimal mark may be a comma, 1.234 may be a thousand: leave the choice to `type_columns`.
    unsure = options.decimal == "," or (options.decimal is None and layout.separator == ";")
    table = pd.read_csv(
        text,
        sep=layout.separator,
        names=range(len(layout.names) + 1),
        dtype=str if unsure else {layout.label: str},
        na_values=[""],
        keep_default_na=False,
        skipinitialspace=True,
        float_precision="round_trip",
        low_memory=False,
    )
    surplus = table.pop(len(layout.names)).notna().to_numpy()
    if surplus.any() or not isinstance(table.index, pd.RangeIndex):
        raise InputError(f"data row {surplus.argmax() + 1} has more cells than the table has columns.")
    return table.set_axis(layout.names, axis=1), layout.label


def _load(path: Path, options: TableOptions) -> tuple[pd.DataFrame, int]:
    suffix = path.suffix.lower()
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"it is past the limit of {MAX_FILE_BYTES >> 30} GB for a table.")
    if suffix in (".parquet", ".pq"):
        table = pd.read_parquet(path).rename(columns=str)
        return table, find_column(list(table.columns), options.label, "label")
    if suffix == ".xlsx":
        cells = pd.read_excel(path, header=None, dtype=object, keep_default_na=False)
        return _parse(io.StringIO(cells.to_csv(index=False, header=False)), options)
    with _OPENERS.get(suffix, open)(path, "rt", encoding=options.encoding) as text:
        return _parse(text, options)


def read_columns(path: Path, options: TableOptions) -> tuple[pd.DataFrame, pd.Series]:
    """The typed feature columns and the raw label. Blank rows, and a nameless index or blank column, are dropped."""
    try:
        table, label = _load(path, options)
        table = table.dropna(how="all").reset_index(drop=True)
        if table.empty:
            raise InputError("it has no data rows.")
        names = list(table.columns)
        left_out = {label, *(find_column(names, column, "drop") for column in options.drop)}
        for at, name in enumerate(names):
            column = table.iloc[:, at]
            if name in ("", "Unnamed: 0") and (column.isna().all() or (at == 0 and column.is_unique)):
                left_out.add(at)
        if not (kept := [at for at in range(len(names)) if at not in left_out]):
            raise InputError("it has no feature column beside the label.")
        check_size("it", len(table), len(kept))
        chosen = {find_column(names, column, "categorical") for column in options.categorical}
        categorical = [position for position, at in enumerate(kept) if at in chosen]
        features = type_columns(table.iloc[:, kept], categorical, options.missing, options.decimal, options.day_first)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {options.encoding.removesuffix('-sig')} text. Set `encoding` to how it was saved, "
            "such as cp1252 or utf-16."
        ) from error
    except (
        InputError,
        OSError,
        EOFError,
        ValueError,
        csv.Error,
        lzma.LZMAError,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or str(error).strip()}") from error
    return features, table.iloc[:, label]


def read_table(path: Path, options: TableOptions) -> Records:
    features, label = read_columns(path, options)
    return Records(path.name.split(".")[0], features, *encode_labels(label), origin=path.name)
