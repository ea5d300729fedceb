"""TSV and CSV."""

import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from statistics import mode
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import byte_lengths, number_array, strings
from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.carried import from_text, to_written
from lingo_dm.formats.collect import Malformed, Note, make_chunk, skip_or_raise
from lingo_dm.formats.columns import Layout
from lingo_dm.formats.dialect import find_delimiter, first_rows, has_quoted_header, head_of, quotes_enclose
from lingo_dm.formats.fields import (
    Part,
    TextRow,
    lines_with_ends,
    parse_rows,
    split_into_fields,
    with_quotes,
)
from lingo_dm.formats.headers import find_layout, fit_codes
from lingo_dm.formats.later_headers import PASSED_OVER, is_later_header, may_be_headers, name_pattern
from lingo_dm.formats.lines import BOM, as_mask, line_blocks, require_short, write_rows
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.read_ahead import read_ahead
from lingo_dm.formats.row_languages import languages_of_row, require_languages_of_all

_SPECIAL_IN_TSV = rf'[\t"\r\n]|^{BOM}'
_SPECIAL_IN_CSV = rf'[,;\t"\r\n]|^{BOM}'  # with any delimiter that a spreadsheet might try


def read_tsv(file: File, options: ReadOptions) -> Iterator[Chunk]:
    return _Reader(file, options, "\t").chunks()


def read_csv(file: File, options: ReadOptions) -> Iterator[Chunk]:
    return _Reader(file, options, ",").chunks()


class _Reader:
    """Reads a file block by block. The delimiter, quoting and columns are settled where they first show."""

    def __init__(self, file: File, options: ReadOptions, usual_delimiter: str) -> None:
        self.file, self.options, self.note = file, options, Note()
        self.delimiter, self.quoting = options.delimiter or usual_delimiter, options.quoting
        self.layout = Layout(0, 1, (0,) * len(options.further))
        self.header = ""  # as it is written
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
        if "|||" in self.delimiter:
            self.delimiter, self.quoting = "|||", False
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
            self.header = next((row.written for row in rows if above and row.end == self.start), "")

    def _chunk(self, lines: pa.Array, window: pa.ChunkedArray) -> Chunk:
        quoting, used = bool(self.quoting), [*self.layout.used, *self.layout.codes]
        parts = self._split_with_arrow(lines, used)
        is_left = np.arange(len(lines)) >= self.start
        is_kept = is_left.copy()
        for starts, _ in parts:
            is_left[starts] = False
        rows, skipped = [], []
        for row in parse_rows(window, np.flatnonzero(is_left).tolist(), self.delimiter, quoting):
            is_kept[row.start + 1 : row.end], self.start = False, row.end
            if row.is_blank and self.layout.width != 1:  # a single column keeps its blanks, as text does
                self.note.counts["blank row(s) passed over"] += 1
            elif self.header and row.written == BOM + self.header:
                self.note.counts[PASSED_OVER] += 1
            elif problem := self._problem(row):
                self._is_header(row)  # the rows below it must not be skipped or misread one by one
                malformed = Malformed(self.line + row.start, problem, row.written)
                skipped.append(skip_or_raise(malformed, self.file.name, self.options))
            else:
                rows.append(row)
        texts = [strings([row.cells[at] if at < len(row.cells) else "" for row in rows]) for at in used]
        parts.append((np.array([row.start for row in rows], np.int64), texts))
        starts, columns = _in_order(parts, is_kept)
        doubtful = starts[may_be_headers(columns[0], columns[1], self.layout, self.options)].tolist()
        doubtful_rows = parse_rows(window, doubtful, self.delimiter, quoting)
        if headers := [row.start for row in doubtful_rows if self._is_header(row)]:
            self.note.counts[PASSED_OVER] += len(headers)
            is_kept[headers] = False
            starts, columns = _in_order([(starts, columns)], is_kept)
        self.note.how = f"{self.layout.note}; split at {self.delimiter!r}, "
        self.note.how += "quotes enclose fields" if quoting else "no quoting"
        if self.delimiter == "|||":
            columns = [pc.ascii_trim(column, " ") for column in columns]
        if self.layout.codes and self.layout.header_line:
            codes = [columns.pop(-2), columns.pop()]
            require_languages_of_all(codes, self.file.name, self.line + starts, self.options)
        elif self.layout.codes:
            self._check_codes(columns.pop(-2), columns.pop(), self.line + starts)
        for at in range(len(columns) - len(self.options.columns), len(columns)):
            columns[at] = from_text(columns[at], has_decimal_comma=self.delimiter != ",")
        return make_chunk(columns, self.line + starts, self.file.name, self.note, self.options, skipped)

    def _is_header(self, row: TextRow) -> bool:
        if self.header.startswith('"src"') and not row.written.startswith('"'):
            return False  # see `_may_be_misread`
        place = f"{self.file.name}, line {self.line + row.start}"
        return bool(row.cells) and is_later_header(row.cells, place, self.layout, self.options)

    def _check_codes(self, src_codes: pa.Array, tgt_codes: pa.Array, lines: np.ndarray) -> None:
        """Where each row names its languages, all must be the same ones, in the same order."""
        pairs = pc.binary_join_element_wise(src_codes, tgt_codes, strings(["\n"])[0])
        for pair in pc.unique(pairs):
            src, _, tgt = pair.as_py().partition("\n")
            src, tgt = languages_of_row(src, tgt, self.layout.codes, self.layout.is_reversed)
            if self.options.languages == ("src", "tgt"):
                self.options = replace(self.options, src_lang=src, tgt_lang=tgt)
            if not fit_codes([src, tgt], self.options):
                raise LingoError(
                    f"{self.file.name}, line {lines[pc.index(pairs, pair).as_py()]}: this row is {src!r} to "
                    f"{tgt!r}, not {self.options.src_lang!r} to {self.options.tgt_lang!r}. Set src_lang and "
                    "tgt_lang to match, or set src_col and tgt_col to read every row as it stands."
                )

    def _split_with_arrow(self, lines: pa.Array, used: list[int]) -> list[Part]:
        """The rows of one line and the usual width. Those that may be blank are left to `parse_rows`."""
        width, padding = self.widths[0], self.delimiter * (self.widths[0] - (self.layout.width or 2))
        is_wanted = (byte_lengths(lines) > width + 1) & ~as_mask(pc.starts_with(lines, BOM))
        if padding:  # a spreadsheet's empty columns
            is_wanted &= as_mask(pc.ends_with(pc.ascii_rtrim(lines, "\r\n"), padding))
        is_wanted[: self.start] = False
        return split_into_fields(lines, is_wanted, self.delimiter, bool(self.quoting), width, used)

    def _problem(self, row: TextRow) -> str | None:
        if not row.cells:
            return "a quote is misplaced or never closed (if quotes are text in this file, set quoting=False)"
        layout, width = self.layout, self.layout.width
        by_position = not layout.header_line and None not in (self.options.src_col, self.options.tgt_col)
        if by_position and len(row.cells) > max(layout.src, layout.tgt):
            # The columns after the two sides are optional, as a glossary's comment is.
            self.note.counts["row(s) with further fields, which were not read"] += any(row.cells[width:])
            return None
        if self.options.source_only and layout.src < len(row.cells) < width:
            return None
        fits = len(row.cells) >= width and not any(row.cells[width:])
        if width - 1 not in (layout.src, layout.tgt):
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
            is_quoted = _count(table, r"\n") or _may_be_misread(table, options)
            _write_header(stream, table, "\t", "^" if is_quoted else _SPECIAL_IN_TSV)
        _write_fields(stream, table.columns, "\t", _SPECIAL_IN_TSV)


