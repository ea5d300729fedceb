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
from lingo_dm.store.parts import Part, by_row, each_shard
from lingo_dm.store.shards import Shard

# All that the steps across corpora know of a row. This array is most of a preparation's memory.
SCAN = np.dtype(
    [
        ("pair", np.uint64),  # a hash of both sides and the direction
        ("order", np.uint64),  # decides which rows are held out, so stored checkpoints depend on it
        ("src_key", np.uint64),  # hashes that ignore case, spaces, punctuation and Unicode form
        ("tgt_key", np.uint64),
        ("chars", np.int32, 2),
        ("bytes", np.int32, 2),
        ("words", np.int32, 2),
        ("tgt_is_phrase", np.bool_),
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
    scan["src_key"], scan["tgt_key"] = src["loose_key"], tgt["loose_key"]
    scan["order"], scan["tgt_is_phrase"] = src["key"], tgt["is_phrase"]
    for side, records in enumerate((src, tgt)):
        for measure in ("chars", "bytes", "words"):
            scan[measure][:, side] = records[measure]
    return scan


def without_duplicates(parts: Sequence[Part], cleaned: Ledger, scan: np.ndarray) -> Ledger:
    """Of equal training pairs only the first stays, and a corpus that is switched off comes last."""
    ledger = cleaned.copy()
    in_order = sorted(parts, key=lambda part: not part.handling.is_trained_on)
    rows = np.concatenate(
        [part.start + np.flatnonzero(cleaned.rows("train", part.span)) for part in in_order]
    )
    if len(rows) and any(part.handling.drop_duplicates for part in parts):
        hashes = scan["pair"][rows]
        order = np.argsort(hashes)
        hashes = hashes[order]
        firsts = np.minimum.reduceat(order, np.flatnonzero(np.r_[True, hashes[1:] != hashes[:-1]]))
        repeated = by_row(parts, lambda part: part.handling.drop_duplicates)
        repeated[rows[firsts]] = False
        ledger.move(repeated, "duplicate")
    return ledger
