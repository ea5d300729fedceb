"""All that the steps across corpora know of a row: hashes and sizes. They stay on disk, a file a shard."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from lingo_dm.core.arrays import number_array, scramble, whole
from lingo_dm.core.rows import SIDES
from lingo_dm.core.text import profile
from lingo_dm.core.workers import run_all
from lingo_dm.store.cache import Cache, Facts, Step
from lingo_dm.store.parts import Part, each_shard
from lingo_dm.store.shards import Shard, read_table, write_table

Columns = dict[str, np.ndarray]


class Scan:
    """A cached step for each corpus, so that another seed or a further corpus does not hash it again."""

    def __init__(self, parts: Sequence[Part], cache: Cache, executor: Executor) -> None:
        self.parts = parts
        self._steps = [_step(part, cache, executor) for part in parts]  # held, so that nobody clears them
        self.files = [
            (part, span, step.folder / Path(shard.path).name)
            for part, step in zip(parts, self._steps, strict=True)
            for _, shard, span in each_shard([part])
        ]

    def shards(self, parts: Sequence[Part] | None = None) -> Iterator[tuple[Part, slice, Columns]]:
        """Each shard of all parts, or of these, with the numbers of its rows."""
        for part, span, path in self.files:
            if parts is None or any(part is one for one in parts):
                yield part, span, read_columns(path)

    def take(self, rows: np.ndarray, *names: str) -> list[np.ndarray]:
        """These columns of the masked rows, of which there is at least one."""
        own = ((read_columns(path), rows[span]) for _, span, path in self.files if rows[span].any())
        taken = [[columns[name][chosen] for name in names] for columns, chosen in own]
        return list(map(np.concatenate, zip(*taken, strict=True)))


def read_columns(path: Path) -> Columns:
    table = read_table(path)
    return {name: np.from_dlpack(whole(table[name])) for name in table.column_names}


def sorted_hashes(path: Path) -> Path:
    """Beside a shard's scan: `pair` and `row` of the rows that cleaning has left in train, in hash order."""
    return path.with_suffix(".sorted")


def _step(part: Part, cache: Cache, executor: Executor) -> Step:
    def build(folder: Path) -> Facts:
        training = part.ledger().rows("train")
        calls = (
            (shard, str(part.direction), training[span], folder / Path(shard.path).name)
            for shard, span in part.own_spans()
        )
        list(run_all(executor, f"Hashing {part.name}", _scan, calls))
        return {}

    return cache.step("scan-", part.key(str(part.direction), part.role), build)


def _scan(shard: Shard, direction: str, training: np.ndarray, path: Path) -> None:
    src, tgt = (profile(shard.side(name)) for name in SIDES)
    columns = {
        # The same pair in another language pair is no duplicate.
        "pair": scramble(src["exact"], xxhash.xxh3_64_intdigest(direction.encode())) + tgt["exact"],
        "order": src["key"],  # decides which rows are held out, so stored checkpoints depend on it
        "tgt_is_phrase": tgt["is_phrase"].astype(np.uint8),
    }
    for side, records in zip(SIDES, (src, tgt), strict=True):
        columns[f"{side}_key"] = records["loose_key"]  # ignores case, spaces, punctuation and Unicode form
        columns |= {f"{side}_{measure}": records[measure] for measure in ("chars", "bytes", "words")}
    _write_columns(columns, path)
    rows = np.flatnonzero(training).astype(np.int32)
    rows = rows[np.argsort(columns["pair"][rows])]
    _write_columns({"pair": columns["pair"][rows], "row": rows}, sorted_hashes(path))


def _write_columns(columns: Columns, path: Path) -> None:
    write_table(pa.table({name: number_array(column) for name, column in columns.items()}), path)
