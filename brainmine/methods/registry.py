"""Every family's catalogue, by name. The CLI, validation, docs and contract tests read this."""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from brainmine.core.errors import InputError, suggest
from brainmine.methods.base import Method
from brainmine.methods.entry import Entry

_FAMILIES = [module.name for module in iter_modules([str(Path(__file__).parent)]) if module.ispkg]
REGISTRY: dict[str, Entry] = {
    entry.name: entry
    for family in sorted(_FAMILIES, key=lambda name: (name != "linear", name))
    for entry in import_module(f"{__package__}.{family}.catalogue").ENTRIES
}


def lookup(name: str) -> Entry:
    if name not in REGISTRY:
        raise InputError(f"unknown method '{name}'. {suggest(name, REGISTRY)}")
    return REGISTRY[name]


def entry_of(method: Method) -> Entry:
    source = f"{type(method).__module__}:{type(method).__name__}".removeprefix(f"{__package__}.")
    return next(entry for entry in REGISTRY.values() if entry.source == source)


def describe(entry: Entry) -> dict[str, Any]:
    """An entry as JSON data."""
    return {
        "name": entry.name,
        "summary": entry.summary,
        "stages": entry.stages,
        "views": entry.views,
        "targets": entry.targets,
        "tolerates": entry.tolerates,
        "parameters": entry.method.model_json_schema()["properties"],
        "citation": entry.citation,
        "departures": entry.departures,
    }
