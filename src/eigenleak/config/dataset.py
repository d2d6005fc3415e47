"""The `dataset` section."""

import codecs
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from eigenleak.config.loading import Names, Number, RelativePath, Section, lower_case
from eigenleak.data.images import read_images
from eigenleak.data.public import read_cifar10, read_digits, read_openml
from eigenleak.data.records import Records
from eigenleak.data.table import TableOptions, read_table


def _codec(name: str) -> str:
    try:
        return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
    except LookupError:
        raise ValueError("no such encoding; try utf-8, cp1252 or utf-16") from None


class TableSettings(Section):
    """How to read a table file."""

    label: str | None = None
    drop: Names = ()
    missing: Names = ()
    header: bool | None = None
    encoding: Annotated[str, AfterValidator(_codec)] = "utf-8-sig"
    decimal: Literal[".", ","] | None = None

    def table_options(self) -> TableOptions:
        return TableOptions(**self.model_dump(include=set(TableOptions.__dataclass_fields__)))


_ALWAYS = {"source", "name", "test_size", "rows"}
_KEYS = {  # source: (required, optional)
    "digits": (set(), set()),
    "table": ({"path", "label"}, set(TableOptions.__dataclass_fields__)),
    "cifar10": (set(), {"path", "download", "size"}),
    "openml": ({"id"}, {"path", "download", "label"}),
    "images": ({"path"}, {"size"}),
}


class DatasetConfig(TableSettings):
    source: Annotated[Literal["table", "digits", "cifar10", "openml", "images"], BeforeValidator(lower_case)]
    name: str | None = None
    path: RelativePath | None = None
    id: Annotated[int, Field(gt=0)] | None = None
    download: bool = True
    test_size: Annotated[Number, Field(gt=0, lt=1)] | None = None
    rows: Annotated[int, Field(ge=4)] | None = None
    size: Annotated[int, Field(ge=1, le=1024)] | None = None
    categorical: Names = ()
    day_first: bool | None = None

    @model_validator(mode="after")
    def _keys_suit_the_source(self) -> Self:
        required, optional = _KEYS[self.source]
        problems = [f"needs `{key}`" for key in sorted(required - self.model_fields_set)]
        problems += [f"takes no `{key}`" for key in sorted(self.model_fields_set - required - optional - _ALWAYS)]
        if problems:
            raise ValueError(f"the source {self.source} {' and '.join(problems)}")
        return self

    def read(self, *, offline: bool = False) -> Records:
        download = self.download and not offline
        if self.source == "digits":
            records = read_digits()
        elif self.source == "cifar10":
            records = read_cifar10(self.path or Path("data"), download, self.size)
        elif self.id is not None:
            records = read_openml(self.id, self.path, download, self.label)
        else:
            assert self.path is not None
            records = (
                read_images(self.path, self.size)
                if self.source == "images"
                else read_table(self.path, self.table_options())
            )
        return replace(records, name=self.name) if self.name else records
