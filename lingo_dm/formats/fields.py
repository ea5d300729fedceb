"""Delimited text as rows and fields."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import number_array, text_array
from lingo_dm.formats.scanner import BLANK, BROKEN, LITERAL, OUT_OF_ROOM, STRICT, STRIDE, scan

_LINE_END = re.compile(b"\n")


@dataclass(frozen=True)
class Rows:
    """The rows of one block. Arrays named in the singular have an entry for each row."""

    block: memoryview
    quoting: int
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
        return str(self.block[self.start[row] : self.start[row] + self.size[row]], "utf-8").rstrip("\r\n")


def in_parts(blocks: Iterable[memoryview], size: int) -> Iterator[memoryview]:
    """Smaller blocks, still of whole lines."""
    for block in blocks:
        start = 0
        while start < len(block):
            line_end = _LINE_END.search(block, start + size)
            end = line_end.end() if line_end else len(block)
            yield block[start:end]
            start = end


def _of_few_rows(blocks: Iterable[memoryview]) -> Iterator[memoryview]:
    """A row costs about 100 bytes here, however short it is."""
    for block in blocks:
        has_short_lines = bytes(block[: 1 << 14]).count(b"\n") > 1 << 9
        yield from in_parts([block], 1 << 19) if has_short_lines else [block]


def split_rows(
    blocks: Iterable[memoryview], delimiter: str, quoting: int | Callable[[], int]
) -> Iterator[Rows]:
    """A row whose quoted field runs past the end of its block is carried into the next.

    A function as `quoting` is called at the first quote, if there is one.
    """
    rest, line = b"", 1
    for block in _of_few_rows(blocks):
        block = memoryview(rest + block) if rest else block
        if callable(quoting):
            rows, rest, next_line = _split(block, delimiter, STRICT, line, is_last=True)
            if not rows.quoted.any() and not rows.is_broken.any():
                line = next_line
                yield replace(rows, quoting=LITERAL)
                continue
            quoting = quoting()
        rows, rest, line = _split(block, delimiter, quoting, line, is_last=False)
        yield rows
    if rest:
        yield _split(memoryview(rest), delimiter, rows.quoting, line, is_last=True)[0]


def _split(
    block: memoryview, delimiter: str, quoting: int, line: int, is_last: bool
) -> tuple[Rows, bytes, int]:
    data, text = np.frombuffer(block, np.uint8), _scratch(len(block) + STRIDE, np.uint8)
    data.flags.writeable = False  # one type of array, so one compilation
    count, room = OUT_OF_ROOM, len(block) // 256 + 16
    while count == OUT_OF_ROOM:
        room *= 8
        quoted, offsets = _scratch(room, np.bool_), _scratch(room + 1, np.int64)
        marks = _scratch(4 * room, np.int64).reshape(4, room)
        count = scan(data, ord(delimiter), quoting, is_last, text, offsets, quoted, marks)
    starts, first_fields, lines, kinds = marks[:, : count + 1]
    offsets = offsets[: first_fields[-1] + 1]
    rows = Rows(
        block,
        quoting,
        fields=text_array(text[: offsets[-1]], offsets),
        offsets=offsets,
        quoted=quoted[: first_fields[-1]],
        first_field=first_fields[:-1],
        width=np.diff(first_fields),
        start=starts[:-1],
        size=np.diff(starts),
        line=line + lines[:-1],
        is_broken=kinds[:-1] == BROKEN,
        is_blank=kinds[:-1] == BLANK,
    )
    return rows, bytes(block[starts[-1] :]), line + int(lines[-1])


def _scratch(size: int, dtype: type) -> np.ndarray:
    """Arrow's pool hands the same pages out again, where NumPy would fault in new ones for each block."""
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)
