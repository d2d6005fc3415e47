"""Read an audit's model and data, and refuse them unless they reproduce the declared accuracies."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from eigenleak.audit.weights import read_model
from eigenleak.config.audit import AuditConfig
from eigenleak.config.loading import Source
from eigenleak.data.dataset import Dataset, check_people
from eigenleak.data.options import SubmittedFiles
from eigenleak.data.submitted import read_submitted
from eigenleak.errors import InputError
from eigenleak.models.networks import network_learner
from eigenleak.training.hardware import Hardware
from eigenleak.training.learner import Outputs, Trained
from eigenleak.training.task import Classification

_ROUNDING = 0.005
_CAUSES = """Nothing was trained. The likely causes:
  - the inputs were scaled another way (bring them as the model saw them, or set `standardise`);
  - the columns are in another order, or an ID column needs `drop`;
  - `classes` is not in the order of the model's outputs;
  - the model's activation is not ReLU, or `train.model` names other code than trained it;
  - the training file holds validation rows (`validation_rows`), or the model was refitted on all data (`refit`);
  - the accuracy was averaged during training, not measured on the final model."""


@dataclass(frozen=True)
class Submission:
    model: Trained
    dataset: Dataset
    rows: np.ndarray
    """Each record's row in its own file, from 0."""
    validation_rows: int
    flags: list[str]
    hashes: dict[str, tuple[str, str]]
    """By role: the file's name and its SHA-256."""
    repeating_person: str
    shared_rows: int = 0
    """Test rows that were left out, because their people are in the training file too."""


def _dataset(config: AuditConfig) -> tuple[Dataset, np.ndarray, int, str]:
    data = config.dataset
    files = SubmittedFiles(**data.model_dump(include=set(SubmittedFiles.__dataclass_fields__)))
    found = read_submitted(files, data.table_options(), config.classes)
    repeating = next((doubt.column for doubt in found.doubts if doubt.column), "")
    return found.dataset, found.rows, len(found.validation.labels) if found.validation else 0, repeating


def _check_accuracies(config: AuditConfig, dataset: Dataset, outputs: np.ndarray) -> None:
    correct = np.split(outputs.argmax(1) == dataset.labels, [dataset.members])
    problems = [
        f"the {side} accuracy is {hits.mean():.3f}, not the declared {declared:.3f}"
        for side, hits, (_, declared) in zip(("training", "test"), correct, config.declared, strict=True)
        if declared is not None and len(hits) and abs(hits.mean() - declared) > _ROUNDING + 1 / len(hits)
    ]
    if problems:
        raise InputError(f"On these files {' and '.join(problems)}. {_CAUSES}")


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _without_shared_people(submission: Submission) -> Submission:
    """A test row of someone who is also in the training file is not a non-member's."""
    data = submission.dataset
    if data.people is None:
        return submission
    kept = (np.arange(len(data.people)) < data.members) | ~np.isin(data.people, data.people[: data.members])
    people = pd.factorize(data.people[kept])[0]
    if len(people) - data.members >= 2:
        check_people(people, data.members)
    return replace(
        submission,
        model=replace(submission.model, outputs=Outputs(submission.model.outputs.values[kept])),
        dataset=data.select(np.flatnonzero(kept)),
        rows=submission.rows[kept],
        shared_rows=int((~kept).sum()),
    )


def read_submission(config: AuditConfig, source: Source) -> Submission:
    dataset, rows, carved, repeating = _dataset(config)
    sizes = dataset.features.shape[1], dataset.shape, Classification(len(dataset.classes))
    recipe = network_learner(config.settings, *sizes, Hardware.cpu()).recipe
    model, flags = read_model(config.weights, recipe, dataset.features)
    _check_accuracies(config, dataset, model.outputs.values)
    files = {
        "audit": None if isinstance(source, Mapping) else Path(source),
        "weights": config.weights,
        "code": config.settings.model.file,
        **dict(config.dataset),
    }
    hashes = {role: (path.name, _sha256(path)) for role, path in files.items() if isinstance(path, Path)}
    return _without_shared_people(Submission(model, dataset, rows, carved, flags, hashes, repeating))
