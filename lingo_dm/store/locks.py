"""Locks on files, which the system ends when their process dies."""

import os
import weakref
from pathlib import Path
from typing import Self

import portalocker

SHARED, EXCLUSIVE = portalocker.LOCK_SH, portalocker.LOCK_EX
IF_FREE = EXCLUSIVE | portalocker.LOCK_NB


class Lock:
    """Held to the end of a `with` block, or for as long as the object lives.

    Attributes:
        is_held: False if an IF_FREE lock was not free, or if the disk has no locks. Preparing is safe
            without them, since a folder is published by one rename; work may then be done twice.
        is_taken: Whether someone else holds it.
    """

    def __init__(self, path: Path, mode: portalocker.LockFlags) -> None:
        # Lock files are never removed: a process could be about to lock the old one.
        path.parent.mkdir(parents=True, exist_ok=True)
        access = os.O_RDONLY if mode == SHARED else os.O_RDWR  # NFS wants the access that matches the lock
        file = os.fdopen(os.open(path, access | os.O_CREAT, 0o666), "rb")
        self._release = weakref.finalize(self, file.close)
        self.is_held = self.is_taken = False
        try:
            portalocker.lock(file, mode)
            self.is_held = True
        except portalocker.LockException as error:
            self.is_taken = isinstance(error, portalocker.AlreadyLocked)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._release()
