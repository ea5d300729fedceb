"""The tables that follow from a new pairing: the rows, and the record of what changed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.alignment.diagnosis.offsets import Run
from lingo_dm.alignment.features.measures import measure_rows
from lingo_dm.alignment.repair.realign import Pairing
from lingo_dm.core.rows import ROWS

# A pair that is made anew or merged: its first line on each side, and how many lines it joins.
# One lost line can shift millions of rows, so the file names are dictionary-encoded.
REPAIRED = pa.schema(
    [
        ("file", pa.dictionary(pa.int32(), pa.large_string())),
        ("src_line", pa.int64()),
        ("tgt_line", pa.int64()),
        ("src_count", pa.int8()),
        ("tgt_count", pa.int8()),
    ]
)
_PIECE = 1 << 16  # rows copied at once


class Rebuilt(NamedTuple):
    rows: pa.Table
    measures: np.ndarray
    dropped: pa.Table
    joined: pa.Table
    repaired: pa.Table


def rebuild(rows: pa.Table, measures: np.ndarray, files: list[tuple[str, str]], pairing: Pairing) -> Rebuilt:
    src_names = pa.array([src for src, _ in files], pa.large_string())
    count = len(pairing.beads) + sum(run.stop - run.start for run in pairing.runs)
    new_measures, filled = np.empty((count, *measures.shape[1:]), measures.dtype), 0
    used, joined = np.zeros((2, 2, len(rows)), bool)
    tables, records = [rows.slice(0, 0)], [pa.Table.from_batches([], REPAIRED)]
    for piece in _in_order(pairing):
        if isinstance(piece, Run):
            size, tgt_start = piece.stop - piece.start, piece.start + (piece.offset or 0)
            table = _combine(rows.slice(piece.start, size), rows.slice(tgt_start, size))
            for side, start in enumerate((piece.start, tgt_start)):
                used[side, start : start + size] = True
                new_measures[filled : filled + size, side] = measures[start : start + size, side]
            if piece.offset:
                records.append(_record(table, np.ones((size, 2), np.int8), src_names))
        else:
            table = _combine(
                _join(rows, "src", piece[:, :2], joined[0]), _join(rows, "tgt", piece[:, 2:], joined[1])
            )
            used[0, piece[:, 0]] = used[1, piece[:, 2]] = True
            new_measures[filled : filled + len(table)] = measure_rows(table)
            sizes = piece[:, 1::2] - piece[:, ::2]
            changed = (piece[:, 0] != piece[:, 2]) | (sizes.max(axis=1) > 1)
            records.append(_record(table.filter(changed), sizes[changed], src_names))
        tables.append(table)
        filled += len(table)
    return Rebuilt(
        pa.concat_tables(tables[1:] or tables),
        new_measures,
        _lines(rows, ~used & ~joined),
        _lines(rows, joined & ~used),
        pa.concat_tables(records),
    )


def _in_order(pairing: Pairing) -> Iterator[Run | np.ndarray]:
    """Runs, and between them groups of beads that lie close enough together to be copied."""
    cuts = np.searchsorted(pairing.beads[:, 0], [run.start for run in pairing.runs])
    for number, beads in enumerate(np.split(pairing.beads, cuts)):
        if len(beads):
            yield from np.split(
                beads, np.flatnonzero(np.diff(beads[:, ::2] // _PIECE, axis=0).any(axis=1)) + 1
            )
        yield from pairing.runs[number : number + 1]


def _combine(src: pa.Table, tgt: pa.Table) -> pa.Table:
    columns = [(tgt if name in ("tgt", "tgt_line") else src)[name] for name in src.column_names]
    return pa.table(columns, schema=src.schema)


def _join(rows: pa.Table, side: str, spans: np.ndarray, covered: np.ndarray) -> pa.Table:
    """The first row of each span, holding the whole span's text on one side. Marks its lines as covered."""
    first, sizes = spans[0, 0], spans[:, 1] - spans[:, 0]
    window = rows.slice(first, spans[-1, 1] - first)
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    members = np.arange(offsets[-1]) + np.repeat(spans[:, 0] - offsets[:-1], sizes)
    covered[members] = True
    lines = pa.LargeListArray.from_arrays(offsets, window[side].take(members - first).combine_chunks())
    text = pc.binary_join(lines, pa.scalar(" ", pa.large_string()))
    if sizes.max() > 1:  # an empty line may be among those joined
        text = pc.utf8_trim(pc.replace_substring_regex(text, "  +", " "), " ")
    return window.take(spans[:, 0] - first).set_column(ROWS.get_field_index(side), side, text)


def _record(table: pa.Table, sizes: np.ndarray, names: pa.Array) -> pa.Table:
    file = [pa.DictionaryArray.from_arrays(chunk, names) for chunk in table["file"].chunks]
    columns = [pa.chunked_array(file, REPAIRED[0].type), table["src_line"], table["tgt_line"]]
    return pa.table([*columns, *sizes.T.astype(np.int8, order="C")], schema=REPAIRED)


def _lines(rows: pa.Table, chosen: np.ndarray) -> pa.Table:
    """The rows with a line that is chosen, by (side, row). The other side is null unless it is chosen too."""
    either = chosen.any(axis=0)
    table = rows.filter(either)
    for position, side in enumerate(("src", "tgt")):
        table = table.set_column(position, side, pc.if_else(chosen[position, either], table[side], None))
    return table.filter(pc.or_(table["src"].is_valid(), table["tgt"].is_valid()))
