"""What a sweep would do, and what it would cost. Nothing is downloaded or stored."""

import logging
import math

import pandas as pd

from eigenleak.cohorts.growing import Wanted
from eigenleak.cohorts.plan import distinct_points, label, plan_cohorts, read_pools
from eigenleak.config.dataset import DatasetConfig
from eigenleak.config.loading import Source, load
from eigenleak.config.sweep import SweepConfig
from eigenleak.data.public import NotDownloadedError
from eigenleak.models.networks import network_learner
from eigenleak.sweep.estimate import Work, estimate_all
from eigenleak.tracking.cohort import Members, by_cohort
from eigenleak.tracking.store import NoStoreError, open_store
from eigenleak.training.hardware import Hardware
from eigenleak.training.task import Classification

logger = logging.getLogger(__name__)


def _published_shape(dataset: DatasetConfig) -> tuple[int, int, tuple[int, ...]] | None:
    """Training rows, test rows and a record's shape in the paper's two datasets, which both have ten classes."""
    if dataset.source == "cifar10":
        rows, test_size, shape = 60_000, 1 / 6, (3, *[dataset.size or 32] * 2)
    elif dataset.id == 41166:
        rows, test_size, shape = 58_310, 0.2, (180,)
    else:
        return None
    rows = min(rows, dataset.rows or rows)
    test = round(rows * (dataset.test_size or test_size))
    return rows - test, test, shape


def _stored(name: str, tracking_uri: str | None) -> dict[str, Members]:
    try:
        with open_store(tracking_uri) as store:
            return by_cohort(store.runs(experiment)) if (experiment := store.find_experiment(name)) else {}
    except NoStoreError:
        return {}


def preview_sweep(file: Source, *, tracking_uri: str | None = None) -> pd.DataFrame:
    """One row a cohort: `cohort`, `models`, `to_train`, and the estimates `seconds`, `memory_bytes` and `disk_bytes`.

    The estimates are NaN for an OpenML dataset whose shape is unknown until it is downloaded.
    """
    config = load(file, SweepConfig)
    wanted = Wanted(config.shadows, config.crosscheck, config.keep_shadow_weights)
    models, hardware = config.shadows + 1, Hardware.local()
    rows: list[dict[str, object]] = []
    works: dict[int, Work] = {}
    try:
        pools = read_pools(config, offline=True)
    except NotDownloadedError as absent:
        logger.warning("%s%s", absent, " The sweep itself would download it." * config.dataset.download)
        shape = _published_shape(config.dataset)
        for at, point in enumerate(distinct_points(config, hardware)):
            rows.append({"cohort": label(point, list(config.grid.axes())), "models": models, "to_train": models})
            if shape:
                members = round(shape[0] * point.train_fraction)
                works[at] = Work(
                    network_learner(point, math.prod(shape[2]), shape[2], Classification(10), hardware),
                    members,
                    members + shape[1],
                    models,
                    wanted,
                )
    else:
        stored = _stored(config.name, tracking_uri)
        for at, cohort in enumerate(plan_cohorts(config, pools, hardware)):
            runs = stored.get(cohort.identity, {})
            work = Work(cohort.learner, cohort.members, cohort.pool, len(wanted.untrained(runs)), wanted)
            rows.append({"cohort": cohort.label, "models": max(models, len(runs)), "to_train": work.models})
            if wanted.is_met(runs):
                rows[at] |= {"seconds": 0.0, "memory_bytes": 0, "disk_bytes": 0}
            else:
                works[at] = work

    for at, estimate in zip(works, estimate_all(works.values(), hardware), strict=True):
        rows[at] |= estimate
    return pd.DataFrame(rows, columns=["cohort", "models", "to_train", "seconds", "memory_bytes", "disk_bytes"])
