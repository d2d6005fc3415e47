"""CSV that is safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

# Spreadsheets set to other locales also start a new cell after a semicolon or a tab.
_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def csv_text(table: pd.DataFrame) -> str:
    """The table as CSV, without its index.

    Text that a spreadsheet would run as a formula, in a cell or a heading, gets a leading apostrophe.
    A control character, which could steer a terminal, is spelt out as in ``\\x1b``.
    Numbers keep every digit, and a missing value is an empty cell.
    """
    safe = table.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_as_text))
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `csv_text` as UTF-8."""
    path.write_text(csv_text(table), encoding="utf-8", newline="")


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    cell = _CONTROL_CHARACTER.sub(lambda found: ascii(found[0]).strip("'"), cell)
    # The CSV writer quotes a line feed, but not a lone carriage return, which would end the row.
    return _FORMULA_START.sub(r"\1'", re.sub(r"\r\n?", "\n", cell))
