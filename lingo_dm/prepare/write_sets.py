"""Laying each set's ids out flat. Workers frame and pack a shard each, and then join their parts."""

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
from lingo_dm.store.shards import whole_file
from lingo_dm.store.token_ids import PAIR, Segment, pack
from lingo_dm.vocab import Frame, Framing


def write_sets(
    parts: Sequence[Part],
    ledger: Ledger,
    encoded: Encoded,
    recipe: Recipe,
    folder: Path,
    scratch: Path,
    usage: Usage,
    executor: Executor,
) -> list[StoredSet]:
    """Train, then each set of val and of test: those that were supplied, or else what is held out."""
    sets: list[StoredSet] = []
    calls: list[tuple[object, ...]] = []
    tasks, packed = [], dict[Path, list[Path]]()
    sizes, id_type = list(map(len, encoded.vocabs)), encoded.vocabs.id_type
    for split in SPLITS:
        own = [part for part in parts if part.role == split] or [p for p in parts if p.role == "train"]
        for name in dict.fromkeys(part.set_name for part in own):
            sets.append(stored := StoredSet(split, name, f"{split}-{len(sets)}", []))
            paths = packed[folder / stored.stem] = []
            for part in (part for part in own if part.set_name == name):
                size = int(np.count_nonzero(ledger.rows(split, part.span)))
                stored.segments.append(Segment(size, part.group, *part.direction[:2]))
                how = recipe.framing.frames(encoded.vocabs, part.direction), recipe.framing, id_type, sizes
                for _, _, span in each_shard([part]):
                    if (chosen := ledger.rows(split, span)).any():
                        is_cut = (
                            part.role == "train" and encoded.widths[span][chosen].max() > recipe.max_length
                        )
                        paths.append(scratch / f"packed-{len(calls)}")
                        limit = recipe.max_length if is_cut else None
                        calls.append((encoded.shards[span.start], chosen, span.start, *how, limit, paths[-1]))
                        tasks.append((split, part.direction, paths[-1]))

    for counts, (split, direction, path) in zip(
        run_all(executor, "Packing", _pack, calls), tasks, strict=True
    ):
        usage.add(split, direction, counts, np.fromfile(path.with_suffix(".pairs"), PAIR))
    list(run_all(executor, "Writing", _join, ((paths, stem, id_type) for stem, paths in packed.items())))
    return sets


def _pack(
    encoded: ShardIds,
    rows: np.ndarray,
    first_row: int,
    frames: Sequence[Frame],
    framing: Framing,
    id_type: str,
    vocab_sizes: Sequence[int],
    max_length: int | None,
    stem: Path,
) -> list[np.ndarray]:
    """Writes the ids and their PAIRs. Returns how often each side has each token."""
    sides, chosen = encoded.read(), rows[encoded.rows]
    ids, pairs = pack(sides, frames, framing, id_type, max_length, chosen)
    pairs = pairs.copy()
    pairs["row"] = first_row + np.flatnonzero(rows)
    for suffix, array in ((".ids", ids), (".pairs", pairs)):
        with whole_file(stem.with_suffix(suffix)) as file:
            file.write(array.data)
    return [count_tokens(side, chosen, size) for side, size in zip(sides, vocab_sizes, strict=True)]


def _join(parts: Sequence[Path], stem: Path, id_type: str) -> None:
    with whole_file(stem.with_suffix(".ids")) as ids, whole_file(stem.with_suffix(".pairs")) as joined:
        for part in parts:
            pairs = np.fromfile(part.with_suffix(".pairs"), PAIR)
            pairs["start"] += ids.tell() // np.dtype(id_type).itemsize
            joined.write(pairs.data)
            ids.write(
                part.with_suffix(".ids").read_bytes()
            )  # the loader is faster on a file written in large pieces
