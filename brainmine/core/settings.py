"""The base of every typed group of study keys."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from brainmine.core.errors import suggest

Item = TypeVar("Item")


def _as_list(value: object) -> object:
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


Several = Annotated[tuple[Item, ...], BeforeValidator(_as_list)]
"""A list, which may be written bare when it has one item."""


class Settings(BaseModel):
    """Immutable keys, each documented by its docstring. An unknown key is an error."""

    model_config = ConfigDict(
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config.get("extra") != "allow":
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return given
