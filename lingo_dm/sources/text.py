"""From bytes to valid UTF-8, and from that to lines. Every text format is read through here."""

import codecs
import os
import re
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.errors import LingoError
from lingo_dm.sources.locations import File, find_files
from lingo_dm.sources.options import CHUNK_BYTES, MAX_ROW_BYTES, ReadOptions, too_long
from lingo_dm.sources.strings import byte_lengths, one_text

# UTF-16 without a byte-order mark can be valid UTF-8, with a NUL beside each letter.
_UNMARKED_UTF16 = re.compile(rb"\0?(?:[^\0]\0){4}")


def utf8_pieces(file: File, options: ReadOptions) -> Iterator[bytes]:
    """The file as valid UTF-8 without a byte-order mark, in pieces that end between characters."""
    with file.open() as stream:
        raw = iter(lambda: stream.read(CHUNK_BYTES), b"")
        pieces = _checked(raw) if options.is_utf8 else _transcoded(raw, options.encoding)
        try:
            yield next(pieces, b"").removeprefix(codecs.BOM_UTF8)
            yield from pieces
        except UnicodeError as error:
            raise _encoding_error(file, options) from error


def _checked(pieces: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for number, piece in enumerate(pieces):
        if number == 0 and _UNMARKED_UTF16.match(piece):
            raise UnicodeError
        piece, rest = rest + piece, b""
        if last_character := re.search(rb"[\xc0-\xff][\x80-\xbf]{0,2}\Z", piece[-3:]):
            piece, rest = piece[: -len(last_character[0])], last_character[0]
        try:
            one_text(piece).validate(full=True)  # many times faster than `decode`
        except pa.ArrowInvalid as error:
            raise UnicodeError from error
        yield piece
    if rest:
        yield rest.decode().encode()


def _transcoded(pieces: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    return (text.encode() for text in codecs.iterdecode(pieces, encoding))


def _encoding_error(file: File, options: ReadOptions) -> LingoError:
    """Reads the file again to find the line, so that a sound file does not pay for counting."""
    line = 1
    decoder = codecs.getincrementaldecoder(options.encoding)()
    with file.open() as stream:
        try:
            while piece := stream.read(CHUNK_BYTES):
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


def line_blocks(file: File, options: ReadOptions) -> Iterator[bytes]:
    """Runs of whole lines, each line ending in LF. The caller counts lines and checks their length.

    A line that outgrows the limit ends the blocks, so that it is refused before it is all read.
    """
    pieces = utf8_pieces(file, options)
    first = next(pieces)
    ends_lines_with_cr = b"\n" not in first and first.count(b"\r") > 1  # Excel's "Macintosh" formats
    rest = b""
    for piece in chain([first], pieces):
        if ends_lines_with_cr:
            piece = piece.replace(b"\r", b"\n")
        end = piece.rfind(b"\n") + 1
        if end:
            yield b"".join([rest, memoryview(piece)[:end]])
            rest = b""
        rest += piece[end:]
        if len(rest) > MAX_ROW_BYTES + 1:
            break
    if rest:
        yield rest + b"\n"


def split_lines(block: bytes, file: File, first_line: int) -> pa.Array:
    lines = pc.split_pattern(one_text(block), "\n").values[:-1]
    if b"\r" in block:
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
