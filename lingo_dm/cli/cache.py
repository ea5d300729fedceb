"""`lingo-dm cache`: list or clear prepared folders."""

import argparse
import json
from datetime import datetime
from pathlib import Path

from lingo_dm.core.errors import LingoError
from lingo_dm.store import cache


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
    root = cache.cache_root(arguments.cache_dir)
    folders = [one for one in cache.folders(root) if one.name.startswith(tuple(arguments.names) or "")]
    if arguments.names and not folders:
        raise LingoError(f"{root} has no such folder. See `lingo-dm cache list`.")
    print(f"{root}: {len(folders)} prepared folder(s)")
    for folder in folders:
        if arguments.action == "clear":
            print(folder.name, "removed" if cache.clear(folder) else "kept: in use")
        else:
            print(folder.name, _describe(folder), *["(in use)"] * cache.in_use(folder))
    return 0


def _describe(folder: Path) -> str:
    try:
        sources = json.loads((folder / "report.json").read_bytes())["sources"]
        size = sum(path.stat().st_size for path in folder.rglob("*"))
        made = datetime.fromtimestamp(folder.stat().st_mtime)
    except (OSError, ValueError):
        return "unfinished"
    names = ", ".join(dict.fromkeys(source["name"] for source in sources))
    return f"{made:%Y-%m-%d %H:%M} {size / 1e6:9,.1f} MB  {names}"
