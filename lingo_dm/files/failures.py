"""Messages for what goes wrong with disks, servers and codecs."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from lingo_dm.core.errors import LingoError
from lingo_dm.files.credentials import safe_cause, without_credentials

_REMEDIES = {
    errno.ENOSPC: "Make more free space, or use another disk.",
    errno.EDQUOT: "Make more free space within your quota, or use another disk.",
    errno.EFBIG: "Use a disk that takes larger files, or raise `ulimit -f`.",
    errno.EACCES: "Check the permissions, and that no other program has the file open.",
    errno.EPERM: "Check the permissions.",
    errno.EROFS: "Use a disk that can be written.",
    errno.ENOENT: "Check the path.",
    errno.ENOTDIR: "A part of the path is a file, not a folder.",
    errno.EEXIST: "A file is in the way: check the path.",
    errno.EISDIR: "Name a file, not a folder.",
    errno.ENAMETOOLONG: "Use a shorter path.",
    errno.ELOOP: "Mend the link.",
    errno.EMFILE: "Raise the limit on open files (`ulimit -n`).",
    errno.ENOMEM: "Free some memory, or raise the limit on it.",
    errno.ENOLCK: "Use a disk that has file locks.",
    errno.ESTALE: "Another machine replaced the file: run again.",
    errno.EIO: "Check the disk.",
}


class Unreachable(LingoError):
    """The server does not answer, which says nothing about the file."""


def os_reason(error: OSError) -> str:
    """The system's own words and the file, then the remedy for that cause if there is one."""
    place = f": {error.filename}" if error.filename and error.strerror else ""
    remedy = _REMEDIES.get(error.errno or 0, "")
    return without_credentials(f"{str(error.strerror or error).rstrip('.')}{place}. {remedy}".strip())


@contextmanager
def explaining(location: str) -> Iterator[None]:
    """Whatever fails while `location` is read becomes a LingoError that shows no credential."""
    try:
        yield
    except LingoError, MemoryError, Warning:
        raise
    except Exception as error:  # each file system, codec and parser has exceptions of its own
        name = without_credentials(location)
        # A library may quote a secret by itself, where nothing marks it as one.
        cause = safe_cause(error) if name == location else None
        kind = Unreachable if _is_network_failure(error) else LingoError
        raise kind(f"{name} {without_credentials(_what_happened(location, error))}") from cause


def _is_network_failure(error: BaseException | None) -> bool:
    # Storage libraries wrap these in classes of their own, such as botocore's EndpointConnectionError.
    names = [kind.__name__ for kind in type(error).__mro__]
    if any(re.search(r"Connect|Timeout|ServiceRequest|gaierror", name) for name in names):
        return True
    return error is not None and _is_network_failure(error.__cause__)


def _what_happened(location: str, error: Exception) -> str:
    reason = str(error) or type(error).__name__
    if _is_network_failure(error):
        return f"cannot be reached ({reason}). Check the URL and the network, or try again later."
    if isinstance(error, FileNotFoundError):
        if os.path.islink(location):
            return f"is a broken link to {os.readlink(location)}. Mend or remove the link."
        hint = " To fill in {lang}, set src_lang and tgt_lang."
        is_unfilled = re.search(r"\b(src|tgt)\b", os.path.basename(location))
        return f"was not found. Check the path or URL.{hint if is_unfilled else ''}"
    if isinstance(error, OSError) and error.errno in _REMEDIES:
        return f"cannot be read. {os_reason(error)}"
    if isinstance(error, PermissionError):
        return f"cannot be read ({reason}). Check the credentials, which may have expired."
    if isinstance(error, ImportError):
        return f"cannot be read without another package ({reason})."
    return (
        f"cannot be read ({reason}). "
        "Check that it is complete, not cut short or damaged, and in the format that its name says."
    )
