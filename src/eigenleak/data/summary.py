"""Say what was read, in counts and column names."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from eigenleak.data.records import Records

_PERSON = r"(patient|person|subject|participant|user|customer|student|nhs)[\W_]?(id|no|number)?"
_ID_NAME = re.compile(rf"(?i:(^|[\W_])(id|key)$|^id[\W_]|^(index|{_PERSON})$)|[a-z]I[Dd]$")
_SHOWN = 12
MOST_DUPLICATES = 0.05


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else "")


def _is_identifier(column: pd.Series) -> bool:
    known = column.dropna()
    if _ID_NAME.search(str(column.name)) and known.nunique() > 20:
        return True
    return len(known) > 20 and known.is_unique and (column.dtype == object or bool((known % 1 == 0).all()))


def _repeating_ids(tables: Iterable[pd.DataFrame | None]) -> list[pd.Series]:
    columns = [column for table in tables if table is not None for _, column in table.items()]
    return [column for column in columns if _ID_NAME.search(str(column.name)) and 5 < column.nunique() < column.count()]


def group_prompt(*tables: pd.DataFrame | None) -> str | None:
    """What to say of an ID that repeats, where membership is by row."""
    for column in _repeating_ids(tables):
        return (
            f"{column.name!r} looks like an ID that repeats ({column.nunique():,} values in {len(column):,} rows). "
            f"If it names people, set `group: {column.name}`: by row, their exposure is understated."
        )
    return None


def repeating_person(*tables: pd.DataFrame | None) -> str:
    """The name of a column that plainly names people and repeats; empty if there is none."""
    names = (str(column.name) for column in _repeating_ids(tables))
    return next((name for name in names if re.fullmatch(f"id|{_PERSON}", name, re.IGNORECASE)), "")


def membership_doubt(records: Records) -> str:
    """Why figures by row may read low on these records; empty if nothing suggests it."""
    if records.people is not None:
        return ""
    if isinstance(records.values, pd.DataFrame) and repeating_person(records.values, records.dropped):
        return "people have several rows and `group` is not set"
    share = records.duplicates / len(records.labels)
    return f"{share:.0%} of the rows repeat and `group` is not set" if share > MOST_DUPLICATES else ""


def summarise(records: Records) -> list[str]:
    values, counts = records.values, np.bincount(records.labels)
    classes = _listed([f"{name} ({count:,})" for name, count in zip(records.classes, counts, strict=False)])
    lines = [f"{records.name}: {len(values):,} rows of {values.shape[1]:,} features. Classes, in order: {classes}."]
    if isinstance(values, pd.DataFrame):
        columns = [column for _, column in values.items()]
        found = {
            "One-hot coded": [f"{c.name} ({c.nunique()} values)" for c in columns if c.dtype == object],
            "Dropped": [name or "a nameless column" for name in ([] if records.dropped is None else records.dropped)],
            "Missing cells": [f"{c.name} ({c.isna().sum():,})" for c in columns if c.isna().any()],
            "Constant": [str(c.name) for c in columns if c.nunique(dropna=False) == 1],
            "Looks like an ID (leave it out with `drop`)": [str(c.name) for c in columns if _is_identifier(c)],
        }
        lines += [f"{title}: {_listed(names)}." for title, names in found.items() if names]
        if records.people is None and (prompt := group_prompt(values, records.dropped)):
            lines.append(prompt)
    if records.people is not None:
        sizes = np.bincount(records.people)
        lines.append(f"Membership is by person: {len(sizes):,} people with {sizes.min()} to {sizes.max():,} rows each.")
    if records.duplicates:
        lines.append(f"{records.duplicates:,} rows repeat an earlier one, which blurs who is a member.")
    return lines
