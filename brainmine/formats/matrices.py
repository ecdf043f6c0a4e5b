"""Files that hold one matrix of numbers: time series and confounds."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from tokenize import TokenError

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError
from brainmine.formats import matlab, text
from brainmine.formats.delimited import Numbers, check_size, peek_delimited, read_delimited

_ONE_READER = Lock()


@dataclass(frozen=True)
class ArrayFile:
    """Where a matrix is: a file, perhaps a variable in it, and perhaps one layer of that."""

    path: Path
    variable: str | None = None
    layer: tuple[int, int] | None = None
    """The axis of people, and a place along it."""
    besides: str = ""
    """The variable of IDs, which is not the stack."""

    def __str__(self) -> str:
        return f"{self.path} (number {self.layer[1] + 1})" if self.layer else str(self.path)

    @classmethod
    def of(cls, given: "Path | ArrayFile") -> "ArrayFile":
        return given if isinstance(given, ArrayFile) else cls(given)

    @property
    def is_text(self) -> bool:
        return self.path.suffix.lower() not in (".npy", ".mat")


def is_matlab(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def read_numbers(given: Path | ArrayFile, words: bool = False) -> Numbers:
    """Read `.npy`, `.mat`, or delimited text with an optional header and row index.

    With `words`, a column that holds no number at all is NaN, rather than an error.
    """
    file = ArrayFile.of(given)
    if file.is_text:
        return read_delimited(file.path, words)
    values = _matrix(file)
    with np.errstate(invalid="ignore", over="ignore"):
        return Numbers(np.array(values, np.float32 if values.dtype == np.float32 else float))


def peek(given: Path | ArrayFile) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """The shape and headings that `read_numbers` would give, without parsing every line."""
    file = ArrayFile.of(given)
    if not file.is_text:
        return _matrix(file).shape, ()
    return peek_delimited(file.path)


def _array(file: ArrayFile, stacked: bool) -> Array:
    """A `.npy` file is only mapped, so that its size is known before it is read."""
    if is_matlab(file.path):
        return matlab.read_variable(file.path, file.variable, stacked, file.besides)
    try:
        with np.errstate(over="ignore"):
            return np.lib.format.open_memmap(file.path, mode="r")
    except OSError as error:
        raise text.unreadable(file.path, error) from None
    except (ValueError, TypeError, OverflowError, EOFError, SyntaxError, TokenError):
        raise InputError(f"{file} is not a whole NumPy array of numbers. Save it again.") from None


@lru_cache(maxsize=1)
def _remembered(file: ArrayFile, changed: int) -> Array:
    return _array(file, stacked=True)


def _stack(file: ArrayFile) -> Array:
    """Read once for all its people."""
    with _ONE_READER:
        return _remembered(replace(file, layer=None), file.path.stat().st_ctime_ns)


def layers_of(file: ArrayFile, people: int, square: bool) -> list[ArrayFile]:
    """Each person's matrix in a 3D array or a cell array."""
    if file.is_text:
        raise InputError(f"{file} is text, but a stack of people is a .mat or .npy file.")
    stack = _stack(file)
    axes = [axis for axis, length in enumerate(stack.shape) if length == people]
    if stack.dtype == object:
        axes = axes[:1] * (stack.size == people)
    elif stack.ndim != 3 or stack.dtype.kind not in "fiub":
        axes = []
    elif square and len(axes) > 1:
        layers = ((axis, stack.take(0, axis)) for axis in axes)
        axes = [
            a for a, m in layers if m.shape == m.T.shape and np.allclose(m, m.T, equal_nan=True)
        ]
    if len(axes) != 1:
        raise InputError(
            f"{file} has the shape {stack.shape}, in which no one axis must be the {people} people "
            "of `ids`. Correct `ids` or `variable`, or save a file for each person."
        )
    return [replace(file, layer=(axes[0], at)) for at in range(people)]


def _matrix(file: ArrayFile) -> Array:
    if file.layer:
        stack, (axis, at) = _stack(file), file.layer
        values = stack.flat[at] if stack.dtype == object else np.moveaxis(stack, axis, 0)[at]
    else:
        values = _array(file, stacked=False)
    if values.ndim != 2 or values.dtype.kind not in "fiub" or not values.size:
        raise InputError(
            f"{file} does not hold a two-dimensional array of real numbers: its shape is "
            f"{values.shape}. Save it as one."
        )
    check_size(file, values.shape)
    return values
