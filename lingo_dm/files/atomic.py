"""Writing: files appear whole or not at all, and never in the place of an input."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from lingo_dm.core.errors import LingoError
from lingo_dm.files.credentials import safe_cause, without_credentials
from lingo_dm.files.failures import os_reason
from lingo_dm.files.file import is_http
from lingo_dm.files.globs import local_matches
from lingo_dm.files.locations import (
    is_glob,
    local_identity,
    local_path,
    outermost,
    require_usable,
    stored_files,
)

Location = str | os.PathLike[str]


@contextmanager
def atomic_write(location: Location) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `location` once the block has ended without an error."""
    location = os.fspath(location)
    path = local_path(location)
    try:
        with _upload(location) if path is None else _replace(path) as stream:
            yield stream
    except OSError as error:
        reason = os_reason(
            OSError(error.errno, error.strerror) if error.strerror else error
        )  # not the partial file
        raise _cannot_write(location, reason) from safe_cause(error)


@contextmanager
def _replace(path: str) -> Iterator[IO[bytes]]:
    if os.path.exists(path) and not os.path.isfile(path):  # a rename would destroy a pipe or a device
        with open(path, "wb") as stream:
            yield stream
        return
    path = os.path.realpath(path)
    if (
        os.path.exists(path) and not os.stat(path).st_mode & 0o222
    ):  # a rename would not ask, except on Windows
        raise PermissionError(errno.EACCES, "It is marked as read-only")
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

    require_usable(location)
    if "::" in location or is_http(location):
        raise _cannot_write(location, "Archives and web servers are only read.")
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "whole"), "wb") as stream:
            yield stream
        try:
            filesystem, path = fsspec.url_to_fs(location)
            filesystem.put_file(stream.name, path)
        except Exception as error:  # each file system has exceptions of its own
            cause = safe_cause(error) if without_credentials(location) == location else None
            raise _cannot_write(location, f"{type(error).__name__}: {error}") from cause


def _cannot_write(location: str, reason: str) -> LingoError:
    return LingoError(f"{without_credentials(location)} cannot be written. {without_credentials(reason)}")


def refuse_to_overwrite(outputs: Iterable[Location], inputs: Iterable[Location]) -> None:
    """Raise if an output is one of the inputs, or if two outputs are one file. Every writer calls this first.

    Files are compared, not names: globs, archives, URLs, links and `~` are resolved. An input that is missing
    is no error here.
    """
    written: dict[object, str] = {}
    for output in [os.fspath(output) for output in outputs]:
        stored = _stored(output)
        path = local_path(stored)
        if path is not None and os.path.exists(path) and not os.path.isfile(path):
            continue  # a pipe or a device holds nothing to lose
        # As `_replace` resolves it: missing/../a.tsv does not exist, but would be written to a.tsv.
        identity = _remote_identity(stored) if path is None else local_identity(os.path.realpath(path))
        if identity in written:
            names = (without_credentials(name) for name in (written[identity], output))
            raise LingoError("{} and {} are one file. Give each output its own.".format(*names))
        written[identity] = output
    # A server is asked for its files only if something is to be written to one.
    is_uploaded = any(local_path(_stored(output)) is None for output in written.values())
    for location in inputs:
        for identity in _identities(_stored(os.fspath(location)), is_uploaded):
            if identity in written:
                raise LingoError(
                    f"{without_credentials(written[identity])} is an input, and is never overwritten. "
                    "Choose another name."
                )


def _stored(location: str) -> str:
    """Where the bytes lie: the last link of a chain such as zip://a.tsv::simplecache::file://a.zip."""
    location = outermost(location)
    return location if is_http(location) or os.path.lexists(location) else location.split("::")[-1]


def _identities(location: str, with_remote: bool) -> Iterable[object]:
    path = local_path(location)
    if path is not None:
        return map(local_identity, local_matches(path, lambda *_: None) if is_glob(location) else [path])
    if with_remote and not is_http(location):
        with suppress(LingoError):
            return [(type(file.filesystem), file.path) for file in stored_files(location)]
    return []


def _remote_identity(location: str) -> object:
    import fsspec

    with suppress(ValueError, ImportError):  # writing will say what is wrong with it
        kind = fsspec.get_filesystem_class(location.partition("://")[0])
        return kind, kind._strip_protocol(location)
    return location
