"""Makes chunks of rows that arrive one at a time, and applies `on_malformed`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import encoded_strings, number_array, strings
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import DROPPED, Chunk
from lingo_dm.formats.options import CHUNK_BYTES, CHUNK_ROWS, ReadOptions

Row = tuple[int, Sequence[str]]  # the line; then source, target and perhaps the document


class Malformed(NamedTuple):
    line: int
    problem: str
    text: str


@dataclass
class Note:
    """What the report says of a file: how it was read, and counts of what has been passed over so far."""

    how: str = ""
    counts: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        counted = [f"{count} {what}" for what, count in self.counts.items() if count]
        return "; ".join(filter(None, [self.how, *counted]))


def skip_or_raise(row: Malformed, file: str, options: ReadOptions) -> Malformed:
    if options.on_malformed == "raise":
        raise LingoError(
            f"{file}, line {row.line}: {row.problem}: {row.text[:200]!r}. "
            "Mend the row, or set on_malformed='skip' to leave out and report such rows."
        )
    return row


def make_chunk(
    columns: Sequence[pa.Array], lines: np.ndarray, file: str, note: Note, skipped: Sequence[Malformed] = ()
) -> Chunk:
    src, tgt, *doc = columns
    return Chunk(src, tgt, lines, file, file, doc[0] if doc else None, _dropped(skipped, file), str(note))


def empty_chunk(src_file: str, tgt_file: str, note: str) -> Chunk:
    return Chunk(strings([]), strings([]), np.zeros(0, np.int64), src_file, tgt_file, note=note)


def _dropped(rows: Sequence[Malformed], file: str) -> pa.Table | None:
    if not rows:
        return None
    files, reasons, blanks = (strings([text] * len(rows)) for text in (file, "malformed", ""))
    lines = number_array(np.array([row.line for row in rows], np.int64))
    written = encoded_strings([row.text.encode(errors="backslashreplace") for row in rows])
    return pa.Table.from_arrays([files, lines, reasons, written, blanks], schema=DROPPED)


def collect(rows: Iterable[Row | Malformed], file: str, note: Note, options: ReadOptions) -> Iterator[Chunk]:
    """The last chunk may be empty: it carries the note's final counts."""
    remaining, width, is_full = iter(rows), 2 if options.doc_col is None else 3, True
    while is_full:
        lines: list[int] = []
        cells: list[bytes] = []
        skipped: list[Malformed] = []
        size, is_full = 0, False
        for row in remaining:
            if not isinstance(row, Malformed):
                try:
                    cells += list(map(str.encode, row[1]))
                    lines.append(row[0])
                    size += len(cells[-1]) + len(cells[-2])
                except UnicodeEncodeError:
                    row = Malformed(row[0], "half of a surrogate pair is no character", ascii(row[1]))
            if isinstance(row, Malformed):
                skipped.append(skip_or_raise(row, file, options))
                size += len(row.text) + 100
            if is_full := size >= CHUNK_BYTES or len(lines) == CHUNK_ROWS:
                break
        columns = [encoded_strings(cells[at::width]) for at in range(width)]
        yield make_chunk(columns, np.array(lines, np.int64), file, note, skipped)
