"""A model's per-record losses, from a file of losses or of predictions."""

from pathlib import Path

import numpy as np
from scipy.special import logsumexp

from eigenleak.data.arrays import pick, read_arrays
from eigenleak.errors import InputError

_MIN_RECORDS = 100


def _from_predictions(arrays: dict[str, np.ndarray], path: Path) -> tuple[np.ndarray, float]:
    outputs, labels = (
        pick(arrays, path, "logits", "probabilities").astype(float),
        pick(arrays, path, "labels", "y").ravel(),
    )
    outputs = outputs.reshape(len(outputs), -1)
    if "logits" not in arrays:
        outputs = np.column_stack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs
        if (outputs < 0).any() or not np.allclose(outputs.sum(1), 1, atol=0.02):
            raise InputError(f"{path}: each row of `probabilities` must sum to 1. Call raw outputs `logits`.")
        outputs = np.log(np.maximum(outputs, 1e-45))
    elif outputs.shape[1] == 1:
        outputs = np.column_stack([np.zeros(len(outputs)), outputs])
    if len(labels) != len(outputs) or not np.isin(labels, range(outputs.shape[1])).all():
        raise InputError(f"{path}: `labels` must give each row's class as a column number, counted from 0.")
    losses = logsumexp(outputs, axis=1) - outputs[np.arange(len(labels)), labels.astype(int)]
    return losses, float((outputs.argmax(1) == labels).mean())


def read_outputs(path: Path) -> tuple[np.ndarray, float | None]:
    """Each record's cross-entropy, and the accuracy if the file holds predictions.

    The file is a .npy of losses, or a .npz with `losses`, or with `labels` and `logits` or `probabilities`.
    """
    arrays, accuracy = read_arrays(path), None
    try:
        if arrays.keys() & {"", "losses"}:
            losses = pick(arrays, path, "losses", "").astype(float).squeeze()
        else:
            losses, accuracy = _from_predictions(arrays, path)
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} must hold arrays of numbers, with a row a record.") from error
    if losses.ndim != 1 or len(losses) < _MIN_RECORDS or not (np.isfinite(losses) & (losses >= 0)).all():
        raise InputError(
            f"{path} must give one finite, non-negative loss a record, for at least {_MIN_RECORDS} records."
        )
    return losses, accuracy
