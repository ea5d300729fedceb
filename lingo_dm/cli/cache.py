"""`lingo-dm cache`: list or clear prepared folders."""

import argparse
import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from lingo_dm.core.errors import LingoError
from lingo_dm.store import manifest
from lingo_dm.store.cache import Cache


def run(command: str, argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog=f"lingo-dm {command}", description="List or clear prepared folders."
    )
    parser.add_argument("action", nargs="?", choices=("list", "clear"), default="list")
    parser.add_argument(
        "names", nargs="*", help="the folders meant, by the start of their names; by default all"
    )
    parser.add_argument("--cache_dir", "--cache-dir", "--data.cache_dir", help="if it is not the default")
    arguments = parser.parse_args(argv)
    cache, asked = Cache(arguments.cache_dir), tuple(arguments.names)
    needs = {name: _steps_of(cache.root / name) for name in cache.names() if "-" not in name}
    chosen = [name for name in needs if name.startswith(asked or "")]
    if asked and not chosen:
        raise LingoError(f"{cache.root} has no such folder. See `lingo-dm cache list`.")
    print(f"{cache.root}: {len(chosen)} prepared folder(s)")
    for name in chosen:
        if arguments.action == "list":
            print(name, _describe(cache.root / name), *["(in use)"] * cache.in_use(name))
        elif cache.clear(name):
            print(name, "removed")
            del needs[name]
        else:
            print(name, "kept: in use")
    steps = [name for name in cache.names() if "-" in name]
    if arguments.action == "list" and steps:
        print(f"The corpora that they share: {_megabytes(*(cache.root / name for name in steps))}")
    elif arguments.action == "clear" and cache.root.exists():
        for name in set(steps).difference(*needs.values()):
            cache.clear(name)
        cache.remove_abandoned_drafts()
    return 0


def _steps_of(folder: Path) -> list[str]:
    """The earlier steps that a prepared folder needs. One of format 1 needs none."""
    with suppress(OSError, ValueError, KeyError):
        parts = json.loads((folder / manifest.NAME).read_bytes())["facts"]["parts"]
        return [name for part in parts for name in part["steps"]]
    return []


def _megabytes(*folders: Path) -> str:
    return f"{sum(path.stat().st_size for folder in folders for path in folder.rglob('*')) / 1e6:,.1f} MB"


def _describe(folder: Path) -> str:
    try:
        sources = json.loads((folder / "report.json").read_bytes())["sources"]
        made = datetime.fromtimestamp(folder.stat().st_mtime)
    except OSError, ValueError:
        return "unfinished"
    names = ", ".join(dict.fromkeys(source["name"] for source in sources))
    return f"{made:%Y-%m-%d %H:%M} {_megabytes(folder):>12}  {names}"
