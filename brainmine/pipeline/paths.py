"""The paths that fold and bootstrap units leave beside their own output."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from brainmine.core.arrays import Array
from brainmine.evaluation.path import Trace
from brainmine.formats.output import read_arrays
from brainmine.methods.base import PathPoint

PARTS = [part.name for part in fields(Trace)]


def _beside(output: str) -> str:
    return f"{output.rpartition('.')[0]}-paths.npz"


def path_file(output: str, paths: Sequence[Sequence[PathPoint]]) -> dict[str, dict[str, Array]]:
    """The file for a unit's paths, by name; nothing if the model offers none."""
    traces = [Trace.of(points) for points in paths if points]
    arrays = {f"{part}{n}": getattr(t, part) for n, t in enumerate(traces) for part in PARTS}
    return {_beside(output): arrays} if arrays else {}


def read_paths(root: Path, outputs: Sequence[str]) -> list[Trace]:
    files = (root / _beside(output) for output in outputs)
    return [
        Trace(*(arrays[f"{part}{n}"] for part in PARTS))
        for arrays in (read_arrays(file) for file in files if file.is_file())
        for n in range(len(arrays) // len(PARTS))
    ]
