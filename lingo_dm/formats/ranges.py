"""Cutting two large line-parallel files at the same lines, so that each range can be read on its own."""

import codecs
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from lingo_dm.core.rows import Chunk
from lingo_dm.files.file import File
from lingo_dm.files.streams import byte_range, checked_text
from lingo_dm.formats.charsets import encoding_error
from lingo_dm.formats.lines import file_lines, is_verbatim, lines_of, verbatim_blocks
from lingo_dm.formats.markup import has_markup
from lingo_dm.formats.options import CHUNK_BYTES, ReadOptions
from lingo_dm.formats.parallel import paired

_BLOCK = 1 << 18  # bytes whose lines are counted together; they stay in the processor's cache


class LineCounts(NamedTuple):
    ended: np.ndarray  # the lines that end before each block, and before the end of the file
    lines: int
    size: int


class Place(NamedTuple):
    """The start of a line: after so many LFs from this byte."""

    byte: int
    skip: int


class Range(NamedTuple):
    first_line: int
    starts: tuple[Place, ...]  # in each file
    stops: tuple[Place, ...]


def count_file_lines(file: File, options: ReadOptions, is_plain: bool) -> LineCounts | None:
    """None for a file that has to be read from its start: one in another encoding, or with markup."""
    if file.codec or options.further or not is_verbatim(file, options):
        return None
    if (first := next(file_lines(file, options), None)) is None or (not is_plain and has_markup(file, first)):
        return None
    block, counts, is_open = np.empty(_BLOCK, np.uint8), [0], False
    with file.open_raw() as stream:
        while size := stream.readinto(block):  # type: ignore[attr-defined]
            counts.append(int(np.count_nonzero(block[:size] == ord("\n"))))
            is_open = bool(block[size - 1] != ord("\n"))
        return LineCounts(np.cumsum(counts), sum(counts) + is_open, stream.tell())


def cut_into_ranges(files: Sequence[LineCounts], count: int) -> list[Range]:
    """About so many, of like size. The last runs to the end of both files, and has a line of each."""
    lines = np.linspace(0, min(file.lines for file in files) - 1, 16 * count + 1).astype(np.int64)
    sizes = sum(np.interp(lines, file.ended, np.arange(len(file.ended)) * _BLOCK) for file in files)
    firsts = np.unique(lines[np.searchsorted(sizes, np.arange(count) / count * np.max(sizes))]).tolist()
    places = [tuple(_place(file, first) for file in files) for first in firsts]
    places.append(tuple(Place(file.size, 0) for file in files))
    return [Range(first + 1, *ends) for first, ends in zip(firsts, pairwise(places), strict=True)]


def _place(file: LineCounts, lines_before: int) -> Place:
    block = max(0, int(np.searchsorted(file.ended, lines_before)) - 1)
    return Place(block * _BLOCK, lines_before - int(file.ended[block]))


def read_range(files: Sequence[File], own: Range) -> Iterator[Chunk]:
    src, tgt = (
        lines_of(_blocks(file, start, stop), file, own.first_line)
        for file, start, stop in zip(files, own.starts, own.stops, strict=True)
    )
    return paired(files[0], files[1], src, tgt, own.first_line)


def _blocks(file: File, first: Place, last: Place) -> Iterator[memoryview]:
    with file.open_raw() as raw:
        start, stop = _byte_of(raw, first), _byte_of(raw, last)
        stream = checked_text(byte_range(raw, start, stop))
        if not start and stream.peek().startswith(codecs.BOM_UTF8):
            stream.read(3)
        try:
            yield from verbatim_blocks(stream, min(stop - start, 4 * CHUNK_BYTES))  # usually one
        except UnicodeError as error:
            raise encoding_error(file, "utf-8") from error


def _byte_of(stream: IO[bytes], place: Place) -> int:
    if not place.skip:
        return place.byte
    stream.seek(place.byte)
    ends = np.flatnonzero(np.frombuffer(stream.read(_BLOCK), np.uint8) == ord("\n"))
    if len(ends) < place.skip:
        raise EOFError("it has changed while it was being read")
    return place.byte + int(ends[place.skip - 1]) + 1
