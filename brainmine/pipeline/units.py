"""Units of work: each writes its own files, and then the record that says it finished."""

import json
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128

from brainmine.core.errors import InputError
from brainmine.core.settings import Settings
from brainmine.formats.output import draft, encode, plain

INTERNAL = ".brainmine"
CACHE = f"{INTERNAL}/cache"
RECORDS = f"{INTERNAL}/records"


def digest(*values: Any) -> str:
    """A fingerprint of JSON data, arrays, settings and dataclasses."""

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
            return [value.shape, value.dtype.str, xxh3_128(value.tobytes()).hexdigest()]
        if is_dataclass(value):
            return [getattr(value, part.name) for part in fields(value)]
        return value.model_dump(mode="json") if isinstance(value, Settings) else value.tolist()

    return xxh3_128(json.dumps(values, default=describe, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    hasher = xxh3_128()
    with path.open("rb", buffering=0) as stream:
        while chunk := stream.read(1 << 20):
            hasher.update(chunk)
    return hasher.hexdigest()


@dataclass(frozen=True)
class Result:
    files: Mapping[str, Any] = field(default_factory=dict)
    """Contents by path in the run folder; a `Path` is a finished file to move there."""
    info: Mapping[str, Any] = field(default_factory=dict)
    """Small JSON data for later stages."""


@dataclass(frozen=True, eq=False)
class Unit:
    name: str
    inputs: Mapping[str, str]
    """A fingerprint of everything that affects the result, by a name that a user would know."""
    work: Callable[[], Result]

    @cached_property
    def key(self) -> str:
        return digest(dict(self.inputs))


@dataclass(frozen=True)
class Record:
    inputs: Mapping[str, str]
    outputs: Mapping[str, tuple[int, int, str]] = field(default_factory=dict)
    """Size, modification time and fingerprint of each file."""
    info: Mapping[str, Any] = field(default_factory=dict)
    error: str = ""


def record_path(root: Path, name: str) -> Path:
    return root / f"{RECORDS}/{name}.json"


def read_record(root: Path, name: str) -> Record | None:
    try:
        return Record(**json.loads(record_path(root, name).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return None


def why_stale(root: Path, unit: Unit, record: Record | None) -> str:
    """Why the unit has to run; empty if its record and files are good."""
    if record is None:
        return "new"
    if changed := [
        n for n in {**unit.inputs, **record.inputs} if record.inputs.get(n) != unit.inputs.get(n)
    ]:
        return f"{changed[0]} changed"
    for name, (size, modified, fingerprint) in record.outputs.items():
        try:
            status = (root / name).stat()
        except FileNotFoundError:
            return "output deleted"
        touched = (status.st_size, status.st_mtime_ns) != (size, modified)
        if touched and file_digest(root / name) != fingerprint:
            return "output altered"
    return ""


def attempt(unit: Unit, retries: int = 5) -> tuple[Result, str]:
    """The result, or why there is none. Faults of the machine, such as a full disk, propagate."""
    try:
        return unit.work(), ""
    except InputError as error:
        return Result(), str(error)
    except OSError:
        raise
    except Exception as error:
        # Early releases of Python 3.11 fail by chance when two threads parse, as `np.load` does.
        if retries and isinstance(error, SystemError) and "AST constructor" in str(error):
            return attempt(unit, retries - 1)
        message = f"unexpected {type(error).__name__}: {error}. Please report it."
        return Result(info={"traceback": traceback.format_exc()}), message


def perform(root: Path, unit: Unit, permit: Callable[[], None]) -> Record:
    """Run a unit and publish its files. `permit` raises if the run has lost its folder."""
    result, error = attempt(unit)
    drafts: dict[Path, Path] = {}
    outputs = {}
    try:
        for name, content in result.files.items():
            path = root / name
            if isinstance(content, Path):
                drafts[path], fingerprint = content, file_digest(content)
            else:
                encoded = encode(name, content)
                drafts[path], fingerprint = draft(path, encoded), xxh3_128(encoded).hexdigest()
            status = drafts[path].stat()
            outputs[name] = status.st_size, status.st_mtime_ns, fingerprint
        previous = read_record(root, unit.name)
        record = Record(dict(unit.inputs), outputs, plain(dict(result.info)), error)
        if record != previous:
            path = record_path(root, unit.name)
            drafts[path] = draft(path, json.dumps(vars(record)).encode())
        # A new run withdraws the permit and then deletes all drafts, so none can slip through.
        permit()
        for name in set(previous.outputs if previous else ()) - set(outputs):
            remove_output(root, name)
        for path, finished in drafts.items():
            finished.replace(path)
    except BaseException:
        for finished in drafts.values():
            finished.unlink(missing_ok=True)
        raise
    return record


def remove_output(root: Path, name: str) -> None:
    if ".." not in Path(name).parts and not Path(name).is_absolute():
        (root / name).unlink(missing_ok=True)


def remove_unit(root: Path, name: str) -> None:
    """The record goes last, so that what an interruption leaves is found again."""
    record = read_record(root, name)
    for output in record.outputs if record else ():
        remove_output(root, output)
    record_path(root, name).unlink()
