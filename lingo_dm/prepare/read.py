"""The first step: from a source to shards on disk, with their white space tidied and their lines counted."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from lingo_dm.cleaning.normalize import apply_changes
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import SIDES, RowNumbering
from lingo_dm.core.text import has_space_mark, squeeze_spaces
from lingo_dm.core.workers import progress
from lingo_dm.files.stamps import stamp_paths
from lingo_dm.formats.parallel import require_equal_lengths
from lingo_dm.sources import DataSource
from lingo_dm.sources.user_code import paths_of
from lingo_dm.store.cache import Cache, Facts
from lingo_dm.store.parts import Part, list_shards
from lingo_dm.store.shards import spool, write_table


def read(part: Part, source: DataSource, equal_lengths: bool, cache: Cache) -> Part:
    """With `equal_lengths`, two files of different lengths are an error; otherwise repair sees to them."""
    languages, tidy = part.direction[:2], part.role == "train" and not source._is_running_text
    fingerprint = source.fingerprint(*languages, cache.stamps)

    def stamp() -> str | None:
        if source.is_user_code:
            return stamp_paths(paths_of(source, *languages))
        return source.fingerprint(*languages)

    def build(folder: Path) -> Facts:
        before, numbering = stamp() if source.is_user_code else fingerprint, RowNumbering()
        skipped, space_marks = list[int](), list[bool]()

        def tables() -> Iterator[pa.Table]:
            chunks = source.chunks(*languages)
            for chunk in require_equal_lengths(chunks) if equal_lengths else chunks:
                yield from numbering.tables([chunk])
                while numbering.skipped:  # `where` may leave out more rows than fit in memory
                    write_table(rows := numbering.skipped.pop(0), folder / f"dropped-{len(skipped):07}.arrow")
                    skipped.append(len(rows))

        def tidied(rows: pa.Table, name: str) -> pa.Table:
            rows, changed = apply_changes(rows, [("white_space", squeeze_spaces)])
            if len(changed):
                write_table(changed, folder / f"changed-{name}")
            space_marks.append(any(has_space_mark(rows[side]).any() for side in SIDES))
            return rows

        with progress(f"Reading {part.name}"):
            shards = list(spool(tables(), folder, tidied if tidy else None))
        if stamp() != before:
            raise LingoError(
                f"{part.name} changed while it was being prepared. Run again once it is written."
            )
        if not shards:
            cause = (
                f"all its {sum(skipped):,} rows fail `where` or are malformed"
                if any(skipped)
                else "it is empty"
            )
            raise LingoError(f"{part.name} holds no pairs: {cause}. Check that it is the right file.")
        return {
            "shards": list_shards(shards),
            "files": numbering.files,
            "notes": sorted(set(numbering.notes.values())),
            "lines": numbering.lines.tolist(),
            "skipped": sum(skipped),
            "has_space_marks": any(space_marks),
        }

    return part.then(cache.step("read-", fingerprint and part.key(fingerprint, tidy, equal_lengths), build))
