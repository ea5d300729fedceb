"""The two shapes in which pairs travel: chunks out of a source, and numbered rows after that."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import number_array, scramble, strings
from lingo_dm.core.errors import LingoError

SIDES = ("src", "tgt")

# A null side means that its file had already ended; an empty line is "". Further columns may follow
# these, and travel with the row's source line.
ROWS = pa.schema(
    [
        ("src", pa.large_string()),
        ("tgt", pa.large_string()),
        ("src_line", pa.int64()),
        ("tgt_line", pa.int64()),
        ("file", pa.int32()),  # position in the corpus's list of (source file, target file)
        ("doc", pa.int64()),  # rises at each new document and each new file
    ]
)

DOC_NAME = "doc_name"  # the further column of a corpus whose documents have names
# The columns of `to_pandas` and `export`, before the carried ones.
LABELS = ("src", "tgt", "corpus", "file", "line", "src_lang", "tgt_lang", "tag", "doc")
_TAKEN = {*ROWS.names, DOC_NAME, *LABELS, "split"}

# What the report says of a row that is left out.
DROPPED = pa.schema(
    [
        ("file", pa.large_string()),
        ("line", pa.int64()),
        ("reason", pa.large_string()),
        ("src", pa.large_string()),
        ("tgt", pa.large_string()),
    ]
)


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of one file, or of one pair of line-parallel files, as stored."""

    src: pa.Array  # large_string
    tgt: pa.Array  # large_string
    line: np.ndarray  # int64, from 1: the line on which each row starts
    src_file: str
    tgt_file: str  # the same as `src_file` unless the files are line-parallel
    doc: pa.Array | None = None  # each row's document name, without nulls
    skipped: pa.Table | None = None  # malformed rows, as DROPPED
    note: str = ""  # how the file was read, for the report: "columns 1 and 2, no header"
    columns: pa.Table | None = None  # further columns that were asked for, with a row for each pair
    excluded: np.ndarray | None = None  # the rows that fail the corpus's `where`

    def take(self, rows: Any) -> Chunk:
        """The rows at a slice or a mask."""
        positions = number_array(np.arange(len(self.line))[rows])
        columns = {name: getattr(self, name) for name in ("src", "tgt", "doc", "columns")}
        taken = {name: column.take(positions) for name, column in columns.items() if column is not None}
        return replace(self, line=self.line[rows], excluded=None, **taken)


def listed_sentences(sentences: Sequence[str]) -> Chunk:
    """Sources to translate, as if they were the lines of a file."""
    try:
        texts = strings(sentences)
    except (AttributeError, UnicodeError) as error:
        raise LingoError(
            f"Each sentence to translate must be a string of valid Unicode ({error})."
        ) from error
    return Chunk(texts, texts, np.arange(1, len(texts) + 1), "The list of sentences", "")


def carried_label(name: str) -> str:
    """A carried column keeps its name, unless one of ours has it."""
    return f"carried_{name}" if name in _TAKEN else name


def carried_labels(table: pa.Table) -> list[str]:
    return [label for label in table.column_names if label not in _TAKEN]


