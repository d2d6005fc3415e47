"""A table: delimited text (plain, .gz, .xz or .bz2), xlsx, Parquet, or a DataFrame."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd

from eigenleak.data.columns import dated, type_columns
from eigenleak.data.layout import find_column, find_layout
from eigenleak.data.records import Records, check_size, encode_labels, number_people
from eigenleak.errors import InputError

MAX_FILE_BYTES = 8 << 30
_OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_HEAD_LINES = 200
Table: TypeAlias = Path | pd.DataFrame


@dataclass(frozen=True)
class TableOptions:
    """Columns are given by name or by position."""

    label: str
    group: str | None = None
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
    as_text = [layout.label, *([find_column(layout.names, options.group, "group")] if options.group else [])]
    table = pd.read_csv(
        text,
        sep=layout.separator,
        names=range(len(layout.names) + 1),
        dtype=str if unsure else dict.fromkeys(as_text, str),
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


def _load(path: Table, options: TableOptions) -> tuple[pd.DataFrame, int]:
    if isinstance(path, pd.DataFrame):
        wanted = {name.casefold() for name in (options.label, options.group) if name}
        table = path.reset_index(
            [name for name in path.index.names if str(name).casefold() in wanted and name not in path]
        )
        return table.rename(columns=str), find_column(list(map(str, table.columns)), options.label, "label")
    suffix = path.suffix.lower()
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"it is past the limit of {MAX_FILE_BYTES >> 30} GB for a table.")
    if suffix in (".parquet", ".pq"):
        return _load(pd.read_parquet(path), options)
    if suffix == ".xlsx":
        cells = pd.read_excel(path, header=None, dtype=object, keep_default_na=False)
        return _parse(io.StringIO(cells.to_csv(index=False, header=False)), options)
    with _OPENERS.get(suffix, open)(path, "rt", encoding=options.encoding) as text:
        return _parse(text, options)


@dataclass(frozen=True)
class Columns:
    features: pd.DataFrame
    label: pd.Series
    person: pd.Series | None
    dropped: pd.DataFrame
    categorical: list[int]
    """Positions in `features`."""


def _shown(table: Table) -> str:
    return str(table) if isinstance(table, Path) else "the DataFrame"


@contextmanager
def _reading(shown: str, options: TableOptions) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{shown} is not {options.encoding.removesuffix('-sig')} text. Set `encoding` to how it was saved, "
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
        raise InputError(f"Cannot read {shown}: {getattr(error, 'strerror', None) or str(error).strip()}") from error


def _untyped(source: Table, options: TableOptions) -> Columns:
    """Blank rows, and a nameless index or blank column, are dropped."""
    with _reading(_shown(source), options):
        table, label = _load(source, options)
        table = table.dropna(how="all").reset_index(drop=True)
        if table.empty:
            raise InputError("it has no data rows.")
        names = list(table.columns)
        group = find_column(names, options.group, "group") if options.group else None
        if group == label:
            raise InputError("`group` and `label` are the same column.")
        dropped = {find_column(names, column, "drop") for column in options.drop} - {label, group}
        for at, name in enumerate(names):
            column = table.iloc[:, at]
            if name in ("", "Unnamed: 0") and (column.isna().all() or (at == 0 and column.is_unique)):
                dropped.add(at)
        if not (kept := [at for at in range(len(names)) if at not in dropped and at not in (label, group)]):
            raise InputError("it has no feature column beside the label.")
        check_size("it", len(table), len(kept))
        chosen = {find_column(names, column, "categorical") for column in options.categorical}
    person = None if group is None else table.iloc[:, group]
    categorical = [position for position, at in enumerate(kept) if at in chosen]
    return Columns(table.iloc[:, kept], table.iloc[:, label], person, table.iloc[:, sorted(dropped)], categorical)


def _typed(columns: Columns, shown: str, options: TableOptions) -> Columns:
    with _reading(shown, options):
        features = type_columns(
            columns.features, columns.categorical, options.missing, options.decimal, options.day_first
        )
    return replace(columns, features=features)


def read_columns(source: Table, options: TableOptions) -> Columns:
    return _typed(_untyped(source, options), _shown(source), options)


def in_order(features: pd.DataFrame, names: list[str], shown: str) -> pd.DataFrame:
    """A test table's columns in the order of the training table's `names`."""
    own = list(features.columns)
    if len(own) != len(names):
        hint = f" Only one has {min(odd)!r}." if (odd := set(own) ^ set(names)) else ""
        raise InputError(f"{shown} has {len(own)} features, but the training data has {len(names)}.{hint}")
    order = range(len(own)) if own == names else [find_column(own, name, shown) for name in names]
    return features.iloc[:, order].set_axis(names, axis=1)


def _joined(train: Columns, test: Columns, shown: str, options: TableOptions) -> Columns:
    """Typed as one table, so that a column has one type, unless the two were saved in different notations."""
    person = None if train.person is None else pd.concat([train.person, test.person])
    features = pd.concat([train.features, test.features], ignore_index=True)
    label = pd.concat([train.label, test.label.rename(train.label.name)])
    both = replace(train, features=features, label=label, person=person)
    with suppress(InputError):
        first, second = (
            _typed(replace(train, features=part.features), shown, options).features for part in (train, test)
        )
        if list(first.dtypes) == list(second.dtypes) and dated(train.features) == dated(test.features):
            apart = replace(both, features=pd.concat([first, second], ignore_index=True))
            with suppress(InputError):
                if list((together := _typed(both, shown, options)).features.dtypes) == list(first.dtypes):
                    return together
            return apart
    return _typed(both, shown, options)


def read_table(source: Table, options: TableOptions, test: Table | None = None) -> Records:
    """With `test`, the two keep their split."""
    if test is None:
        columns, shown, in_test = read_columns(source, options), _shown(source), None
    else:
        train, more = _untyped(source, options), _untyped(test, options)
        more = replace(more, features=in_order(more.features, list(train.features.columns), _shown(test)))
        columns = _joined(train, more, shown := f"{_shown(source)} followed by {_shown(test)}", options)
        in_test = np.repeat([False, True], [len(train.label), len(more.label)])
    with _reading(shown, options):
        labels, people = encode_labels(columns.label), number_people(columns.person)
    origin = source.name if isinstance(source, Path) else "DataFrame"
    return Records(
        origin.split(".")[0],
        columns.features,
        *labels,
        in_test,
        origin,
        people=people,
        dropped=columns.dropped,
    )
