"""Files that appear whole or not at all."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from lingo_dm.core.errors import LingoError
from lingo_dm.files.locations import local_path, without_credentials


@contextmanager
def atomic_write(location: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `location` once the block has ended without an error."""
    location = os.fspath(location)
    path = local_path(location)
    try:
        with _upload(location) if path is None else _replace(path) as stream:
            yield stream
    except OSError as error:
        raise _cannot_write(location, error) from error


@contextmanager
def _replace(path: str) -> Iterator[IO[bytes]]:
    if os.path.exists(path) and not os.path.isfile(path):  # a rename would destroy a pipe or a device
        with open(path, "wb") as stream:
            yield stream
        return
    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    partial = os.path.join(folder, f".{uuid.uuid4().hex}.partial")  # hidden, so that no glob reads it
    try:
        with open(partial, "xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)


@contextmanager
def _upload(location: str) -> Iterator[IO[bytes]]:
    import fsspec

    if "::" in location or location.startswith(("http://", "https://")):
        raise _cannot_write(location, "archives and web servers are only read")
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "whole"), "wb") as stream:
            yield stream
        try:
            filesystem, path = fsspec.url_to_fs(location)
            filesystem.put_file(stream.name, path)
        except Exception as error:  # each file system has exceptions of its own
            raise _cannot_write(location, error) from error


def _cannot_write(location: str, reason: object) -> LingoError:
    message = f"{location} cannot be written ({reason}). Check the path, its permissions and the free space."
    return LingoError(without_credentials(message))


def refuse_to_overwrite(outputs: Iterable[str | os.PathLike[str]], inputs: Iterable[str]) -> None:
    """Links and other spellings of a path are seen through."""
    taken = set(map(_identity, inputs))
    for output in [os.fspath(output) for output in outputs]:
        if _identity(output) in taken:
            raise LingoError(
                f"{without_credentials(output)} is an input, and is never overwritten. Choose another name."
            )


def _identity(location: str) -> object:
    location = os.fspath(location)
    path = local_path(location)
    if path is None or not os.path.exists(path):
        return location.replace(":///", "://")
    status = os.stat(path)
    return status.st_dev, status.st_ino
