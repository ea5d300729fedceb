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
from lingo_dm.store.recipe import Recipe
from lingo_dm.store.shards import Shard, read_table, write_table
from lingo_dm.store.token_ids import Segment, pack
from lingo_dm.vocab import Direction, Framing, Vocab, Vocabs
from lingo_dm.vocab.framing import SideIds


@dataclass(frozen=True)
class Encoded:
    """The ids of the masked rows, without their frames: a file for each shard and side."""

    rows: np.ndarray
    widths: np.ndarray  # by row: the tokens that `max_length` counts
    uncuttable: np.ndarray  # by row: whether its frames and its prompt leave no room for text
    vocabs: Vocabs
    framing: Framing
    folder: Path

    def read(self, span: slice, rows: np.ndarray) -> list[SideIds]:
        """Of one shard, the masked rows."""
        sides = []
        for side in SIDES:
            table, wanted = read_table(self.folder / f"{span.start}.{side}"), rows[self.rows[span]]
            ids, *edges = (column.chunk(0).filter(wanted) for column in table.columns)
            sides.append(SideIds(ids, *(edge.to_numpy() for edge in edges)))
        return sides


def encode(
    parts: Sequence[Part], rows: np.ndarray, vocabs: Vocabs, recipe: Recipe, folder: Path, executor: Executor
) -> Encoded:
    framing = recipe.framing
    shards = [
        (part, shard, span, framing.frames(vocabs, part.direction)) for part, shard, span in each_shard(parts)
    ]
    calls = (
        (shard, side, rows[span], vocab, framing, part.direction, part.name, folder / f"{span.start}.{side}")
        for part, shard, span, _ in shards
        for side, vocab in zip(SIDES, vocabs, strict=True)
    )
    lengths = run_all(executor, "Encoding", _encode, calls)
    widths, uncuttable = np.zeros(len(rows), np.int32), np.zeros(len(rows), np.bool_)
    for src, tgt, (*_, span, frames) in zip(lengths, lengths, shards, strict=True):
        whole, least = (
            np.maximum(*framing.lengths(one + frames[0].size, other + frames[1].size))
            for one, other in zip(src, tgt, strict=True)
        )
        widths[span][rows[span]], uncuttable[span][rows[span]] = whole, least > recipe.max_length
    return Encoded(rows, widths, uncuttable, vocabs, framing, folder)


def _encode(
    shard: Shard,
    side: str,
    rows: np.ndarray,
    vocab: Vocab,
    framing: Framing,
    direction: Direction,
    name: str,
    path: Path,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's length, and the least to which it can be cut: its prompt and one token of its text."""
    columns = framing.columns_from(shard.read(), name)
    columns = columns.filter(rows) if columns.num_columns else columns
    encoded = framing.encode(vocab, direction, side, shard.side(side, rows), columns)
    write_table(pa.table({key: one for key, one in encoded._asdict().items() if one is not None}), path)
    lengths = encoded.lengths.astype(np.int32)
    return lengths, np.minimum(lengths, encoded.prompt_lengths + 1)


def write_sets(
    parts: Sequence[Part], ledger: Ledger, encoded: Encoded, max_length: int, folder: Path, usage: Usage
) -> list[StoredSet]:
    """Train, then each set of val and of test: those that were supplied, or else what is held out."""
    sets: list[StoredSet] = []
    with progress("Writing"):
        for split in SPLITS:
            own = [part for part in parts if part.role == split] or [p for p in parts if p.role == "train"]
            for name in dict.fromkeys(part.set_name for part in own):
                stem, members = f"{split}-{len(sets)}", [part for part in own if part.set_name == name]
                segments = _write_set(members, split, ledger, encoded, max_length, folder / stem, usage)
                sets.append(StoredSet(split, name, stem, segments))
    return sets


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
                pairs = pairs.copy()
                pairs["start"] += written
                pairs["row"] = span.start + np.flatnonzero(chosen)
                usage.add(split, part.direction, [side.text() for side in sides], pairs)
                ids_file.write(ids.data)
                pairs_file.write(pairs.data)
                written, size = written + len(ids), size + len(pairs)
            segments.append(Segment(size, part.group, *part.direction[:2]))
    return segments
