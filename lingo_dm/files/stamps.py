"""Short strings that change when a file's content does."""

import os
from collections.abc import Iterable

import xxhash

from lingo_dm.core.errors import LingoError
from lingo_dm.files.locations import File, explaining, stored_files

_HASH_BUDGET = 64 << 20  # bytes of local files, which take about 20 ms
_VALIDATORS = ("etag", "content-md5", "md5hash", "crc32c", "generation", "blob_id", "lastmodified", "mtime")


def digest(*parts: object) -> str:
    """Of values whose repr is the same in every process."""
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())


def stamp_paths(paths: Iterable[str]) -> str:
    return stamp_files(file for path in paths for file in stored_files(os.fspath(path)))


def stamp_files(files: Iterable[File]) -> str:
    """By content while that is cheap, so that a fresh copy or checkout prepares nothing again."""
    stamps, budget = [], _HASH_BUDGET
    for file in files:
        with explaining(file.location):
            if file.filesystem is not None:
                stamp = _validators(file) or _content(file)
            elif not os.path.isfile(file.path):
                raise LingoError(
                    f"{file.name} is not a regular file, and cannot be read twice. Save it as one."
                )
            elif (status := os.stat(file.path)).st_size <= budget:
                stamp, budget = _content(file), budget - status.st_size
            else:  # no edit can put ctime back
                stamp = digest(
                    os.path.realpath(file.path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
                )
        stamps.append((file.name, stamp))
    return digest(stamps)


def _content(file: File) -> str:
    state = xxhash.xxh3_128()
    with file.open_raw() as stream:
        while piece := stream.read(1 << 18):
            state.update(piece)
    return state.hexdigest()


def _validators(file: File) -> str | None:
    info = {key.lower(): value for key, value in file.filesystem.info(file.path).items()}
    found = [(key, str(info[key])) for key in _VALIDATORS if info.get(key)]
    return digest(info.get("size"), found) if found else None
