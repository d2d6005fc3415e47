"""Turn a sweep's settings into cohorts, each with an identity that its data, recipe and seed decide."""

import functools
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, fields

import torch

from eigenleak.config.sweep import Settings, SweepConfig, depth_and_width
from eigenleak.data.dataset import Dataset, prepare
from eigenleak.data.records import Records
from eigenleak.errors import InputError
from eigenleak.training.hardware import memory_budget, native_precision
from eigenleak.training.recipe import Recipe

_TRAINING_VERSION = 1
"""Raise it with any change to the members' rows, starts or batch orders: old shadows must then not be reused."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _changed(recipe: Recipe) -> dict[str, object]:
    """Defaults stay out of an identity, so that a new setting never orphans the cohorts that users have stored."""
    return {field.name: value for field in fields(recipe) if (value := getattr(recipe, field.name)) != field.default}


def recipe_for(settings: Settings, inputs: int, classes: int, device: torch.device) -> Recipe:
    depth, width = depth_and_width(settings.model)
    return Recipe(
        widths=(inputs, *[width] * depth, classes),
        precision=native_precision(device) if settings.precision == "auto" else settings.precision,
        **settings.model_dump(include={"learning_rate", "weight_decay", "momentum", "epochs", "batch_size", "init"}),
    )


def distinct_points(config: SweepConfig, device: torch.device) -> list[Settings]:
    """The grid, with `auto` replaced by the precision that it means on `device`."""
    auto = {"precision": native_precision(device)}
    return list(dict.fromkeys(p.model_copy(update=auto) if p.precision == "auto" else p for p in config.points()))


def label(settings: Settings, axes: list[str]) -> str:
    """The model and whatever else the grid varies."""
    return " ".join([settings.model, *(f"{axis}={getattr(settings, axis)}" for axis in axes if axis != "model")])


@dataclass(frozen=True)
class Cohort:
    identity: str
    label: str
    settings: Settings
    recipe: Recipe
    members: int
    """Training rows of each model."""
    pool: int
    dataset: Callable[[], Dataset]
    tags: dict[str, str]
    """Where the cohort stands in its experiment. A later sweep that asks for the same cohort rewrites them."""

    @classmethod
    def of(
        cls, settings: Settings, dataset: Callable[[], Dataset], device: torch.device, name: str, tags: dict[str, str]
    ) -> "Cohort":
        data = dataset()
        recipe = recipe_for(settings, data.features.shape[1], len(data.classes), device)
        if (needed := 12 * recipe.parameters) > 2 * memory_budget(device):
            raise InputError(
                f"One {settings.model} needs {needed / 1e9:,.0f} GB, too much for this machine. Shrink `model`."
            )
        identity = digest(_TRAINING_VERSION, data.fingerprint, _changed(recipe), settings.seed)
        tags = tags | {"dataset": data.name, "data_fingerprint": data.source_fingerprint}
        return cls(identity, name, settings, recipe, data.members, len(data.labels), dataset, tags)

    @property
    def params(self) -> dict[str, object]:
        widths = self.recipe.widths
        return self.settings.model_dump() | {
            "precision": self.recipe.precision,
            "depth": len(widths) - 2,
            "width": widths[1],
            "parameters": self.recipe.parameters,
            "members": self.members,
            "non_members": self.pool - self.members,
            "features": widths[0],
            "classes": widths[-1],
        }


def plan_cohorts(config: SweepConfig, records: Records, device: torch.device) -> list[Cohort]:
    """Every pool is prepared here once, so that a bad one is refused before anything trains."""
    split = config.dataset.model_dump(include={"test_size", "rows"})
    pool = functools.lru_cache(maxsize=1)(functools.partial(prepare, records, **split))
    points, axes = distinct_points(config, device), list(config.grid.axes())
    # Runs of one series differ only along the grid's axes, so an analysis may put them together.
    fixed = points[0].model_dump(exclude=set(axes), exclude_defaults=True)
    tags = {"series": digest(records.fingerprint, split, fixed), "grid_axes": ",".join(axes), "origin": "grid"}
    cohorts = []
    for point in points:
        dataset = functools.partial(pool, **point.model_dump(include={"seed", "train_fraction", "label_noise"}))
        cohorts.append(Cohort.of(point, dataset, device, label(point, axes), tags))
    return list({cohort.identity: cohort for cohort in cohorts}.values())
