"""TSV and CSV."""

import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from statistics import mode
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import byte_lengths, number_array, strings, whole
from lingo_dm.core.errors import LingoWarning
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.collect import Malformed, Note, make_chunk, skip_or_raise
from lingo_dm.formats.columns import Layout, find_layout
from lingo_dm.formats.dialect import find_delimiter, first_rows, has_quoted_header, head_of, quotes_enclose
from lingo_dm.formats.fields import (
    Part,
    TextRow,
    as_mask,
    lines_with_ends,
    parse_rows,
    split_bare,
    split_quoted,
    with_quotes,
)
from lingo_dm.formats.lines import line_blocks, require_short, write_rows
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.read_ahead import read_ahead


def read_tsv(file: File, options: ReadOptions) -> Iterator[Chunk]:
    return _Reader(file, options, "\t").chunks()


def read_csv(file: File, options: ReadOptions) -> Iterator[Chunk]:
    return _Reader(file, options, ",").chunks()


class _Reader:
    """Reads a file block by block. The delimiter, quoting and columns are settled where they first show."""

    def __init__(self, file: File, options: ReadOptions, usual_delimiter: str) -> None:
        self.file, self.options, self.note = file, options, Note()
        self.delimiter, self.quoting = options.delimiter or usual_delimiter, options.quoting
        self.layout = Layout(0, 1, None, "")
        self.widths = [2]  # the usual number of fields, and others that the first rows show to be right
        self.line = 1  # the number of the block's first line
        self.start = 0  # of the block's lines, the first that the header or an earlier row has not taken

    def chunks(self) -> Iterator[Chunk]:
        blocks = read_ahead(map(lines_with_ends, line_blocks(self.file, self.options)))
        for lines, following in pairwise(chain(blocks, [strings([])])):
            require_short(lines, self.file, self.line, len("\r\n"))
            window = pa.chunked_array([lines, following])  # a quoted field may run on into the next block
            if self.line == 1:
                self._settle_delimiter(window)
            if self.quoting is None and len(quoted := np.flatnonzero(with_quotes(lines))):
                self.quoting = quotes_enclose(window, quoted, self.file.name)
            if not self.layout.width:
                self._settle_layout(window)
            yield self._chunk(lines, window)
            self.line, self.start = self.line + len(lines), max(self.start - len(lines), 0)

    def _settle_delimiter(self, lines: pa.Array) -> None:
        if hint := re.fullmatch(r'"?sep=([\t -~])"?\r?\n', lines[0].as_py()):  # Excel's
            self.delimiter, self.start = self.options.delimiter or hint[1], 1
        elif not self.options.delimiter:
            self.delimiter = find_delimiter(lines, self.delimiter, self.file.name, self.options)
        if self.quoting is None and (self.delimiter != "\t" or has_quoted_header(lines, self.options)):
            self.quoting = True

    def _settle_layout(self, lines: pa.Array) -> None:
        rows = first_rows(lines, self.start, self.delimiter, bool(self.quoting))
        if head := head_of(rows, self.line):
            self.layout = find_layout(head, self.file.name, self.options)
            seen = [len(cells) for line, cells in head if line >= self.layout.header_line]
            self.widths = [max(mode(seen), self.layout.width), self.layout.width, seen[0]]
            above = [row.end for row in rows if self.line + row.start <= self.layout.header_line]
            self.start = max([self.start, *above])

    def _chunk(self, lines: pa.Array, window: pa.ChunkedArray) -> Chunk:
        quoting, used = bool(self.quoting), self.layout.used
        parts = self._split_with_arrow(lines)
        is_left = np.arange(len(lines)) >= self.start
        is_kept = is_left.copy()
        for starts, _ in parts:
            is_left[starts] = False
        rows, skipped = [], []
        for row in parse_rows(window, np.flatnonzero(is_left).tolist(), self.delimiter, quoting):
            is_kept[row.start + 1 : row.end], self.start = False, row.end
            if row.is_blank:
                self.note.counts["blank row(s) passed over"] += 1
            elif problem := self._problem(row):
                malformed = Malformed(self.line + row.start, problem, row.written)
                skipped.append(skip_or_raise(malformed, self.file.name, self.options))
            else:
                rows.append(row)
        texts = [strings([row.cells[at] for row in rows]) for at in used]
        parts.append((np.array([row.start for row in rows], np.int64), texts))
        starts, columns = _in_order(parts, is_kept)
        self.note.how = f"{self.layout.note}; split at {self.delimiter!r}, "
        self.note.how += "quotes enclose fields" if quoting else "no quoting"
        return make_chunk(columns, self.line + starts, self.file.name, self.note, skipped)

    def _split_with_arrow(self, lines: pa.Array) -> list[Part]:
        """The rows of one line and the usual width. Those that may be blank are left to `parse_rows`."""
        width, padding = self.widths[0], self.delimiter * (self.widths[0] - (self.layout.width or 2))
        is_wanted = (byte_lengths(lines) > width + 1) & ~as_mask(pc.starts_with(lines, "\ufeff"))
        if padding:  # a spreadsheet's empty columns
            is_wanted &= as_mask(pc.ends_with(pc.ascii_rtrim(lines, "\r\n"), padding))
        is_quoted = with_quotes(lines) if self.quoting else np.zeros(len(lines), bool)
        return [
            split(lines, is_wanted & is_its, self.delimiter, width, self.layout.used)
            for split, is_its in ((split_bare, ~is_quoted), (split_quoted, is_quoted))
            if is_its.any()
        ]

    def _problem(self, row: TextRow) -> str | None:
        if not row.cells:
            return "a quote is misplaced or never closed (if quotes are text in this file, set quoting=False)"
        width = self.layout.width
        fits = len(row.cells) >= width and not any(row.cells[width:])
        if width - 1 not in (self.layout.src, self.layout.tgt):
            # Here an empty field too many may be the last column, pushed along by a delimiter in the text.
            fits &= len(row.cells) in self.widths
        return None if fits else f"{len(row.cells)} field(s) where {width} are expected"


