"""What a model's outputs say about each record, and the figures that need no shadow."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import logsumexp, softmax


@dataclass(frozen=True)
class Signals:
    """Arrays [records] for one model, or [models, records] for a cohort."""

    margin: np.ndarray
    """float64: the true class's logit less the log-sum-exp of the others. It never saturates."""
    probability: np.ndarray
    """float32: the softmax probability of the true class, as SACRO-ML sees it."""
    correct: np.ndarray
    member: np.ndarray

    @classmethod
    def from_logits(cls, logits: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> "Signals":
        """`logits` is [records, classes], and `rows` lists the records that the model trained on."""
        true = np.arange(len(labels)), labels
        others = logits.astype(np.float64)
        others[true] = -np.inf
        member = np.zeros(len(labels), bool)
        member[rows] = True
        margin = logits[true] - logsumexp(others, axis=1)
        return cls(margin, softmax(logits.astype(np.float32), axis=1)[true], logits.argmax(1) == labels, member)

    @classmethod
    def stack(cls, models: Sequence["Signals"]) -> "Signals":
        return cls(*(np.stack([getattr(model, field.name) for model in models]) for field in fields(cls)))

    def __getitem__(self, models: int | slice) -> "Signals":
        return Signals(*(array[models] for array in vars(self).values()))

    @property
    def loss(self) -> np.ndarray:
        return np.logaddexp(0, -self.margin)


def accuracy_metrics(train_accuracy: float, test_accuracy: float) -> dict[str, float]:
    return {
        "train_accuracy": train_accuracy,
        "test_accuracy": test_accuracy,
        "generalisation_gap": train_accuracy - test_accuracy,
    }


def loss_metrics(train: np.ndarray, test: np.ndarray) -> dict[str, float]:
    """From per-record cross-entropies. The last three grow with leakage.

    `loss_tail_separation` is the mean of the worst tenth of the test losses less that of the training losses.
    `loss_tnr` is the share of non-members whose loss exceeds that of 99% of the members.
    """

    def tail(losses: np.ndarray) -> float:
        return float(np.sort(losses)[-max(1, len(losses) // 10) :].mean())

    return {
        "train_loss": float(train.mean()),
        "test_loss": float(test.mean()),
        "loss_gap": float(test.mean() - train.mean()),
        "loss_tail_separation": tail(test) - tail(train),
        "loss_tnr": float((test > np.quantile(train, 0.99, method="higher")).mean()),
    }


def own_metrics(model: Signals) -> dict[str, float]:
    """One model's accuracies and losses on its own members and non-members."""
    sides = model.member, ~model.member
    accuracies = (float(model.correct[side].mean()) for side in sides)
    return accuracy_metrics(*accuracies) | loss_metrics(*(model.loss[side] for side in sides))
