"""Picking rows from a corpus, in time that does not grow with it."""

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import number_array


def spread_out(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` positions: one from each equal part, at random so as to miss no pattern."""
    if count <= most:
        return np.arange(count)
    return (np.arange(most) * count + np.random.default_rng(0).integers(count - most + 1, size=most)) // most


def take(column: pa.ChunkedArray, rows: np.ndarray) -> pa.Array:
    """Rows of a column. Arrow's own `take` would first copy all the chunks into one."""
    order = np.argsort(rows, kind="stable")
    starts = np.cumsum([0, *map(len, column.chunks)])
    groups = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    parts = [
        chunk.take(number_array(group - start))
        for chunk, start, group in zip(column.chunks, starts, groups, strict=False)
    ]
    return pa.concat_arrays(parts).take(number_array(np.argsort(order, kind="stable")))
