"""Matching a pattern against the files on a disk, and the order of matches.

`glob.glob` passes over broken links and folders that it may not read, and goes round links that form a loop.
"""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator

_COMPANIONS = (".", "~$", "__MACOSX")  # what macOS, Office and editors leave beside a file
_DOUBTFUL = re.compile(
    f"(?:^|/)((?:{'|'.join(map(re.escape, _COMPANIONS))})[^/]*)"
)  # the names that begin so
_NUMBER = re.compile(r"\d+")

# Told of a link or folder that cannot be entered, and whether the pattern asks for it or only `**` met it.
OnError = Callable[[str, OSError, bool], None]


def local_matches(pattern: str, on_error: OnError) -> Iterator[str]:
    """Broken links included. Paths are spelt with "/" on every system."""
    pattern = pattern.replace(os.sep, "/")
    start = pattern.rfind("/", 0, re.search(r"[*?[]|$", pattern).start()) + 1  # type: ignore[union-attr]
    parts = [part for part in pattern[start:].split("/") if part]
    return _walk(pattern[:start], [*parts, "*"] if parts[-1] == "**" else parts, (), on_error)


def _walk(
    path: str, parts: list[str], above: tuple[str, ...], on_error: OnError, is_asked_for: bool = True
) -> Iterator[str]:
    """The matches of `parts` in the folder `path`, which is empty or ends in "/".

    `above` holds the folders that `**` has entered on the way there.
    """
    part, rest = parts[0], parts[1:]
    try:
        names = _names(path, part)
    except (FileNotFoundError, NotADirectoryError) as error:
        if os.path.islink(path[:-1]) and not os.path.exists(path[:-1]):
            on_error(path[:-1], error, is_asked_for)
        return
    except OSError as error:
        on_error(path[:-1] or ".", error, is_asked_for)
        return
    if part == "**":
        if (real := os.path.realpath(path or ".")) in above:  # a link back to a folder that holds it
            return
        yield from _walk(path, rest, above, on_error)
        above, rest = (*above, real), parts
    for name in names:
        if rest:
            yield from _walk(f"{path}{name}/", rest, above, on_error, part != "**")
        elif not os.path.isdir(path + name):
            yield path + name


def _names(folder: str, part: str) -> list[str]:
    if not glob.has_magic(part) or ("*" not in part and os.path.lexists(folder + part)):  # "data [1]"
        os.stat(folder + ".")  # raises if the folder cannot be entered
        return [part] if os.path.lexists(folder + part) else []
    names = fnmatch.filter(os.listdir(folder or "."), part)
    return [name for name in names if not _is_companion(name, [part])]


def _is_companion(name: str, parts: list[str]) -> bool:
    """Unless the pattern spells its beginning out."""
    if not name.startswith(_COMPANIONS) or name == ".":
        return False
    return not any(part.startswith(_COMPANIONS) and fnmatch.fnmatch(name, part) for part in parts)


def in_order(matches: Iterable[str], pattern: str) -> list[str]:
    """Without hidden companions, and with part2 before part10."""
    parts = pattern.replace(os.sep, "/").split("/")
    visible = {
        match for match in matches if not any(_is_companion(name, parts) for name in _DOUBTFUL.findall(match))
    }
    return sorted(visible, key=lambda match: (_NUMBER.sub(lambda n: n[0].zfill(20), match), match))
