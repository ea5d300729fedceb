"""The changes that are made to text. Each takes a column, and gives the new one and the rows that differ."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import text_buffers, whole
from lingo_dm.core.rows import SIDES
from lingo_dm.core.text import SPACE_MARK, squeeze_spaces

Change = Callable[[pa.Array], tuple[pa.Array, np.ndarray]]


def apply_changes(rows: pa.Table, changes: Mapping[str, Change]) -> tuple[pa.Table, pa.Table]:
    """The changed ROWS, and for each change to a side: its row's file and lines, and the `change`."""
    records = []
    for position, side in enumerate(SIDES):
        for name, change in changes.items():
            stored = whole(rows[side])
            text, differs = change(stored)
            if differs.any():
                rows = rows.set_column(position, side, pc.if_else(stored.is_valid(), text, None))
            origins = rows.select(["file", "src_line", "tgt_line"]).filter(differs)
            records.append(origins.append_column("change", pa.repeat(name, len(origins))))
    return rows, pa.concat_tables(records)


def has_space_mark(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    data, offsets = text_buffers(texts)
    first, second, third = SPACE_MARK.encode()
    found = offsets[0] + np.flatnonzero(data[offsets[0] : offsets[-1]] == first)
    found = found[(data[found + 1] == second) & (data[found + 2] == third)]
    return np.bincount(np.searchsorted(offsets, found, side="right") - 1, minlength=len(texts)) > 0


def replace_space_marks(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """SentencePiece reads its own sign for a space as one, so the text says the same."""
    return squeeze_spaces(pc.replace_substring(texts, SPACE_MARK, " "))[0], has_space_mark(texts)
