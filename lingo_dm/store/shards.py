"""A corpus on disk: memory-mapped Arrow files of bounded size, the unit of all parallel work."""

import os
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from lingo_dm.core.text import squeeze_spaces
from lingo_dm.formats.carried import settle_types

SHARD_BYTES = 32 << 20  # large enough to repay a task, and small enough that each core gets many
_ROWS_WORTH_A_SLICE = 200
_WRITERS = 3  # they keep up with one reader, and each holds a shard in memory


@contextmanager
def whole_file(path: str | Path) -> Iterator[pa.OSFile]:
    """Written whole or not at all, since a task may be killed and run again."""
    with pa.OSFile(partial := f"{path}.{uuid.uuid4().hex}.partial", "wb") as file:
        yield file
    os.replace(partial, path)


def write_table(table: pa.Table, path: str | Path) -> None:
    with whole_file(path) as file, pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table.combine_chunks())


def read_table(path: str | Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


@dataclass(frozen=True)
class Shard:
    path: str
    size: int
    squeezed: bool = True  # val and test files are stored as written
    swapped: bool = False  # the same file, serving the other direction

    def read(self) -> pa.Table:
        table = read_table(self.path)
        if not self.swapped:
            return table
        names = table.column_names
        return table.select([1, 0, 3, 2, *range(4, len(names))]).rename_columns(names)

    def side(self, name: str, rows: np.ndarray | None = None) -> pa.Array:
        """One side's text with its white space squeezed: all rows, or the masked ones."""
        text = self.read()[name].chunk(0)
        text = text if rows is None or rows.all() else text.filter(rows)
        return text if self.squeezed else squeeze_spaces(text)[0]


def concat_unlike(tables: Sequence[pa.Table]) -> pa.Table:
    """One table from several whose carried columns may differ."""
    return pa.concat_tables(settle_types(tables))


def spool(
    tables: Iterable[pa.Table],
    folder: Path,
    change: Callable[[pa.Table, str], pa.Table] | None = None,
    prefix: str = "",
) -> Iterator[Shard]:
    """Write ROWS tables as shards, joining small ones and cutting large ones.

    Threads `change` and write each shard, which they know by its file's name, while the next is read.
    """

    def write(table: pa.Table, path: Path) -> Shard:
        write_table(change(table, path.name) if change else table, path)
        return Shard(str(path), len(table))

    with ThreadPoolExecutor(_WRITERS) as threads:
        writing: deque[Future[Shard]] = deque()
        for number, table in enumerate(_resized(tables)):
            writing.append(threads.submit(write, table, folder / f"{prefix}{number:05}.arrow"))
            if len(writing) > _WRITERS:
                yield writing.popleft().result()
        yield from (future.result() for future in writing)


def select_rows(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """The masked rows. Long runs stay in their mapped files; only scattered rows are copied."""
    edges = np.flatnonzero(np.diff(rows, prepend=False, append=False)).reshape(-1, 2)
    if not 0 < len(edges) * _ROWS_WORTH_A_SLICE <= np.count_nonzero(rows):
        return table.filter(rows)
    return pa.concat_tables(table[start:stop] for start, stop in edges.tolist())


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
                yield concat_unlike(waiting)
                waiting, size = [], 0
    if waiting:
        yield concat_unlike(waiting)
