"""The keys of views of graphs."""

from brainmine.core.settings import Settings
from brainmine.pipeline.keys.types import SourceKind


class Loading(Settings):
    pass


class Connection(Settings):
    pass


SOURCES: dict[str, SourceKind] = {}
