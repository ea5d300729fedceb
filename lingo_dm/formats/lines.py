"""From bytes to valid UTF-8, and from that to lines. Every text format is read through here."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import byte_lengths, one_text, strings, text_bytes
from lingo_dm.core.errors import LingoError
from lingo_dm.files.locations import File
from lingo_dm.formats.charsets import encoding_error, encoding_of
from lingo_dm.formats.options import CHUNK_BYTES, MAX_ROW_BYTES, ReadOptions, too_long

BOM = "\ufeff"
_LONE_CR = re.compile(r"\r(?![\r\n\t])")  # `paste` leaves the CR of a CRLF file before a tab


@contextmanager
def _open(file: File, options: ReadOptions) -> Iterator[tuple[io.BufferedReader, str]]:
    """The bytes, and their encoding. A UnicodeError within the block is traced to its line."""
    raw: Any
    with file.open() as raw:
        stream = io.BufferedReader(raw, 1 << 16)
        encoding = encoding_of(file, stream.peek(), options)
        if stream.peek().startswith(codecs.BOM_UTF8):
            stream.read(3)
        try:
            yield stream, encoding
        except UnicodeError as error:
            raise encoding_error(file, encoding) from error


def text_pieces(file: File, options: ReadOptions, size: int) -> Iterator[str]:
    """For formats whose records do not end with the line."""
    with _open(file, options) as (stream, encoding):
        text = io.TextIOWrapper(stream, encoding, newline="\n")
        yield from iter(lambda: text.read(size), "")


def line_blocks(file: File, options: ReadOptions) -> Iterator[memoryview]:
    """Runs of whole lines, each ending in LF. A line past the limit is cut, for the caller to refuse."""
    with _open(file, options) as (stream, encoding):
        with_cr = ends_lines_with_cr(stream.peek().decode(encoding, "ignore"))
        if encoding == "utf-8" and not with_cr:
            yield from verbatim_blocks(stream, CHUNK_BYTES)
        else:
            text = io.TextIOWrapper(stream, encoding, newline=None if with_cr else "\n")
            while block := text.read(CHUNK_BYTES) + text.readline(MAX_ROW_BYTES + 2):
                yield _ended(memoryview(block.encode()))


def is_verbatim(file: File, options: ReadOptions) -> bool:
    """Whether its bytes are its lines as they stand: UTF-8, with an LF after each."""
    with _open(file, options) as (stream, encoding):
        return encoding == "utf-8" and not ends_lines_with_cr(stream.peek().decode(encoding, "ignore"))


def _ended(block: memoryview) -> memoryview:
    if block[-1:] == b"\0":
        raise EOFError("it ends in zero bytes, as an unfinished download does")
    return block if block[-1:] == b"\n" else memoryview(bytes(block) + b"\n")


def ends_lines_with_cr(start: str) -> bool:
    """As Excel's "Macintosh" formats do. A tool may have added an LF or two; a stray CR is text."""
    if not _LONE_CR.search(start):
        return False
    start = re.sub(r'(^|[\r\n\t,;])"[^"]*(?:""[^"]*)*"(?=[\r\n\t,;])', r"\1-", start)
    return len(_LONE_CR.findall(start.rstrip("\r\n"))) > 2 * start.removesuffix("\n").count("\n")


def verbatim_blocks(stream: io.BufferedReader, size: int) -> Iterator[memoryview]:
    """`line_blocks` of about this size, from UTF-8."""
    while stream.peek(1):
        # Arrow's pool hands the same pages out again, where `read` would fault in new ones each time.
        block = memoryview(pa.allocate_buffer(size + MAX_ROW_BYTES + 8)).cast("B")
        count = stream.readinto(block[:size])
        rest = stream.readline(MAX_ROW_BYTES + 8)
        if len(rest) == MAX_ROW_BYTES + 8:
            rest = re.sub(rb"[\xc0-\xff][\x80-\xbf]*\Z", b"", rest)  # not in the middle of a character
        block[count : count + len(rest)] = rest
        try:
            one_text(block := block[: count + len(rest)]).validate(full=True)  # far faster than `decode`
        except pa.ArrowInvalid as error:
            raise UnicodeError from error
        yield _ended(block)


def require_short(lines: pa.Array, file: File, first_line: int, line_end: int = 0) -> None:
    is_too_long = byte_lengths(lines) > MAX_ROW_BYTES + line_end
    if is_too_long.any():
        raise too_long(file.name, first_line + int(is_too_long.argmax()))


def split_lines(block: memoryview, file: File, first_line: int) -> pa.Array:
    lines = pc.split_pattern(one_text(block), "\n").values[:-1]
    if pc.ends_with(lines, "\r").true_count:
        lines = pc.ascii_rtrim(lines, "\r")
    if pc.starts_with(lines, BOM).true_count:  # where files were joined with `cat`
        lines = pc.replace_substring_regex(lines, f"^{BOM}", "")
    require_short(lines, file, first_line)
    return lines


def file_lines(file: File, options: ReadOptions) -> Iterator[pa.Array]:
    return lines_of(line_blocks(file, options), file, 1)


def lines_of(blocks: Iterable[memoryview], file: File, line: int) -> Iterator[pa.Array]:
    """`line` is the number of the first."""
    for block in blocks:
        lines = split_lines(block, file, line)
        line += len(lines)
        yield lines


def numbered_lines(file: File, options: ReadOptions) -> Iterator[tuple[int, str]]:
    """Each line's number and its text, for readers that parse in Python."""
    return enumerate(chain.from_iterable(lines.to_pylist() for lines in file_lines(file, options)), 1)


def as_mask(flags: pa.Array) -> np.ndarray:
    """Booleans without nulls. `to_numpy` would import pandas."""
    return np.frombuffer(flags.cast(pa.uint8()).buffers()[1], bool, len(flags))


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
