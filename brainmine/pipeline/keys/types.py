"""Kinds of value that several keys share."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import (
    AfterValidator,
    Field,
    ValidationInfo,
)


def rebased(path: str, info: ValidationInfo) -> str:
    return info.context["rebase"](path) if info.context else path


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        raise ValueError(f"'{name}' will name a folder, so use letters, digits, '-' and '_' only")
    return name


File = Annotated[str, Field(min_length=1), AfterValidator(rebased)]
Name = Annotated[str, AfterValidator(_check_name)]
Share = Annotated[float, Field(ge=0, le=1)]
Resamples = Annotated[int, Field(ge=0, le=1_000_000)]


@dataclass(frozen=True)
class SourceKind:
    code: str
    """`module:Class`, below `brainmine.pipeline.sources`."""
    keys: set[str]
    """The other keys that go with it."""
