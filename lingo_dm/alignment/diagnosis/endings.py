"""Which endings of a source go with which endings of its target.

In a dictionary no word comes twice, but its kind does: -ly goes with -mente, and a verb with a verb.
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.core.arrays import kernel

_LETTERS = 3  # endings of one letter up to so many are counted
_BITS = 20  # of a slot: the endings of a sample fill a twentieth of them at most
_SOURCE, _TARGET, _BOTH, _OWN = range(4)  # what a slot counts


class Endings(NamedTuple):
    """A line's ending is given as its last letters, 16 bits each."""

    counts: np.ndarray  # by slot
    pairs: int

    @classmethod
    def learn(cls, src: np.ndarray, tgt: np.ndarray, digests: np.ndarray) -> Endings:
        """From the endings of pairs, and the digests of their sources."""
        counts = np.zeros(1 << _BITS, np.uint16)
        _count(src, tgt, digests, counts)
        return cls(counts, len(src))

    def score(self, src: np.ndarray, tgt: np.ndarray, digests: np.ndarray) -> np.ndarray:
        """By (source, column), like `tgt`: mean pointwise mutual information, by other sources."""
        odds = np.ones(tgt.shape, np.float32)
        _multiply_odds(src, tgt, digests, self.counts, self.pairs, odds)
        return np.log(odds) / _LETTERS


@kernel
def _mix(first: int, second: int) -> int:
    return int(np.uint64(first * 1_000_003 ^ second) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _BITS))


@kernel
def _slots(src: int, tgt: int, digest: int, letters: int) -> tuple[int, ...]:
    kept = (1 << 16 * letters) - 1
    src, tgt = _mix(src & kept, letters), _mix(tgt & kept, -letters)
    both = _mix(src << _BITS | tgt, 0)
    return src, tgt, both, _mix(both << _BITS | digest, -1)


@kernel
def _count(src: np.ndarray, tgt: np.ndarray, digests: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(src)):
        for letters in range(1, _LETTERS + 1):
            for slot in _slots(src[row], tgt[row], digests[row], letters):
                counts[slot] += 1


@kernel
def _multiply_odds(
    src: np.ndarray, tgt: np.ndarray, digests: np.ndarray, counts: np.ndarray, pairs: int, odds: np.ndarray
) -> None:
    for row in range(len(src)):
        for column in range(tgt.shape[1]):
            for letters in range(1, _LETTERS + 1):
                slots = _slots(src[row], tgt[row, column], digests[row], letters)
                seen = max(float(counts[slots[_BOTH]]) - float(counts[slots[_OWN]]), 0)
                expected = float(counts[slots[_SOURCE]]) * float(counts[slots[_TARGET]]) / pairs
                odds[row, column] *= (seen + 1) / (expected + 1)
