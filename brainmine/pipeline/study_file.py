"""Reading and writing study files."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import yaml

from brainmine.core.errors import InputError
from brainmine.formats.text import read_text
from brainmine.pipeline.faults import Kind, Route, validate
from brainmine.pipeline.study import Study

SCHEMA_FILE = Path(__file__).with_name("study.schema.json")
"""Written by `make docs`, since making it imports every method."""
MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_NODES = 100_000
UNWRITABLE = re.compile("[\\0\\ud800-\\udfff]")


class _Loader(yaml.SafeLoader):
    """Leaves values as text for the typed keys to convert, so `007` and `no` stay as written."""

    yaml_implicit_resolvers: ClassVar[dict] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(("null", "merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is given twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _check_size(text: str, origin: object) -> None:
    """Count nodes and depth as aliases would expand them, without building anything."""
    count, starts, sizes = 0, [], {}
    for event in yaml.parse(text, _Loader):
        mark: Any = event.start_mark
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise yaml.MarkedYAMLError(None, None, "a value starts with '!'", mark)
        if isinstance(event, yaml.ScalarEvent) and UNWRITABLE.search(event.value):
            raise yaml.MarkedYAMLError(None, None, "a value has a stray '\\'", mark)
        if isinstance(event, yaml.CollectionStartEvent):
            starts.append((event.anchor, count))
            sizes[event.anchor] = MAX_NODES  # until it ends: an alias inside it would recurse
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = starts.pop()
            sizes[anchor] = count - start
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if count > MAX_NODES or len(starts) > MAX_DEPTH:
            raise InputError(
                f"{origin} has over {MAX_NODES:,} values or {MAX_DEPTH} levels. Simplify it."
            )


def parse_yaml(text: str, origin: object) -> Any:
    try:
        _check_size(text, origin)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        braces = "{id}" in "".join(text.splitlines()[line : line + 1])
        remedy = "Put a path with {id} in quotes." if braces else "Check indentation and quotes."
        raise InputError(f"{origin}, line {line + 1}: {error.problem}. {remedy}") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # the last two from `\U` escapes
        raise InputError(f"{origin} is not YAML: {error}") from None


def read_keys(path: Path) -> dict[str, Any]:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES:,} bytes, so it is not a study file.")
    keys = parse_yaml(read_text(path, MAX_BYTES), path)
    if not isinstance(keys, dict):
        raise InputError(f"{path} is not a study file: it holds no keys, such as `output:`.")
    return keys


def expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (which leaves an unknown `~name` alone)


def build_study(keys: dict[str, Any], origin: object, base: Path, new_base: Path) -> Study:
    """Validate keys whose paths are relative to `base`, and make them relative to `new_base`."""

    def rebase(path: str) -> str:
        if (given := expanded(path)).is_absolute():
            return str(given)
        ups = next((at for at, part in enumerate(given.parts) if part != ".."), len(given.parts))
        start = base.joinpath(*given.parts[:ups]).resolve()
        return os.path.relpath(start.joinpath(*given.parts[ups:]), new_base.resolve())

    return validated(Study, keys, origin, rebase)


def validated(
    kind: type[Kind], keys: dict[str, Any], origin: object, rebase: Callable[[str], str]
) -> Kind:
    """The settings, or an error that lists each fault with its line."""
    valid, faults = validate(kind, keys, {"rebase": rebase})
    if valid:
        return valid
    is_file = isinstance(origin, Path) and origin.suffix in (".yaml", ".yml") and origin.is_file()
    root = yaml.compose(read_text(Path(str(origin))), _Loader) if is_file else None
    lines = []
    for route in sorted(faults, key=lambda route: _line(root, route)):
        place = f"{origin}, line {line}" if (line := _line(root, route)) else str(origin)
        lines.append(": ".join(filter(None, [place, ".".join(map(str, route)), faults[route]])))
    count = f"{len(lines)} faults in the study.\n" if len(lines) > 1 else ""
    raise InputError(count + "\n".join(lines))


def _line(node: yaml.Node | None, route: Route) -> int:
    """The line of a key, or of the nearest key above it that is written; 0 if none is."""
    line = 0
    for part in route:
        pairs = []
        if isinstance(node, yaml.MappingNode):
            pairs = [pair for pair in node.value if pair[0].value == part]
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            pairs = [(item, item) for item in node.value[part : part + 1]]
        if pairs:
            line, node = pairs[0][0].start_mark.line + 1, pairs[0][1]
    return line


def read_study(path: Path, output: Path | None = None) -> tuple[Study, Path]:
    """A study, with paths relative to its run folder, and that folder."""
    keys = read_keys(path)
    if output is None:
        given = keys.get("output") or f"runs/{path.stem}"
        output = path.parent / expanded(str(given))
    return build_study(keys, path, path.parent, output), output.resolve()


def study_keys(study: Study) -> dict[str, Any]:
    """Every key with a value, defaults included."""

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items() if item is not None}
        return [filled(item) for item in value] if isinstance(value, list) else value

    keys = filled(study.model_dump(mode="json"))
    for analysis in keys["analyses"].values():
        if analysis["cv"].keys() - {"folds", "repeats"}:
            del analysis["cv"]["folds"], analysis["cv"]["repeats"]
        for key in ("mine", "models"):
            analysis[key] = [{"method": entry["method"]} | entry for entry in analysis[key]]
    for part in (keys.get("participants", {}), *keys["views"].values()):
        for key in [key for key, value in part.items() if value in ([], {})]:
            del part[key]
    return keys


def study_text(study: Study) -> str:
    keys = {"output": "."} | {k: v for k, v in study_keys(study).items() if k != "output"}
    return yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, allow_unicode=True)
