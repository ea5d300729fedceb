"""Makes chunks of rows that arrive one at a time, and applies `on_malformed`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.errors import LingoError
from lingo_dm.rows import DROPPED, Chunk, number_array
from lingo_dm.sources.options import CHUNK_BYTES, CHUNK_ROWS, ReadOptions
from lingo_dm.sources.strings import encoded_strings, strings

Row = tuple[int, Sequence[str]]  # the line; then source, target and perhaps the document


class Malformed(NamedTuple):
    line: int
    problem: str
    text: str


def skip_or_raise(rows: Sequence[Malformed], file: str, options: ReadOptions) -> pa.Table | None:
    if not rows:
        return None
    if options.on_malformed == "raise":
        line, problem, text = rows[0]
        raise LingoError(
            f"{file}, line {line}: {problem}: {text[:200]!r}. "
            "Mend the row, or set on_malformed='skip' to leave out and report such rows."
        )
    lines, _, texts = zip(*rows, strict=True)
    file_names, reasons, blanks = (strings([text] * len(rows)) for text in (file, "malformed", ""))
    written = encoded_strings([text.encode(errors="backslashreplace") for text in texts])
    columns = [file_names, number_array(np.array(lines, np.int64)), reasons, written, blanks]
    return pa.Table.from_arrays(columns, schema=DROPPED)


def make_chunk(
    columns: Sequence[pa.Array], lines: np.ndarray, file: str, note: str, skipped: pa.Table | None = None
) -> Chunk:
    src, tgt, *doc = columns
    return Chunk(src, tgt, lines, file, file, doc[0] if doc else None, skipped, note)


def collect(rows: Iterable[Row | Malformed], file: str, note: str, options: ReadOptions) -> Iterator[Chunk]:
    remaining = iter(rows)
    while True:
        lines: list[int] = []
        cells: list[bytes] = []
        malformed, size = [], 0
        for row in remaining:
            if not isinstance(row, Malformed):
                try:
                    cells += [cell.encode() for cell in row[1]]
                    lines.append(row[0])
                    size += len(row[1][0]) + len(row[1][1])
                except UnicodeEncodeError:
                    row = Malformed(row[0], "half of a surrogate pair is no character", ascii(row[1]))
            if isinstance(row, Malformed):
                malformed.append(row)
                size += len(row.text) + 100
                if options.on_malformed == "raise":
                    break
            if size > CHUNK_BYTES or len(lines) == CHUNK_ROWS:
                break
        if not lines and not malformed:
            return
        width = 2 if options.doc_col is None else 3
        columns = [encoded_strings(cells[at::width]) for at in range(width)]
        yield make_chunk(
            columns, np.array(lines, np.int64), file, note, skip_or_raise(malformed, file, options)
        )
