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
    in_order = bool((rows[1:] >= rows[:-1]).all())
    order = np.arange(len(rows)) if in_order else np.argsort(rows, kind="stable")
    wanted, chunks = rows[order], column.chunks
    starts = np.cumsum([0, *map(len, chunks)])
    cuts = np.searchsorted(wanted, starts)
    parts = [
        chunks[at].take(number_array(wanted[cuts[at] : cuts[at + 1]] - starts[at]))
        for at in np.flatnonzero(np.diff(cuts))
    ]
    taken = parts[0] if len(parts) == 1 else pa.concat_arrays(parts or [pa.nulls(0, column.type)])
    return taken if in_order else taken.take(number_array(np.argsort(order, kind="stable")))
