"""A corpus's files on a disk, in plain values, so that workers can each read some."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import pyarrow as pa

from lingo_dm.core.rows import RowNumbering
from lingo_dm.files.locations import File, explaining, local_path, outermost, split_suffixes
from lingo_dm.formats.options import MAX_ROW_BYTES, ReadOptions
from lingo_dm.formats.parallel import require_equal_lengths
from lingo_dm.formats.ranges import Range, read_range
from lingo_dm.formats.registry import (
    FORMATS,
    Group,
    find_format,
    find_groups,
    read_groups,
    require_plain_text,
)
from lingo_dm.formats.small_files import joined_lines, plain_contents
from lingo_dm.sources.where import Where, read_where


@dataclass(frozen=True)
class LocalFiles:
    groups: Sequence[Group]
    stats: Sequence[list[tuple[int, int]]]  # each file's size and time of change
    format: str | None
    options: ReadOptions
    where: Where
    first: int = 0  # the number of the first group within the corpus
    range: Range | None = None  # of the one group

    @classmethod
    def at(
        cls, locations: Sequence[str], format: str | None, options: ReadOptions, where: Where
    ) -> LocalFiles | None:
        """None unless all are local, and each group is one file to the report: a workbook has sheets."""
        if any(outermost(one) != one or local_path(one) is None for one in locations):
            return None
        groups = find_groups(locations, options)
        is_workbook = len(locations) == 1 and any(
            find_format(one.path, format) is FORMATS["xlsx"] for (one,) in groups
        )
        names = {tuple(file.name for file in group) for group in groups}
        if is_workbook or len(names) < len(groups) or any(file.filesystem for own in groups for file in own):
            return None
        folder = os.getcwd()  # a worker has its own
        groups = [
            tuple(
                file if os.path.isabs(file.path) else replace(file, path=os.path.join(folder, file.path))
                for file in own
            )
            for own in groups
        ]
        with explaining(locations[0]):
            return cls(groups, list(map(_stats, groups)), format, options, where)

    @property
    def sizes(self) -> list[int]:
        return [sum(size for size, _ in own) for own in self.stats]

    def __getitem__(self, span: slice) -> LocalFiles:
        return replace(self, groups=self.groups[span], stats=self.stats[span], first=self.first + span.start)

    def are_here(self) -> bool:
        """Whether this process sees the same files, as a worker on another machine may not."""
        with suppress(OSError):
            return list(map(_stats, self.groups)) == self.stats
        return False

    def tables(self, numbering: RowNumbering, equal_lengths: bool, empty: list[str]) -> Iterator[pa.Table]:
        """Their ROWS. The names of files without pairs are added to `empty`."""
        if self.range:
            yield from numbering.tables(read_range(self.groups[0], self.range))
            return
        for is_plain, run in groupby(
            zip(self.groups, self._contents(), strict=True), lambda one: bool(one[1])
        ):
            groups, contents = zip(*run, strict=True)
            if is_plain:
                sides = (joined_lines(side, groups[0][0]) for side in zip(*contents, strict=True))
                sizes = [src.count(b"\n") for src, _ in contents]
                yield numbering.whole_files([(src.name, tgt.name) for src, tgt in groups], sizes, *sides)
            else:
                chunks = read_where(
                    partial(read_groups, groups, self.format, empty), self.options, self.where
                )
                yield from numbering.tables(require_equal_lengths(chunks) if equal_lengths else chunks)

    def _contents(self) -> Iterator[list[bytes] | None]:
        """Of those groups that are two small plain files."""
        is_plain = self.options.is_utf8 and not (self.options.further or self.where) and len(self.groups) > 1
        checked = set()
        for group, size in zip(self.groups, self.sizes, strict=True):
            if not (is_plain and len(group) == 2 and size < MAX_ROW_BYTES):
                yield None
                continue
            if (suffixes := tuple(split_suffixes(file.path) for file in group)) not in checked:
                for file, language in zip(group, self.options.languages, strict=True):
                    require_plain_text(file.name, self.format, language)
                checked.add(suffixes)
            yield None if any(codec for _, codec in suffixes) else plain_contents(group)


def _stats(group: Sequence[File]) -> list[tuple[int, int]]:
    return [(status.st_size, status.st_mtime_ns) for status in (os.stat(file.path) for file in group)]
