"""Cutting a run of pairs into batches that keep to a budget. Functions return the batches' sizes."""

import heapq
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np

from lingo_dm.core.errors import LingoError
from lingo_dm.core.validation import require_count

DEFAULT_MAX_TOKENS = 4096


@dataclass(frozen=True)
class Budget:
    """What a batch may hold: `batch_size` pairs, or else `max_tokens` with padding counted.

    Widths are rounded up to a `multiple`.
    """

    max_tokens: int = 0
    batch_size: int = 0
    bucketing: bool = True
    multiple: int = 1

    @classmethod
    def of(cls, max_tokens: int | None, batch_size: int | None, bucketing: bool = True) -> Budget:
        if max_tokens is not None and batch_size is not None:
            raise LingoError("Give max_tokens or batch_size, not both: set the other to None (null).")
        if batch_size is not None:
            return cls(0, require_count("batch_size", batch_size, 1), bool(bucketing))
        tokens = DEFAULT_MAX_TOKENS if max_tokens is None else max_tokens
        return cls(require_count("max_tokens", tokens, 1), 0, bool(bucketing))

    def arguments(self) -> dict[str, Any]:
        """The inverse of `of`."""
        size = {"batch_size": self.batch_size} if self.batch_size else {"max_tokens": self.max_tokens}
        return {**size, "bucketing": self.bucketing}


def _greedy_runs(histogram: np.ndarray, max_tokens: int) -> list[tuple[int, int]]:
    """Fill batches from the widest pair down. Returns (pairs a batch, batches) runs."""
    runs, waiting = [], 0
    widths = np.flatnonzero(histogram)[::-1]
    for width, count in zip(widths.tolist(), histogram[widths].tolist(), strict=True):
        waiting += count
        if waiting > 0:
            size = max(1, max_tokens // width)
            runs.append((size, -(-waiting // size)))
            waiting -= size * runs[-1][1]
    return runs


def fewest_batches(histogram: np.ndarray, max_tokens: int) -> int:
    return sum(batches for _, batches in _greedy_runs(histogram, max_tokens))


def cut_by_tokens(histogram: np.ndarray, max_tokens: int, batches: int) -> np.ndarray:
    """Exactly `batches` sizes for pairs sorted widest first, their token counts as even as can be."""
    tightest = bisect_left(range(max_tokens), True, key=lambda n: fewest_batches(histogram, n) <= batches)
    sizes = np.repeat(*np.array(_greedy_runs(histogram, tightest)).T)
    sizes[-1] -= sizes.sum() - histogram.sum()
    return _split_up(sizes, batches)


def cut_by_count(pairs: int, batch_size: int, world_size: int) -> np.ndarray:
    """Full batches, and a last step in which the ranks share what is left."""
    steps = -(-pairs // (batch_size * world_size))
    left = pairs - (steps - 1) * batch_size * world_size
    full = max(0, steps - (1 if left >= world_size else 2)) * world_size
    return np.concatenate(
        [np.full(full, batch_size), _even(pairs - full * batch_size, steps * world_size - full)]
    )


def cut_in_order(widths: np.ndarray, budget: Budget, world_size: int) -> np.ndarray:
    """For evaluation. A pair over the budget stands alone; a batch is empty only for want of pairs."""
    if budget.batch_size:
        sizes = cut_by_count(len(widths), budget.batch_size, world_size)
        return sizes[np.argsort(sizes == 0, kind="stable")]
    found: list[int] = []
    start = 0
    while start < len(widths):
        ahead = np.maximum.accumulate(widths[start : start + budget.max_tokens // int(widths[start])])
        found.append(max(1, int(np.sum(ahead * np.arange(1, len(ahead) + 1) <= budget.max_tokens))))
        start += found[-1]
    batches = -(-len(found) // world_size) * world_size
    sizes = _split_up(np.array(found, np.int64), min(batches, len(widths)))
    return np.pad(sizes, (0, batches - len(sizes)))


def _even(total: int, parts: int) -> np.ndarray:
    return (total + np.arange(parts)[::-1]) // max(1, parts)


def _split_up(sizes: np.ndarray, batches: int) -> np.ndarray:
    """Split the batches with the most pairs until there are `batches`."""
    if len(sizes) == batches:
        return sizes
    parts = np.ones(len(sizes), np.int64)
    largest = [(-float(size), number) for number, size in enumerate(sizes.tolist())]
    heapq.heapify(largest)
    for _ in range(batches - len(sizes)):
        number = largest[0][1]
        parts[number] += 1
        heapq.heapreplace(largest, (-sizes[number] / parts[number], number))
    place = np.arange(batches) - np.repeat(parts.cumsum() - parts, parts)
    return (np.repeat(sizes, parts) + place) // np.repeat(parts, parts)
