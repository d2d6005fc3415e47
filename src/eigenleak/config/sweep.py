"""The sweep file: a dataset, a recipe, and the grid of settings to vary."""

import math
from itertools import product
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from eigenleak.config.dataset import DatasetConfig
from eigenleak.config.loading import Number, Section, as_list, includable, lower_case
from eigenleak.config.model import Model

MAX_COHORTS = 10_000


def _precision(value: Any) -> Any:
    spellings = {"fp32": "float32", "32": "float32", "bfloat16": "bf16", "bf16-mixed": "bf16"}
    return spellings.get(value.lower(), value.lower()) if isinstance(value, str) else value


Rate = Annotated[Number, Field(gt=0, le=1e30)]
Decay = Annotated[Number, Field(ge=0, le=1e30)]
Share = Annotated[Number, Field(ge=0, lt=1)]
Fraction = Annotated[Number, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
PrecisionChoice = Annotated[Literal["auto", "float32", "bf16"], BeforeValidator(_precision)]
InitChoice = Annotated[Literal["kaiming", "pytorch"], BeforeValidator(lower_case)]
OptimizerChoice = Annotated[Literal["sgd", "adamw"], BeforeValidator(lower_case)]
Shadows = Annotated[int, Field(ge=2, le=1024)]
ExperimentName = Annotated[str, Field(min_length=1, max_length=200)]
T = TypeVar("T")
Axis = Annotated[tuple[T, ...], BeforeValidator(as_list), Field(min_length=1)]


class TrainConfig(Section):
    """The defaults are the paper's recipe."""

    model: Model | None = None
    learning_rate: Rate = 0.01
    weight_decay: Decay = 0.0
    momentum: Share = 0.9
    epochs: Count = 100
    batch_size: Count = 32
    precision: PrecisionChoice = "auto"
    init: InitChoice = "kaiming"
    optimizer: OptimizerChoice = "sgd"
    dropout: Share = 0.0

    def stated(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}


class Settings(TrainConfig):
    """One point of the grid."""

    model: Model
    seed: Seed = 0
    train_fraction: Fraction = 1.0
    label_noise: Share = 0.0

    @model_validator(mode="after")
    def _own_dropout(self) -> Self:
        """The run records the rate that trains, also where that is the module's default."""
        if "dropout" not in self.model_fields_set and self.model.dropout:
            vars(self)["dropout"] = self.model.dropout
        return self

    @property
    def stackable(self) -> bool:
        return self.model.is_mlp and self.optimizer == "sgd" and not self.dropout


class Grid(Section):
    """The axes that change the data come first, so that each pool is prepared once."""

    seed: Axis[Seed] = ()
    train_fraction: Axis[Fraction] = ()
    label_noise: Axis[Share] = ()
    model: Axis[Model] = ()
    learning_rate: Axis[Rate] = ()
    weight_decay: Axis[Decay] = ()
    momentum: Axis[Share] = ()
    epochs: Axis[Count] = ()
    batch_size: Axis[Count] = ()
    precision: Axis[PrecisionChoice] = ()
    init: Axis[InitChoice] = ()
    optimizer: Axis[OptimizerChoice] = ()
    dropout: Axis[Share] = ()

    def axes(self) -> dict[str, list[Any]]:
        return {name: list(dict.fromkeys(values)) for name, values in self if values}


class StudyConfig(Section):
    """What sweep files and search files share."""

    name: ExperimentName
    dataset: Annotated[DatasetConfig, includable(DatasetConfig)]
    shadows: Shadows = 64
    seed: Seed = 0
    train_fraction: Fraction = 1.0
    label_noise: Share = 0.0
    crosscheck: bool = True
    keep_shadow_weights: bool = False
    train: Annotated[TrainConfig, includable(TrainConfig)] = TrainConfig()

    def settings(self, **varied: Any) -> Settings:
        """What is `varied` overrides the same setting given elsewhere."""
        return Settings(
            **self.train.stated() | self.model_dump(include={"seed", "train_fraction", "label_noise"}) | varied
        )


class SweepConfig(StudyConfig):
    grid: Grid = Grid()

    @model_validator(mode="after")
    def _grid_is_usable(self) -> Self:
        if not (self.train.model or self.grid.model):
            raise ValueError("name a `model`, such as mlp-2x128, under `grid` or `train`")
        if (cohorts := math.prod(map(len, self.grid.axes().values()))) > MAX_COHORTS:
            raise ValueError(f"the grid has {cohorts:,} configurations, past the limit of {MAX_COHORTS:,}")
        return self

    def points(self) -> list[Settings]:
        axes = self.grid.axes()
        return [self.settings(**dict(zip(axes, point, strict=True))) for point in product(*axes.values())]
