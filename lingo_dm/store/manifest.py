"""The file that vouches for a step's folder: what the step found, and each other file's checksum."""

import hashlib
import json
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

FORMAT_VERSION = 2
NAME = "manifest.json"
_ALWAYS_CHECKED = 64 << 20  # bytes of a folder, which take about 15 ms


def write_manifest(folder: Path, facts: dict[str, Any]) -> str:
    """Returns a digest of the folder's whole content."""
    for path in folder.glob("*.partial"):  # of a worker that died
        path.unlink()
    files = {path.name: (path.stat().st_size, _checksum(path)) for path in sorted(folder.iterdir())}
    content = json.dumps({"format": FORMAT_VERSION, "facts": facts, "files": files})
    sealed = xxhash.xxh3_128_hexdigest(content.encode())
    (folder / NAME).write_text(f'{{"checksum": "{sealed}", {content[1:]}', "utf-8")
    return sealed


def read_facts(folder: Path) -> dict[str, Any] | None:
    """None unless the folder is whole.

    Small files are read through every time. A large one is read again only if it has been written to
    since the manifest's time, which its change time shows and no tool can put back.
    """
    try:
        manifest = json.loads((folder / NAME).read_bytes())
        if manifest.pop("checksum") != xxhash.xxh3_128_hexdigest(json.dumps(manifest).encode()):
            return None
        checked_at, total, rechecked = (folder / NAME).stat().st_mtime_ns, 0, False
        for name, (size, checksum) in sorted(manifest["files"].items(), key=lambda file: file[1]):
            status, total = (folder / name).stat(), total + size
            is_newer = max(status.st_ctime_ns, status.st_mtime_ns) > checked_at
            if status.st_size != size:
                return None
            if (is_newer or total <= _ALWAYS_CHECKED) and _checksum(folder / name) != checksum:
                return None
            rechecked |= is_newer
    except FileNotFoundError, ValueError, KeyError, AttributeError:
        return None
    if rechecked:  # as after a copy of the cache
        _vouch(folder, None)
    return manifest["facts"]


def publish(draft: Path, folder: Path) -> dict[str, Any]:
    """Rename a draft that has its manifest, and return its facts. It does not wait for the disk.

    Until a thread has synced the files, the manifest is dated 1970. So after a power cut they are all read.
    """
    facts, written = json.loads((draft / NAME).read_bytes())["facts"], (draft / NAME).stat().st_mtime_ns
    try:
        os.utime(draft / NAME, ns=(0, 0))
    except OSError:  # some mounts let only their owner set a time
        _vouch(draft, None)
    draft.rename(folder)
    threading.Thread(target=_vouch, args=(folder, written)).start()
    return facts


def _vouch(folder: Path, time: int | None) -> None:
    """Date the manifest, by default now, once the files are on the disk."""
    with suppress(OSError):  # the cache may be read-only, or cleared meanwhile
        for path in folder.iterdir():
            with open(
                path, "rb+" if os.name == "nt" else "rb"
            ) as file:  # Windows syncs only what it may write
                os.fsync(file.fileno())
        os.utime(folder / NAME, **({"ns": (time, time)} if time else {}))  # type: ignore[arg-type]


def _checksum(path: Path) -> str:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