def carried_columns(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """By the names that the user gave."""
    given = {carried_label(name): name for name in _TAKEN}
    return {given.get(label, label): table[label] for label in carried_labels(table)}


class RowNumbering:
    """Turns the chunks of one corpus into ROWS tables, keeping what belongs to no single row."""

    def __init__(self, first_file: int = 0) -> None:
        """`first_file` is the number of the corpus's files that others read."""
        self.files: list[tuple[str, str]] = []
        self.notes: dict[str, str] = {}
        self.skipped: list[pa.Table] = []
        self.lines = np.zeros((2, 2), np.uint64)  # `count_lines` of all that the reader has given
        self.first_file, self._doc = first_file, (first_file << 32) - 1
        self._doc_name: str | None = None

    def tables(self, chunks: Iterable[Chunk]) -> Iterator[pa.Table]:
        for chunk in chunks:
            if self.files[-1:] != [(chunk.src_file, chunk.tgt_file)]:
                self.files.append((chunk.src_file, chunk.tgt_file))
                self._doc_name = None
            if chunk.note:
                self.notes[chunk.src_file] = chunk.note
            if chunk.skipped is not None:
                self.skipped.append(chunk.skipped)
            if chunk.excluded is not None:
                excluded = self._rows(chunk.take(chunk.excluded), 0)
                self.skipped.append(as_dropped(excluded, self.files[-1:], "where"))
                chunk = chunk.take(~chunk.excluded)
            if len(chunk.line):
                rows = self._rows(chunk, self.first_file + len(self.files) - 1)
                self.lines += count_lines(rows)
                yield rows.set_column(
                    ROWS.get_field_index("doc"), "doc", number_array(self._number_docs(chunk))
                )

    def whole_files(
        self, names: Sequence[tuple[str, str]], sizes: Sequence[int], src: pa.Array, tgt: pa.Array
    ) -> pa.Table:
        """The rows of several pairs of files, of so many lines each."""
        own = np.repeat(np.arange(len(names)), sizes)
        line = np.arange(1, len(own) + 1) - (np.cumsum(sizes) - sizes)[own]
        file = (self.first_file + len(self.files) + own).astype(np.int32)
        numbers = map(number_array, (line, line, file, self._doc + 1 + own))
        rows = pa.Table.from_arrays([src, tgt, *numbers], schema=ROWS)
        self.files += names
        self.lines += count_lines(rows)
        self._doc += len(names)
        return rows

    def _rows(self, chunk: Chunk, file_number: int) -> pa.Table:
        file = np.full(len(chunk.line), file_number, np.int32)
        numbers = map(number_array, (chunk.line, chunk.line, file, np.zeros_like(chunk.line)))
        rows = pa.Table.from_arrays([chunk.src, chunk.tgt, *numbers], schema=ROWS)
        if chunk.doc is not None:
            rows = rows.append_column(DOC_NAME, chunk.doc)
        for name in [] if chunk.columns is None else chunk.columns.column_names:
            rows = rows.append_column(carried_label(name), chunk.columns[name])  # type: ignore[index]
        return rows

    def _number_docs(self, chunk: Chunk) -> np.ndarray:
        starts = np.zeros(len(chunk.line), np.int64)
        first = last = ""
        if chunk.doc is not None:
            starts[1:] = pc.not_equal(chunk.doc[1:], chunk.doc[:-1]).to_numpy(zero_copy_only=False)
            first, last = chunk.doc[0].as_py(), chunk.doc[-1].as_py()
        starts[0] = first != self._doc_name
        docs = self._doc + np.cumsum(starts)
        self._doc, self._doc_name = int(docs[-1]), last
        return docs


def count_lines(rows: pa.Table) -> np.ndarray:
    """For each side of a ROWS table: its number of lines, and a sum of hashes of their files and numbers.

    Counts of several tables add up. The sum shows a lost line even where another stands twice.
    """
    counts = np.zeros((2, 2), np.uint64)
    for batch in rows.to_batches():
        for side, name in enumerate(SIDES):
            lines = batch.select(["file", f"{name}_line"])
            lines = lines.filter(batch[name].is_valid()) if batch[name].null_count else lines
            file, line = (np.from_dlpack(column).astype(np.uint64) for column in lines.columns)
            counts[side] += np.array([len(lines), scramble(file << np.uint64(40) | line).sum()], np.uint64)
    return counts


def origins(rows: pa.Table, files: Sequence[tuple[str, str]]) -> list[pa.ChunkedArray]:
    """The file name and the line of each of these ROWS: the source's, unless that side is null."""
    names = strings([name for pair in files for name in pair])
    no_src = rows["src"].is_null() if "src" in rows.column_names else pa.repeat(False, len(rows))
    file = names.take(pc.add(pc.multiply(rows["file"], 2), no_src.cast(pa.int32())))
    return [file, pc.if_else(no_src, rows["tgt_line"], rows["src_line"])]


def as_dropped(rows: pa.Table, files: Sequence[tuple[str, str]], reasons: str | pa.Array) -> pa.Table:
    reasons = pa.repeat(reasons, len(rows)) if isinstance(reasons, str) else reasons
    texts = (rows[side].fill_null("") for side in SIDES)
    return pa.table([*origins(rows, files), reasons, *texts], DROPPED.names).cast(DROPPED)
