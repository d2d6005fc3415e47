"""A command's data, as it is sent once to each worker."""

from functools import cached_property
from typing import Any, NamedTuple

from eigenleak.data.dataset import Dataset, prepare
from eigenleak.data.records import Records


class Draw(NamedTuple):
    """The settings of a cohort that change its pool."""

    seed: int
    train_fraction: float
    label_noise: float


class Pools:
    """Prepares each draw's pool, and keeps the latest. An audit's source is already its one pool."""

    def __init__(self, source: Records | Dataset, test_size: float | None = None, rows: int | None = None):
        self.source, self.test_size, self.rows = source, test_size, rows
        self._latest: dict[Draw, Dataset] = {}

    @cached_property
    def doubt(self) -> str:
        """Why figures on these records may read low, as a clause. An audit reports its doubts itself."""
        doubts = [] if isinstance(self.source, Dataset) else self.source.doubts
        return doubts[0].brief if doubts else ""

    def __getitem__(self, draw: Draw) -> Dataset:
        if isinstance(self.source, Dataset):
            return self.source
        if draw not in self._latest:
            self._latest.clear()
            self._latest[draw] = prepare(self.source, test_size=self.test_size, rows=self.rows, **draw._asdict())
        return self._latest[draw]

    def __reduce__(self) -> tuple[Any, ...]:
        return Pools, (self.source, self.test_size, self.rows)
