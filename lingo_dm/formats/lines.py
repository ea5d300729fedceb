"""From bytes to valid UTF-8, and from that to lines. Every text format is read through here."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import byte_lengths, one_text, strings, text_bytes
from lingo_dm.core.errors import LingoError
from lingo_dm.files.locations import File, find_files
from lingo_dm.formats.options import CHUNK_BYTES, MAX_ROW_BYTES, ReadOptions, too_long

# UTF-16 without a byte-order mark can be valid UTF-8, with a NUL beside each letter.
_UNMARKED_UTF16 = re.compile(rb"\0?(?:[^\0]\0){4}")


@contextmanager
def _open(file: File, options: ReadOptions) -> Iterator[io.BufferedReader]:
    """The bytes after UTF-8's byte-order mark. A UnicodeError within the block is traced to its line."""
    raw: Any
    with file.open() as raw:
        stream = io.BufferedReader(raw, 1 << 16)
        if options.is_utf8 and _UNMARKED_UTF16.match(stream.peek()):
            raise _encoding_error(file, 1, options)
        if stream.peek().startswith(codecs.BOM_UTF8):
            stream.read(3)
        try:
            yield stream
        except UnicodeError as error:
            raise _encoding_error(file, _first_bad_line(file, options), options) from error


def _first_bad_line(file: File, options: ReadOptions) -> int:
    """Reads the file again, so that a sound file does not pay for counting."""
    line = 1
    with file.open() as stream:
        try:
            for text in codecs.iterdecode(iter(lambda: stream.read(CHUNK_BYTES), b""), options.encoding):
                line += text.count("\n")
        except UnicodeDecodeError as error:
            line += error.object[: error.start].decode(options.encoding, "replace").count("\n")
        except UnicodeError:
            pass  # a missing byte-order mark has no position
    return line


def _encoding_error(file: File, line: int, options: ReadOptions) -> LingoError:
    return LingoError(
        f"{file.name}, line {line}: this is not {options.encoding} text. Set `encoding` to the one that "
        "the file was saved in, such as encoding='cp1252' or encoding='utf-16', or save it as UTF-8."
    )


def text_pieces(file: File, options: ReadOptions, size: int) -> Iterator[str]:
    """For formats whose records do not end with the line."""
    with _open(file, options) as stream:
        text = io.TextIOWrapper(stream, options.encoding, newline="\n")
        yield from iter(lambda: text.read(size), "")


def line_blocks(file: File, options: ReadOptions) -> Iterator[memoryview]:
    """Runs of whole lines, each ending in LF. A line past the limit is cut, for the caller to refuse."""
    with _open(file, options) as stream:
        start = stream.peek().decode(options.encoding, "ignore")
        ends_lines_with_cr = "\n" not in start and start.count("\r") > 1  # Excel's "Macintosh" formats
        text = io.TextIOWrapper(stream, options.encoding, newline=None if ends_lines_with_cr else "\n")
        is_verbatim = options.is_utf8 and not ends_lines_with_cr
        while block := _verbatim_block(stream) if is_verbatim else _decoded_block(text):
            yield block if block[-1:] == b"\n" else memoryview(bytes(block) + b"\n")


def _decoded_block(text: IO[str]) -> memoryview:
    return memoryview((text.read(CHUNK_BYTES) + text.readline(MAX_ROW_BYTES + 2)).encode())


def _verbatim_block(stream: io.BufferedReader) -> memoryview:
    # Arrow's pool hands the same pages out again, where `read` would fault in new ones each time.
    block = memoryview(pa.allocate_buffer(CHUNK_BYTES + MAX_ROW_BYTES + 8)).cast("B")
    size = stream.readinto(block[:CHUNK_BYTES])
    rest = stream.readline(MAX_ROW_BYTES + 8)
    if len(rest) == MAX_ROW_BYTES + 8:
        rest = re.sub(rb"[\xc0-\xff][\x80-\xbf]*\Z", b"", rest)  # not in the middle of a character
    block[size : size + len(rest)] = rest
    try:
        one_text(block := block[: size + len(rest)]).validate(full=True)  # many times faster than `decode`
    except pa.ArrowInvalid as error:
        raise UnicodeError from error
    return block


def require_short(lines: pa.Array, file: File, first_line: int, line_end: int = 0) -> None:
    is_too_long = byte_lengths(lines) > MAX_ROW_BYTES + line_end
    if is_too_long.any():
        raise too_long(file.name, first_line + int(is_too_long.argmax()))


def split_lines(block: memoryview, file: File, first_line: int) -> pa.Array:
    lines = pc.split_pattern(one_text(block), "\n").values[:-1]
    if pc.ends_with(lines, "\r").true_count:
        lines = pc.ascii_rtrim(lines, "\r")
    require_short(lines, file, first_line)
    return lines


def file_lines(file: File, options: ReadOptions) -> Iterator[pa.Array]:
    line = 1
    for block in line_blocks(file, options):
        lines = split_lines(block, file, line)
        line += len(lines)
        yield lines


def numbered_lines(file: File, options: ReadOptions) -> Iterator[tuple[int, str]]:
    """Each line's number and its text, for readers that parse in Python."""
    return enumerate(chain.from_iterable(lines.to_pylist() for lines in file_lines(file, options)), 1)


def read_lines(location: str | os.PathLike[str], encoding: str = "utf-8") -> Iterator[pa.Array]:
    """One-sided text, a sentence a line, in arrays of bounded size. Blank lines keep their place."""
    for file in find_files(os.fspath(location)):
        yield from file_lines(file, ReadOptions(encoding=encoding))


def write_rows(stream: IO[bytes], *parts: pa.Array | str) -> None:
    """Write each row's parts end to end. A string stands in every row."""
    rows = pc.binary_join_element_wise(*(strings([p])[0] if isinstance(p, str) else p for p in (*parts, "")))
    is_too_long = byte_lengths(rows) > MAX_ROW_BYTES + 1
    if is_too_long.any():
        raise LingoError(
            f"The row {rows[int(is_too_long.argmax())].as_py()[:60]!r}... is longer than the limit of "
            f"{MAX_ROW_BYTES >> 20} MiB, and could not be read back. Split it, or write Parquet."
        )
    stream.write(text_bytes(rows))


def blank_out(texts: pa.Array, pattern: str) -> tuple[pa.Array, int]:
    """Put a space for what a format cannot hold, and count the texts that change."""
    count = pc.match_substring_regex(texts, pattern).true_count
    return (pc.replace_substring_regex(texts, pattern, " ") if count else texts), count
