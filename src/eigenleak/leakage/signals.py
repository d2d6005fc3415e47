"""What a model's outputs say about each record, and the figures that need no shadow."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    person: np.ndarray | None = None
    """Each record's person, numbered from 0, where membership is by person."""

    @classmethod
    def from_logits(
        cls, logits: np.ndarray, labels: np.ndarray, rows: np.ndarray, person: np.ndarray | None = None
    ) -> "Signals":
        """`logits` is [records, classes], and `rows` lists the records that the model trained on."""
        true = np.arange(len(labels)), labels
        others = logits.astype(np.float64)
        others[true] = -np.inf
        member = np.zeros(len(labels), bool)
        member[rows] = True
        margin = logits[true] - logsumexp(others, axis=1)
        probability = softmax(logits.astype(np.float32), axis=1)[true]
        return cls(margin, probability, logits.argmax(1) == labels, member, person)

    @classmethod
    def stack(cls, models: Sequence["Signals"]) -> "Signals":
        return cls(**{name: np.stack([getattr(model, name) for model in models]) for name in models[0].arrays})

    def __getitem__(self, models: int | slice) -> "Signals":
        return Signals(**{name: array[models] for name, array in self.arrays.items()})

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in vars(self).items() if array is not None}

    def by_unit(self, values: np.ndarray, total: bool = False) -> np.ndarray:
        """A cohort's [models, records] as [models, units of membership]: each person's mean, or their `total`."""
        if self.person is None:
            return values
        sums = np.stack([np.bincount(self.person[0], row) for row in values])
        return sums if total else sums / np.bincount(self.person[0])

    @property
    def member_units(self) -> np.ndarray:
        return self.by_unit(self.member) > 0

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
