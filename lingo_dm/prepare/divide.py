"""Dividing a corpus's files into tasks of about a shard each. Only the files decide, not the workers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from lingo_dm.core.workers import run_all
from lingo_dm.formats.ranges import LineCounts, count_file_lines, cut_into_ranges
from lingo_dm.formats.registry import require_plain_text
from lingo_dm.sources.local_files import LocalFiles
from lingo_dm.store import shards


def divide(files: LocalFiles, equal_lengths: bool, executor: Executor) -> Iterator[LocalFiles]:
    """Runs of small files, and ranges of lines of large line-parallel ones."""
    sizes = files.sizes
    large = [at for at, size in enumerate(sizes) if size > shards.SHARD_BYTES and len(files.groups[at]) == 2]
    calls = [(files[at : at + 1], side) for at in large if not files.where for side in (0, 1)]
    found = list(run_on_files(executor, "Counting lines", _count, calls)) if calls else []
    counted = dict(zip(large, zip(found[::2], found[1::2], strict=True), strict=False))

    start = waiting = 0
    for at, size in enumerate(sizes):
        src, tgt = counted.get(at, (None, None))
        # The message about files of different lengths is made from all their lines.
        if src and tgt and (src.lines == tgt.lines or not equal_lengths):
            if start < at:
                yield files[start:at]
            ranges = cut_into_ranges([src, tgt], -(-size // shards.SHARD_BYTES))
            yield from (replace(files[at : at + 1], range=own) for own in ranges)
            start, waiting = at + 1, 0
        elif (waiting := waiting + size) >= shards.SHARD_BYTES or at + 1 == len(sizes):
            yield files[start : at + 1]
            start, waiting = at + 1, 0


def _count(files: LocalFiles, side: int) -> LineCounts | None:
    file = files.groups[0][side]
    require_plain_text(file.name, files.format, files.options.languages[side])
    return count_file_lines(file, files.options, files.format == "text")


def run_on_files[Result](
    executor: Executor, step: str, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]]
) -> Iterator[Result]:
    """`run_all` for calls that begin with LocalFiles. One whose worker lacks the files is made here."""
    results = run_all(executor, step, _if_here, ((function, *call) for call in calls))
    for result, call in zip(results, calls, strict=True):
        yield result[0] if result else function(*call)


def _if_here[Result](function: Callable[..., Result], files: LocalFiles, *arguments: Any) -> list[Result]:
    return [function(files, *arguments)] if files.are_here() else []
