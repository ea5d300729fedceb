"""Turning shards into ids. With a vocabulary that is given, each corpus is encoded once, as a cached step."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import number_array, whole
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import SIDES
from lingo_dm.core.workers import run_all
from lingo_dm.store.cache import Cache, Facts, Step
from lingo_dm.store.parts import Part, each_shard
from lingo_dm.store.recipe import Recipe
from lingo_dm.store.shards import Shard, read_table, write_table
from lingo_dm.vocab import Direction, Framing, Vocab, Vocabs
from lingo_dm.vocab.framing import SideIds


@dataclass(frozen=True)
class ShardIds:
    """The ids of a shard's masked rows, without their frames: a file for each side."""

    stem: Path
    rows: np.ndarray

    def path(self, side: str) -> str:
        return f"{self.stem}.{side}"

    def read(self) -> list[SideIds]:
        sides = []
        for side in SIDES:
            ids, *edges = map(whole, read_table(self.path(side)).columns)
            sides.append(SideIds(ids, *(edge.to_numpy() for edge in edges)))
        return sides


@dataclass(frozen=True)
class Encoded:
    shards: dict[int, ShardIds]  # by the number of each shard's first row
    widths: np.ndarray  # by row: the tokens that `max_length` counts
    uncuttable: np.ndarray  # by row: whether its frames and its prompt leave no room for text
    vocabs: Vocabs
    steps: Sequence[Step]  # held, so that nobody clears them meanwhile


def encode(
    parts: Sequence[Part],
    rows: np.ndarray,
    vocabs: Vocabs,
    recipe: Recipe,
    cache: Cache,
    scratch: Path,
    executor: Executor,
) -> Encoded:
    """The ids of at least the masked rows."""
    pa.default_memory_pool().release_unused()  # of earlier steps, or the peak would stand on top of it
    framing, steps = recipe.framing, []
    frames = [framing.frames(vocabs, part.direction) for part in parts]  # a missing tag fails before any work
    if all(recipe.existing) and (key := recipe.encoding_fingerprint()):
        steps = [_step(part, key, vocabs, framing, cache, executor) for part in parts]
        files = [
            _files(part, part.ledger().kept(), step.folder) for part, step in zip(parts, steps, strict=True)
        ]
    else:
        files = [_files(part, rows[part.span], scratch, f"{part.start}-") for part in parts]
        _encode_all(list(zip(parts, files, strict=True)), vocabs, framing, executor)

    shards, widths, uncuttable = {}, np.zeros(len(rows), np.int32), np.zeros(len(rows), np.bool_)
    for part, own, frame in zip(parts, files, frames, strict=True):
        for (_, _, span), ids in zip(each_shard([part]), own, strict=True):
            shards[span.start], sides = ids, list(zip(ids.read(), frame, strict=True))
            framed = [side.lengths + around.size for side, around in sides]
            # The least to which a side can be cut: its prompt and one token of its text.
            least = [
                np.minimum(side.lengths, side.prompt_lengths + 1) + around.size for side, around in sides
            ]
            widths[span][ids.rows] = np.maximum(*framing.lengths(*framed))
            uncuttable[span][ids.rows] = np.maximum(*framing.lengths(*least)) > recipe.max_length
    widths *= rows
    return Encoded(shards, widths, uncuttable & rows, vocabs, steps)


def _step(
    part: Part, key: object, vocabs: Vocabs, framing: Framing, cache: Cache, executor: Executor
) -> Step:
    """It takes the duplicates too, since they depend on the other corpora."""

    def build(folder: Path) -> Facts:
        _encode_all([(part, _files(part, part.ledger().kept(), folder))], vocabs, framing, executor)
        return {}

    return cache.step("encode-", part.key(key, tuple(part.direction), part.role), build)


def _files(part: Part, rows: np.ndarray, folder: Path, prefix: str = "") -> list[ShardIds]:
    return [ShardIds(folder / f"{prefix}{span.start}", rows[span]) for _, span in part.own_spans()]


def _encode_all(
    parts: Sequence[tuple[Part, list[ShardIds]]], vocabs: Vocabs, framing: Framing, executor: Executor
) -> None:
    def calls() -> Iterator[tuple[object, ...]]:
        for part, files in parts:
            for shard, ids in zip(part.shards, files, strict=True):
                for side, vocab in zip(SIDES, vocabs, strict=True):
                    yield shard, side, ids, vocab, vocabs.id_type, framing, part.direction, part.name

    list(run_all(executor, "Encoding", _encode, calls()))


def _encode(
    shard: Shard,
    side: str,
    ids: ShardIds,
    vocab: Vocab,
    id_type: str,
    framing: Framing,
    direction: Direction,
    name: str,
) -> None:
    columns = framing.columns_from(shard.read(), name)
    columns = columns.filter(ids.rows) if columns.num_columns else columns
    encoded = framing.encode(vocab, direction, side, shard.side(side, ids.rows), columns)
    values = encoded.ids.values.to_numpy()
    if len(values) and not 0 <= values.min() <= values.max() < len(vocab):
        raise LingoError(f"{vocab!r} gave an id outside 0..{len(vocab) - 1}. Mend its `tokens` or its ids.")
    narrow = pa.LargeListArray.from_arrays(
        encoded.ids.offsets, number_array(values.astype(id_type, copy=False))
    )
    encoded = encoded._replace(ids=narrow)
    write_table(
        pa.table({key: one for key, one in encoded._asdict().items() if one is not None}), ids.path(side)
    )
