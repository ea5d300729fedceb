"""A corpus on disk: memory-mapped Arrow files of bounded size, the unit of all parallel work."""

import os
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from lingo_dm.core.rows import ROWS
from lingo_dm.core.text import squeeze_spaces
from lingo_dm.vocab import language_tag

SHARD_BYTES = 32 << 20


def write_table(table: pa.Table, path: str | Path) -> None:
    """Whole or not at all, since a task may be killed and run again."""
    partial = f"{path}.{uuid.uuid4().hex}"
    with pa.OSFile(partial, "wb") as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    os.replace(partial, path)


def read_table(path: str | Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


@dataclass(frozen=True)
class Shard:
    path: str
    size: int
    swapped: bool = False  # the same file, serving the other direction
    squeezed: bool = True  # val and test files are stored as written

    def read(self) -> pa.Table:
        table = read_table(self.path)
        if self.swapped:
            table = table.select(["tgt", "src", "tgt_line", "src_line", "file", "doc"])
        return table.rename_columns(ROWS.names)

    def side(self, name: str, rows: np.ndarray | None = None) -> pa.Array:
        """One side's text with its white space squeezed: all rows, or the masked ones."""
        text = self.read()[name].chunk(0)
        text = text if rows is None or rows.all() else text.filter(rows)
        return text if self.squeezed else squeeze_spaces(text)[0]

    def sides(self, rows: np.ndarray | None = None) -> list[pa.Array]:
        return [self.side(name, rows) for name in ("src", "tgt")]


def spool(tables: Iterable[pa.Table], stem: Path) -> Iterator[Shard]:
    """Write ROWS tables as shards, joining small ones and cutting large ones."""
    for number, table in enumerate(_resized(tables)):
        path = f"{stem}-{number:05}.arrow"
        write_table(table, path)
        yield Shard(path, len(table))


def _resized(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    size = 0
    for table in tables:
        table_bytes = table.nbytes
        step = -(-len(table) // max(1, round(table_bytes / SHARD_BYTES))) or 1
        for start in range(0, len(table), step):
            waiting.append(table.slice(start, step))
            size += table_bytes * len(waiting[-1]) // len(table)
            if size >= SHARD_BYTES * 2 // 3:
                yield pa.concat_tables(waiting)
                waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting)


@dataclass
class Part:
    """One source in one direction. Rows are numbered through all parts of a run, in order."""

    name: str
    role: str  # "train", or "val" or "test" for data that the user supplies as such
    group: int | str  # train: the position of its source; otherwise the name of its set
    src_lang: str
    tgt_lang: str
    tag: str | None
    files: list[tuple[str, str]] = field(default_factory=list)
    shards: list[Shard] = field(default_factory=list)
    start: int = 0

    @property
    def direction(self) -> str:
        return f"{self.src_lang}-{self.tgt_lang}"

    @property
    def set_name(self) -> str:
        return self.group if isinstance(self.group, str) else ""

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + sum(shard.size for shard in self.shards))

    def read(self) -> pa.Table:
        return pa.concat_tables([ROWS.empty_table(), *(shard.read() for shard in self.shards)])

    def reversed(self) -> "Part":
        """The same rows from target to source, numbered after these."""
        return replace(
            self,
            src_lang=self.tgt_lang,
            tgt_lang=self.src_lang,
            files=[(tgt, src) for src, tgt in self.files],
            shards=[replace(shard, swapped=True) for shard in self.shards],
            start=self.span.stop,
        )


def tags_of(parts: Iterable[Part]) -> list[str]:
    """The reserved tokens that the training data needs."""
    training = [part for part in parts if part.role == "train"]
    targets = sorted({part.tgt_lang for part in training})
    languages = [language_tag(language) for language in targets if len(targets) > 1]
    return languages + sorted({part.tag for part in training if part.tag})


def each_shard(parts: Iterable[Part]) -> Iterator[tuple[Part, Shard, slice]]:
    """Every shard with its part and the numbers of its rows."""
    for part in parts:
        start = part.start
        for shard in part.shards:
            yield part, shard, slice(start, start + shard.size)
            start += shard.size
