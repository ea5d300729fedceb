"""TSV and CSV."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from lingo_dm.rows import Chunk
from lingo_dm.sources.collect import Malformed, make_chunk, skip_or_raise
from lingo_dm.sources.columns import Layout, find_layout
from lingo_dm.sources.dialect import find_delimiter, find_tsv_quoting, head_of
from lingo_dm.sources.fields import LENIENT, LITERAL, Rows, split_rows
from lingo_dm.sources.locations import File
from lingo_dm.sources.options import MAX_ROW_BYTES, ReadOptions, too_long
from lingo_dm.sources.text import line_blocks

_EXCEL_HINT = re.compile(rb'"?sep=([\t -~])"?\r?(?=\n)')


def read_tsv(file: File, options: ReadOptions) -> Iterator[Chunk]:
    return _read(file, options, "\t")


def read_csv(file: File, options: ReadOptions) -> Iterator[Chunk]:
    return _read(file, options, ",")


def _read(file: File, options: ReadOptions, usual_delimiter: str) -> Iterator[Chunk]:
    blocks = line_blocks(file, options)
    opening = list(islice(blocks, 3))
    if not opening:
        return
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(opening[0]):
        delimiter, opening[0] = delimiter or hint[1].decode(), opening[0][hint.end() :]
    first = opening[0] if len(opening[0]) > MAX_ROW_BYTES else b"".join(opening)
    delimiter = delimiter or find_delimiter(first, usual_delimiter, file.name, options)

    def from_the_start() -> Iterable[bytes]:
        return opening if len(opening) < 3 else line_blocks(file, options)

    if options.quoting is None and delimiter == "\t":
        quoting = find_tsv_quoting(first, from_the_start, file.name, options)
    else:
        quoting = LITERAL if options.quoting is False else LENIENT
    dialect = (
        f"split at {delimiter!r}, {'quotes are text' if quoting == LITERAL else 'quotes enclose fields'}"
    )
    batches = split_rows(
        chain([b"".join(opening)] if len(opening) < 3 else opening, blocks), delimiter, quoting
    )
    yield from _chunks(batches, file.name, dialect, options)


def _chunks(batches: Iterable[Rows], file: str, dialect: str, options: ReadOptions) -> Iterator[Chunk]:
    layout, widths, blanks = Layout(0, 1, None, ""), list[int](), 0
    for rows in batches:
        if (rows.size > MAX_ROW_BYTES + 2).any():
            raise too_long(file, int(rows.line[np.argmax(rows.size > MAX_ROW_BYTES + 2)]))
        if not layout.width and (head := head_of(rows)):
            layout = find_layout(head, file, options)
            seen = [len(cells) for line, cells in head if line >= layout.header_line]
            widths = [layout.width, seen[0], max(seen, key=seen.count)]
        is_data = ~rows.is_blank & (rows.line > layout.header_line)
        fits = ~rows.is_broken & (rows.width >= layout.width) & rows.is_empty_from(layout.width)
        if layout.width - 1 not in (layout.src, layout.tgt):
            # Here an empty field too many may be the last column, pushed along by a delimiter in the text.
            fits &= np.isin(rows.width, widths)
        misfits = np.flatnonzero(is_data & ~fits)[: 1 if options.on_malformed == "raise" else None]
        skipped = skip_or_raise([_malformed(rows, row, layout) for row in misfits], file, options)
        kept = np.flatnonzero(is_data & fits)
        blanks += int(rows.is_blank.sum())
        note = f"{layout.note}; {dialect}" + (f"; {blanks} blank row(s) passed over" if blanks else "")
        yield make_chunk([rows.column(at, kept) for at in layout.used], rows.line[kept], file, note, skipped)


def _malformed(rows: Rows, row: int, layout: Layout) -> Malformed:
    problem = f"{rows.width[row]} field(s) where {layout.width} are expected"
    if rows.is_broken[row]:
        problem = "a quote is misplaced or never closed (if quotes are text in this file, set quoting=False)"
    return Malformed(int(rows.line[row]), problem, rows.as_written(row))
