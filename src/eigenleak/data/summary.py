"""Say what was read, in counts and column names."""

import re

import numpy as np
import pandas as pd

from eigenleak.data.records import Records

_PERSON = r"(patient|person|subject|participant|user|customer|student|nhs)[\W_]?(id|no|number)?"
_ID_NAME = re.compile(rf"(?i:(^|[\W_])(id|key)$|^id[\W_]|^(index|{_PERSON})$)|[a-z]I[Dd]$")
_SHOWN = 12


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else "")


def _is_identifier(column: pd.Series) -> bool:
    known = column.dropna()
    if _ID_NAME.search(str(column.name)) and known.nunique() > 20:
        return True
    return len(known) > 20 and known.is_unique and (column.dtype == object or bool((known % 1 == 0).all()))


def group_prompt(*tables: pd.DataFrame | None) -> str | None:
    """What to say of an ID that repeats, where membership is by row."""
    for name, column in (item for table in tables if table is not None for item in table.items()):
        if _ID_NAME.search(str(name)) and 5 < column.nunique() < column.count():
            return (
                f"{name!r} looks like an ID that repeats ({column.nunique():,} values in {len(column):,} rows). "
                f"If it names people, set `group: {name}`: by row, their exposure is understated."
            )
    return None


def summarise(records: Records) -> list[str]:
    values, counts = records.values, np.bincount(records.labels)
    classes = _listed([f"{name} ({count:,})" for name, count in zip(records.classes, counts, strict=False)])
    lines = [f"{records.name}: {len(values):,} rows of {values.shape[1]:,} features. Classes, in order: {classes}."]
    if not isinstance(values, pd.DataFrame):
        duplicates = len(values) - len({row.tobytes() for row in values})
    else:
        duplicates = int(pd.util.hash_pandas_object(values, index=False).duplicated().sum())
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
    if duplicates:
        lines.append(f"{duplicates:,} rows repeat an earlier one, which blurs who is a member.")
    return lines
