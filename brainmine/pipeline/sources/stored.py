"""A large view's matrix: made in blocks of rows, joined in the cache, and mapped from there."""

import uuid
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.view import Matrix
from brainmine.formats.output import PARTIAL
from brainmine.pipeline.runner import Runner
from brainmine.pipeline.units import CACHE, Result, Unit, digest


class StoredMatrix(Matrix):
    """A matrix that is mapped from the run folder, and reaches workers as its path."""

    def __init__(self, path: Path, key: str, origin: Matrix | None) -> None:
        self.path, self.key, self.origin = path, key, origin

    @cached_property
    def _header(self) -> dict[str, Any]:
        mapped = np.load(self.path, mmap_mode="r")
        return {"dtype": mapped.dtype, "offset": mapped.offset, "shape": mapped.shape}

    @property
    def shape(self) -> tuple[int, ...]:
        return self._header["shape"]

    @property
    def array(self) -> Array:  # type: ignore[override]
        """Mapped anew each time, so that what was read does not stay in this process's memory."""
        return np.memmap(self.path, mode="r", **self._header)

    def __reduce__(self) -> tuple:
        return _open, (type(self), self.path, self.key, self.origin)


@lru_cache(maxsize=16)
def _open(kind: type, path: Path, key: str, origin: Matrix | None) -> StoredMatrix:
    """One object per process for each content, so that its Gram matrix is computed once."""
    return kind(path, key, origin)


def block_file(unit: str) -> str:
    return f"{CACHE}/{unit}.npy"


def stack_blocks(root: Path, name: str, blocks: Sequence[str], rows: int) -> Result:
    """Join blocks of rows into one file, holding one block at a time."""
    partial_path = (root / name).with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    first = np.load(root / blocks[0], mmap_mode="r")
    header = {"descr": first.dtype.str, "fortran_order": False, "shape": (rows, first.shape[1])}
    with partial_path.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        for block in blocks:  # not by `tofile`, which can keep quiet about a full disk
            stream.write(np.ascontiguousarray(np.load(root / block)).data)
    return Result({name: partial_path})


def joined(
    kind: type,
    runner: Runner,
    label: str,
    name: str,
    units: Sequence[Unit],
    rows: int,
    origin: Matrix | None = None,
) -> StoredMatrix:
    """The matrix of the blocks that finished units wrote."""
    blocks = [block_file(unit.name) for unit in units]
    work = partial(stack_blocks, runner.root, block_file(name), blocks, rows)
    whole = Unit(name, {"scans": digest([unit.key for unit in units])}, work)
    runner.require(f"{label}, joined", [whole])
    return _open(kind, runner.root / block_file(name), whole.key, origin)
