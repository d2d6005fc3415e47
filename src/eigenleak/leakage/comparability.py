"""Check what a shadow-model attack assumes: that the shadows are like the model, and the test rows like the rest."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from eigenleak.leakage.intervals import Interval, auc_interval
from eigenleak.leakage.roc import Roc
from eigenleak.leakage.signals import Signals, own_metrics

CONFOUNDED_AUC = 0.52
"""A split is confounded when the model-blind AUC's lower bound is past this."""
_BLIND_ROWS, _FOLDS = 5000, 3


@dataclass(frozen=True)
class Comparison:
    name: str
    model: float
    low: float
    high: float
    """Of the shadows' 99% prediction interval."""

    @property
    def matches(self) -> bool:
        return self.low <= self.model <= self.high


def compare_with_shadows(signals: Signals) -> list[Comparison]:
    """Model 0 against the others. Losses and the margins' spread are compared on a log scale."""
    models = [
        own_metrics(signals[index]) | {"margin_sd": signals.margin[index].std()} for index in range(len(signals.margin))
    ]
    shadows, members = len(models) - 1, int(signals.member[0].sum())
    reach = stdtrit(shadows - 1, 0.995) * math.sqrt(1 + 1 / shadows)
    comparisons = []
    for name, records in (("train_accuracy", members), ("test_accuracy", signals.member.shape[1] - members)):
        own, *others = (model[name] for model in models)
        half = max(reach * np.std(others, ddof=1), 2 / records)  # shadows that all reach 100% have no spread
        comparisons.append(
            Comparison(name, own, max(float(np.mean(others) - half), 0), min(float(np.mean(others) + half), 1))
        )
    for name in ("train_loss", "test_loss", "margin_sd"):
        own, *others = (max(float(model[name]), 1e-300) for model in models)
        centre, half = np.mean(np.log(others)), reach * np.std(np.log(others), ddof=1)
        comparisons.append(Comparison(name, own, math.exp(centre - half), math.exp(min(centre + half, 700))))
    return comparisons


def model_blind_auc(features: np.ndarray, labels: np.ndarray, members: int) -> Interval | None:
    """How well training rows can be told from test rows with no model at all. None with too few rows to try."""
    random = np.random.default_rng(0)
    sides = [random.permutation(side)[:_BLIND_ROWS] for side in np.split(np.arange(len(labels)), [members])]
    if min(map(len, sides)) < _FOLDS:
        return None
    rows = np.concatenate(sides)
    classifier = ExtraTreesClassifier(60, min_samples_leaf=10, random_state=0)
    inputs, member = np.column_stack([features[rows], labels[rows]]), rows < members
    scores = cross_val_predict(classifier, inputs, member, cv=StratifiedKFold(_FOLDS), method="predict_proba")
    return auc_interval(Roc(scores[:, 1], member))


def overlap(features: np.ndarray, members: int) -> tuple[float, float]:
    """The share of test rows that are also training rows, and the share of training rows that are there twice."""
    rows = np.ascontiguousarray(features + 0).view(f"V{features[0].nbytes}").ravel()
    _, keys = np.unique(rows, return_inverse=True)
    copies = np.bincount(keys[:members], minlength=len(keys))
    return float((copies[keys[members:]] > 0).mean()), float((copies[keys[:members]] > 1).mean())
