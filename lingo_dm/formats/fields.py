"""Splits lines of delimited text into fields.

Arrow's CSV reader gives no line numbers and passes over a misplaced quote in silence. So it gets only lines
that are one row each: those with no quote, and those whose quotes all stand where they should.
Python's `csv` module takes what is left, one row at a time.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lingo_dm.core.arrays import number_array, strings, text_array, text_buffers, text_bytes, whole
from lingo_dm.formats.lines import BOM
from lingo_dm.formats.options import MAX_ROW_BYTES

QUOTED = r'"[^"]*(?:""[^"]*)*"'
Part = tuple[np.ndarray, list[pa.Array]]  # the positions of some lines, and their columns

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


class TextRow(NamedTuple):
    start: int  # the position of its first line
    end: int
    cells: list[str]  # none if a quote is misplaced
    written: str
    is_blank: bool  # nothing but delimiters, or nothing but spaces


def lines_with_ends(block: memoryview) -> pa.Array:
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
    return text_array(block, np.concatenate([[0], ends]))


def parse_rows(lines: pa.Array, starts: Iterable[int], delimiter: str, quoting: bool) -> Iterator[TextRow]:
    """The rows that begin at `starts`, leaving out each start that lies within the row before."""
    end = 0
    for start in starts:
        if start >= end:
            taken = [lines[start].as_py()]
            first = taken[0].removeprefix(BOM)  # where files were joined with `cat`
            if quoting and re.search(f'(^|{re.escape(delimiter)}) *"', first):
                cells, taken = _unquote(lines[start:], delimiter)
            else:
                cells = [cell.rstrip("\r\n") for cell in first.split(delimiter)]
            end, written = start + len(taken), "".join(taken).rstrip("\r\n")
            is_blank = not written.lstrip(BOM).strip(delimiter + "\r") or not written.strip(" ")
            yield TextRow(start, end, cells, written, is_blank)


def _unquote(lines: pa.Array, delimiter: str) -> tuple[list[str], list[str]]:
    """The cells of the first row, and its lines."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        for line in lines:
            taken.append(text := line.as_py())
            if (size := size + len(text)) > MAX_ROW_BYTES + 2:
                return
            text = text.removeprefix(BOM) if len(taken) == 1 else text
            if len(taken) == 1 and delimiter != " " and text.count('"') % 2 == 0:
                # `csv` does not allow spaces around a quoted field, as in: "dog", "Hund"
                edge = re.escape(delimiter)
                text = re.sub(rf"(?:^|(?<={edge})) *({QUOTED})[ \r]*(?={edge}|\n)", r"\1", text)
            yield text

    try:
        return next(csv.reader(feed(), delimiter=delimiter, strict=True)), taken
    except csv.Error:
        return [], taken[:1]  # give up one line only: the quote may have swallowed sound rows


class _Found(NamedTuple):
    """Where one byte stands in some lines."""

    places: np.ndarray  # in the lines' data
    lines: np.ndarray

    @classmethod
    def of(cls, lines: pa.Array, character: str) -> _Found:
        data, offsets = text_buffers(lines)
        places = offsets[0] + np.flatnonzero(data[offsets[0] : offsets[-1]] == ord(character))
        return cls(places, np.repeat(np.arange(len(lines)), np.diff(np.searchsorted(places, offsets))))

    def counts(self, size: int, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """By line."""
        return np.bincount(self.lines[chosen], minlength=size)


def with_quotes(lines: pa.Array) -> np.ndarray:
    return _Found.of(lines, '"').counts(len(lines)) > 0


def split_into_fields(
    lines: pa.Array, is_wanted: np.ndarray, delimiter: str, quoting: bool, width: int, used: list[int]
) -> list[Part]:
    """The wanted lines that are one well-formed row of `width` fields."""
    if len(delimiter) > 1:
        return [_split_bare(lines, is_wanted, delimiter, width, used)]
    (data, offsets), size, returns = text_buffers(lines), len(lines), _Found.of(lines, "\r")
    quotes = _Found.of(lines, '"') if quoting else _Found(*np.zeros((2, 0), np.int64))
    first_quotes = np.searchsorted(quotes.places, offsets)
    # Arrow would end a row at a CR, such as the one that `paste` leaves before a tab.
    has_cr = returns.counts(size, data[returns.places + 1] != ord("\n")) > 0
    is_row = is_wanted & ~has_cr & _is_well_quoted(lines, quotes, first_quotes, delimiter)
    try:
        parts = [_read_csv(lines, is_row, delimiter, quoting, width, used)]
    except pa.ArrowInvalid:  # some have another number of fields
        edges = _Found.of(lines, delimiter)
        is_outside = (np.searchsorted(quotes.places, edges.places) - first_quotes[edges.lines]) % 2 == 0
        is_row &= edges.counts(size, is_outside) == width - 1
        parts = [_read_csv(lines, is_row, delimiter, quoting, width, used)]
    if (is_bare := is_wanted & has_cr & (np.diff(first_quotes) == 0)).any():
        parts.append(_split_bare(lines, is_bare, delimiter, width, used))
    return parts


def _is_well_quoted(lines: pa.Array, quotes: _Found, first_quotes: np.ndarray, delimiter: str) -> np.ndarray:
    """A line's quotes open and close in turn. Each must stand at the edge of a field, or be doubled."""
    closes = (np.arange(len(quotes.places)) - first_quotes[quotes.lines]) % 2 == 1
    data, offsets = text_buffers(lines)
    beside = data[np.where(closes, quotes.places + 1, quotes.places - 1)]
    is_sound = np.isin(beside, list(f'{delimiter}"\r\n'.encode())) | (quotes.places == offsets[quotes.lines])
    return (np.diff(first_quotes) % 2 == 0) & (quotes.counts(len(lines), ~is_sound) == 0)


def _split_bare(lines: pa.Array, is_wanted: np.ndarray, delimiter: str, width: int, used: list[int]) -> Part:
    """The wanted lines that have `width` fields, if quotes are text."""
    cells = pc.split_pattern(lines, delimiter)
    offsets = np.frombuffer(cells.buffers()[1], np.int32)[: len(lines) + 1]
    starts = np.flatnonzero(is_wanted & (np.diff(offsets) == width))
    return starts, [
        pc.ascii_rtrim(cells.values.take(number_array(offsets[starts] + at)), "\r\n") for at in used
    ]


def _read_csv(
    lines: pa.Array, is_wanted: np.ndarray, delimiter: str, quoting: bool, width: int, used: list[int]
) -> Part:
    if not len(starts := np.flatnonzero(is_wanted)):
        return starts, [strings([])] * len(used)
    types = {str(at): pa.large_string() for at in used}
    table = pyarrow.csv.read_csv(
        pa.py_buffer(text_bytes(lines if is_wanted.all() else lines.take(number_array(starts)))),
        pyarrow.csv.ReadOptions(column_names=list(map(str, range(width))), block_size=2 * MAX_ROW_BYTES),
        pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=quoting and '"'),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), check_utf8=False),
    )
    return starts, [whole(table[str(at)]) for at in used]
