"""JSON Lines, and JSON files that hold an array of records or one record after another."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from lingo_dm.core.arrays import byte_lengths, encoded_strings
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.collect import Malformed, Note, collect, make_chunk
from lingo_dm.formats.lines import line_blocks, split_lines, text_pieces, write_rows
from lingo_dm.formats.options import MAX_DEPTH, MAX_ROW_BYTES, ReadOptions, too_long
from lingo_dm.formats.read_ahead import read_ahead
from lingo_dm.formats.records import SAMPLE_RECORDS, Fields, Record, choose_fields, read_records
from lingo_dm.formats.tables import as_text, flat_columns
from lingo_dm.formats.values import cell_text

_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_DEPTH}"
_SPACE = re.compile(r"\s*")
_ARRAY = re.compile(r"\s*\[\s*[{\[]")
_WRAPPER = re.compile(r'\{\s*"[^"\\]*"\s*:\s*(?=\[\s*\{)')


def _without_repeats(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(fields)
    if len(record) < len(fields):
        raise ValueError("a key stands twice in one record")
    return record


# Numbers stay as they are written: 1.10 is not 1.1.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False, object_pairs_hook=_without_repeats)


def _json_text(value: Any) -> str:
    return json.dumps(value) if isinstance(value, bool) else cell_text(value)


def read_json(file: File, options: ReadOptions) -> Iterator[Chunk]:
    """The first line tells lines of records from an array or from indented records."""
    first, _, rest = next(text_pieces(file, options, 2 * MAX_ROW_BYTES), "").strip().partition("\n")
    if rest and not isinstance(next(_parse_lines([(1, first)])), Malformed) and not _ARRAY.match(first):
        return _read_lines(file, options)
    return _read_values(file, options)


def read_jsonl(file: File, options: ReadOptions) -> Iterator[Chunk]:
    is_array = _ARRAY.match(next(text_pieces(file, options, 1024), ""))
    return (_read_values if is_array else _read_lines)(file, options)


def _read_values(file: File, options: ReadOptions) -> Iterator[Chunk]:
    values = _Values(text_pieces(file, options, 4 * MAX_ROW_BYTES), file.name)
    return read_records(values.records(), file.name, options, _json_text)


def _read_lines(file: File, options: ReadOptions) -> Iterator[Chunk]:
    fields, first_line = None, 1
    for block in read_ahead(line_blocks(file, options)):
        lines = split_lines(block, file, first_line)
        texts = pc.ascii_trim_whitespace(lines)
        is_filled = byte_lengths(texts) > 0
        numbers = first_line + np.flatnonzero(is_filled)
        first_line += len(lines)
        texts = texts if is_filled.all() else texts.filter(pc.binary_length(texts).cast(pa.bool_()))
        if fields is None or not fields.note:
            sample = zip(numbers.tolist(), texts[:SAMPLE_RECORDS].to_pylist(), strict=False)
            fields = choose_fields(_parse_lines(sample), file.name, options)
        if columns := _parse_with_arrow(block, texts, fields):
            yield make_chunk(columns, numbers, file.name, Note(fields.note))
        else:
            records = _parse_lines(zip(numbers.tolist(), texts.to_pylist(), strict=True))
            yield from collect(fields.rows(records, _json_text), file.name, Note(fields.note), options)


def _parse_with_arrow(block: memoryview, lines: pa.Array, fields: Fields) -> list[pa.Array] | None:
    """None unless each line is one record of text. The rest is left to `json`, which can name the line."""
    are_objects = pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}"))
    if not len(lines) or are_objects.false_count:
        return None
    for doc_type in [pa.large_string(), pa.int64()][: len(fields.keys) - 1]:
        types = dict(zip(fields.keys, [pa.large_string(), pa.large_string(), doc_type], strict=False))
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(pa.py_buffer(block)),
                pyarrow.json.ReadOptions(block_size=2 * MAX_ROW_BYTES),
                pyarrow.json.ParseOptions(pa.schema(_nested(types)), unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)
        except pa.ArrowException:
            continue
        table = flat_columns(table)
        if len(table) != len(lines) or sorted(table.column_names) != sorted(fields.keys):
            return None
        columns = [table[key] for key in fields.keys]
        has_neither = pc.and_(columns[0].is_null(), columns[1].is_null()).combine_chunks().true_count
        if has_neither or any(column.null_count == len(column) for column in columns):
            return None
        return [as_text(column, "", 0) for column in columns]
    return None


def _nested(types: dict[str, pa.DataType]) -> list[pa.Field]:
    groups: dict[str, dict[str, pa.DataType]] = {}
    for key, kind in types.items():
        outer, _, inner = key.partition(".")
        groups.setdefault(outer, {})[inner] = kind
    return [pa.field(name, of[""] if "" in of else pa.struct(_nested(of))) for name, of in groups.items()]


def _parse_lines(lines: Iterable[tuple[int, str]]) -> Iterator[Record]:
    for line, text in lines:
        try:
            yield line, _DECODER.decode(text)
        except ValueError as error:
            yield Malformed(line, f"not one JSON record ({getattr(error, 'msg', error)})", text)
        except RecursionError:
            yield Malformed(line, _TOO_DEEP, text)


class _Values:
    """Streams the values of a JSON text, holding only a window of it."""

    def __init__(self, pieces: Iterator[str], file: str) -> None:
        self._pieces, self._file = pieces, file
        self._text, self._at = "", 0
        self._line, self._counted = 1, 0

    def records(self) -> Iterator[Record]:
        while self._peek():
            if wrapper := _WRAPPER.match(self._text, self._at):  # {"data": [{...}, ...]}
                self._at = wrapper.end()
                yield from self._array()
                self._expect("}")
            elif self._peek() == "[":
                yield from self._array()
            else:
                yield self._value()

    def _array(self) -> Iterator[Record]:
        self._expect("[")
        while self._peek() != "]":
            yield self._value()
            if self._peek() != "]":
                self._expect(",")
        self._at += 1

    def _value(self) -> Record:
        start, line = self._at, self._current_line()
        try:
            value, self._at = _DECODER.raw_decode(self._text, start)
        except json.JSONDecodeError as error:
            is_cut_by_window = error.pos - start > MAX_ROW_BYTES or error.msg.startswith("Unterminated")
            if is_cut_by_window and len(self._text) - start > MAX_ROW_BYTES:
                raise too_long(self._file, line) from error
            self._at = error.pos
            raise self._invalid(error.msg) from error
        except (ValueError, RecursionError) as error:
            raise self._invalid(str(error) if isinstance(error, ValueError) else _TOO_DEEP) from error
        if self._at - start > MAX_ROW_BYTES:
            raise too_long(self._file, line)
        return line, value

    def _peek(self) -> str:
        """The next character that is no space, with a whole record's worth of text after it."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if len(self._text) - self._at > MAX_ROW_BYTES + 16 or (piece := next(self._pieces, None)) is None:
                return self._text[self._at : self._at + 1]
            self._current_line()
            self._text, self._at, self._counted = self._text[self._at :] + piece, 0, 0

    def _expect(self, character: str) -> None:
        if self._peek() != character:
            raise self._invalid(f"Expecting {character!r}")
        self._at += 1

    def _current_line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _invalid(self, problem: str) -> LingoError:
        return LingoError(
            f"{self._file}, line {self._current_line()}: not a JSON array of records ({problem}) "
            f"at {self._text[self._at : self._at + 60]!r}. Mend the file, or check that it is complete."
        )


def write_jsonl(tables: Iterable[pa.Table], stream: IO[bytes], options: ReadOptions) -> None:
    for table in tables:
        write_rows(stream, _as_json(table), "\n")


def write_json(tables: Iterable[pa.Table], stream: IO[bytes], options: ReadOptions) -> None:
    stream.write(b"[")
    for number, records in enumerate(map(_as_json, filter(len, tables))):
        write_rows(stream, ",\n" if number else "\n", records[:1])
        write_rows(stream, ",\n", records[1:])
    stream.write(b"\n]\n")


def _as_json(table: pa.Table) -> pa.Array:
    records = encoded_strings([orjson.dumps(record, default=str) for record in table.to_pylist()])
    if pc.match_substring_regex(records, "[\x85\u2028\u2029]").true_count:
        for line_end in "\x85\u2028\u2029":  # where Python's `splitlines` would break a record
            records = pc.replace_substring(records, line_end, f"\\u{ord(line_end):04x}")
    return records
