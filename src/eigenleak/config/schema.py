"""JSON Schemas of the YAML files, so that editors complete and check them."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from eigenleak.config.audit import AuditConfig
from eigenleak.config.evidence import EvidenceConfig
from eigenleak.config.loading import Section
from eigenleak.config.policy import Policy
from eigenleak.config.search import Dimension, SearchConfig
from eigenleak.config.sweep import SweepFile

_FILES: dict[str, type[Section]] = {
    "sweep": SweepFile,
    "search": SearchConfig,
    "audit": AuditConfig,
    "policy": Policy,
    "evidence": EvidenceConfig,
}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


class _AsWritten(GenerateJsonSchema):
    """Allows the short forms that the loader reads."""

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def tuple_schema(self, schema: Any) -> JsonSchemaValue:
        listed = super().tuple_schema(schema)
        return listed if "$ref" in listed["items"] else {"anyOf": [listed, listed["items"]]}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        full = super().model_schema(schema)
        if not issubclass(schema["cls"], Dimension):
            return full
        return {"anyOf": [*full["properties"].pop("values")["anyOf"], full | {"title": "Range"}]}

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        """pydantic leaves its own names on the bounds of a type that has validators."""
        return {_BOUNDS.get(key, key): value for key, value in super().generate_inner(schema).items()}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        is_shown = isinstance(schema.get("default"), str | int | float)
        return super().default_schema(schema) if is_shown else self.generate_inner(schema["schema"])


def schema_files() -> dict[str, str]:
    """Each file's text, by its path in a workspace."""
    return {
        f"schemas/{name}.json": json.dumps(model.model_json_schema(schema_generator=_AsWritten), indent=1) + "\n"
        for name, model in _FILES.items()
    }


if __name__ == "__main__":
    for path, text in schema_files().items():
        Path(path).write_text(text)
