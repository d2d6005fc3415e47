"""Turn a sweep's settings into cohorts, each with an identity that its data, recipe and seed decide."""

import hashlib
import json
import logging
from dataclasses import dataclass, field, replace

from eigenleak.config.sweep import Settings, StudyConfig, SweepConfig
from eigenleak.data.pools import Draw, Pools
from eigenleak.data.sources import read_records
from eigenleak.data.summary import summarise
from eigenleak.errors import InputError
from eigenleak.models.networks import network_learner
from eigenleak.training.hardware import Hardware
from eigenleak.training.network_learner import NetworkLearner
from eigenleak.training.recipe import Recipe
from eigenleak.training.task import Classification

logger = logging.getLogger(__name__)

_TRAINING_VERSION = 1
"""Raise it with any change to the members' rows, starts or batch orders: old shadows must then not be reused."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def distinct_points(config: SweepConfig, hardware: Hardware) -> list[Settings]:
    """The grid, with `auto` replaced by the precision that it means on `hardware`."""
    auto = {"precision": hardware.precision}
    return list(dict.fromkeys(p.model_copy(update=auto) if p.precision == "auto" else p for p in config.points()))


def label(settings: Settings, axes: list[str]) -> str:
    """The model and whatever else the grid varies."""
    return " ".join([str(settings.model), *(f"{axis}={getattr(settings, axis)}" for axis in axes if axis != "model")])


@dataclass(frozen=True)
class Cohort:
    identity: str
    label: str
    settings: Settings
    learner: NetworkLearner
    members: int
    """Training rows of each model."""
    pool: int
    fingerprint: str
    """Of the pool."""
    lineage: dict[str, str]
    """Tags on the data."""
    place: dict[str, str] = field(default_factory=dict)
    """Tags on where the cohort stands in its experiment. A later sweep that asks for the same cohort rewrites them."""

    @classmethod
    def of(cls, settings: Settings, pools: Pools, hardware: Hardware, name: str) -> "Cohort":
        data = pools[draw_of(settings)]
        task = Classification(len(data.classes))
        learner = network_learner(settings, data.features.shape[1], data.shape, task, hardware)
        if (needed := 12 * learner.recipe.parameters) > 2 * hardware.memory:
            raise InputError(
                f"One {settings.model} needs {needed / 1e9:,.0f} GB, too much for this machine. Shrink `model`."
            )
        identity = digest(_TRAINING_VERSION, data.fingerprint, learner.identity, settings.seed)
        lineage = {
            "dataset": data.name,
            "data_origin": data.origin,
            "data_fingerprint": data.source_fingerprint,
            "membership": data.membership,
            "doubt": pools.doubt,
            "class_names": json.dumps(data.classes, ensure_ascii=False),
        }
        return cls(identity, name, settings, learner, data.members, len(data.labels), data.fingerprint, lineage)

    @property
    def recipe(self) -> Recipe:
        return self.learner.recipe

    @property
    def tags(self) -> dict[str, str]:
        return self.lineage | self.place

    @property
    def params(self) -> dict[str, object]:
        return self.settings.model_dump() | self.learner.params | {"members": self.members}


def draw_of(settings: Settings) -> Draw:
    return Draw(settings.seed, settings.train_fraction, settings.label_noise)


def read_pools(config: StudyConfig, *, offline: bool = False) -> Pools:
    """Read the data, and say what was found."""
    records = read_records(config.dataset.source_options(), offline=offline)
    for line in summarise(records):
        logger.info("%s", line)
    return Pools(records, config.dataset.test_size, config.dataset.rows)


def place_in_series(cohorts: list[Cohort], pools: Pools, axes: list[str], origin: str) -> list[Cohort]:
    """Runs of one series differ only along the axes, so an analysis may put them together."""
    first = cohorts[0]
    fixed = first.settings.model_copy(update={"precision": first.recipe.precision})
    # An edit of the user's code keeps the model's name.
    own = sorted(
        {cohort.recipe.network.fingerprint for cohort in cohorts if cohort.settings.model.own and cohort.recipe.network}
    )
    split = {"test_size": pools.test_size, "rows": pools.rows}
    series = digest(pools.source.fingerprint, split, fixed.model_dump(exclude=set(axes), exclude_defaults=True), *own)
    return [
        replace(cohort, place={"series": series, "grid_axes": ",".join(axes), "origin": origin}) for cohort in cohorts
    ]


def plan_cohorts(config: SweepConfig, pools: Pools, hardware: Hardware) -> list[Cohort]:
    """Every pool is prepared here once, so that a bad one is refused before anything trains."""
    axes = list(config.grid.axes())
    cohorts = [Cohort.of(point, pools, hardware, label(point, axes)) for point in distinct_points(config, hardware)]
    return place_in_series(list({cohort.identity: cohort for cohort in cohorts}.values()), pools, axes, "grid")
