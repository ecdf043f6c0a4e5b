"""Sets of subjects, 64 to a word."""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from brainmine.core.arrays import Array


def pack(members: Array) -> Array:
    """Sets x subjects, true or false, to sets x words."""
    packed = np.zeros((*members.shape[:-1], 8 * -(-members.shape[-1] // 64)), dtype=np.uint8)
    used = np.packbits(np.ascontiguousarray(members), axis=-1, bitorder="little")
    packed[..., : used.shape[-1]] = used
    return packed.view(np.uint64)


def unpack(bits: Array, subjects: int) -> Array:
    octets = np.ascontiguousarray(bits).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=subjects, bitorder="little").view(bool)


def sizes(bits: Array) -> Array:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int32)


def _popcount(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, given: builder.ctpop(given[0])


popcount: Any = intrinsic(_popcount)


@njit(cache=True, nogil=True)
def overlaps(bits: Array, masks: Array) -> Array:
    """Sets x masks: how many subjects each pair shares."""
    counts = np.empty((len(bits), len(masks)), dtype=np.int32)
    for column in range(len(masks)):
        # Masks of sites are mostly empty words.
        used = np.flatnonzero(masks[column])
        first, last = (used[0], used[-1] + 1) if len(used) else (0, 0)
        for row in range(len(bits)):
            count = 0
            for word in range(np.uint64(first), np.uint64(last)):
                count += popcount(bits[row, word] & masks[column, word])
            counts[row, column] = count
    return counts


@njit(cache=True, nogil=True, inline="always")
def _count_each(bits: Array, row: int, by_word: Array, counts: Array) -> None:
    """The inner loop runs over labellings, which lets it use vector instructions."""
    counts[:] = 0
    for word in range(bits.shape[1]):
        own = bits[row, word]
        for labelling in range(len(counts)):
            counts[labelling] += popcount(own & by_word[word, labelling])


@njit(cache=True, nogil=True, fastmath=True)
def table_maxima(bits: Array, supports: Array, by_word: Array, table: Array, added: Array) -> Array:
    """For each labelling (a column of `by_word`), the largest `table[a, b] + added`."""
    best, counts = np.full(by_word.shape[1], -1e300), np.empty(by_word.shape[1], dtype=np.int64)
    for row in range(len(bits)):
        _count_each(bits, row, by_word, counts)
        support, extra = supports[row], added[row]
        for at in range(len(counts)):
            value = table[np.uint64(counts[at]), np.uint64(support - counts[at])] + extra
            best[at] = max(best[at], value)
    return best


@njit(cache=True, nogil=True, fastmath=True)
def square_maxima(bits: Array, by_word: Array, centres: Array, weights: Array) -> Array:
    """For each labelling, the largest `weight * (a - centre)^2`."""
    best, counts = np.zeros(by_word.shape[1]), np.empty(by_word.shape[1], dtype=np.int64)
    for row in range(len(bits)):
        _count_each(bits, row, by_word, counts)
        centre, weight = centres[row], weights[row]
        for at in range(len(counts)):
            best[at] = max(best[at], weight * (counts[at] - centre) ** 2)
    return best


@njit(cache=True, nogil=True, inline="always")
def lowest(word: np.uint64) -> int:
    """The place of the lowest bit that is set."""
    return popcount(~word & (word - np.uint64(1)))
