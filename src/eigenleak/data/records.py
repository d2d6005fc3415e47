"""Labelled records as a source gives them, before any split or scaling."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from eigenleak.errors import InputError

MAX_VALUES = 2_000_000_000
"""Rows times features: 8 GB as float32."""
MAX_CLASSES = 1000


@dataclass(frozen=True)
class Records:
    name: str
    values: pd.DataFrame | np.ndarray
    """A table of float and text columns with NaN for missing cells, or [records, values]: uint8 pixels, or floats
    that are used as they are."""
    labels: np.ndarray
    classes: tuple[str, ...]
    """`classes[i]` is what the source calls label i."""
    in_test: np.ndarray | None = None
    """The source's own split, where it has one."""
    origin: str = ""
    """Where the records came from, for the lineage in the store."""
    shape: tuple[int, ...] | None = None
    """Of one record, where it is not flat: channels first for an image."""
    people: np.ndarray | None = None
    """Each record's person, numbered from 0, where membership is by person."""
    dropped: pd.DataFrame | None = None
    """The columns that were left out, for the summary."""

    @cached_property
    def _rows(self) -> np.ndarray:
        values = self.values
        return (
            pd.util.hash_pandas_object(values, index=False).to_numpy() if isinstance(values, pd.DataFrame) else values
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the values alone: names, paths and the way in which a file was saved don't enter it."""
        return fingerprint(self._rows, self.labels, self.in_test, self.people)

    @cached_property
    def duplicates(self) -> int:
        """The rows that repeat an earlier one."""
        return len(self._rows) - len({hash(row.tobytes()) for row in self._rows})


def fingerprint(*arrays: np.ndarray | None) -> str:
    digest = hashlib.sha256()
    for array in (array for array in arrays if array is not None):
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def check_size(name: str, rows: int, features: int) -> None:
    if rows * features > MAX_VALUES:
        raise InputError(
            f"{name} has {rows:,} rows of {features:,} features, past the limit of {MAX_VALUES:,} values. "
            "Bring fewer rows or columns, or smaller images."
        )


def fold_case(text: pd.Series) -> pd.Series:
    """Yes, yes and "yes." are one word in any Unicode form, but the codes A and a may be two."""
    text = text.str.normalize("NFKC")
    return text.where(text.str.len() < 2, text.str.casefold().str.removesuffix("."))


def label_text(column: pd.Series) -> pd.Series:
    """One spelling a class: spaces are trimmed, and 1, 1.0 and "01" agree where every label is a number."""
    text = (
        column.astype(object)
        .where(column.notna(), "")
        .astype(str)
        .str.normalize("NFKC")
        .str.strip()
        .reset_index(drop=True)
    )
    missing = text.isin(["", "?"])
    absent = missing | text.str.lower().isin(["na", "n/a", "nan", "null"])
    numbers = pd.to_numeric(text.where(~absent).str.replace(",", "."), errors="coerce")
    numeric = numbers[~absent].notna().all()
    if (unlabelled := absent if numeric else missing).any():
        raise InputError(
            f"The label {column.name!r} is missing in {unlabelled.sum()} rows, first in data row "
            f"{unlabelled.to_numpy().argmax() + 1}. Fill it in, or remove those rows."
        )
    return numbers.map("{:.15g}".format) if numeric else text.groupby(fold_case(text)).transform("first")


def encode_labels(column: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Labels as 0, 1, ... in the classes' sorted order (by value, where all are numbers), and the classes."""
    text = label_text(column)
    classes = sorted(sorted(text.unique()), key=str.casefold)
    numbers = pd.to_numeric(pd.Series(classes), errors="coerce")
    if numbers.notna().all():
        classes.sort(key=float)
    if len(classes) < 2:
        raise InputError(f"The label {column.name!r} has only one class. A classifier needs two: check `label`.")
    fractional = numbers.notna().all() and (numbers % 1 != 0).any()
    if len(classes) > min(MAX_CLASSES, max(20, 0 if fractional else len(text) // 3)):
        raise InputError(
            f"The label {column.name!r} has {len(classes):,} different values in {len(text):,} rows, so it looks "
            f"continuous or like an ID. Name a column of at most {MAX_CLASSES} classes as `label`, or bin this one."
        )
    return pd.Categorical(text, classes).codes.astype(np.int64), tuple(classes)


def person_names(column: pd.Series) -> pd.Series:
    """One spelling a person. Long numbers stay text, since a float would merge them."""
    text = column.astype(object).where(column.notna(), "").astype(str).str.strip().reset_index(drop=True)
    if (missing := text.str.casefold().isin(["", "?", "n/a", "nan", "null"]) | (text == "NA")).any():
        raise InputError(
            f"`group`: {column.name!r} is missing in {missing.sum()} rows, first in data row {missing.idxmax() + 1}. "
            "Fill it in, or remove those rows."
        )
    return fold_case(text).str.replace(r"^0*(\d+)(\.0)?$", r"\1", regex=True)


def number_people(column: pd.Series | None) -> np.ndarray | None:
    return None if column is None else pd.factorize(person_names(column))[0]
