"""The first step: from a source to shards on disk, with their white space tidied and their lines counted."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from lingo_dm.cleaning.normalize import apply_changes
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import SIDES, RowNumbering
from lingo_dm.core.text import has_space_mark, squeeze_spaces
from lingo_dm.core.workers import progress
from lingo_dm.files.stamps import stamp_paths
from lingo_dm.formats.parallel import require_equal_lengths
from lingo_dm.formats.registry import warn_of_empty
from lingo_dm.prepare.divide import divide, run_on_files
from lingo_dm.sources import DataSource
from lingo_dm.sources.local_files import LocalFiles
from lingo_dm.sources.user_code import paths_of
from lingo_dm.store.cache import Cache, Facts
from lingo_dm.store.parts import Part, list_shards
from lingo_dm.store.shards import Shard, spool, write_table


@dataclass
class _Reading:
    """What one task has read and written."""

    numbering: RowNumbering
    shards: list[Shard] = field(default_factory=list)
    empty_files: list[str] = field(default_factory=list)
    skipped: int = 0
    has_space_marks: bool = False

    def write(self, tables: Iterable[pa.Table], folder: Path, task: int, tidy: bool) -> _Reading:
        def write_skipped() -> None:
            while self.numbering.skipped:  # `where` may leave out more rows than fit in memory
                rows = self.numbering.skipped.pop(0)
                write_table(rows, folder / f"dropped-{task:06}-{self.skipped:012}.arrow")
                self.skipped += len(rows)

        def kept() -> Iterator[pa.Table]:
            for table in tables:
                write_skipped()
                yield table
            write_skipped()

        def tidied(rows: pa.Table, name: str) -> pa.Table:
            rows, changed = apply_changes(rows, [("white_space", squeeze_spaces)])
            if len(changed):
                write_table(changed, folder / f"changed-{name}")
            if any(has_space_mark(rows[side]).any() for side in SIDES):
                self.has_space_marks = True
            return rows

        self.shards += spool(kept(), folder, tidied if tidy else None, f"{task:06}-")
        return self


def read(part: Part, source: DataSource, equal_lengths: bool, cache: Cache, executor: Executor) -> Part:
    """With `equal_lengths`, two files of different lengths are an error; otherwise repair sees to them."""
    languages, tidy = part.direction[:2], part.role == "train" and not source._is_running_text
    fingerprint, step = source.fingerprint(*languages, cache.stamps), f"Reading {part.name}"

    def stamp() -> str | None:
        if source.is_user_code:
            return stamp_paths(paths_of(source, *languages))
        return source.fingerprint(*languages)

    def read_all(folder: Path) -> list[_Reading]:
        if files := source._local_files(*languages):
            tasks = enumerate(divide(files, equal_lengths, executor))
            calls = [(own, equal_lengths, folder, task, tidy) for task, own in tasks]
            readings = list(run_on_files(executor, step, _read_files, calls))
            warn_of_empty([name for one in readings for name in one.empty_files], len(files.groups))
            return readings
        with progress(step):
            reading, chunks = _Reading(RowNumbering()), source.chunks(*languages)
            tables = reading.numbering.tables(require_equal_lengths(chunks) if equal_lengths else chunks)
            return [reading.write(tables, folder, 0, tidy)]

    def build(folder: Path) -> Facts:
        before, readings = stamp() if source.is_user_code else fingerprint, read_all(folder)
        if stamp() != before:
            raise LingoError(
                f"{part.name} changed while it was being prepared. Run again once it is written."
            )
        facts = _facts(readings)
        if not facts["shards"]:
            skipped = facts["skipped"]
            cause = f"all its {skipped:,} rows fail `where` or are malformed" if skipped else "it is empty"
            raise LingoError(f"{part.name} holds no pairs: {cause}. Check that it is the right file.")
        return facts

    return part.then(cache.step("read-", fingerprint and part.key(fingerprint, tidy, equal_lengths), build))


def _read_files(files: LocalFiles, equal_lengths: bool, folder: Path, task: int, tidy: bool) -> _Reading:
    reading = _Reading(RowNumbering(files.first))
    return reading.write(
        files.tables(reading.numbering, equal_lengths, reading.empty_files), folder, task, tidy
    )


def _facts(readings: list[_Reading]) -> Facts:
    files: list[tuple[str, str]] = []
    for numbering in (one.numbering for one in readings):
        files[numbering.first_file :] = numbering.files  # the ranges of a file each name it
    return {
        "shards": list_shards(shard for one in readings for shard in one.shards),
        "files": files,
        "notes": sorted({note for one in readings for note in one.numbering.notes.values()}),
        "lines": sum(one.numbering.lines for one in readings).tolist(),  # type: ignore[union-attr]
        "skipped": sum(one.skipped for one in readings),
        "has_space_marks": any(one.has_space_marks for one in readings),
    }
