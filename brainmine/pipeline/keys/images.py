"""The keys of views of images."""

from brainmine.core.settings import Settings
from brainmine.pipeline.keys.types import SourceKind


class Loading(Settings):
    pass


class Parcellation(Settings):
    pass


SOURCES: dict[str, SourceKind] = {}
