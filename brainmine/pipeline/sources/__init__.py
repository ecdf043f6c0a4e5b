"""Where views come from. A source's code loads when a study first uses it."""

from pkgutil import resolve_name

from brainmine.pipeline.keys.views import SOURCES
from brainmine.pipeline.sources.base import Source


def source_class(name: str) -> type[Source]:
    return resolve_name(f"{__name__}.{SOURCES[name].code}")
