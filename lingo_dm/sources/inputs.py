"""Which files a custom source reads: those that its values name, checked against those that it opens."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from lingo_dm.core.errors import LingoError

Item = TypeVar("Item")

# What a run itself writes, often beside the data. A prepared folder is named by 32 hex digits.
_OUTPUT_FOLDER = re.compile(r"\..*|__pycache__|lightning_logs|checkpoints|wandb|locks|[0-9a-f]{32}(\..*)?")
_SYSTEM_FOLDERS = tuple(
    os.path.join(p, "") for p in (sys.prefix, sys.base_prefix, "/dev", "/etc", "/proc", "/sys")
)
_MAX_FILES = 200_000
_opened: ContextVar[set[str] | None] = ContextVar("opened", default=None)


def is_spelt_as_path(text: str) -> bool:
    return re.search(r"[\w*}][./][\w*{]", text) is not None


def files_at(path: str) -> Iterable[str]:
    """A file, a folder's files, the matches of a glob or template, or the files that a prefix begins."""
    if not 0 < len(path) < 1024 or re.search(r"[\0\n]|://", path) or not path.strip("/"):
        return []
    path = os.path.expanduser(path)
    if os.path.isfile(path):
        return [path]
    if os.path.isdir(path):
        return _folder_files(path)
    pattern = re.sub(r"\{\w*\}|%s", "*", path)
    if not glob.has_magic(pattern):
        return filter(os.path.isfile, glob.glob(f"{pattern}.*")) if "/" in path.rstrip("/") else []
    if not is_spelt_as_path(path) or re.match(r"/?\*+/", pattern):  # relative to a folder that is not known
        return []
    return filter(os.path.isfile, glob.glob(pattern, recursive=True))


def _folder_files(folder: str) -> list[str]:
    files: list[str] = []
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names:
            folders.clear()
        folders[:] = [name for name in folders if not _OUTPUT_FOLDER.fullmatch(name)]
        files += filter(os.path.isfile, (os.path.join(parent, name) for name in names if name[0] != "."))
        if len(files) > _MAX_FILES:
            raise LingoError(
                f"{folder} holds over {_MAX_FILES:,} files. Override paths() to name the inputs."
            )
    return files


def watching(items: Iterator[Item], opened: set[str]) -> Iterator[Item]:
    """Add to `opened` each data file that Python opens for reading while it makes an item."""
    _install_hook()
    context = copy_context()
    context.run(_opened.set, opened)
    while (item := context.run(next, items, None)) is not None:
        yield item


@cache
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or (opened := _opened.get()) is None or isinstance(arguments[0], int):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        is_read = not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        is_code = path.endswith(".py") or "__pycache__" in path or "-packages" in path
        if is_read and not is_code and not path.startswith(_SYSTEM_FOLDERS):
            opened.add(path)

    sys.addaudithook(hook)
