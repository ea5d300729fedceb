"""Splits delimited text into rows and fields.

Arrow's CSV reader gives no line numbers, and passes over a misplaced quote in silence.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lingo_dm.arrays import kernel, text_array
from lingo_dm.rows import number_array
from lingo_dm.sources.options import MAX_ROW_BYTES

LITERAL = 0  # a quote is text
STRICT = 1  # a field that holds a quote is itself quoted
LENIENT = 2  # also a quote within a bare field, and spaces around a quoted one

_LF, _CR, _SPACE, _QUOTE = b'\n\r "'


@dataclass(frozen=True)
class Rows:
    """The rows of one block. Arrays named in the singular have an entry for each row."""

    block: bytes
    fields: pa.Array  # of all rows in turn, without their quoting
    offsets: np.ndarray  # of `fields`
    quoted: np.ndarray  # for each field
    first_field: np.ndarray
    width: np.ndarray
    start: np.ndarray  # in `block`
    size: np.ndarray
    line: np.ndarray
    is_broken: np.ndarray  # by its quotes; such a row is one line long and has no fields
    is_blank: np.ndarray  # nothing but delimiters, or one field of spaces

    def column(self, position: int, rows: np.ndarray) -> pa.Array:
        return self.fields.take(number_array(self.first_field[rows] + position))

    def is_empty_from(self, position: int) -> np.ndarray:
        start = self.offsets[self.first_field + np.minimum(position, self.width)]
        return start == self.offsets[self.first_field + self.width]

    def cells(self, row: int) -> list[str]:
        return self.fields.slice(self.first_field[row], min(self.width[row], 16384)).to_pylist()

    def as_written(self, row: int) -> str:
        return self.block[self.start[row] : self.start[row] + self.size[row]].decode().rstrip("\r\n")


def split_rows(blocks: Iterable[bytes], delimiter: str, quoting: int) -> Iterator[Rows]:
    """A row whose quoted field runs past the end of its block is carried into the next."""
    rest, line = b"", 1
    for block in blocks:
        rows, rest, line = _split(rest + block, delimiter, quoting, line, is_last=False)
        yield rows
    if rest:
        yield _split(rest, delimiter, quoting, line, is_last=True)[0]


def _split(block: bytes, delimiter: str, quoting: int, line: int, is_last: bool) -> tuple[Rows, bytes, int]:
    room = len(block) + 1  # only the pages that are written to cost memory
    text, quoted = np.empty(room, np.uint8), np.empty(room, np.bool_)
    offsets, marks = np.empty(room, np.int64), np.empty((room, 4), np.int32)
    count = _scan(
        np.frombuffer(block, np.uint8), ord(delimiter), quoting, is_last, text, offsets, quoted, marks
    )
    starts, first_fields, lines, kinds = marks[: count + 1].T.astype(np.int64)
    offsets = offsets[: first_fields[-1] + 1]
    rows = Rows(
        block,
        fields=text_array(text[: offsets[-1]], offsets),
        offsets=offsets,
        quoted=quoted[: first_fields[-1]],
        first_field=first_fields[:-1],
        width=np.diff(first_fields),
        start=starts[:-1],
        size=np.diff(starts),
        line=line + lines[:-1],
        is_broken=kinds[:-1] == _BROKEN,
        is_blank=kinds[:-1] == _BLANK,
    )
    return rows, block[starts[-1] :], line + int(lines[-1])


_BLANK, _FILLED, _BROKEN = range(3)


@kernel
def _scan(
    data: np.ndarray,
    delimiter: int,
    quoting: int,
    is_last: bool,
    text: np.ndarray,
    offsets: np.ndarray,
    quoted: np.ndarray,
    marks: np.ndarray,
) -> int:
    """Fill the last four arrays and count the rows. `data` ends in LF, which bounds the inner loops.

    `marks` gets each row's start, first field, line and kind, and then where the scan stopped.
    """
    at = out = field = line = row = 0
    offsets[0] = 0
    pad = _SPACE if quoting == LENIENT and delimiter != _SPACE else _CR
    while True:
        start, first_field, first_line = at, field, line
        marks[row, 0], marks[row, 1], marks[row, 2] = start, first_field, first_line
        if at == len(data):
            return row
        kind = _BLANK
        while True:
            opening = at
            while data[opening] == pad:
                opening += 1
            quoted[field] = quoting != LITERAL and data[opening] == _QUOTE
            if quoted[field]:
                kind, at = _FILLED, opening + 1
                while at < len(data) and at - start <= MAX_ROW_BYTES:
                    byte = data[np.uint64(at)]  # an unsigned index needs no check for wrapping round
                    if byte == _QUOTE:
                        if data[at + 1] != _QUOTE:
                            break
                        at += 1
                    line += byte == _LF
                    text[np.uint64(out)] = byte
                    at, out = at + 1, out + 1
                if at == len(data) and not is_last:
                    return row
                if at == len(data) or data[at] != _QUOTE:
                    kind = _BROKEN
                    break
                at += 1
                while data[at] == _CR or data[at] == pad:
                    at += 1
                if data[at] != delimiter and data[at] != _LF:
                    kind = _BROKEN
                    break
            else:
                has_quote = False
                while True:
                    byte = data[np.uint64(at)]
                    if byte == delimiter or byte == _LF:  # noqa: SIM109
                        break
                    has_quote |= byte == _QUOTE
                    text[np.uint64(out)] = byte
                    at, out = at + 1, out + 1
                while out > offsets[field] and text[out - 1] == _CR:
                    out -= 1
                if has_quote and quoting == STRICT:
                    kind = _BROKEN
                    break
                visible = offsets[field]
                if field == first_field and data[at] == _LF:
                    while visible < out and text[visible] == _SPACE:
                        visible += 1
                if visible < out:
                    kind = _FILLED
            field += 1
            offsets[field] = out
            if data[at] == _LF:
                break
            at += 1
        if kind == _BROKEN:  # give up one line only: the quote may have swallowed sound rows
            at, field, line, out = start, first_field, first_line, offsets[first_field]
            while data[at] != _LF:
                at += 1
        marks[row, 3] = kind
        at, line, row = at + 1, line + 1, row + 1
