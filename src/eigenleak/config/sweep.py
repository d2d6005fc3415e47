"""The sweep file: a dataset, a recipe, and the grid of settings to vary."""

import math
import re
from itertools import product
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from eigenleak.config.dataset import DatasetConfig
from eigenleak.config.loading import Number, Section, as_list, includable, lower_case

MAX_COHORTS = 10_000
MAX_DEPTH, MAX_WIDTH = 128, 65_536


def depth_and_width(model: str) -> tuple[int, int]:
    found = re.fullmatch(r"mlp-(\d{1,9})[x\u00d7](\d{1,9})", model)
    if not found or not (1 <= int(found[1]) <= MAX_DEPTH and 1 <= int(found[2]) <= MAX_WIDTH):
        raise ValueError(
            f"write mlp-DEPTHxWIDTH, such as mlp-2x128, with 1 to {MAX_DEPTH} layers of 1 to {MAX_WIDTH:,} units"
        )
    return int(found[1]), int(found[2])


def _precision(value: Any) -> Any:
    spellings = {"fp32": "float32", "32": "float32", "bfloat16": "bf16", "bf16-mixed": "bf16"}
    return spellings.get(value.lower(), value.lower()) if isinstance(value, str) else value


Model = Annotated[str, BeforeValidator(lower_case), AfterValidator(lambda m: "mlp-{}x{}".format(*depth_and_width(m)))]
Rate = Annotated[Number, Field(gt=0, le=1e30)]
Decay = Annotated[Number, Field(ge=0, le=1e30)]
Share = Annotated[Number, Field(ge=0, lt=1)]
Fraction = Annotated[Number, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
PrecisionChoice = Annotated[Literal["auto", "float32", "bf16"], BeforeValidator(_precision)]
InitChoice = Annotated[Literal["kaiming", "pytorch"], BeforeValidator(lower_case)]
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


class Settings(TrainConfig):
    """One point of the grid."""

    model: Model
    seed: Seed = 0
    train_fraction: Fraction = 1.0
    label_noise: Share = 0.0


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

    def axes(self) -> dict[str, list[Any]]:
        return {name: list(dict.fromkeys(values)) for name, values in self if values}


class SweepConfig(Section):
    name: ExperimentName
    dataset: Annotated[DatasetConfig, includable(DatasetConfig)]
    shadows: Shadows = 64
    seed: Seed = 0
    train_fraction: Fraction = 1.0
    label_noise: Share = 0.0
    crosscheck: bool = True
    keep_shadow_weights: bool = False
    train: Annotated[TrainConfig, includable(TrainConfig)] = TrainConfig()
    grid: Grid = Grid()

    @model_validator(mode="after")
    def _grid_is_usable(self) -> Self:
        if not (self.train.model or self.grid.model):
            raise ValueError("name a `model`, such as mlp-2x128, under `grid` or `train`")
        if (cohorts := math.prod(map(len, self.grid.axes().values()))) > MAX_COHORTS:
            raise ValueError(f"the grid has {cohorts:,} configurations, past the limit of {MAX_COHORTS:,}")
        return self

    def points(self) -> list[Settings]:
        """An axis overrides the same setting given elsewhere."""
        fixed = self.train.model_dump() | self.model_dump(include={"seed", "train_fraction", "label_noise"})
        axes = self.grid.axes()
        return [Settings(**fixed | dict(zip(axes, point, strict=True))) for point in product(*axes.values())]
