"""Makes chunks of rows that arrive one at a time, and applies `on_malformed`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.errors import LingoError
from lingo_dm.rows import DROPPED, Chunk, number_array
from lingo_dm.sources.options import CHUNK_BYTES, CHUNK_ROWS, ReadOptions
from lingo_dm.sources.text import strings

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
    columns = [file_names, number_array(np.array(lines, np.int64)), reasons, strings(texts), blanks]
    return pa.Table.from_arrays(columns, schema=DROPPED)


def make_chunk(
    columns: Sequence[pa.Array], lines: np.ndarray, file: str, note: str, skipped: pa.Table | None = None
) -> Chunk:
    src, tgt, *doc = columns
    return Chunk(src, tgt, lines, file, file, doc[0] if doc else None, skipped, note)


def collect(rows: Iterable[Row | Malformed], file: str, note: str, options: ReadOptions) -> Iterator[Chunk]:
    remaining = iter(rows)
    while True:
        lines, cells, malformed, size = [], [], [], 0
        for row in remaining:
            if isinstance(row, Malformed):
                malformed.append(row)
                if options.on_malformed == "raise":
                    break
                size += len(row.text)
            else:
                lines.append(row[0])
                cells.append(row[1])
                size += len(row[1][0]) + len(row[1][1])
            if size > CHUNK_BYTES or len(lines) == CHUNK_ROWS:
                break
        if not lines and not malformed:
            return
        skipped = skip_or_raise(malformed, file, options)
        try:
            columns = [strings(column) for column in zip(*cells, strict=True)] or [strings([])] * 2
        except UnicodeEncodeError as error:
            line = next(line for line, row in zip(lines, cells, strict=True) if error.object in row)
            raise LingoError(
                f"{file}, line {line}: the text holds half of a surrogate pair, which is no character. "
                "Mend it, or decode the text with its true encoding."
            ) from error
        yield make_chunk(columns, np.array(lines, np.int64), file, note, skipped)
