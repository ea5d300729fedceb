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
from lingo_dm.formats.carried import from_column, from_values
from lingo_dm.formats.collect import Malformed, collect, make_chunk
from lingo_dm.formats.json_shapes import records_in, several_lists
from lingo_dm.formats.lines import line_blocks, split_lines, text_pieces, write_rows
from lingo_dm.formats.options import MAX_DEPTH, MAX_ROW_BYTES, ReadOptions, too_long
from lingo_dm.formats.read_ahead import read_ahead
from lingo_dm.formats.records import SAMPLE_RECORDS, Fields, Record, read_records
from lingo_dm.formats.row_languages import require_languages_of_all
from lingo_dm.formats.tables import as_text, flat_columns
from lingo_dm.formats.values import Number, cell_text

_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_DEPTH}"
_SPACE = re.compile(r"\s*")
_ARRAY = re.compile(r"\s*\[\s*[{\[]")
# An object that begins with a list of records, other than the messages of a chat.
_WRAPPER = re.compile(r'\{\s*"([^"\\]*)"\s*:\s*(?=\[\s*\{(?!\s*"(?:role|content|from|value)"))')
_MAX_OBJECT_BYTES = 512 << 20  # of a file that is one object, which takes several times that in memory


def _without_repeats(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(fields)
    if len(record) < len(fields):
        raise ValueError("a key stands twice in one record")
    return record


_DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, strict=False, object_pairs_hook=_without_repeats
)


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
    values = _Values(text_pieces(file, options, 4 * MAX_ROW_BYTES), file.name, options)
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
        if fields is None or not fields.sample:
            sample = zip(numbers.tolist(), texts[:SAMPLE_RECORDS].to_pylist(), strict=False)
            fields = Fields(_parse_lines(sample), file.name, options)
            fields.further.see(fields.sample)
        fields.note.counts["blank line(s) passed over"] += len(lines) - len(texts)
        if columns := _parse_with_arrow(block, texts, fields):
            if fields.codes:
                require_languages_of_all([columns.pop(-2), columns.pop()], file.name, numbers, options)
            yield make_chunk(columns, numbers, file.name, fields.note, options)
        else:
            records = _parse_lines(zip(numbers.tolist(), texts.to_pylist(), strict=True))
            yield from collect(fields.rows(records, _json_text), file.name, fields.note, options, from_values)
    if fields:
        fields.further.require_all()


def _parse_with_arrow(block: memoryview, lines: pa.Array, fields: Fields) -> list[pa.Array] | None:
    """None unless each line is a record with the sample's types. `json` gets the rest, and names lines."""
    are_objects = pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}"))
    carried = [key for column in fields.options.columns if (key := fields.sampled_key(column)) is not None]
    if not len(lines) or are_objects.false_count or len(carried) < len(fields.options.columns):
        return None
    types = {key: from_values(fields.sample.get(key, [])).type for key in (*fields.keys, *carried)}
    types = {key: pa.large_string() if kind == pa.null() else kind for key, kind in types.items()}
    types |= dict.fromkeys(fields.codes, pa.large_string())
    is_text = [types[key] == pa.large_string() for key in fields.keys]
    if not all(is_text[:2]) or not (is_text[-1] or types[fields.keys[-1]] == pa.int64()):
        return None  # Arrow would not keep a number as it is written
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(pa.py_buffer(block)),
            pyarrow.json.ReadOptions(block_size=2 * MAX_ROW_BYTES),
            pyarrow.json.ParseOptions(pa.schema(_nested(types)), unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    table = flat_columns(table)
    if len(table) != len(lines) or sorted(table.column_names) != sorted(types):
        return None
    has_neither = pc.and_(*(table[key].is_null() for key in fields.keys[:2])).combine_chunks().true_count
    if has_neither or any(column.null_count == len(column) for column in table.columns):
        return None
    return [
        *(as_text(table[key], "", 0) for key in fields.keys),
        *(from_column(table[key]) for key in carried),
        *(as_text(table[key], "", 0) for key in fields.codes),
    ]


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

    def __init__(self, pieces: Iterator[str], file: str, options: ReadOptions) -> None:
        self._pieces, self._file, self._options = pieces, file, options
        self._text, self._at = "", 0
        self._line, self._counted = 1, 0

    def records(self) -> Iterator[Record]:
        is_first = True
        while self._peek():
            if wrapper := _WRAPPER.match(self._text, self._at):  # {"data": [{...}, ...]}
                self._at = wrapper.end()
                yield from self._array()
                self._close_wrapper(wrapper[1])
            elif self._peek() == "[":
                yield from self._array()
            elif is_first and self._peek() == "{":
                yield from self._first_object()
            else:
                yield self._value()
            is_first = False

    def _close_wrapper(self, name: str) -> None:
        """What follows the records describes them, unless it is more of them."""
        while self._peek() == ",":
            self._at += 1
            key = self._peek() and self._value()[1]
            self._expect(":")
            if self._peek() == "[" and _ARRAY.match(self._text, self._at):
                raise several_lists([name, str(key)], self._file)
            self._value()
        self._expect("}")

    def _first_object(self) -> Iterator[Record]:
        """If it is the whole file, it may hold every row. Those are numbered from 1, in place of lines."""
        start, line = self._at, self._current_line()
        try:
            value = self._value()[1]
        except LingoError:
            self._at, pieces = start, [self._text]
            for piece in self._pieces:
                pieces.append(piece)
                if sum(map(len, pieces)) > _MAX_OBJECT_BYTES:
                    raise LingoError(
                        f"{self._file} is one JSON object of more than the limit of "
                        f"{_MAX_OBJECT_BYTES >> 20} MiB. Save it as JSON Lines, or as an array of records."
                    ) from None
            self._text, self._line, self._counted = "".join(pieces), line, start
            value = self._value(_MAX_OBJECT_BYTES)[1]
        is_long = self._at - start > MAX_ROW_BYTES
        try:
            rows = None if self._peek() else records_in(value, self._file, self._options)
        except ValueError:  # which is reported for the record
            rows = None
        if rows is None and is_long:
            raise too_long(self._file, line)
        yield from [(line, value)] if rows is None else enumerate(rows, 1)

    def _array(self) -> Iterator[Record]:
        self._expect("[")
        while self._peek() != "]":
            yield self._value()
            if self._peek() != "]":
                self._expect(",")
        self._at += 1

    def _value(self, limit: int = MAX_ROW_BYTES) -> tuple[int, Any]:
        start, line = self._at, self._current_line()
        try:
            value, self._at = _DECODER.raw_decode(self._text, start)
        except json.JSONDecodeError as error:
            is_cut_by_window = error.pos - start > limit or error.msg.startswith("Unterminated")
            if is_cut_by_window and len(self._text) - start > limit:
                raise too_long(self._file, line) from error
            self._at = error.pos
            raise self._invalid(error.msg) from error
        except (ValueError, RecursionError) as error:
            raise self._invalid(str(error) if isinstance(error, ValueError) else _TOO_DEEP) from error
        if self._at - start > limit:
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
