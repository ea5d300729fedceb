"""The first step: from a source to shards on disk, with their white space tidied and their lines counted."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from lingo_dm.cleaning.normalize import apply_changes, has_space_mark
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import SIDES, RowNumbering
from lingo_dm.core.text import squeeze_spaces
from lingo_dm.core.workers import run_all
from lingo_dm.files.stamps import stamp_paths
from lingo_dm.formats.parallel import require_equal_lengths
from lingo_dm.sources import DataSource
from lingo_dm.sources.user_code import paths_of
from lingo_dm.store.cache import Cache, Facts
from lingo_dm.store.parts import Part, list_shards
from lingo_dm.store.shards import Shard, spool, write_table


def read(part: Part, source: DataSource, equal_lengths: bool, cache: Cache, executor: Executor) -> Part:
    """With `equal_lengths`, two files of different lengths are an error; otherwise repair sees to them."""
    languages, tidy = part.direction[:2], part.role == "train" and not source._is_running_text
    fingerprint = source.fingerprint(*languages, cache.stamps)

    def stamp() -> str | None:
        if source.is_user_code:
            return stamp_paths(paths_of(source, *languages))
        return source.fingerprint(*languages)

    def build(folder: Path) -> Facts:
        before, numbering, skipped = (
            stamp() if source.is_user_code else fingerprint,
            RowNumbering(),
            list[int](),
        )

        def tables() -> Iterator[pa.Table]:
            chunks = source.chunks(*languages)
            for chunk in require_equal_lengths(chunks) if equal_lengths else chunks:
                yield from numbering.tables([chunk])
                while numbering.skipped:  # `where` may leave out more rows than fit in memory
                    write_table(rows := numbering.skipped.pop(0), folder / f"dropped-{len(skipped):07}.arrow")
                    skipped.append(len(rows))

        calls = ((shard, tidy) for shard in spool(tables(), folder))
        results = list(run_all(executor, f"Reading {part.name}", _tidy, calls))
        if stamp() != before:
            raise LingoError(
                f"{part.name} changed while it was being prepared. Run again once it is written."
            )
        if not results:
            cause = (
                f"all its {sum(skipped):,} rows fail `where` or are malformed"
                if any(skipped)
                else "it is empty"
            )
            raise LingoError(f"{part.name} holds no pairs: {cause}. Check that it is the right file.")
        for raw, tidied, _ in results:
            if raw != tidied:
                os.unlink(raw.path)
        return {
            "shards": list_shards(tidied for _, tidied, _ in results),
            "files": numbering.files,
            "notes": sorted(set(numbering.notes.values())),
            "lines": numbering.lines.tolist(),
            "skipped": sum(skipped),
            "has_space_marks": any(has_marks for _, _, has_marks in results),
        }

    return part.then(cache.step("read-", fingerprint and part.key(fingerprint, tidy, equal_lengths), build))


def _tidy(raw: Shard, tidy: bool) -> tuple[Shard, Shard, bool]:
    """The shard before and after, and whether SentencePiece's space mark stands in it."""
    if not tidy:
        return raw, raw, False
    rows, changed = apply_changes(raw.read(), [("white_space", squeeze_spaces)])
    tidied, path = raw, Path(raw.path)
    if len(changed):  # under a new name, so that a task that is run twice finds the same input
        tidied = replace(raw, path=str(path.with_name(f"tidied-{path.name}")))
        write_table(rows, tidied.path)
        write_table(changed, path.with_name(f"changed-{path.name}"))
    return raw, tidied, any(has_space_mark(rows[side]).any() for side in SIDES)
