"""Read an audit's model and data, and refuse them unless they reproduce the declared accuracies."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from eigenleak.config.audit import AuditConfig
from eigenleak.config.sweep import depth_and_width
from eigenleak.data.dataset import Dataset
from eigenleak.data.records import fingerprint
from eigenleak.data.submitted import read_row_numbers, read_split
from eigenleak.errors import InputError
from eigenleak.screening.checkpoint import Checkpoint, read_checkpoint
from eigenleak.training.cohort import Trained
from eigenleak.training.network import logits

_ROUNDING = 0.005
_CAUSES = """Nothing was trained. The likely causes:
  - the inputs were scaled another way (bring them as the model saw them, or set `standardise`);
  - the columns are in another order, or an ID column needs `drop`;
  - `classes` is not in the order of the model's outputs;
  - the model's activation is not ReLU;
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


def _dataset(config: AuditConfig) -> tuple[Dataset, np.ndarray, int]:
    data = config.dataset
    options = data.table_options() if data.label else None
    train = read_split(data.train, data.train_labels, options, config.classes)
    carved = read_row_numbers(data.validation_rows, len(train.labels)) if data.validation_rows else np.empty(0, int)
    rows = np.setdiff1d(np.arange(len(train.labels)), carved)
    features, labels, members = train.features[rows], train.labels[rows], len(rows)
    if data.test:
        test = read_split(data.test, data.test_labels, options, config.classes, like=train)
        features, labels = np.vstack([features, test.features]), np.append(labels, test.labels)
        rows = np.append(rows, np.arange(len(test.labels)))
    if members < 2:
        raise InputError(f"{data.train} leaves {members} training rows. Check the file and `validation_rows`.")
    if data.standardise:
        spread = features[:members].std(0)
        features = (features - features[:members].mean(0)) / np.where(spread > 1e-12, spread, 1)
    features = features.astype(np.float32)
    name = data.name or data.train.name.split(".")[0]
    dataset = Dataset(name, features, labels, members, config.classes, fingerprint(features, labels), data.train.name)
    return dataset, rows, len(carved)


def _layers(checkpoint: Checkpoint, config: AuditConfig, inputs: int) -> list[tuple[Tensor, Tensor]]:
    if (order := checkpoint.mlp_layers()) is None:
        raise InputError(
            f"{config.weights} is not a plain MLP, the only kind that an audit covers. `eigenleak spectra` lists "
            "its layers."
        )
    layers = [
        (
            weight := checkpoint.weights[name].float().contiguous(),
            checkpoint.biases.get(name, torch.zeros(len(weight))).float().contiguous(),
        )
        for name in order
    ]
    if len(layers[-1][0]) == 1:  # one output unit z stands for the logits (0, z)
        weight, bias = (torch.cat([torch.zeros_like(tensor), tensor]) for tensor in layers[-1])
        layers[-1] = weight, bias
    depth, width = depth_and_width(config.train.model or "")
    found, wanted = (
        [layers[0][0].shape[1], *(len(w) for w, _ in layers)],
        [inputs, *[width] * depth, len(config.classes)],
    )
    if found != wanted:
        raise InputError(
            f"{config.weights} has layers of {found} units from input to output, but the data's features, "
            f"`train.model` and `classes` give {wanted}."
        )
    return layers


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


def read_submission(config: AuditConfig, file: Path) -> Submission:
    checkpoint, (dataset, rows, carved) = read_checkpoint(config.weights), _dataset(config)
    layers = _layers(checkpoint, config, dataset.features.shape[1])
    model = Trained(layers, np.empty(0), logits(layers, dataset.features))
    if model.diverged:
        raise InputError(f"{config.weights} gives NaN or infinite outputs. Check that it is the final file.")
    _check_accuracies(config, dataset, model.logits)
    files = {"audit": file, "weights": config.weights} | {
        role: path for role, path in config.dataset if isinstance(path, Path)
    }
    return Submission(
        model,
        dataset,
        rows,
        carved,
        checkpoint.flags,
        {role: (path.name, _sha256(path)) for role, path in files.items()},
    )
