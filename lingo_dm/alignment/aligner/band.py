"""The part of the alignment lattice that a search visits.

Node (i, j) stands for "the first i source and the first j target sentences are done". All documents
share one lattice, in which each is a rectangle that touches the next at a corner.
"""

from typing import NamedTuple

import numpy as np

# (source sentences, target sentences) of the beads that have both sides.
SHAPES = np.array(
    [(1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1), (2, 3), (3, 2),
     (1, 4), (4, 1), (3, 3), (2, 4), (4, 2), (1, 5), (5, 1)]
)  # fmt: skip
WIDEST = int(SHAPES.max())
_FREE_CELLS = 100_000  # a rectangle of this size is searched in full


class Band(NamedTuple):
    """Row i holds the nodes `low[i] <= j < high[i]`; node (i, j) is cell `origin[i] + j`."""

    low: np.ndarray
    high: np.ndarray
    origin: np.ndarray

    @classmethod
    def between(cls, low: np.ndarray, high: np.ndarray) -> Band:
        return cls(low, high, np.cumsum(high - low) - high)

    @classmethod
    def through(cls, points: np.ndarray, half_width: int) -> Band:
        """The rectangles between successive points; of a large one, a corridor along its diagonal."""
        point_rows, point_columns = points.T
        rows = np.arange(point_rows[-1] + 1)
        before = np.maximum(np.searchsorted(point_rows, rows, "left") - 1, 0)
        after = np.minimum(np.searchsorted(point_rows, rows, "right"), len(points) - 1)
        reach = np.maximum(half_width, _FREE_CELLS // (point_rows[after] - point_rows[before] + 1))
        left = np.interp(rows - 1, point_rows, point_columns, left=0).astype(np.int64) - reach
        right = np.interp(rows + 1, point_rows, point_columns).astype(np.int64) + reach
        low, high = np.maximum(left, point_columns[before]), np.minimum(right, point_columns[after]) + 1
        return cls.between(np.minimum.accumulate(low[::-1])[::-1].copy(), np.maximum.accumulate(high))

    @classmethod
    def around(cls, anchors: np.ndarray, corners: np.ndarray, margin: int) -> Band:
        """Within `margin` of the trusted nodes, wide between them, and never outside a document."""
        documents = cls.through(corners, int(corners[-1, 1]))
        anchors = anchors[~np.isin(anchors[:, 0], corners[:, 0])]
        columns = np.clip(anchors[:, 1], documents.low[anchors[:, 0]], documents.high[anchors[:, 0]] - 1)
        points = np.concatenate([corners, np.stack([anchors[:, 0], columns], axis=1)])
        core = cls.through(points[np.lexsort(points.T[::-1])], 32)
        rows = np.arange(len(core.low))
        low = core.low[np.maximum(rows - margin, 0)] - margin
        high = core.high[np.minimum(rows + margin, rows[-1])] + margin
        return cls.between(np.maximum(low, documents.low), np.minimum(high, documents.high))

    @property
    def cells(self) -> int:
        return int(self.origin[-1] + self.high[-1])

    def spans(self, cells: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """(source start, source stop, target start, target stop) of the beads that end at these cells."""
        rows = np.searchsorted(self.origin + self.high, cells, "right")
        columns = cells - self.origin[rows]
        return np.stack([rows - SHAPES[shapes, 0], rows, columns - SHAPES[shapes, 1], columns], axis=1)

    def locate(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `spans`."""
        return self.origin[spans[:, 1]] + spans[:, 3], shape_numbers(spans)

    def transposed(self) -> tuple[np.ndarray, np.ndarray]:
        """`low` and `high` by column."""
        columns = np.arange(self.high[-1])
        return np.searchsorted(self.high, columns, "right"), np.searchsorted(self.low, columns, "right")


def shape_numbers(spans: np.ndarray) -> np.ndarray:
    """Each bead's position in SHAPES."""
    numbers = np.zeros((WIDEST + 1, WIDEST + 1), np.int64)
    numbers[*SHAPES.T] = np.arange(len(SHAPES))
    return numbers[spans[:, 1] - spans[:, 0], spans[:, 3] - spans[:, 2]]


def span_sums(values: np.ndarray) -> np.ndarray:
    """By (node, size): the sum over the `size` sentences that end at the node."""
    running = np.concatenate([[0], np.cumsum(values)])
    nodes = np.arange(len(running))[:, None]
    return running[nodes] - running[np.maximum(nodes - np.arange(WIDEST + 1), 0)]
