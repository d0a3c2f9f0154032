"""The JSON schema of a config file, for editors. A run uses the models, whose messages are better."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from loaderbench.config.schema import Config


class _FileSchema(GenerateJsonSchema):
    """Describes a file as users write it, which is looser than the config that it is merged into."""

    def model_fields_schema(self, schema: Any) -> JsonSchemaValue:
        model = super().model_fields_schema(schema)
        model.pop("required", None)  # the default config may hold the key
        for key, field in model["properties"].items():
            notes = {note: field.pop(note) for note in ("description", "default") if note in field}
            model["properties"][key] = notes | _or_null(field)
        return model

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        entries = super().dict_schema(schema)
        if isinstance(entry := entries.get("additionalProperties"), dict):
            entries["additionalProperties"] = _or_null(entry)
        return entries

    def tagged_union_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}  # `kind` may be inherited

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        values = super().list_schema(schema)
        return {"anyOf": [values, values["items"]]}  # one value stands for a list of one

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number"]}  # a class may be called 7

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _or_null(schema: JsonSchemaValue) -> JsonSchemaValue:
    """Allow `null`, which removes an entry or unsets a key."""
    return {
        "anyOf": [
            *(choice for choice in schema.get("anyOf", [schema]) if choice != {"type": "null"}),
            {"type": "null"},
        ]
    }


def json_schema() -> JsonSchemaValue:
    return {"$schema": _FileSchema.schema_dialect, **Config.model_json_schema(schema_generator=_FileSchema)}
