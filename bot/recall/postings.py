"""Which messages hold a term: a sorted array, and a short unsorted tail so that adding a message stays cheap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Slots = NDArray[np.signedinteger[Any]]

_LONGEST_TAIL = 4096


class Postings:
    """An entry is a term's hash above a slot, in 64 bits, so one sort orders both."""

    def __init__(self) -> None:
        self._entries: NDArray[np.uint64] = np.zeros(0, np.uint64)
        self._size = 0
        self._sorted = 0

    @property
    def nbytes(self) -> int:
        return self._entries.nbytes

    def add(self, hashes: NDArray[np.uint32], slots: Slots) -> None:
        start, self._size = self._size, self._size + len(hashes)
        self._entries = grown(self._entries, self._size)
        self._entries[start : self._size] = hashes.astype(np.uint64) << 32 | slots.astype(np.uint64)

    def settle(self) -> None:
        if self._size - self._sorted > _LONGEST_TAIL:
            # The stable sort is a merge: linear when most of the array is in order already.
            self._entries[: self._size].sort(kind="stable" if self._sorted else "quicksort")
            self._sorted = self._size

    def remove(self, is_removed: NDArray[np.bool_]) -> None:
        """`is_removed` has a value for each slot."""
        entries = self._entries[: self._size]
        is_kept = ~is_removed[entries.astype(np.uint32)]
        kept = entries[is_kept]
        self._sorted, self._size = int(is_kept[: self._sorted].sum()), len(kept)
        entries[: self._size], entries[self._size :] = kept, 0

    def of(self, hashes: list[int]) -> tuple[Slots, Slots]:
        """Each entry for one of these hashes: the place of its hash in the list, and its slot."""
        head, tail = self._entries[: self._sorted], self._entries[self._sorted : self._size]
        lowest = np.array(hashes, np.uint64) << 32
        starts = head.searchsorted(lowest)
        in_head, holders = ranges(starts, head.searchsorted(lowest | 0xFFFFFFFF) - starts)
        equal = np.array(hashes, np.uint32)[:, None] == (tail >> 32).astype(np.uint32)
        places, in_tail = np.divmod(np.flatnonzero(equal), max(len(tail), 1))
        return np.concatenate((holders, places)), np.concatenate((head[in_head], tail[in_tail])).astype(np.int32)


def ranges(starts: Slots, counts: Slots) -> tuple[Slots, Slots]:
    """All the numbers in these ranges, and for each the place of its range."""
    shifts = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return np.arange(len(shifts)) + shifts, np.repeat(np.arange(len(counts)), counts)


def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """The array with room for `size` rows. It grows in steps, so that appending copies a row only a few times."""
    if size <= len(array):
        return array
    larger = np.zeros((size + size // 8 + 8, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
