"""From bytes to valid UTF-8, and from that to lines. Every text format is read through here."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import byte_lengths, one_text
from lingo_dm.core.errors import LingoError
from lingo_dm.files.locations import File, find_files
from lingo_dm.formats.options import CHUNK_BYTES, MAX_ROW_BYTES, ReadOptions, too_long

# UTF-16 without a byte-order mark can be valid UTF-8, with a NUL beside each letter.
_UNMARKED_UTF16 = re.compile(rb"\0?(?:[^\0]\0){4}")


@contextmanager
def open_utf8(file: File, options: ReadOptions) -> Iterator[Any]:
    """A stream of the file's text in UTF-8. A UnicodeError within the block is traced to its line."""
    with file.open() as stream:
        try:
            if options.is_utf8:
                yield stream
            else:
                yield pa.transcoding_input_stream(pa.PythonFile(stream, "r"), options.encoding, "utf-8")
        except UnicodeError as error:
            raise _encoding_error(file, options) from error


def text_pieces(file: File, options: ReadOptions, size: int) -> Iterator[str]:
    """For formats whose records do not end with the line."""
    with open_utf8(file, options) as stream:
        pieces = iter(lambda: bytes(_read(stream, size)), b"")
        yield from codecs.iterdecode(chain([_without_mark(next(pieces, b""))], pieces), "utf-8")


def _read(stream: Any, size: int, before: bytes = b"") -> memoryview:
    """`before` and then `size` bytes, unless the stream ends; a network gives only what has arrived."""
    # Arrow's pool hands the same pages out again, where `read` would fault in new ones each time.
    view = memoryview(pa.allocate_buffer(len(before) + size)).cast("B")
    end = len(before)
    view[:end] = before
    while end < len(view) and (count := stream.readinto(view[end:])):
        end += count
    return view[:end]


def _without_mark(start: Any) -> Any:
    if _UNMARKED_UTF16.match(start):
        raise UnicodeError
    return start[3:] if start[:3] == codecs.BOM_UTF8 else start


def _encoding_error(file: File, options: ReadOptions) -> LingoError:
    """Reads the file again to find the line, so that a sound file does not pay for counting."""
    line = 1
    decoder = codecs.getincrementaldecoder(options.encoding)()
    with file.open() as stream:
        try:
            while piece := bytes(_read(stream, CHUNK_BYTES)):
                if line == 1 and options.is_utf8 and _UNMARKED_UTF16.match(piece):
                    break
                line += decoder.decode(piece).count("\n")
        except UnicodeDecodeError as error:
            line += error.object[: error.start].decode(options.encoding, "replace").count("\n")
        except UnicodeError:
            pass  # a missing byte-order mark has no position
    return LingoError(
        f"{file.name}, line {line}: this is not {options.encoding} text. Set `encoding` to the one that "
        "the file was saved in, such as encoding='cp1252' or encoding='utf-16', or save it as UTF-8."
    )


def line_blocks(file: File, options: ReadOptions) -> Iterator[memoryview]:
    """Runs of whole lines, each line ending in LF. The caller counts lines and checks their length.

    A line that outgrows the limit ends the blocks, so that it is refused before it is all read.
    """
    with open_utf8(file, options) as stream:
        rest, ends_lines_with_cr = b"", None
        while True:
            block = _read(stream, CHUNK_BYTES, rest)
            is_last = len(block) < len(rest) + CHUNK_BYTES
            if ends_lines_with_cr is None:
                block = _without_mark(block)
                ends_lines_with_cr = not re.search(b"\n", block) and bytes(block).count(b"\r") > 1
            if ends_lines_with_cr:  # Excel's "Macintosh" formats
                block = memoryview(bytes(block).replace(b"\r", b"\n"))
            end = len(block) if is_last else _last_line_end(block)
            if not end and not is_last:
                block, is_last = memoryview(codecs.utf_8_decode(block)[0].encode()), True
                end = len(block)
            block, rest = block[:end], bytes(block[end:])
            if block:
                yield _validated(block if block[-1:] == b"\n" else memoryview(bytes(block) + b"\n"))
            if is_last:
                return


def _last_line_end(block: memoryview) -> int:
    """0 if the unfinished line is already too long."""
    for reach in (1 << 12, MAX_ROW_BYTES + 2):
        if (at := bytes(block[-reach:]).rfind(b"\n")) >= 0:
            return max(len(block) - reach, 0) + at + 1
    return 0


def _validated(block: memoryview) -> memoryview:
    try:
        one_text(block).validate(full=True)  # many times faster than `decode`
    except pa.ArrowInvalid as error:
        raise UnicodeError from error
    return block


def split_lines(block: memoryview, file: File, first_line: int) -> pa.Array:
    lines = pc.split_pattern(one_text(block), "\n").values[:-1]
    if pc.ends_with(lines, "\r").true_count:
        lines = pc.ascii_rtrim(lines, "\r")
    is_too_long = byte_lengths(lines) > MAX_ROW_BYTES
    if is_too_long.any():
        raise too_long(file.name, first_line + int(is_too_long.argmax()))
    return lines


def file_lines(file: File, options: ReadOptions) -> Iterator[pa.Array]:
    line = 1
    for block in line_blocks(file, options):
        lines = split_lines(block, file, line)
        line += len(lines)
        yield lines


def read_lines(location: str | os.PathLike[str], encoding: str = "utf-8") -> Iterator[pa.Array]:
    """One-sided text, a sentence a line, in arrays of bounded size. Blank lines keep their place."""
    for file in find_files(os.fspath(location)):
        yield from file_lines(file, ReadOptions(encoding=encoding))
