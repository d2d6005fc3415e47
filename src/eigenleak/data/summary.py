"""Say what was read, in counts and column names."""

import re

import numpy as np
import pandas as pd

from eigenleak.data.records import Records

_ID_NAME = re.compile(r"(^|[\W_])(id|index|key)$", re.IGNORECASE)
_SHOWN = 12


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else "")


def _is_identifier(column: pd.Series) -> bool:
    known = column.dropna()
    if _ID_NAME.search(str(column.name)) and known.nunique() > 20:
        return True
    return len(known) > 20 and known.is_unique and (column.dtype == object or bool((known % 1 == 0).all()))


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
            "Missing cells": [f"{c.name} ({c.isna().sum():,})" for c in columns if c.isna().any()],
            "Constant": [str(c.name) for c in columns if c.nunique(dropna=False) == 1],
            "Looks like an ID (leave it out with `drop`)": [str(c.name) for c in columns if _is_identifier(c)],
        }
        lines += [f"{title}: {_listed(names)}." for title, names in found.items() if names]
    if duplicates:
        lines.append(f"{duplicates:,} rows repeat an earlier one, which blurs who is a member.")
    return lines
