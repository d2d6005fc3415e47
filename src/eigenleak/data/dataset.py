"""Split, thin, scale and relabel records into the pool that a cohort trains on."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from eigenleak.data.encoding import encode_table
from eigenleak.data.records import Records, fingerprint
from eigenleak.errors import InputError

_MIN_SPLIT = 2
_SHUFFLE, _SAMPLE, _SPLIT, _FRACTION, _NOISE = range(5)


@dataclass(frozen=True)
class Dataset:
    """The pool: the first `members` records are the training split, and the rest are the test split."""

    name: str
    features: np.ndarray
    """float32 [records, inputs]"""
    labels: np.ndarray
    """int64 [records]"""
    members: int
    classes: tuple[str, ...]
    source_fingerprint: str
    """Of the records as read, whatever the seed."""
    origin: str

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.features, self.labels, np.array([self.members, len(self.classes)]))


def stratified_choice(labels: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """A mask of `count` records in which each class has its share, rounded by largest remainder."""
    quota = np.bincount(labels) * count / len(labels)
    taken = np.floor(quota).astype(int)
    taken[np.argsort(taken - quota, kind="stable")[: count - taken.sum()]] += 1
    shuffled = random.permutation(len(labels))
    rank = pd.Series(labels[shuffled]).groupby(labels[shuffled]).cumcount().to_numpy()
    mask = np.zeros(len(labels), bool)
    mask[shuffled] = rank < taken[labels[shuffled]]
    return mask


def prepare(
    records: Records,
    *,
    seed: int = 0,
    test_size: float | None = None,
    rows: int | None = None,
    train_fraction: float = 1.0,
    label_noise: float = 0.0,
) -> Dataset:
    """Without `test_size`, the source's own split is kept, and a source with none is split 80/20."""

    def random(stream: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[stream]))

    def thin(index: np.ndarray, count: int, stream: int) -> np.ndarray:
        return index[stratified_choice(records.labels[index], count, random(stream))] if count < len(index) else index

    kept = thin(random(_SHUFFLE).permutation(len(records.labels)), rows or len(records.labels), _SAMPLE)
    if test_size is None and records.in_test is not None:
        in_test = records.in_test[kept]
    else:
        count = math.ceil(round((test_size or 0.2) * len(kept), 6))
        in_test = stratified_choice(records.labels[kept], count, random(_SPLIT))
    train = thin(kept[~in_test], round(train_fraction * (~in_test).sum()), _FRACTION)
    test = kept[in_test]
    if min(len(train), len(test)) < _MIN_SPLIT:
        raise InputError(
            f"{records.name} gives {len(train)} training and {len(test)} test rows; each side needs at least "
            f"{_MIN_SPLIT}. Bring more rows, or change `test_size`, `rows` or `train_fraction`."
        )

    pool = np.concatenate([train, test])
    if isinstance(records.values, pd.DataFrame):
        features = encode_table(records.values.iloc[pool], len(train), records.name)
    else:
        features = np.linspace(-1, 1, 256, dtype=np.float32)[records.values[pool]]
    labels, noise = records.labels[pool], random(_NOISE)
    flipped = noise.permutation(len(pool))[: round(label_noise * len(pool))]
    labels[flipped] = (labels[flipped] + noise.integers(1, len(records.classes), len(flipped))) % len(records.classes)
    return Dataset(records.name, features, labels, len(train), records.classes, records.fingerprint, records.origin)
