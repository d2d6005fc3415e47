"""Find the separator and the header of a text table from its first lines."""

import csv
import difflib
import re
from collections import Counter
from dataclasses import dataclass

from eigenleak.errors import InputError

# A comma comes last: it also looks regular in a semicolon file with decimal commas.
_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"[-+]?[\d.,\s]*\d[\d.,]*(e[-+]?\d+)?|nan?|n/a|null|\?|", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    skipped: int
    """Rows above the data: titles, blank rows and the header."""
    names: list[str]
    """A nameless column has an empty name."""
    label: int


def same_name(a: str, b: str) -> bool:
    return a.casefold().split() == b.casefold().split()


def is_position(column: str) -> bool:
    return re.fullmatch(r"-?\d+", column.strip()) is not None


def find_column(names: list[str], wanted: str, setting: str) -> int:
    """By name in any letter case, or by position from 0; -1 is the last."""
    found = [at for at, name in enumerate(names) if name == wanted]
    found = found or [at for at, name in enumerate(names) if same_name(name, wanted)]
    if len(found) > 1:
        raise InputError(f"`{setting}`: {len(found)} columns are called {wanted!r}. Rename one, or give a position.")
    if found:
        return found[0]
    if is_position(wanted) and -len(names) <= int(wanted) < len(names):
        return int(wanted) % len(names)
    near = difflib.get_close_matches(wanted, names, 1, 0.5)
    raise InputError(
        f"`{setting}`: none of the {len(names)} columns is {wanted!r}."
        + (f" Did you mean {near[0]!r}?" if near else " Give a name from the header, or a position counted from 0.")
    )


def _filled(row: list[str]) -> int:
    return sum(bool(cell) for cell in row)


def _split(lines: list[str]) -> tuple[str, list[tuple[int, list[str]]]]:
    """The separator that cuts the most rows into equally many cells, and the non-blank rows with their numbers."""
    options = []
    for separator in _SEPARATORS:
        cells = (
            [cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)
        )
        rows = [(at, row) for at, row in enumerate(cells) if _filled(row)]
        width, agreeing = max(Counter(len(row) for _, row in rows).items(), key=lambda c: c[::-1], default=(0, 0))
        if width > 1 and 2 * agreeing >= len(rows):
            options.append((agreeing, separator, rows))
    if not options:
        raise InputError("it holds no table of two or more columns, separated by commas, semicolons, tabs or bars.")
    most = max(agreeing for agreeing, _, _ in options)
    return next((separator, rows) for agreeing, separator, rows in options if agreeing >= 0.9 * most)


def _looks_like_header(first: list[str], below: list[list[str]]) -> bool:
    if [cell for cell in first if cell][:3] == ["0", "1", "2"] and len(set(first)) == len(first):  # pandas' default
        return True
    columns = list(zip(first, zip(*below, strict=False), strict=False))
    numeric = [cell for cell, column in columns if all(map(_NUMBER.fullmatch, column)) and any(column)]
    if numeric:
        return not all(map(_NUMBER.fullmatch, numeric))
    return not any(cell in column for cell, column in columns)


def find_layout(lines: list[str], label: str, header: bool | None) -> Layout:
    separator, rows = _split(lines)
    usual = sorted(_filled(row) for _, row in rows)[len(rows) // 2]
    width = Counter(len(row) for _, row in rows).most_common(1)[0][0]
    # A title is shorter than the table or, saved from a spreadsheet, mostly empty.
    starts = [n for n, (_, row) in enumerate(rows) if len(row) >= width - 1 and _filled(row) > max(1, usual // 2)] or [
        0
    ]
    named = [n for n in starts[:20] if not is_position(label) and any(same_name(cell, label) for cell in rows[n][1])]
    start = (named or starts)[0]
    at, first = rows[start]
    if header is None:
        header = bool(named) or _looks_like_header(first, [row for _, row in rows[start + 1 :]])
    if not header:
        names = [str(position) for position in range(width)]
    elif len(first) == width - 1 and any(row[-1] for _, row in rows[start + 1 :]):  # R writes no name for its index
        names = ["", *first]
    else:
        names = first + [""] * (width - len(first))
    last = max(position for _, row in rows[start:] for position, cell in enumerate(row) if cell)
    return Layout(separator, at + header, names, find_column(names[: last + 1], label, "label"))
