"""Measure a model's loss signals on its own training and test files, with no shadow."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from eigenleak.checkpoints.estimators import EstimatorFile
from eigenleak.config.audit import AuditData
from eigenleak.containment import contained
from eigenleak.data.dataset import Dataset
from eigenleak.data.submitted import Submitted, classes_in, read_submitted
from eigenleak.errors import InputError
from eigenleak.leakage.margins import margin_metrics
from eigenleak.leakage.signals import Signals, own_metrics
from eigenleak.models.estimators import as_it_was_fitted
from eigenleak.training.estimator import estimator_outputs
from eigenleak.training.learner import Outputs
from eigenleak.training.task import Classification


@dataclass(frozen=True)
class Measured:
    """A model's losses as the inputs of a tier."""

    inputs: dict[str, float]
    doubts: list[str] = field(default_factory=list)
    """Clauses on why they can't lower its priority."""
    remark: str = ""
    unlike: list[str] = field(default_factory=list)
    """Clauses on how running it showed it to differ from the calibration's models."""


def loss_inputs(signals: Signals, classes: int) -> dict[str, float]:
    assert signals.label is not None
    sizes = {"members": signals.member.sum(), "non_members": (~signals.member).sum(), "classes": classes}
    return own_metrics(signals) | margin_metrics(signals.margin, signals.member, signals.label) | sizes


@lru_cache(maxsize=2)
def read_files(files: AuditData, classes: tuple[str, ...], raw: bool) -> Submitted:
    """A queue's models often share their files. Without `classes`, they are the training labels in sorted order."""
    if files.test is None:
        raise InputError("The losses need a `test` file too, of rows that the model never saw.")
    options = files.table_options()
    return read_submitted(files.files(), options, classes or classes_in(files.files(), options), raw=raw)


def _doubts(files: AuditData, read: Submitted) -> list[str]:
    data = read.dataset
    sides = (set(side.tolist()) for side in np.split(data.labels, [data.members]))
    found = {
        "its membership is by person, and the calibration's is by row": files.group,
        "only an audit measures the subgroups": files.subgroups,
        "it was trained on its test rows too": files.refit,
        "its rows were weighted, unlike those of the calibration's models": files.sample_weight,
        "some class has no test rows": not set.issubset(*sides),
    }
    return [*(doubt.brief for doubt in read.doubts), *(doubt for doubt, holds in found.items() if holds)]


def measure(files: AuditData, read: Submitted, outputs: Outputs, remark: str = "") -> Measured:
    data = read.dataset
    if not np.isfinite(outputs.values).all():
        raise InputError("It gives NaN or infinite outputs on its data. Check that this is the final file.")
    signals = Classification(len(data.classes)).signals(outputs, data.labels, np.arange(data.members), None)
    return Measured(loss_inputs(signals, len(data.classes)), _doubts(files, read), remark)


def run_estimator(file: EstimatorFile, files: AuditData, classes: Sequence[str]) -> tuple[Submitted, Dataset, Outputs]:
    """What was read, the same as the estimator takes it, and its outputs."""
    labels: list[Any] = file.estimator.classes_.tolist()
    is_numbered = pd.Index(labels).equals(pd.RangeIndex(len(labels)))
    names = tuple(classes) if is_numbered else tuple(map(str, labels))
    read = read_files(files, names, raw=True)
    if len(read.dataset.classes) != len(labels):
        raise InputError(f"It has {len(labels)} classes, and its data {len(read.dataset.classes)}.")
    data = as_it_was_fitted(read.dataset, file.estimator)
    try:
        with contained():
            return read, data, estimator_outputs(file.estimator, data.raw, labels)
    except Exception as error:  # a pipeline may raise anything
        detail = " ".join(str(error).split())[:200]
        raise InputError(f"It cannot predict on its data ({type(error).__name__}: {detail}).") from error
