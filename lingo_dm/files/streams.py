"""Compression, and streams that raise where a file is not whole, instead of ending early in silence."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable
from contextlib import nullcontext
from typing import IO, Any

import pyarrow as pa

# No text ends in this many zero bytes: UTF-32, which has the most, ends a line with three.
_ZERO_ENDING = bytes(4)
# A downloader reserves a file's full size, and fills it in parts that are far longer than this.
_ZERO_GAP = bytes(512)
# Zero bytes may follow an xz stream, but as many as the smallest stream has may be a stream that is lost.
_SMALLEST_XZ = 32

# By codec, a context in which what is written reaches the stream compressed. The stream stays open.
COMPRESSORS: dict[str | None, Callable[[IO[bytes]], Any]] = {
    None: nullcontext,
    "gzip": lambda stream: gzip.GzipFile("", "wb", 6, stream, mtime=0),
    "bz2": lambda stream: bz2.BZ2File(stream, "wb"),
    "xz": lambda stream: lzma.LZMAFile(stream, "wb"),  # noqa: SIM115
    # Arrow closes what it is given, so it gets a second handle.
    "zstd": lambda stream: pa.CompressedOutputStream(open(stream.fileno(), "wb", closefd=False), "zstd"),  # noqa: SIM115
}


class _Reader(io.RawIOBase):
    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def readable(self) -> bool:
        return True


class _Text(_Reader):
    _ending = b""

    def readinto(self, buffer: Any) -> int:
        count = self.stream.readinto(buffer)
        block = memoryview(buffer).cast("B")[:count]
        self._ending = (self._ending + bytes(block[-len(_ZERO_ENDING) :]))[-len(_ZERO_ENDING) :]
        # Looking at one byte in each stretch first costs next to nothing.
        has_gap = 0 in bytes(block[:: len(_ZERO_GAP)]) and _ZERO_GAP in bytes(block)
        if has_gap or (not count and self._ending == _ZERO_ENDING):
            raise EOFError("it has zero bytes in place of text, as an unfinished download does")
        return count


class _Download(_Reader):
    def __init__(self, stream: Any, size: int) -> None:
        self.stream, self.size, self.received = stream, size, 0

    def readinto(self, buffer: Any) -> int:
        piece = self.stream.read(len(buffer))
        self.received += len(piece)
        if not piece and self.received < self.size:
            raise EOFError(f"the download ended after {self.received:,} of {self.size:,} bytes")
        memoryview(buffer).cast("B")[: len(piece)] = piece
        return len(piece)


class _Range(_Reader):
    def __init__(self, stream: Any, size: int) -> None:
        self.stream, self.left = stream, size

    def readinto(self, buffer: Any) -> int:
        count = self.stream.readinto(memoryview(buffer).cast("B")[: self.left])
        self.left -= count
        return count


class _Xz(_Reader):
    """`lzma.open` takes a damaged stream after the first for the end of the file."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.decoder = stream, lzma.LZMADecompressor()

    def readinto(self, buffer: Any) -> int:
        while True:
            packed = b""
            if self.decoder.eof:
                if not (packed := self._next_stream()):
                    return 0
                self.decoder = lzma.LZMADecompressor(lzma.FORMAT_XZ)
            elif self.decoder.needs_input and not (packed := self.stream.read(1 << 16)):
                raise EOFError("it ends within a compressed stream")
            if piece := self.decoder.decompress(packed, len(buffer)):
                memoryview(buffer).cast("B")[: len(piece)] = piece
                return len(piece)

    def _next_stream(self) -> bytes:
        packed, padding = self.decoder.unused_data, 0
        while packed := packed or self.stream.read(1 << 16):
            padding += len(packed) - len(packed := packed.lstrip(b"\0"))
            if padding >= _SMALLEST_XZ:
                raise EOFError("it has zero bytes in place of a compressed stream")
            if packed:
                break
        return packed


def checked_text(stream: IO[bytes]) -> io.BufferedReader:
    """Raises at the zero bytes that an unfinished download or a crash leaves in a file."""
    return io.BufferedReader(_Text(stream))


def byte_range(stream: IO[bytes], start: int, stop: int) -> Any:
    stream.seek(start)
    return _Range(stream, stop - start)


def checked_length(stream: Any, size: int) -> io.BufferedReader:
    """Raises if the stream ends before `size` bytes."""
    return io.BufferedReader(_Download(stream, size))


def decompressed(stream: IO[bytes], codec: str) -> IO[bytes]:
    """Every stream of a file that may be several joined with `cat`."""
    return io.BufferedReader(_Xz(stream)) if codec == "xz" else pa.CompressedInputStream(stream, codec)
