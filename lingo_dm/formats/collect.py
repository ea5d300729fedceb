"""Makes chunks of rows that arrive one at a time, and applies `on_malformed`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import encoded_strings, number_array, strings
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import DROPPED, Chunk
from lingo_dm.formats.carried import from_texts
from lingo_dm.formats.columns import no_such_column, position
from lingo_dm.formats.options import CHUNK_BYTES, CHUNK_ROWS, ReadOptions

Row = tuple[int, Sequence[Any]]  # the line; then source, target, perhaps the document, and carried values
Unit = tuple[int, str, str, dict[str, str]]  # the line, source, target and attributes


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
    columns: Sequence[pa.Array],
    lines: np.ndarray,
    file: str,
    note: Note,
    options: ReadOptions,
    skipped: Sequence[Malformed] = (),
) -> Chunk:
    """`columns` are the source, the target, the document if `doc_col` is given, and those to carry."""
    doc = None if options.doc_col is None else columns[2]
    names = list(options.columns)
    carried = pa.Table.from_arrays(list(columns[-len(names) :]), names) if names else None
    return Chunk(columns[0], columns[1], lines, file, file, doc, _dropped(skipped, file), str(note), carried)


def empty_chunk(src_file: str, tgt_file: str, note: str) -> Chunk:
    return Chunk(strings([]), strings([]), np.zeros(0, np.int64), src_file, tgt_file, note=note)


def _dropped(rows: Sequence[Malformed], file: str) -> pa.Table | None:
    if not rows:
        return None
    files, reasons, blanks = (strings([text] * len(rows)) for text in (file, "malformed", ""))
    lines = number_array(np.array([row.line for row in rows], np.int64))
    written = encoded_strings([row.text.encode(errors="backslashreplace") for row in rows])
    return pa.Table.from_arrays([files, lines, reasons, written, blanks], schema=DROPPED)


def collect(
    rows: Iterable[Row | Malformed],
    file: str,
    note: Note,
    options: ReadOptions,
    as_column: Callable[[list[Any]], pa.Array],
) -> Iterator[Chunk]:
    """`as_column` types carried values. The last chunk may be empty: it carries the note's final counts."""
    remaining, width, is_full = iter(rows), 2 if options.doc_col is None else 3, True
    while is_full:
        lines: list[int] = []
        cells: list[bytes] = []
        values: list[Any] = []
        skipped: list[Malformed] = []
        size, is_full = 0, False
        for row in remaining:
            if not isinstance(row, Malformed):
                try:
                    cells += list(map(str.encode, row[1][:width]))
                    values += row[1][width:]
                    lines.append(row[0])
                    size += len(cells[-width]) + len(cells[1 - width])
                except UnicodeEncodeError:
                    row = Malformed(row[0], "half of a surrogate pair is no character", ascii(row[1]))
            if isinstance(row, Malformed):
                skipped.append(skip_or_raise(row, file, options))
                size += len(row.text) + 100
            if is_full := size >= CHUNK_BYTES or len(lines) == CHUNK_ROWS:
                break
        columns = [encoded_strings(cells[at::width]) for at in range(width)]
        columns += [as_column(values[at :: len(options.columns)]) for at in range(len(options.columns))]
        yield make_chunk(columns, np.array(lines, np.int64), file, note, options, skipped)


class FurtherColumns:
    """Takes columns from rows that each have their own fields. Only the whole file can lack a column."""

    def __init__(self, file: str, options: ReadOptions) -> None:
        self._file, self._options = file, options
        self._seen: dict[str, None] = {}
        self._keys: dict[tuple[str, ...], list[str | None]] = {}  # for each set of fields

    def pick(self, fields: dict[str, Any], columns: Sequence[int | str]) -> list[Any]:
        if (keys := self._keys.get(names := tuple(fields))) is None:
            self.see(names)
            positions = (position(str(column), names) for column in columns)
            keys = [None if at is None else names[at] for at in positions]
            if len(self._keys) < 1000:
                self._keys[names] = keys
        return [None if key is None else fields[key] for key in keys]

    def see(self, names: Iterable[str]) -> None:
        self._seen.update(dict.fromkeys(names))

    def require_all(self, columns: Sequence[int | str] = ()) -> None:
        for column in (columns or self._options.columns) if self._keys or self._seen else ():
            if all(position(str(column), [name]) is None for name in self._seen):
                raise no_such_column(column, list(self._seen), self._file, self._options)


def collect_units(
    units: Iterable[Unit | Malformed],
    file: str,
    note: Note,
    options: ReadOptions,
    *,
    tgt_file: str | None = None,
    doc_key: str | None = None,
) -> Iterator[Chunk]:
    """For formats that have languages and attributes in place of columns.

    `doc_key` is the attribute that names the document, unless `doc_col` chooses another.
    """
    if options.src_col is not None or options.tgt_col is not None:
        raise LingoError(f"{file} has languages, not columns. Set only src_lang and tgt_lang.")
    options = options if options.doc_col is not None else replace(options, doc_col=doc_key)
    further, wanted = FurtherColumns(file, options), options.further

    def rows() -> Iterator[Row | Malformed]:
        for unit in units:
            if isinstance(unit, Malformed):
                yield unit
            elif wanted:
                yield unit[0], [*unit[1:3], *(value or "" for value in further.pick(unit[3], wanted))]
            else:
                yield unit[0], unit[1:3]

    for chunk in collect(rows(), file, note, options, from_texts):
        yield replace(chunk, tgt_file=tgt_file or file)
    further.require_all(wanted)
