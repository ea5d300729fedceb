"""From a path, glob or URL to the files that it names."""

import glob
import os
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.files.credentials import HIDDEN, is_withheld, without_credentials
from lingo_dm.files.failures import explaining
from lingo_dm.files.file import File, is_http, split_suffixes, without_query
from lingo_dm.files.globs import in_order, local_matches

__all__ = [
    "File",
    "explaining",
    "find_files",
    "find_side",
    "is_glob",
    "local_path",
    "split_suffixes",
    "stored_files",
    "without_credentials",
    "without_repeats",
]


_MEMBER = re.compile(r"(zip|tar)://(.*?)::(.+)")
_ARCHIVE = re.compile(r"(?i)(\.\w+)?\.(zip|tgz|tar)(?:\.(?:gz|bz2|xz|zst))?$")


def local_path(location: str) -> str | None:
    """None for a remote file or a member of an archive."""
    path = re.sub(r"^(file|local):(//|(?=/))", "", location)
    if os.name == "nt":
        path = re.sub(r"^/(?=[A-Za-z]:)", "", path)  # file:///C:/data
    return None if "://" in path else os.path.expanduser(path)


def is_glob(location: str) -> bool:
    if is_http(location):
        return False
    return glob.has_magic(location) and not os.path.lexists(local_path(location) or "")


def find_files(location: str) -> list[File]:
    """The files to read, in natural order, each once. A bare archive stands for all its members."""
    return [file for (file,) in without_repeats([(file,) for file in find_side(location)])]


def find_side(location: str, language: str | None = None) -> list[File]:
    """One side of line-parallel text, in which a file may come twice, with two different partners.

    A suffix that is the language names no archive: train.tar is Tarahumara, and train.tar.tar an archive.
    """
    files = []
    for file in _named_files(location):
        archive = None if _MEMBER.fullmatch(location) else _ARCHIVE.search(without_query(file.path))
        if archive and (archive[2] != language or archive[1] == f".{language}"):
            files += _members(file, "zip" if archive[2].lower() == "zip" else "tar", "**")
        else:
            files.append(file)
    return files


def without_repeats[Files: tuple[File, ...]](groups: Sequence[Files]) -> list[Files]:
    """Each file or pair of files once, however many links lead to it, and by its own name if it can."""
    if len(groups) == 1 or len({tuple(map(_identity, group)) for group in groups}) == len(groups):
        return list(groups)
    first: dict[tuple[object, ...], Files] = {}
    repeats = []
    for group in sorted(groups, key=lambda group: any(map(_is_reached_by_link, group))):
        if (kept := first.setdefault(tuple(map(_identity, group)), group)) is not group:
            repeats.append(f"{group[0].name} is the same file as {kept[0].name}")
    more = f" So are {len(repeats) - 1} more that came twice." if len(repeats) > 1 else ""
    warnings.warn(f"{repeats[0]}, and is read once.{more}", LingoWarning, stacklevel=2)
    distinct = set(map(id, first.values()))
    return [group for group in groups if id(group) in distinct]


def _is_reached_by_link(file: File) -> bool:
    return file.filesystem is None and os.path.realpath(file.path) != os.path.abspath(file.path)


def _identity(file: File) -> object:
    with explaining(file.location):
        if file.filesystem is None:
            return local_identity(file.path)
        return file.filesystem.identity(file.path) if _MEMBER.fullmatch(file.location) else file.location


def local_identity(path: str) -> object:
    """The same for every name of one file, whether it exists yet or not."""
    with suppress(OSError, ValueError):
        if (status := os.stat(path)).st_ino:  # 0 on some network drives
            return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))


def outermost(location: str) -> str:
    """The location of the archive, if this one names its members."""
    while member := _MEMBER.fullmatch(location):
        location = member[3]
    return location


def stored_files(location: str) -> list[File]:
    """The files as they lie on a disk or server: an archive, not its members."""
    location = outermost(location)
    require_usable(location)
    with explaining(location):
        path = local_path(location)
        if path is None:
            return _remote_files(location)
        if is_glob(location):
            matches = _some(in_order(local_matches(path, _cannot_enter), path), location)
            return [_local_file(match, match) for match in matches]
        if os.path.isdir(path):
            example = os.path.join(location, "*.tsv")
            raise LingoError(f"{location} is a folder. Name its files with a glob, such as {example}.")
        return [_local_file(location, path)]


def require_usable(location: str) -> None:
    """Refuse a URL whose credentials were not saved, or would be taken for a part of the address."""
    if is_withheld(location):
        raise LingoError(
            f"{without_credentials(location)} was saved without its password and query values. "
            f"Give the full URL again, with them in place of {HIDDEN}."
        )
    url = location.split("::")[-1]
    if f"://{HIDDEN}@" in without_credentials(url) and not re.search(r"://[^/?#]*@", url):
        raise LingoError(
            f"{without_credentials(location)} has a password with /, ? or # in it. "
            "Write those as %2F, %3F and %23."
        )


def _named_files(location: str) -> list[File]:
    if member := _MEMBER.fullmatch(location):
        return [
            file for archive in _named_files(member[3]) for file in _members(archive, member[1], member[2])
        ]
    return stored_files(location)


def _local_file(location: str, path: str) -> File:
    with explaining(location):
        os.stat(path)
    return File(location, path)


def _cannot_enter(path: str, error: OSError, is_asked_for: bool) -> None:
    if is_asked_for:
        with explaining(path):
            raise error
    cause = "is a broken link" if os.path.islink(path) else f"cannot be searched ({error.strerror})"
    warnings.warn(f"{path} {cause}. Any files under it are left out.", LingoWarning, stacklevel=2)


def _remote_files(location: str) -> list[File]:
    if is_http(location):
        from lingo_dm.files.web import Web

        return [File(location, location, Web())]
    import fsspec

    filesystem, path = fsspec.url_to_fs(location)
    filesystem.invalidate_cache()
    if not is_glob(location.split("::")[-1]):
        return [File(location, path, filesystem)]
    found = [name for name, info in filesystem.glob(path, detail=True).items() if info["type"] != "directory"]
    return [
        File(filesystem.unstrip_protocol(m), m, filesystem) for m in _some(in_order(found, path), location)
    ]


def _members(file: File, kind: str, pattern: str) -> list[File]:
    from fsspec.utils import glob_translate

    from lingo_dm.files.archives import Archive

    location = f"{kind}://{pattern}::{file.location}"
    pattern = pattern.removeprefix("./").lstrip("/")
    with explaining(location):
        archive = Archive(file, kind)
        matches = (
            [pattern]
            if pattern in archive.names
            else filter(re.compile(glob_translate(pattern)).match, archive.names)
        )
    return [
        File(f"{kind}://{match}::{file.location}", match, archive)
        for match in _some(in_order(matches, pattern), location)
    ]


def _some(matches: list[str], location: str) -> list[str]:
    if not matches:
        raise LingoError(f"No file matches {without_credentials(location)}. Check the path or pattern.")
    return matches
