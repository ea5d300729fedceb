"""Stamps: short strings that change when a file's content does, from which cache keys are made."""

import os
import stat
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

import xxhash

from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.files.atomic import atomic_write
from lingo_dm.files.failures import Unreachable, explaining
from lingo_dm.files.file import File, is_http
from lingo_dm.files.locations import local_path, outermost, stored_files

Folder = str | os.PathLike[str] | None

_HASH_BUDGET = 64 << 20  # bytes of local files, which take about 20 ms
# What web servers and fsspec's file systems call the facts that change with a file.
_VALIDATORS = (
    *("etag", "content-md5", "md5hash", "crc32c", "generation", "blob_id"),
    *("last-modified", "lastmodified", "last_modified", "mtime", "modify"),
)


def digest(*parts: object) -> str:
    """Of values whose repr is the same in every process."""
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())


def stamp_paths(paths: Iterable[str], memory: Folder = None) -> str:
    """One stamp for all the files at these locations.

    Args:
        paths: Paths, globs or URLs.
        memory: A folder in which to keep the last stamp of each remote location, to stand in for it while
            its server cannot be reached. It holds only hashes.
    """
    local: list[File] = []
    remote = []
    for location in (outermost(os.fspath(path)) for path in paths):
        if local_path(location) is None:
            remote.append(_remembered(location, memory, partial(_stamp_remote, location)))
        else:
            local += stored_files(location)
    return digest(stamp_files(local), remote)


def _stamp_remote(location: str) -> str:
    return stamp_files(stored_files(location))


def stamp_files(files: Iterable[File], memory: Folder = None) -> str:
    """By content while that is cheap, so that a fresh copy or checkout prepares nothing again."""
    stamps, budget = [], _HASH_BUDGET
    for file in files:
        with explaining(file.location):
            if file.filesystem is not None:
                stamp = _remembered(f"file {file.location}", memory, partial(_remote, file))
            elif not stat.S_ISREG((status := os.stat(file.path)).st_mode):
                raise LingoError(
                    f"{file.name} is not a regular file, and cannot be read twice. Save it as one."
                )
            elif status.st_size <= budget:
                with open(file.path, "rb", buffering=0) as stream:
                    stamp, budget = _content(stream)[0], budget - status.st_size
            else:  # no edit can put ctime back
                stamp = digest(
                    os.path.realpath(file.path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
                )
        stamps.append((file.location, stamp))  # in full: URLs that differ in a query value are two files
    return digest(stamps)


def _content(stream: IO[bytes]) -> tuple[str, int]:
    state, size = xxhash.xxh3_128(), 0
    while piece := stream.read(1 << 16):
        state.update(piece)
        size += len(piece)
    return state.hexdigest(), size


def _remote(file: File) -> str:
    """An ETag or the like counts only beside a size, without which a download may be cut short unnoticed."""
    with explaining(file.location):
        info = {key.lower(): value for key, value in file.filesystem.info(file.path).items()}
    found = [(key, str(info[key])) for key in _VALIDATORS if info.get(key)]
    if found and info.get("size"):
        return digest(info["size"], found)
    with file.open_raw() as stream:
        stamp, size = _content(stream)
    if is_http(file.location):
        file.filesystem.expect(file.path, size)
    return stamp


def _remembered(name: str, memory: Folder, take_stamp: Callable[[], str]) -> str:
    if memory is None:
        return take_stamp()
    path, last = Path(memory, digest(name)), None
    with suppress(OSError, UnicodeError):
        last = path.read_text("ascii")
    try:
        stamp = take_stamp()
    except Unreachable as error:
        if not last:
            raise
        message = f"{error} Until then, what the cache holds of it is used, which may be out of date."
        warnings.warn(message, LingoWarning, stacklevel=2)
        return last
    if stamp != last:
        with suppress(LingoError), atomic_write(path) as file:  # a cache that is only read still serves
            file.write(stamp.encode())
    return stamp
