"""Turning shards into ids, and laying each set's ids out flat."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from lingo_dm.core.rows import SIDES
from lingo_dm.core.workers import progress, run_all
from lingo_dm.report.usage import Usage
from lingo_dm.store.folder import StoredSet
from lingo_dm.store.ledger import SPLITS, Ledger
from lingo_dm.store.parts import Part, each_shard
from lingo_dm.store.shards import Shard, read_table, write_table
from lingo_dm.store.token_ids import Segment, pack
from lingo_dm.vocab import Framing, Vocab, Vocabs


@dataclass(frozen=True)
class Encoded:
    """The ids of the masked rows, without their frames: a file for each shard and side."""

    rows: np.ndarray
    widths: np.ndarray  # by row: the tokens that `max_length` counts
    vocabs: Vocabs
    framing: Framing
    folder: Path

    def read(self, span: slice, rows: np.ndarray) -> list[pa.LargeListArray]:
        """Of one shard, the masked rows."""
        tables = (read_table(self.folder / f"{span.start}.{side}") for side in SIDES)
        return [table[0].chunk(0).filter(rows[self.rows[span]]) for table in tables]


def encode(
    parts: Sequence[Part],
    rows: np.ndarray,
    vocabs: Vocabs,
    framing: Framing,
    folder: Path,
    executor: Executor,
) -> Encoded:
    shards = [
        (shard, span, framing.frames(vocabs, part.direction)) for part, shard, span in each_shard(parts)
    ]
    calls = (
        (shard, side, rows[span], vocab, folder / f"{span.start}.{side}")
        for shard, span, _ in shards
        for side, vocab in zip(SIDES, vocabs, strict=True)
    )
    lengths, widths = run_all(executor, "Encoding", _encode, calls), np.zeros(len(rows), np.int32)
    for src, tgt, (_, span, frames) in zip(lengths, lengths, shards, strict=True):
        widths[span][rows[span]] = np.maximum(*framing.lengths(src + frames[0].size, tgt + frames[1].size))
    return Encoded(rows, widths, vocabs, framing, folder)


def _encode(shard: Shard, side: str, rows: np.ndarray, vocab: Vocab, path: Path) -> np.ndarray:
    ids = vocab.encode_column(shard.side(side, rows))
    write_table(pa.table({"ids": ids}), path)
    return np.diff(ids.offsets.to_numpy()).astype(np.int32)


def write_sets(
    parts: Sequence[Part], ledger: Ledger, encoded: Encoded, max_length: int, folder: Path
) -> tuple[list[StoredSet], Usage]:
    """Train, then each set of val and of test: those that were supplied, or else what is held out."""
    sets: list[StoredSet] = []
    usage = Usage(encoded.vocabs)
    with progress("Writing"):
        for split in SPLITS:
            own = [part for part in parts if part.role == split] or [p for p in parts if p.role == "train"]
            for name in dict.fromkeys(part.set_name for part in own):
                stem, members = f"{split}-{len(sets)}", [part for part in own if part.set_name == name]
                segments = _write_set(members, split, ledger, encoded, max_length, folder / stem, usage)
                sets.append(StoredSet(split, name, stem, segments))
    return sets, usage


def _write_set(
    parts: Sequence[Part],
    split: str,
    ledger: Ledger,
    encoded: Encoded,
    max_length: int,
    stem: Path,
    usage: Usage,
) -> list[Segment]:
    segments, written = [], 0
    with open(f"{stem}.ids", "wb") as ids_file, open(f"{stem}.pairs", "wb") as pairs_file:
        for part in parts:
            frames, size = encoded.framing.frames(encoded.vocabs, part.direction), 0
            for _, _, span in each_shard([part]):
                if not (chosen := ledger.rows(split, span)).any():
                    continue
                sides = encoded.read(span, chosen)
                limit = (
                    max_length
                    if part.role == "train" and encoded.widths[span][chosen].max() > max_length
                    else None
                )
                ids, pairs = pack(sides, frames, encoded.framing, encoded.vocabs.id_type, limit)
                usage.add(split, sides, pairs)
                pairs = pairs.copy()
                pairs["start"] += written
                pairs["row"] = span.start + np.flatnonzero(chosen)
                ids_file.write(ids.data)
                pairs_file.write(pairs.data)
                written, size = written + len(ids), size + len(pairs)
            segments.append(Segment(size, part.group, *part.direction[:2]))
    return segments
