"""The one table of training settings.

Each field of `TrainSettings` is a row. The `train` keys, the grid's axes, the search's space, a cohort's identity, the
columns of the runs table and the JSON Schemas are all made from these rows. This module imports no torch.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

Destination = Literal["optimizer", "loss", "trainer"]


@dataclass(frozen=True, kw_only=True)
class Rules:
    """What a row says beside its name, type and default. A `Literal` type lists the choices."""

    help: str
    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None
    spellings: Mapping[str, str] = field(default_factory=dict)
    """Other ways to write a choice, in lower case."""
    searched: bool = False
    """Whether a search may vary it. Only numbers can be."""
    passed_to: tuple[Destination, str] | None = None
    """Where the plain learner hands on a value other than the default, and under which keyword: to the torch optimiser,
    to the loss function or to Lightning's `Trainer`. Such a row needs no other code."""
    required: Callable[[Any], bool] = lambda train: False
    """Given an audit's `train` section, whether it must state this setting, because no default is safe to assume."""


def setting(default: Any, help: str, **rules: Any) -> Any:
    """Make a row of the table. The keywords are the fields of `Rules`."""
    return field(default=default, metadata={"rules": Rules(help=help, **rules)})


def _always(train: Any) -> bool:
    return True


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """How a network is trained. The defaults are the paper's recipe.

    A default stays out of a cohort's identity, so a new row must default to what was done without it.
    """

    learning_rate: float = setting(
        0.01, "The optimiser's step size.", above=0, at_most=1e30, searched=True, required=_always
    )
    weight_decay: float = setting(
        0.0,
        "The L2 penalty of `sgd`, or the decoupled decay of `adamw`.",
        at_least=0,
        at_most=1e30,
        searched=True,
        required=_always,
    )
    momentum: float = setting(
        0.9, "The momentum of `sgd`, or Adam's first beta.", at_least=0, below=1, searched=True, required=_always
    )
    epochs: int = setting(
        100, "Passes over the training rows.", at_least=1, at_most=1_000_000, searched=True, required=_always
    )
    batch_size: int = setting(32, "Rows in one step.", at_least=1, at_most=1_000_000, searched=True, required=_always)
    precision: Literal["auto", "float32", "bf16"] = setting(
        "auto",
        "Of the matrix products. `auto` is bf16 where the hardware has it.",
        spellings={"fp32": "float32", "32": "float32", "bfloat16": "bf16", "bf16-mixed": "bf16"},
    )
    init: Literal["kaiming", "pytorch"] = setting(
        "kaiming",
        "How an MLP's weights start: as in the paper, or as `nn.Linear` starts them.",
        required=lambda train: bool(train.model and train.model.is_mlp),
    )
    optimizer: Literal["sgd", "adamw"] = setting("sgd", "The optimiser, as `torch.optim` has it.")
    dropout: float = setting(0.0, "The share of hidden units dropped in training.", at_least=0, below=1, searched=True)


@dataclass(frozen=True)
class Row:
    """One setting, as the code that is made from the table reads it."""

    name: str
    type: Any
    default: Any
    rules: Rules


def rows_of(table: type) -> dict[str, Row]:
    """The rows of a dataclass whose fields were made by `setting`, by name."""
    return {each.name: Row(each.name, each.type, each.default, each.metadata["rules"]) for each in fields(table)}


SETTINGS = rows_of(TrainSettings)
