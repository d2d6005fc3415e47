"""Assess one estimator: by the rows that it stores, or else by its losses on its own files."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from eigenleak.calibration.general.stored import GeneralCalibration
from eigenleak.calibration.general.tiers import ESTIMATOR_LOSSES
from eigenleak.calibration.stored import Calibration
from eigenleak.checkpoints.estimators import EstimatorFile
from eigenleak.checkpoints.stored_rows import StoredRows, stored_rows
from eigenleak.config.evidence import ModelEvidence
from eigenleak.config.policy import Policy
from eigenleak.errors import InputError
from eigenleak.models.estimators import chosen_model, estimator_task, frozen_part
from eigenleak.screening.general import assess
from eigenleak.screening.measured import measure, run_estimator
from eigenleak.screening.verdict import ATTACK_FIRST, AUDIT, CANNOT_ASSESS, Assessment
from eigenleak.training.estimator import last_step
from eigenleak.training.rows import take

_READ_LOW = ("DecisionTreeClassifier", "ExtraTreeClassifier")
"""A single tree's scores are tied, so the calibration's few shadows did not find all that it gives away."""


def _storing(stored: StoredRows) -> Assessment:
    reason = f"{stored} Whoever has the file has those records, so it is over any limit, with no attack needed."
    return Assessment(ATTACK_FIRST, reason, stored_rows=stored.count)


def _doubts(file: EstimatorFile, kind: str, train_accuracy: float, labels: np.ndarray) -> list[str]:
    found = {
        "the file carries more than a model": file.flags,
        "a single tree can leak more than its losses show": kind in _READ_LOW,
        "it starts from a part that was fitted beforehand": frozen_part(file.estimator),
        "it does no better than a guess on its training file, which may be the wrong one": train_accuracy
        <= np.bincount(labels).max() / len(labels),
    }
    return [doubt for doubt, holds in found.items() if holds]


def _from_losses(
    file: EstimatorFile, evidence: ModelEvidence, calibration: GeneralCalibration, policy: Policy
) -> Assessment:
    assert evidence.dataset
    estimator: Any = file.estimator
    estimator_task(estimator)  # it refuses a classifier that gives only labels
    read, data, outputs = run_estimator(file, evidence.dataset, evidence.classes)
    if stored := stored_rows(estimator, take(data.raw, np.arange(data.members))):
        return _storing(stored)
    losses, kind = measure(evidence.dataset, read, outputs), type(last_step(chosen_model(estimator)[0])[1]).__name__
    doubts = losses.doubts + _doubts(file, kind, losses.inputs["train_accuracy"], data.labels[: data.members])
    unlike = [] if kind in calibration.estimators else [f"the calibration has no {kind}"]
    return assess(calibration, policy, ESTIMATOR_LOSSES, losses.inputs, unlike, doubts)


def assess_estimator(
    file: EstimatorFile, evidence: ModelEvidence | None, calibration: Calibration | GeneralCalibration, policy: Policy
) -> Assessment:
    if stored := stored_rows(file.estimator):
        return _storing(stored)
    kind = f"It is an estimator ({type(file.estimator).__name__})"
    if not isinstance(calibration, GeneralCalibration) or ESTIMATOR_LOSSES not in calibration.tiers:
        return Assessment(CANNOT_ASSESS, f"{kind}, and this calibration predicts only for networks. {AUDIT}")
    if not is_classifier(file.estimator):
        return Assessment(CANNOT_ASSESS, f"{kind}, and the screen predicts only for classifiers. {AUDIT}")
    remedy = "Give its data with --train, --test and --label, or run `eigenleak audit`."
    unknown = Assessment(CANNOT_ASSESS, f"{kind}, whose file alone says nothing of its leakage. {remedy}")
    try:
        return _from_losses(file, evidence, calibration, policy) if evidence and evidence.dataset else unknown
    except InputError as error:
        return replace(unknown, reason=f"{kind}. {error}", refused=True)
