"""Makes chunks of rows that arrive one at a time, and applies `on_malformed`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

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
    remaining, width = iter(rows), 2 if options.doc_col is None else 3
    while True:
        lines: list[int] = []
        cells: list[bytes] = []
        malformed: list[Malformed] = []
        size = 0
        while size < CHUNK_BYTES and len(lines) < CHUNK_ROWS and (batch := list(islice(remaining, 64))):
            batch_lines, batch_cells, batch_malformed = _encoded(batch)
            lines += batch_lines
            cells += batch_cells
            malformed += batch_malformed
            size += sum(map(len, batch_cells)) + sum(len(row.text) + 100 for row in batch_malformed)
            if malformed and options.on_malformed == "raise":
                break
        if not lines and not malformed:
            return
        columns = [encoded_strings(cells[at::width]) for at in range(width)]
        yield make_chunk(
            columns, np.array(lines, np.int64), file, note, skip_or_raise(malformed, file, options)
        )


def _encoded(batch: list[Any]) -> tuple[Sequence[int], list[bytes], list[Malformed]]:
    """Lines, cells and malformed rows. Only a batch with a fault is taken row by row."""
    if Malformed not in map(type, batch):
        lines, cells = zip(*batch, strict=True)
        with suppress(UnicodeEncodeError):
            return lines, list(map(str.encode, chain.from_iterable(cells))), []
    if len(batch) > 1:
        rows = [_encoded([row]) for row in batch]
        return (
            [n for r in rows for n in r[0]],
            [c for r in rows for c in r[1]],
            [m for r in rows for m in r[2]],
        )
    (row,) = batch
    if not isinstance(row, Malformed):
        row = Malformed(row[0], "half of a surrogate pair is no character", ascii(row[1]))
    return [], [], [row]