def _in_order(parts: list[Part], is_kept: np.ndarray) -> Part:
    parts = [part for part in parts if len(part[0])] or parts
    if len(parts) == 1 and is_kept[parts[0][0]].all():
        return parts[0]
    starts = np.concatenate([starts for starts, _ in parts])
    order = np.argsort(starts, kind="stable")
    order = order[is_kept[starts[order]]]
    by_column = zip(*(columns for _, columns in parts), strict=True)
    return starts[order], [pa.concat_arrays(pieces).take(number_array(order)) for pieces in by_column]


def write_tsv(tables: Iterable[pa.Table], stream: IO[bytes], options: ReadOptions) -> None:
    for number, table in enumerate(tables):
        if number == 0:
            # A row with tabs and line breaks can look like several pasted rows. A quoted header settles that.
            names = [f'"{name}"' if _count(table, r"\n") else name for name in table.column_names]
            stream.write("\t".join(names).encode() + b"\n")
        _write_fields(stream, table, "\t", r'[\t"\r\n]')


def write_csv(tables: Iterable[pa.Table], stream: IO[bytes], options: ReadOptions) -> None:
    formulas = 0
    for number, table in enumerate(tables):
        if number == 0:
            stream.write(",".join(table.column_names).encode() + b"\n")
        formulas += _count(table, "^[-=+@]")
        _write_fields(stream, table, ",", r'[,;\t"\r\n]')  # any delimiter that a spreadsheet might try
    if formulas:  # a guarding apostrophe would change the text for every other reader
        warnings.warn(
            f"{formulas} text(s) begin with =, +, - or @, and a spreadsheet would run them as formulas. "
            "To open the pairs in one, write .xlsx.",
            LingoWarning,
            stacklevel=5,
        )


def _count(table: pa.Table, pattern: str) -> int:
    return sum(pc.match_substring_regex(whole(texts), pattern).true_count for texts in table.columns)


def _write_fields(stream: IO[bytes], table: pa.Table, delimiter: str, special: str) -> None:
    """Quotes only where they are needed. Arrow's writer would quote every text."""
    is_filled = number_array(np.sum([byte_lengths(texts) for texts in table.columns], 0)).cast(pa.bool_())
    parts: list[pa.Array | str] = []
    for texts in map(whole, table.columns):
        # Without quotes, an empty pair would be a blank row.
        is_bare = pc.and_not(is_filled, pc.match_substring_regex(texts, special))
        quotes = pc.if_else(is_bare, *strings(["", '"']))
        parts += [quotes, pc.replace_substring(texts, '"', '""'), quotes, delimiter]
    write_rows(stream, *parts[:-1], "\n")
