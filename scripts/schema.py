"""The study file's JSON Schema, for editors. It is made from the typed keys and the registry."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from brainmine.core.settings import Several
from brainmine.methods.registry import REGISTRY
from brainmine.pipeline.keys.views import SOURCE_KEYS
from brainmine.pipeline.study import Study

_AS_LIST = Several.__metadata__[0].func  # type: ignore[attr-defined]


class _AsWritten(GenerateJsonSchema):
    """Describes keys as people may write them, where pydantic describes them as they are held."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        # An editor reads `1` and `true` as a number and a truth value; here they stay text.
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def get_flattened_anyof(self, schemas: list[JsonSchemaValue]) -> JsonSchemaValue:
        members = [m for s in schemas for m in (s["anyOf"] if s.keys() == {"anyOf"} else [s])]
        distinct = list({json.dumps(m, sort_keys=True): m for m in members}.values())
        return {"anyOf": distinct} if len(distinct) > 1 else distinct[0]

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        full = super().function_before_schema(schema)
        if schema["function"]["function"] is _AS_LIST:
            return {"anyOf": [full["items"], full, {"type": "null"}]}
        if schema["schema"]["type"] == "dict":  # a mapping that has a shorthand
            return full | {"type": ["object", "string"]}
        return full

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        full, settings = super().model_schema(schema), schema["cls"]
        full.pop("title", None)
        if settings.model_config.get("extra") == "allow":
            return full
        full["additionalProperties"] = False
        validators = settings.__pydantic_decorators__.model_validators.values()
        if any(v.info.mode == "before" and isinstance(v.func("x"), dict) for v in validators):
            full["type"] = ["object", "string"]  # its shorthand
        return full


def _method(shared: dict[str, Any], stage: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """A method of this stage: its name alone, or with its own parameters and the `shared` keys."""
    names = [name for name, entry in REGISTRY.items() if stage in entry.stages]
    cases = [
        {
            "if": {"properties": {"method": {"const": name}}, "required": ["method"]},
            "then": {
                "$ref": parameters[name]["$ref"],
                "propertyNames": {"enum": [*shared["properties"], *parameters[name]["keys"]]},
            },
        }
        for name in names
    ]
    method = {"description": shared["properties"]["method"]["description"], "enum": names}
    keyed = shared | {"properties": shared["properties"] | {"method": method}, "allOf": cases}
    return {"anyOf": [{"enum": names}, keyed]}


def study_schema() -> dict[str, Any]:
    models: list[Any] = [Study, *dict.fromkeys(entry.method for entry in REGISTRY.values())]
    refs, schema = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_AsWritten
    )
    parts, parameters = schema["$defs"], {}
    for name, entry in REGISTRY.items():
        ref = refs[entry.method, "validation"]["$ref"]
        own = parts[ref.rpartition("/")[2]]
        own.pop("additionalProperties", None)  # it stands beside the keys that all methods have
        own["description"] = f"{name} is {entry.summary}."
        parameters[name] = {"$ref": ref, "keys": list(entry.method.model_fields)}

    shared = parts.pop("MethodSettings")
    for key, stage, name in (("mine", "mine", "Miner"), ("models", "fit", "Model")):
        parts[name] = _method(shared, stage, parameters)
        listed = json.dumps(parts["Analysis"]["properties"][key])
        parts["Analysis"]["properties"][key] = json.loads(listed.replace("MethodSettings", name))
    for name, part in parts.items():
        if part.get("additionalProperties") is True:  # a model inside another
            parts[name] = _method(part, "fit", parameters)
    parts["ViewSettings"]["anyOf"] = [
        {"required": [source], "propertyNames": {"enum": sorted({source, *keys})}}
        for source, keys in SOURCE_KEYS.items()
    ]
    head = {"$schema": _AsWritten.schema_dialect, "title": "A brainmine study"}
    return head | parts.pop("Study") | {"$defs": parts}


def schema_text() -> str:
    """With a line for each definition, so that the file is short and merges well."""

    def lines(part: dict[str, Any]) -> str:
        texts = {key: lines(v) if key == "$defs" else json.dumps(v) for key, v in part.items()}
        return "{\n" + ",\n".join(f"{json.dumps(key)}: {v}" for key, v in texts.items()) + "\n}"

    return lines(study_schema()) + "\n"
