"""From a path, glob or URL to the files that it names, and from a file to its bytes."""

import glob
import lzma
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from lingo_dm.core.errors import LingoError

CODECS = {".gz": "gzip", ".tgz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd"}
SECRET_NAME = re.compile(
    r"(?i)(?<![a-z])(?<!bos_|eos_|pad_|unk_)"
    r"(token|secret|passw(or)?d|pwd|sig(nature)?|credentials?|auth(orization)?|(api|access)[-_]?key(id)?)"
    r"(?![a-z])"
)
_MEMBER = re.compile(r"(zip|tar)://(.*?)::(.+)")
_ARCHIVE = re.compile(r"(?i)\.(?:(zip)|tgz|tar(?:\.(?:gz|bz2|xz|zst))?)$")
_COMPANIONS = (".", "~$", "__MACOSX")  # what macOS, Office and editors leave beside a file


@dataclass(frozen=True)
class File:
    location: str
    path: str  # within `filesystem`
    filesystem: Any = None  # None for a local file, which then needs no import of fsspec

    @property
    def name(self) -> str:
        return without_credentials(self.location)

    @property
    def codec(self) -> str | None:
        return split_suffixes(self.path)[1]

    @contextmanager
    def open_raw(self) -> Iterator[IO[bytes]]:
        with explaining(self.location):
            if self.filesystem is None:
                with open(self.path, "rb") as stream:
                    yield stream
            else:
                # Streaming asks for no byte ranges, which many web servers do not offer.
                options = {"block_size": 0} if _is_http(self.path) else {}
                with self.filesystem.open(self.path, "rb", **options) as stream:
                    yield stream

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The decompressed bytes. Whatever fails while they are read becomes a LingoError."""
        with self.open_raw() as raw, ExitStack() as stack:
            if self.codec == "xz":
                yield stack.enter_context(lzma.open(raw))
            elif self.codec:
                yield stack.enter_context(pa.CompressedInputStream(raw, self.codec))
            else:
                yield raw

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        """A local path to the decompressed bytes, for formats that are not read from front to back."""
        if self.filesystem is None and not self.codec:
            with explaining(self.location):
                yield self.path
            return
        with self.open() as stream, tempfile.TemporaryDirectory() as folder:
            with open(os.path.join(folder, "copy"), "wb") as copy:
                shutil.copyfileobj(stream, copy, 1 << 20)
            yield copy.name


@contextmanager
def explaining(location: str) -> Iterator[None]:
    try:
        yield
    except (LingoError, MemoryError, Warning):
        raise
    except Exception as error:  # each file system, codec and parser has exceptions of its own
        reason = error.__cause__ or error
        if isinstance(error, FileNotFoundError):
            detail = f" ({reason})" if error.__cause__ else ""
            message = f"{location} was not found{detail}. Check the path or URL."
            if re.search(r"\b(src|tgt)\b", os.path.basename(location)):
                message += " To fill in {lang}, set src_lang and tgt_lang."
        else:
            message = (
                f"{location} cannot be read ({str(reason) or type(reason).__name__}). "
                "Check that it is complete, not cut short or damaged, and in the format that its name says."
            )
        raise LingoError(without_credentials(message)) from error


def without_credentials(text: str) -> str:
    if "://" not in text:
        return text
    text = re.sub(r"(?<=://)[^/\s]+@", "", text)
    return re.sub(
        r"(?<=[?&])([^=&\s]+)=[^&\s']*",
        lambda field: f"{field[1]}=hidden" if field[1] == "key" or SECRET_NAME.search(field[1]) else field[0],
        text,
    )


def split_suffixes(path: str) -> tuple[str, str | None]:
    """The suffix that names the format, and the codec: ("tsv", "gzip") for a.tsv.gz."""
    stem, suffix = os.path.splitext(_without_query(path).lower())
    codec = CODECS.get(suffix)
    return (os.path.splitext(stem)[1] if codec else suffix)[1:], codec


def local_path(location: str) -> str | None:
    path = location.removeprefix("file://")
    return None if "://" in path else os.path.expanduser(path)


def is_glob(location: str) -> bool:
    if _is_http(location):
        return False
    return glob.has_magic(location) and not os.path.exists(local_path(location) or "")


def stored_files(location: str) -> list[File]:
    """The files as they lie on a disk or server: an archive, not its members."""
    if member := _MEMBER.fullmatch(location):
        return stored_files(member[3])
    with explaining(location):
        path = local_path(location)
        if path is None:
            return _remote_files(location)
        if is_glob(location):
            matches = [match for match in glob.glob(path, recursive=True) if os.path.isfile(match)]
            return [File(match, match) for match in _in_order(matches, path, location)]
        if os.path.isdir(path):
            example = os.path.join(location, "*.tsv")
            raise LingoError(f"{location} is a folder. Name its files with a glob, such as {example}.")
        os.stat(path)
        return [File(location, path)]


def find_files(location: str) -> list[File]:
    """The files to read, in natural order. A bare archive stands for all its members."""
    member = _MEMBER.fullmatch(location)
    files = []
    for file in stored_files(location):
        if member:
            files += _members(file, member[1], member[2])
        elif archive := _ARCHIVE.search(_without_query(file.path)):
            files += _members(file, "zip" if archive[1] else "tar", "**")
        else:
            files.append(file)
    return files


def _remote_files(location: str) -> list[File]:
    import fsspec

    options = {}
    if _is_http(location):
        from aiohttp import ClientTimeout

        # By default any download is cut off after five minutes, and no proxy is used.
        options["client_kwargs"] = {
            "timeout": ClientTimeout(sock_connect=30, sock_read=120),
            "trust_env": True,
        }
    filesystem, path = fsspec.url_to_fs(location, **options)
    filesystem.invalidate_cache()
    if not is_glob(location.split("::")[-1]):
        return [File(location, path, filesystem)]
    matches = [name for name, info in filesystem.glob(path, detail=True).items() if info["type"] == "file"]
    return [File(filesystem.unstrip_protocol(m), m, filesystem) for m in _in_order(matches, path, location)]


def _members(archive: File, kind: str, pattern: str) -> list[File]:
    import fsspec

    location = f"{kind}://{pattern}::{archive.location}"
    with explaining(location):
        stored: Any = os.path.abspath(archive.path)
        if archive.filesystem is not None or archive.codec:
            # Members are read out of order, which neither a download nor a compressed stream allows.
            stored = tempfile.NamedTemporaryFile()  # noqa: SIM115 (it lives as long as the file system)
            with archive.open() as stream:
                shutil.copyfileobj(stream, stored, 1 << 20)
            stored.seek(0)
        filesystem = fsspec.filesystem(kind, fo=stored, skip_instance_cache=True)
        names = {name.removeprefix("./"): name for name in filesystem.find("")}
    pattern = pattern.removeprefix("./").lstrip("/")
    matches = (
        [pattern]
        if pattern in names
        else filter(re.compile(fsspec.utils.glob_translate(pattern)).match, names)
    )
    return [
        File(f"{kind}://{match}::{archive.location}", names[match], filesystem)
        for match in _in_order(list(matches), pattern, location)
    ]


def _in_order(matches: list[str], pattern: str, location: str) -> list[str]:
    """Without hidden companions, and with part2 before part10."""
    spelt_out = PurePosixPath(pattern).parts
    visible = [
        match
        for match in matches
        if not any(
            part.startswith(_COMPANIONS) and part not in spelt_out for part in match.split("/") if part != "."
        )
    ]
    if not visible:
        raise LingoError(f"No file matches {without_credentials(location)}. Check the path or pattern.")
    return sorted(visible, key=lambda match: (re.sub(r"\d+", lambda n: n[0].zfill(20), match), match))


def _is_http(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def _without_query(path: str) -> str:
    return path.partition("?")[0] if _is_http(path) else path