def write_csv(tables: Iterable[pa.Table], stream: IO[bytes], options: ReadOptions) -> None:
    formulas = 0
    for number, table in enumerate(tables):
        if number == 0:
            _write_header(stream, table, ",", "^" if _may_be_misread(table, options) else _SPECIAL_IN_CSV)
        formulas += _count(table, "^[-=+@]")
        _write_fields(stream, table.columns, ",", _SPECIAL_IN_CSV)
    if formulas:  # a guarding apostrophe would change the text for every other reader
        warnings.warn(
            f"{formulas} text(s) begin with =, +, - or @, and a spreadsheet would run them as formulas. "
            "To open the pairs in one, write .xlsx.",
            LingoWarning,
            stacklevel=5,
        )


def _may_be_misread(table: pa.Table, options: ReadOptions) -> bool:
    """Whether a pair looks like a second header. Below a quoted header, a bare row is never one."""
    pattern = name_pattern((), options.languages) + "|^[a-z]{2}$"
    src, tgt = (pc.match_substring_regex(side, pattern) for side in table.columns[:2])
    return bool(pc.any(pc.and_(src, tgt)).as_py())


def _count(table: pa.Table, pattern: str) -> int:
    texts = (to_written(column) for column in table.columns if not pa.types.is_primitive(column.type))
    return sum(pc.match_substring_regex(column, pattern).true_count for column in texts)


def _write_header(stream: IO[bytes], table: pa.Table, delimiter: str, special: str) -> None:
    _write_fields(stream, [strings([name]) for name in table.column_names], delimiter, special)


def _write_fields(stream: IO[bytes], columns: list[pa.Array], delimiter: str, special: str) -> None:
    """Quotes only where they are needed. Arrow's writer would quote every text."""
    columns = list(map(to_written, columns))
    is_filled = number_array(np.sum(list(map(byte_lengths, columns)), 0)).cast(pa.bool_())
    parts: list[pa.Array | str] = []
    for texts in columns:
        # Without quotes, an empty pair would be a blank row.
        is_bare = pc.and_not(is_filled, pc.match_substring_regex(texts, special))
        quotes = pc.if_else(is_bare, *strings(["", '"']))
        parts += [
            quotes,
            pc.replace_substring(texts, '"', '""') if is_bare.false_count else texts,
            quotes,
            delimiter,
        ]
    write_rows(stream, *parts[:-1], "\n")
