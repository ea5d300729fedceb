"""The cache of prepared folders: who may build one, how it is published, and when it may be removed."""

import os
import shutil
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import portalocker

LOCKS = "locks"
_KEY_PATTERN = "[0-9a-f]" * 32


def cache_root(cache_dir: str | os.PathLike[str] | None) -> Path:
    chosen = cache_dir or os.environ.get("LINGO_DM_CACHE") or platformdirs.user_cache_dir("lingo_dm")
    return Path(chosen).expanduser().resolve()


def _lock_path(folder: Path, purpose: str) -> Path:
    # Lock files are never removed: a process could be about to lock the old one.
    (folder.parent / LOCKS).mkdir(parents=True, exist_ok=True)
    return folder.parent / LOCKS / f"{folder.name}.{purpose}"


class Lease:
    """While it lives, `clear` leaves the folder alone. The system ends it when the process dies."""

    def __init__(self, folder: Path) -> None:
        file = os.fdopen(os.open(_lock_path(folder, "use"), os.O_RDONLY | os.O_CREAT, 0o666), "rb")
        weakref.finalize(self, file.close)
        portalocker.lock(file, portalocker.LOCK_SH)


@contextmanager
def sole_builder(folder: Path) -> Iterator[None]:
    with open(_lock_path(folder, "build"), "ab") as file:
        portalocker.lock(file, portalocker.LOCK_EX)
        yield


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """A draft that takes the folder's place, by one rename, if the block ends well."""
    _remove(folder)
    draft = folder.with_name(f"{folder.name}.{uuid.uuid4().hex}.draft")
    draft.mkdir()
    try:
        yield draft
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _remove(folder: Path) -> None:
    """Take away the folder, and the drafts of builders that were killed."""
    if folder.exists():
        folder.rename(folder.with_name(f"{folder.name}.{uuid.uuid4().hex}.draft"))
    for draft in folder.parent.glob(f"{folder.name}.*.draft"):
        shutil.rmtree(draft)


def folders(root: Path) -> list[Path]:
    """Every prepared folder, finished or not. Only names that this cache has locked count as its own."""
    known = (root / lock.stem for lock in sorted(root.glob(f"{LOCKS}/{_KEY_PATTERN}.use")))
    return [folder for folder in known if any(root.glob(f"{folder.name}*"))]


@contextmanager
def _if_unused(folder: Path) -> Iterator[bool]:
    with open(_lock_path(folder, "use"), "ab") as file:
        try:
            portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
        except portalocker.LockException:
            yield False
        else:
            yield True


def in_use(folder: Path) -> bool:
    with _if_unused(folder) as unused:
        return not unused


def clear(folder: Path) -> bool:
    """Remove the folder unless a run is using it. Says whether it did."""
    with _if_unused(folder) as unused:
        if unused:
            _remove(folder)
        return unused
