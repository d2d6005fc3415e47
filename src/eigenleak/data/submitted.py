"""The data of someone else's model, exactly as that model saw it: nothing is imputed, encoded or relabelled."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from eigenleak.data.arrays import is_array_file, pick, read_arrays, read_labelled
from eigenleak.data.records import fold_case, label_text, person_names
from eigenleak.data.summary import group_prompt, repeating_person
from eigenleak.data.table import TableOptions, in_order, read_columns
from eigenleak.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    features: np.ndarray
    """float64 [rows, inputs]"""
    labels: np.ndarray
    columns: list[str] | None
    shape: tuple[int, ...]
    """Of one record in the file."""
    people: pd.Series | None
    repeating_person: str


def _class_indices(labels: pd.Series, classes: Sequence[str], path: Path) -> np.ndarray:
    """Labels are the names in `classes` or, if those aren't numbers, positions in it."""
    declared, found = pd.Index(fold_case(label_text(pd.Series(classes, name="classes")))), fold_case(label_text(labels))
    if not declared.is_unique:
        raise InputError("`classes` lists a class twice.")
    if not declared.str.isdecimal().any() and found.str.isdecimal().all():
        declared = pd.Index(map(str, range(len(classes))))
    indices = declared.get_indexer(found)
    if (indices < 0).any():
        raise InputError(
            f"{path}: the label in data row {indices.argmin() + 1} is not among `classes`. List every class."
        )
    return indices.astype(np.int64)


def read_split(
    path: Path,
    labels_path: Path | None,
    options: TableOptions,
    classes: Sequence[str],
    like: Split | None = None,
) -> Split:
    """A table's columns are put in the order of `like`'s."""
    columns, repeating = None, ""
    if is_array_file(path):
        features, labels, person = read_labelled(path, labels_path, options.group)
    elif not options.label:
        raise InputError(f"{path} is a table, so `dataset` needs `label`, the column of classes.")
    else:
        found = read_columns(path, options)
        table, labels, person = found.features, found.label, found.person
        if text := [name for name, column in table.items() if column.dtype == object]:
            raise InputError(
                f"{path}: column {text[0]!r} holds text. Bring the numbers that the model was given, or `drop` it."
            )
        if person is None and not like and (prompt := group_prompt(table, found.dropped)):
            logger.warning("%s", prompt)
            repeating = repeating_person(table, found.dropped)
        columns = list(table.columns)
        features = (in_order(table, like.columns, str(path)) if like and like.columns else table).to_numpy()
    shape, features = features.shape[1:], features.reshape(len(features), -1).astype(np.float64)
    if (bad := ~(np.abs(features) < np.finfo(np.float32).max).all(1)).any():
        raise InputError(
            f"{path}: data row {bad.argmax() + 1} has a missing or infinite value. Bring the numbers that the model "
            "was given."
        )
    if like and features.shape[1] != like.features.shape[1]:
        raise InputError(
            f"{path} has {features.shape[1]} features, but the training file has {like.features.shape[1]}."
        )
    return Split(
        features,
        _class_indices(labels, classes, path),
        columns,
        shape,
        None if person is None else person_names(person),
        repeating,
    )


def read_row_numbers(path: Path, rows: int) -> np.ndarray:
    """Row numbers counted from 0, from a .npy file or from text."""
    try:
        words = (
            pick(read_arrays(path), path, "")
            if is_array_file(path)
            else re.findall(r"[^\s,;\[\]]+", path.read_text("utf-8-sig"))
        )
        numbers = np.asarray(words)
        numbers = np.flatnonzero(numbers) if numbers.dtype == bool else numbers.astype(np.int64).ravel()
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"`validation_rows`: cannot read {path} as a list of row numbers, with no header.") from error
    if ((numbers < 0) | (numbers >= rows)).any():
        raise InputError(f"`validation_rows`: {path} must count the training file's rows from 0 to {rows - 1}.")
    return np.unique(numbers)
