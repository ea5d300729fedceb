"""TSV and CSV."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.collect import Malformed, make_chunk, skip_or_raise
from lingo_dm.formats.columns import Layout, find_layout
from lingo_dm.formats.dialect import find_delimiter, find_tsv_quoting, head_of
from lingo_dm.formats.fields import Rows, split_rows
from lingo_dm.formats.lines import line_blocks
from lingo_dm.formats.options import MAX_ROW_BYTES, ReadOptions, too_long
from lingo_dm.formats.read_ahead import read_ahead
from lingo_dm.formats.scanner import LENIENT, LITERAL

_EXCEL_HINT = re.compile(rb'"?sep=([\t -~])"?\r?(?=\n)')


def read_tsv(file: File, options: ReadOptions) -> Iterator[Chunk]:
    return _read(file, options, "\t")


def read_csv(file: File, options: ReadOptions) -> Iterator[Chunk]:
    return _read(file, options, ",")


def _read(file: File, options: ReadOptions, usual_delimiter: str) -> Iterator[Chunk]:
    blocks = line_blocks(file, options)
    if file.filesystem is None:  # `quoting` reads the file too, and members of a tar share one handle
        blocks = read_ahead(blocks)
    first, second = next(blocks, None), list(islice(blocks, 1))
    if first is None:
        return iter([])
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(first):
        delimiter, first = delimiter or str(hint[1], "ascii"), first[hint.end() :]
    delimiter = delimiter or find_delimiter(first, usual_delimiter, file.name, options)

    def quoting() -> int:
        if options.quoting is None and delimiter == "\t":
            return find_tsv_quoting(line_blocks(file, options) if second else [first], file.name, options)
        return LITERAL if options.quoting is False else LENIENT

    return _chunks(
        read_ahead(split_rows(chain([first], second, blocks), delimiter, quoting)),
        file.name,
        delimiter,
        options,
    )


def _chunks(batches: Iterable[Rows], file: str, delimiter: str, options: ReadOptions) -> Iterator[Chunk]:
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
        note = f"{layout.note}; split at {delimiter!r}, "
        note += "no quoting" if rows.quoting == LITERAL else "quotes enclose fields"
        note += f"; {blanks} blank row(s) passed over" if blanks else ""
        yield make_chunk([rows.column(at, kept) for at in layout.used], rows.line[kept], file, note, skipped)


def _malformed(rows: Rows, row: int, layout: Layout) -> Malformed:
    problem = f"{rows.width[row]} field(s) where {layout.width} are expected"
    if rows.is_broken[row]:
        problem = "a quote is misplaced or never closed (if quotes are text in this file, set quoting=False)"
    return Malformed(int(rows.line[row]), problem, rows.as_written(row))
