"""Reading and writing study files."""

import os
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError

from brainmine.core.errors import InputError
from brainmine.formats.text import read_text
from brainmine.pipeline.study import Study

MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_NODES = 100_000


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
    except yaml.YAMLError as error:
        raise InputError(f"{origin} is not YAML: {error}") from None


def read_keys(path: Path) -> dict[str, Any]:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES:,} bytes, so it is not a study file.")
    keys = parse_yaml(read_text(path), path)
    if not isinstance(keys, dict):
        raise InputError(f"{path} is not a study file: it needs keys such as `views:`.")
    return keys


def build_study(keys: dict[str, Any], origin: object, base: Path, new_base: Path) -> Study:
    """Validate keys whose paths are relative to `base`, and make them relative to `new_base`."""

    def rebase(path: str) -> str:
        if (given := Path(path).expanduser()).is_absolute():
            return str(given)
        ups = next((at for at, part in enumerate(given.parts) if part != ".."), len(given.parts))
        start = base.joinpath(*given.parts[:ups]).resolve()
        return os.path.relpath(start.joinpath(*given.parts[ups:]), new_base.resolve())

    try:
        return Study.model_validate(keys, context={"rebase": rebase})
    except ValidationError as error:
        raise InputError(_explain(error, origin)) from None


def _explain(error: ValidationError, origin: object) -> str:
    """One line for each faulty key."""
    faults: dict[str, str] = {}
    # Of a union's attempts, our own messages say the most.
    for fault in sorted(error.errors(), key=lambda fault: fault["type"] != "value_error"):
        parts = [str(part) for part in fault["loc"]]
        key = ".".join(part for part in parts if "[" not in part and part not in _TYPE_NAMES)
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            message = "this key is required"
        elif fault["type"] != "value_error":
            message = f"{message[0].lower()}{message[1:]}, not {fault['input']!r:.80}"
        if not any(other.startswith(key + ".") for other in faults):
            faults.setdefault(key, message.replace("tuple", "list"))
    return "\n".join(
        f"{origin}: {key}: {text}".replace(": : ", ": ") for key, text in faults.items()
    )


_TYPE_NAMES = {"Denoise", "Bounds", "float", "int", "str"}


def read_study(path: Path, output: Path | None = None) -> tuple[Study, Path]:
    """A study, with paths relative to its run folder, and that folder."""
    keys = read_keys(path)
    if output is None:
        given = keys.get("output") or f"runs/{path.stem}"
        output = path.parent / Path(str(given)).expanduser()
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
