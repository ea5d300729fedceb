"""Laying each set's ids out flat. Workers frame and pack a shard each, and their parts are then joined."""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from lingo_dm.core.workers import run_all
from lingo_dm.prepare.encode import Encoded, ShardIds
from lingo_dm.report.usage import Usage, count_tokens
from lingo_dm.store.folder import StoredSet
from lingo_dm.store.ledger import SPLITS, Ledger
from lingo_dm.store.parts import Part, each_shard
from lingo_dm.store.recipe import Recipe
from lingo_dm.store.token_ids import Segment, pack
from lingo_dm.vocab import Frame, Framing


def write_sets(
    parts: Sequence[Part],
    ledger: Ledger,
    encoded: Encoded,
    recipe: Recipe,
    folder: Path,
    usage: Usage,
    executor: Executor,
) -> list[StoredSet]:
    """Train, then each set of val and of test: those that were supplied, or else what is held out."""
    sets: list[StoredSet] = []
    calls: list[tuple[object, ...]] = []
    tasks, framing = [], recipe.framing
    for split in SPLITS:
        own = [part for part in parts if part.role == split] or [p for p in parts if p.role == "train"]
        for name in dict.fromkeys(part.set_name for part in own):
            sets.append(stored := StoredSet(split, name, f"{split}-{len(sets)}", []))
            for suffix in ("ids", "pairs"):
                (folder / f"{stored.stem}.{suffix}").touch()
            for part in (part for part in own if part.set_name == name):
                size = int(np.count_nonzero(ledger.rows(split, part.span)))
                stored.segments.append(Segment(size, part.group, *part.direction[:2]))
                how = framing.frames(encoded.vocabs, part.direction), framing, encoded.vocabs.id_type
                for _, _, span in each_shard([part]):
                    if (chosen := ledger.rows(split, span)).any():
                        is_cut = (
                            part.role == "train" and encoded.widths[span][chosen].max() > recipe.max_length
                        )
                        limit, path = recipe.max_length if is_cut else None, folder / f"{len(calls)}.partial"
                        calls.append((encoded.shards[span.start], chosen, *how, limit, path))
                        tasks.append((stored, part, span.start, chosen, path))

    for (pairs, counts), (stored, part, first, chosen, path) in zip(
        run_all(executor, "Writing", _pack, calls), tasks, strict=True
    ):
        with open(folder / f"{stored.stem}.ids", "ab") as ids:
            pairs = pairs.copy()
            pairs["start"] += ids.tell() // np.dtype(encoded.vocabs.id_type).itemsize
            pairs["row"] = first + np.flatnonzero(chosen)
            ids.write(path.read_bytes())  # the loader is faster on a file that was written in large pieces
        path.unlink()
        with open(folder / f"{stored.stem}.pairs", "ab") as file:
            file.write(pairs.data)
        usage.add(stored.split, part.direction, counts, pairs)
    return sets


def _pack(
    encoded: ShardIds,
    rows: np.ndarray,
    frames: Sequence[Frame],
    framing: Framing,
    id_type: str,
    max_length: int | None,
    path: Path,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Writes the ids. Returns their PAIRs, and how often each side has each token."""
    sides = encoded.read(rows)
    ids, pairs = pack(sides, frames, framing, id_type, max_length)
    path.write_bytes(ids.data)
    return pairs, [count_tokens(side.text()) for side in sides]
