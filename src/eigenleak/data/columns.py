"""Give each feature column one of two types: float, or text. Messages name a column and a row, never a value."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from eigenleak.data.records import fold_case
from eigenleak.errors import InputError

_MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", ".", "-", "#div/0!", "#value!", "#ref!", "#num!")
_GROUPING = r"[\s'\u2019]"
_NOTATIONS = {
    ".": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?(e[-+]?\d+)?"),
    ",": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[-+]?\d+)?"),
}
_VERSION = r"(?!(\d\.\d+|\d+\.\d)\.\d\d$)"  # 1.2.10 is a code
_DATE = re.compile(
    _VERSION + r"(\d{1,4}[-/. ]\s?(\d{1,2}|[a-z]{3,9})[-/. ]\s?\d{2,4}|[a-z]{3,9}\.? \d{1,2},? \d{4})([ t]\d.*)?"
)


def _cleaned(column: pd.Series, missing: Collection[str]) -> pd.Series:
    if any(map(pd.api.types.is_list_like, column.dropna().head())):
        raise InputError(f"column {column.name!r} holds lists. Give each value a column, or list it under `drop`.")
    text = fold_case(column.dropna().astype(str).str.strip())
    text = text[~text.str.casefold().isin([*_MISSING, *(word.casefold() for word in missing)])]
    return text.replace({"true": "1", "false": "0"}) if text.isin(["true", "false"]).all() else text


def _bare(text: pd.Series) -> pd.Series:
    """Without currency and per-cent signs, and with spaces between thousands closed up."""
    text = text.str.replace("\u2212", "-").str.replace(r"^[$€£]\s*|\s*[$€£%]$", "", regex=True)
    return text.str.replace(rf"(?<=\d){_GROUPING}(?=\d{{3}}\b)", "", regex=True)


def _fits(bare: pd.Series, decimal: str) -> pd.Series:
    return bare.str.fullmatch(_NOTATIONS[decimal]) & bare.str.match(r"[-+]?[.,]?\d")


def _dates(text: pd.Series, name: object, day_first: bool | None) -> pd.Series:
    """Days since 1970."""
    parts = text.str.extract(r"^(\d{1,2})[-/. ]\s?(\d{1,2})\D").dropna().astype(int)
    if day_first is None and (parts[0] != parts[1]).any():
        day_first, month_first = (parts > 12).any()
        if day_first == month_first:
            raise InputError(f"column {name!r} has dates that read day first or month first. Set `day_first`.")
    dates = pd.to_datetime(
        text.str.upper(), format="mixed", dayfirst=bool(day_first and len(parts)), utc=True, errors="coerce"
    )
    if dates.isna().any():
        raise InputError(f"column {name!r} has an impossible date in data row {dates.isna().idxmax() + 1}.")
    return (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)


def dated(table: pd.DataFrame) -> list[bool]:
    """For each column of an untyped table, whether its first cells hold a date."""
    return [
        column.dropna().head(20).astype(str).str.strip().str.lower().str.fullmatch(_DATE).any()
        for _, column in table.items()
    ]


def _decimal_mark(bare: dict[int, pd.Series], names: pd.Index) -> str:
    """The notation that some column proves; 1,234 and 1.234 prove neither."""
    fitting = {at: {mark for mark in _NOTATIONS if _fits(text, mark).all()} for at, text in bare.items()}
    proven = {mark for marks in fitting.values() if len(marks) == 1 for mark in marks}
    if len(proven) == 1:
        return proven.pop()
    for at, marks in fitting.items():
        if marks and bare[at].str.contains(",").any():
            raise InputError(f"in column {names[at]!r} a comma could mark decimals or thousands. Set `decimal`.")
    return "."


def type_columns(
    table: pd.DataFrame,
    categorical: Collection[int] = (),
    missing: Collection[str] = (),
    decimal: str | None = None,
    day_first: bool | None = None,
) -> pd.DataFrame:
    """Numbers, dates and true/false become floats, and the rest text. Missing cells become NaN."""
    columns = [column for _, column in table.items()]
    numeric = [pd.api.types.is_numeric_dtype(column) for column in columns]
    texts = {at: _cleaned(column, missing) for at, column in enumerate(columns) if not numeric[at]}
    bare = {at: _bare(text) for at, text in texts.items() if at not in categorical}
    decimal = decimal or _decimal_mark(bare, table.columns)
    for at, column in enumerate(columns):
        if numeric[at]:
            column = column.astype(float)
            column = column.mask(column.isin(pd.to_numeric(list(missing), errors="coerce")))
        elif at not in bare:
            column = texts[at]
        elif (fits := _fits(bare[at], decimal)).all():
            column = bare[at].str.replace("," if decimal == "." else ".", "").str.replace(",", ".").astype(float)
        elif (is_date := texts[at].str.fullmatch(_DATE)).all():
            column = _dates(texts[at], column.name, day_first)
        elif texts[at][usual := max(fits, is_date, key=sum)].nunique() > (3 if usual.mean() > 0.8 else 10):
            raise InputError(
                f"column {column.name!r} holds numbers or dates, but not in data row {usual.idxmin() + 1}. "
                "Correct the cell, list its text under `missing`, or list the column under `categorical` or `drop`."
            )
        else:
            column = texts[at]
        if column.dtype == float and np.isinf(column).any():
            raise InputError(f"column {column.name!r} is infinite in data row {np.isinf(column).idxmax() + 1}.")
        if at in categorical and column.dtype == float:
            column = column.map("{:.15g}".format, na_action="ignore").astype(object)
        columns[at] = column.reindex(table.index)
    return pd.concat(columns, axis=1)
