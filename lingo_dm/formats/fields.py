"""Splits lines of delimited text into fields.

Arrow splits the lines that hold no quote. Its CSV reader gives no line numbers and passes over a misplaced
quote in silence, so it gets only the lines that a regular expression shows to be one well-formed row.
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

from lingo_dm.core.arrays import number_array, strings, text_array, text_bytes, whole
from lingo_dm.formats.lines import BOM, as_mask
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


def with_quotes(lines: pa.Array) -> np.ndarray:
    return as_mask(
        pc.match_substring_regex(lines.view(pa.large_binary()), '"')
    )  # faster than match_substring


def split_bare(lines: pa.Array, is_wanted: np.ndarray, delimiter: str, width: int, used: list[int]) -> Part:
    """The wanted lines that have `width` fields, if quotes are text."""
    cells = pc.split_pattern(lines, delimiter)
    offsets = np.frombuffer(cells.buffers()[1], np.int32)[: len(lines) + 1]
    starts = np.flatnonzero(is_wanted & (np.diff(offsets) == width))
    return starts, [
        pc.ascii_rtrim(cells.values.take(number_array(offsets[starts] + at)), "\r\n") for at in used
    ]


def split_quoted(lines: pa.Array, is_wanted: np.ndarray, delimiter: str, width: int, used: list[int]) -> Part:
    """The wanted lines that have `width` fields, each bare or properly quoted."""
    starts, edge = np.flatnonzero(is_wanted), re.escape(delimiter)
    row = edge.join([rf'(?:{QUOTED}|[^"{edge}\r\n]*)'] * width)
    wanted = lines.take(number_array(starts))
    fits = pc.match_substring_regex(wanted.view(pa.large_binary()), rf"^{row}\r?\n")
    if not fits.true_count:
        return starts[:0], [strings([])] * len(used)
    types = {f"f{at}": pa.large_string() for at in used}
    table = pyarrow.csv.read_csv(
        pa.py_buffer(text_bytes(wanted.filter(fits) if fits.false_count else wanted)),
        pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=2 * MAX_ROW_BYTES),
        pyarrow.csv.ParseOptions(delimiter=delimiter),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), check_utf8=False),
    )
    return starts[as_mask(fits)], [whole(table[f"f{at}"]) for at in used]
