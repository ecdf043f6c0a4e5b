"""State that is saved as JSON and plain arrays, never as a pickle."""

from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError


class Stored:
    """Base of the dataclasses that a saved model may hold.

    The tag and the field names are part of the format: changing one needs a migration.
    """

    kinds: ClassVar[dict[str, type]] = {}
    tag: ClassVar[str]

    def __init_subclass__(cls, tag: str | None = None) -> None:
        if tag:
            cls.tag = tag
            Stored.kinds[tag] = cls


def pack(value: Any, arrays: dict[str, Array], path: str = "") -> Any:
    """Turn state into JSON data, moving its arrays into `arrays` under their paths."""

    def part(key: object, item: Any) -> Any:
        return pack(item, arrays, f"{path}.{key}".lstrip("."))

    if isinstance(value, Stored):
        names = [field.name for field in fields(value)]  # type: ignore[arg-type]
        return {"$kind": value.tag} | {name: part(name, getattr(value, name)) for name in names}
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"$array": path}
    if isinstance(value, dict):
        return {key: part(key, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [part(index, item) for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def unpack(data: Any, arrays: dict[str, Array]) -> Any:
    """The inverse of `pack`. Sequences come back as tuples."""
    if isinstance(data, list):
        return tuple(unpack(item, arrays) for item in data)
    if not isinstance(data, dict):
        return data
    if "$array" in data:
        return arrays[data["$array"]]
    parts = {key: unpack(item, arrays) for key, item in data.items() if key != "$kind"}
    if "$kind" not in data:
        return parts
    if data["$kind"] not in Stored.kinds:
        raise InputError(f"the model holds an unknown part, '{data['$kind']}'. Upgrade brainmine.")
    return Stored.kinds[data["$kind"]](**parts)
