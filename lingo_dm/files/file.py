"""From a file to its bytes."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from lingo_dm.files.credentials import without_credentials
from lingo_dm.files.failures import explaining
from lingo_dm.files.streams import checked_text, decompressed

CODECS = {".gz": "gzip", ".tgz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd"}


@dataclass(frozen=True)
class File:
    """A file on a disk, on a server or in an archive. Whatever fails while it is open is a LingoError."""

    location: str
    path: str  # within `filesystem`
    filesystem: Any = None  # fsspec's, `Web` or `Archive`; None for a local file

    def __repr__(self) -> str:
        return f"File({self.name!r})"

    @cached_property
    def name(self) -> str:
        """The location as it may be shown."""
        return without_credentials(self.location)

    @property
    def codec(self) -> str | None:
        return split_suffixes(self.path)[1]

    @contextmanager
    def open_raw(self) -> Iterator[IO[bytes]]:
        """The bytes as they are stored."""
        open_file: Any = self.filesystem.open if self.filesystem else open
        with explaining(self.location), open_file(self.path, "rb") as stream:
            yield stream

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The decompressed bytes of a text format, to be read from front to back."""
        with self._decompressed() as stream:
            yield checked_text(stream)

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        """A local path to the decompressed bytes, for binary formats."""
        with explaining(self.location), ExitStack() as stack:
            if self.filesystem is None and not self.codec:
                yield self.path
                return
            path = os.path.join(
                stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)), "copy"
            )
            with self._decompressed() as stream, open(path, "wb") as copy:
                shutil.copyfileobj(stream, copy, 1 << 20)
            yield path

    @contextmanager
    def _decompressed(self) -> Iterator[IO[bytes]]:
        with self.open_raw() as raw, closing(decompressed(raw, self.codec) if self.codec else raw) as stream:
            yield stream


def split_suffixes(path: str) -> tuple[str, str | None]:
    """The suffix that names the format, and the codec: ("tsv", "gzip") for a.tsv.gz."""
    stem, suffix = os.path.splitext(without_query(path).lower())
    codec = CODECS.get(suffix)
    return (os.path.splitext(stem)[1] if codec else suffix)[1:], codec


def is_http(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def without_query(path: str) -> str:
    return path.partition("?")[0].partition("#")[0] if is_http(path) else path
