"""The cache: a folder for each finished step. Who may build one, how it is published, when it may go."""

import errno
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from lingo_dm.core.errors import LingoError
from lingo_dm.files.failures import os_reason
from lingo_dm.store import manifest
from lingo_dm.store.locks import EXCLUSIVE, IF_FREE, SHARED, Lock

Facts = dict[str, Any]  # what a step has found, in JSON's types

# A prepared folder's name has no prefix; that of an earlier step says which one it is.
_STEP_NAME = re.compile(r"([a-z]+-)?[0-9a-f]{32}")
_DRAFTS = "[0-9a-f]" * 32 + ".draft"


class Step:
    """A finished step's folder. While this object lives, `Cache.clear` leaves the folder alone."""

    def __init__(self, folder: Path, facts: Facts, lease: Lock) -> None:
        self.folder, self.name, self.facts, self._lease = folder, folder.name, facts, lease
        self.identity = folder, folder.stat().st_ino  # which differs once a damaged folder is built again


class Cache:
    def __init__(self, cache_dir: str | os.PathLike[str] | None) -> None:
        chosen = cache_dir or os.environ.get("LINGO_DM_CACHE") or platformdirs.user_cache_dir("lingo_dm")
        self.root = Path(chosen).expanduser().resolve()
        self.locks = self.root / "locks"
        self.stamps = self.locks  # also holds the last stamp of each remote file

    def open(self, name: str) -> Step | None:
        """None unless the cache has that step, whole."""
        lease = Lock(self.locks / f"{name}.use", SHARED)
        facts = manifest.read_facts(self.root / name)
        return None if facts is None else Step(self.root / name, facts, lease)

    def step(self, prefix: str, key: str | None, build: Callable[[Path], Facts]) -> Step:
        """The step with this key. If the cache lacks it, `build` fills a folder and returns its facts.

        A step with no key runs users' code. It is built every time, and named by what it wrote.
        """
        if key is None:
            with self.draft() as draft:
                name = prefix + manifest.write_manifest(draft, build(draft))
                with Lock(self.locks / f"{name}.build", EXCLUSIVE):
                    return self.open(name) or self._publish(draft, name)
        if step := self.open(name := prefix + key):
            return step
        with Lock(self.locks / f"{name}.build", EXCLUSIVE), self.draft() as draft:
            if step := self.open(name):  # another process has built it meanwhile
                return step
            manifest.write_manifest(draft, build(draft))
            return self._publish(draft, name)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A folder to work in, which is gone afterwards."""
        self.remove_abandoned_drafts()
        with Lock(self.locks / "drafts", SHARED):
            (draft := self.root / f"{uuid.uuid4().hex}.draft").mkdir()
            try:
                yield draft
            finally:
                shutil.rmtree(draft, ignore_errors=True)

    def remove_abandoned_drafts(self) -> None:
        """Those of killed runs, and those that NFS or Windows kept while a file in them was mapped."""
        with Lock(self.locks / "drafts", IF_FREE) as lock:
            for draft in self.root.glob(_DRAFTS) if lock.is_held else ():
                shutil.rmtree(draft, ignore_errors=True)

    def _publish(self, draft: Path, name: str) -> Step:
        lease, folder = Lock(self.locks / f"{name}.use", SHARED), self.root / name
        if (facts := manifest.read_facts(folder)) is None:  # without locks, another run may be first
            self._remove(name)
            facts = manifest.publish(draft, folder)
        return Step(folder, facts, lease)

    def _remove(self, name: str) -> None:
        with self.draft() as draft, suppress(FileNotFoundError):
            (self.root / name).rename(draft / name)  # at once, so that nobody opens half of it

    def names(self) -> list[str]:
        """Of every step. A folder counts as the cache's own only if it has a lock or a manifest."""
        found = {path.name.partition(".")[0] for path in self.root.glob("*")}
        return [
            name
            for name in sorted(filter(_STEP_NAME.fullmatch, found))
            if (self.locks / f"{name}.use").exists() or (self.root / name / manifest.NAME).exists()
        ]

    def in_use(self, name: str) -> bool:
        with Lock(self.locks / f"{name}.use", IF_FREE) as lock:
            return lock.is_taken

    def clear(self, name: str) -> bool:
        """Remove a step unless a run is using it. Says whether it did."""
        with Lock(self.locks / f"{name}.use", IF_FREE) as lock:
            if not lock.is_taken:
                for path in self.root.glob(f"{name}*"):  # format 1 named a draft after its folder
                    self._remove(path.name)
            return not lock.is_taken

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            remedy = "Free some space with `lingo-dm cache clear`, or set" if is_full else "Or set"
            raise LingoError(
                f"Cannot prepare the data in {self.root}. {os_reason(error)} "
                f"{remedy} cache_dir to another folder."
            ) from error
