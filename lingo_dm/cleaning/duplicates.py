"""Comparing rows across corpora, by hashes of their text."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
import xxhash

from lingo_dm.core.arrays import scramble
from lingo_dm.core.rows import SIDES
from lingo_dm.core.text import profile
from lingo_dm.core.workers import run_all
from lingo_dm.store.ledger import Ledger
from lingo_dm.store.parts import Part, each_shard
from lingo_dm.store.shards import Shard

# All that the steps across corpora know of a row. This array is most of a preparation's memory.
SCAN = np.dtype(
    [
        ("pair", np.uint64),  # a hash of both sides and the direction
        ("src_key", np.uint64),  # hashes that ignore case, spaces and punctuation
        ("tgt_key", np.uint64),
        ("chars", np.int32, 2),
        ("bytes", np.int32, 2),
        ("words", np.int32, 2),
    ]
)


def scan_parts(parts: Sequence[Part], executor: Executor) -> np.ndarray:
    scan, shards = np.empty(parts[-1].span.stop, SCAN), list(each_shard(parts))
    calls = ((shard, str(part.direction)) for part, shard, _ in shards)
    for scanned, (_, _, span) in zip(run_all(executor, "Comparing rows", _scan, calls), shards, strict=True):
        scan[span] = scanned
    return scan


def _scan(shard: Shard, direction: str) -> np.ndarray:
    src, tgt = (profile(shard.side(name)) for name in SIDES)
    scan = np.empty(len(src), SCAN)
    # The same pair in another language pair is no duplicate.
    scan["pair"] = scramble(src["exact"], xxhash.xxh3_64_intdigest(direction.encode())) + tgt["exact"]
    scan["src_key"], scan["tgt_key"] = src["key"], tgt["key"]
    for side, records in enumerate((src, tgt)):
        for measure in ("chars", "bytes", "words"):
            scan[measure][:, side] = records[measure]
    return scan


def without_duplicates(cleaned: Ledger, scan: np.ndarray) -> Ledger:
    """Of equal training pairs, only the first stays."""
    ledger, rows = cleaned.copy(), np.flatnonzero(cleaned.rows("train"))
    if len(rows):
        hashes = scan["pair"][rows]
        rows = rows[np.argsort(hashes)]
        hashes.sort()
        firsts = np.minimum.reduceat(rows, np.flatnonzero(np.r_[True, hashes[1:] != hashes[:-1]]))
        repeated = np.ones(len(scan), np.bool_)
        repeated[firsts] = False
        ledger.move(repeated, "duplicate")
    return ledger
