"""The study file's JSON Schema, for editors. It describes the file as it is written."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from civicflow.studies.model import Study
from civicflow.studies.parse import PLACE

TEXT = {"type": "string"}


class _AsWritten(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])  # TOML has no null.

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return {k: v for k, v in super().default_schema(schema).items() if k != "default" or v is not None}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return (
            {"type": ["string", "number"]}
            if schema.get("coerce_numbers_to_str")
            else super().str_schema(schema)
        )

    def timedelta_schema(self, schema: core_schema.TimedeltaSchema) -> JsonSchemaValue:
        return {"type": ["string", "number"]}

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        array = super().tuple_schema(schema)
        return {"items": array.pop("prefixItems"), **array} if "prefixItems" in array else array

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        inner = super().function_before_schema(schema)
        if inner.get("type") == "array":  # OneOrMore.
            return {"anyOf": [inner["items"], inner]}
        # A field's own validator reads short forms, such as "80%" and "25,50,75".
        return {"anyOf": [*inner["anyOf"], TEXT]} if "anyOf" in inner else inner

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        table = super().model_schema(schema)
        return {"anyOf": [TEXT, table]} if hasattr(schema["cls"], "short_for") else table


def schema_text() -> str:
    """Return the schema as JSON, in draft 7, which editors know best."""
    document = Study.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_AsWritten)
    definitions = {name: _with_parameters(part) for name, part in document.pop("$defs").items()}
    definitions["parameter"] = TEXT | {"pattern": PLACE.pattern, "description": "A name from [parameters]."}
    whole = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **_with_parameters(document),
        "definitions": definitions,
    }
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"


def _with_parameters(schema: Any) -> Any:
    """Allow "${name}" wherever one value stands that is not free text."""
    if isinstance(schema, list):
        return [_with_parameters(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {
        key: _with_parameters(schema[key])
        for key in ("items", "anyOf", "additionalProperties")
        if key in schema
    }
    if "properties" in schema:
        inner["properties"] = {key: _with_parameters(part) for key, part in schema["properties"].items()}
    if not (
        schema.get("type") in ("number", "integer", "boolean")
        or schema.keys() & {"enum", "pattern", "format"}
    ):
        return schema | inner
    notes = {key: schema[key] for key in ("description", "default") if key in schema}
    strict = {key: value for key, value in schema.items() if key not in notes}
    return notes | {"anyOf": [strict, {"$ref": "#/definitions/parameter"}]}
