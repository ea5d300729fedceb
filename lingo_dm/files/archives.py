"""The members of zip and tar archives."""

import posixpath
import re
import tarfile
import weakref
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from lingo_dm.files.file import File

# A tar ends with two blocks of zeros, and is then filled up to a whole record.
_LONGEST_TAR_ENDING = 2 * tarfile.BLOCKSIZE + tarfile.RECORDSIZE


class Archive:
    """Members are read out of order, so a remote or compressed archive is first copied to the disk."""

    def __init__(self, file: File, kind: str) -> None:
        with ExitStack() as resources:
            self._path = resources.enter_context(file.on_disk())
            self._zip = resources.enter_context(zipfile.ZipFile(self._path)) if kind == "zip" else None
            self._members = _zip_members(self._zip) if self._zip else _tar_members(self._path)
            weakref.finalize(self, resources.pop_all().close)
        self.names = list(self._members)

    def identity(self, name: str) -> object:
        """The same for a member and a link to it."""
        return id(self._member(name))

    @contextmanager
    def open(self, name: str, mode: str = "rb") -> Iterator[Any]:
        member = self._member(name)
        with ExitStack() as stack:
            if self._zip:
                yield stack.enter_context(self._zip.open(member))
            else:  # a handle of its own, since threads read members side by side
                yield stack.enter_context(tarfile.open(self._path)).extractfile(member)

    def _member(self, name: str) -> Any:
        if isinstance(member := self._members[name], str):
            raise ValueError(member)
        return member


def _plain_name(name: str) -> str:
    return re.sub(r"^(\.?/)+", "", re.sub("/+", "/", name))


def _zip_members(archive: zipfile.ZipFile) -> dict[str, Any]:
    """By name, each member or why it cannot be read."""
    files = [member for member in archive.infolist() if not member.is_dir()]
    counts = Counter(member.filename for member in files)
    return {
        _plain_name(member.filename): member if counts[member.filename] == 1 else "two members have this name"
        for member in files
    }


def _tar_members(path: str) -> dict[str, Any]:
    """Of members with one name the last counts, as when tar unpacks an archive that it has updated."""
    members: dict[str, Any] = {}
    with tarfile.open(path) as archive:
        for member in archive.getmembers():
            members[_plain_name(member.name)] = member
        # tarfile takes any header that is cut or damaged for the end of the archive.
        stream: Any = archive.fileobj
        stream.seek(archive.offset)
        ending = stream.read(_LONGEST_TAR_ENDING + 1)
        if any(ending) or not tarfile.BLOCKSIZE <= len(ending) <= _LONGEST_TAR_ENDING:
            raise EOFError(f"its list of members breaks off at byte {archive.offset:,}")
    targets = {name: _followed(member, members) for name, member in members.items()}
    return {name: target for name, target in targets.items() if isinstance(target, str) or target.isfile()}


def _followed(member: tarfile.TarInfo, members: dict[str, tarfile.TarInfo]) -> tarfile.TarInfo | str:
    for _ in range(40):  # as many links in a row as Linux follows
        if not (member.issym() or member.islnk()):
            return member
        folder = posixpath.dirname(member.name) if member.issym() else ""
        target = _plain_name(posixpath.normpath(posixpath.join(folder, member.linkname)))
        if target not in members:
            break
        member = members[target]
    return f"it is a broken link to {member.linkname}"
