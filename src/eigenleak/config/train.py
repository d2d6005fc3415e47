"""The `train` section and its grid axes, made from the table in `training/settings.py`."""

from typing import Annotated, Any, Literal, TypeVar, get_origin

from pydantic import BeforeValidator, Field, create_model

from eigenleak.config.loading import Number, Section, as_list, lower_case
from eigenleak.config.model import Model
from eigenleak.training.settings import SETTINGS, Row

T = TypeVar("T")
Axis = Annotated[tuple[T, ...], BeforeValidator(as_list), Field(min_length=1)]


def value_type(row: Row) -> Any:
    """The pydantic type of one value of a setting, with its bounds and its other spellings."""
    rules = row.rules

    def respelt(value: Any) -> Any:
        return rules.spellings.get(lower_case(value), lower_case(value)) if isinstance(value, str) else value

    if get_origin(row.type) is Literal:
        return Annotated[row.type, BeforeValidator(respelt)]
    bounds = Field(gt=rules.above, ge=rules.at_least, lt=rules.below, le=rules.at_most)
    return Annotated[Number if row.type is float else row.type, bounds]


def key_of(row: Row, kind: Any, default: Any) -> Any:
    """A field for pydantic's `create_model`, with the row's help text."""
    return kind, Field(default, description=row.rules.help)


_Keys: Any = create_model(
    "_Keys",
    __base__=Section,
    model=(Model | None, None),
    **{name: key_of(row, value_type(row), row.default) for name, row in SETTINGS.items()},
)
TrainAxes: Any = create_model(
    "TrainAxes",
    __base__=Section,
    __module__=__name__,
    model=(Axis[Model], ()),
    **{name: key_of(row, Axis[value_type(row)], ()) for name, row in SETTINGS.items()},  # type: ignore[misc]
)


class TrainConfig(_Keys):
    """The defaults are the paper's recipe."""

    def stated(self) -> dict[str, Any]:
        """The keys that the file gives."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    def unstated(self) -> list[str]:
        """The keys that an audit must still be told, since shadows of someone else's model may assume nothing."""
        needed = ["model", *(name for name, row in SETTINGS.items() if row.rules.required(self))]
        return [name for name in needed if name not in self.model_fields_set]
