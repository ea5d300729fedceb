"""Choosing the text that each vocabulary is trained on, and training it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import number_array, scramble, whole
from lingo_dm.core.rows import SIDES
from lingo_dm.core.workers import run_all
from lingo_dm.prepare.scan import Scan
from lingo_dm.store.parts import Part
from lingo_dm.store.shards import Shard, read_table, write_table
from lingo_dm.vocab import Vocab, VocabOptions, Vocabs
from lingo_dm.vocab.counting import Counts, count_units
from lingo_dm.vocab.training import train_vocab

# SentencePiece learns from about this much text for 32,000 pieces of one language. More gains little.
_SAMPLE_BYTES = 18_000_000
_SAMPLE_SALT = 0x5A17 << 32  # no seed: the sample must not follow the order in which rows are held out
_BALANCE = 0.3  # a language's weight is its size to this power, as in XLM-R (Conneau et al. 2020)


def make_vocabs(
    parts: Sequence[Part],
    scan: Scan,
    training: np.ndarray,
    options: VocabOptions,
    existing: Sequence[Vocab | None],
    tags: Sequence[str],
    scratch: Path,
    executor: Executor,
) -> Vocabs:
    """Train on the masked rows, for each side that has no existing vocabulary."""
    parts = [part for part in parts if part.role == "train"]
    served = [(0, 1)] if options.shared else [(0,), (1,)]  # the sides of each vocabulary
    own_tags = {sides: tags if 0 in sides else [] for sides in served}
    made = {
        sides: given.with_tags(own_tags[sides], options.lowercase)
        for sides in served
        if (given := existing[sides[0]])
    }
    if missing := [sides for sides in served if sides not in made]:
        samples = [list(_samples(parts, scan, training, sides, options, scratch)) for sides in missing]
        list(
            run_all(
                executor, "Counting words", _count, ((*one, options) for own in samples for *one, _ in own)
            )
        )
        calls = [
            ([(path, weight) for *_, path, weight in own], options, own_tags[sides])
            for own, sides in zip(samples, missing, strict=True)
        ]
        made.update(zip(missing, run_all(executor, "Training the vocabulary", _train, calls), strict=True))
    return Vocabs(made[served[0]], made[served[-1]])


def _samples(
    parts: Sequence[Part],
    scan: Scan,
    training: np.ndarray,
    sides: tuple[int, ...],
    options: VocabOptions,
    scratch: Path,
) -> Iterator[tuple[Shard, str, np.ndarray, Path, int]]:
    """For each shard and side: the rows to count, a file for their counts, and their language's weight."""
    columns: dict[object, list[tuple[Part, int]]] = {}
    sizes: Counter[object] = Counter()
    for part, side in product(parts, sides):
        columns.setdefault(part.direction[side], []).append((part, side))
        for _, span, scanned in scan.shards([part]):
            sizes[part.direction[side]] += int(
                scanned[f"{SIDES[side]}_bytes"][training[span]].sum(dtype=np.int64)
            )
    rates = _sampling_rates(np.maximum(list(sizes.values()), 1), options)
    for own, rate in zip(columns.values(), rates, strict=True):
        for part, side in own:
            for shard, (_, span, scanned) in zip(part.shards, scan.shards([part]), strict=True):
                rows, path = (
                    training[span] & _sampled(scanned["pair"], rate),
                    scratch / f"counts-{span.start}-{side}",
                )
                yield shard, SIDES[side], rows, path, max(1, round(rate))


def _sampling_rates(sizes: np.ndarray, options: VocabOptions) -> list[float]:
    """For languages of so many bytes: the share of each that is read, or above 1, how often it counts."""
    wanted = sizes.max() * (sizes / sizes.max()) ** _BALANCE
    if options.has_pieces:
        budget = _SAMPLE_BYTES * max(1, options.max_size / 32000) * len(sizes) ** 0.5
        wanted *= min(1, budget / wanted.sum())
    return (wanted / sizes).tolist()


def _sampled(hashes: np.ndarray, rate: float) -> np.ndarray:
    return scramble(hashes, _SAMPLE_SALT) >> np.uint64(11) < rate * 2.0**53


def _count(shard: Shard, side: str, rows: np.ndarray, path: Path, options: VocabOptions) -> None:
    counted = count_units(shard.side(side, rows), options.kind == "char", options.lowercase)
    totals = {"sentences": str(counted.sentences), "longest": str(counted.longest)}
    write_table(
        pa.table([counted.units, number_array(counted.counts)], ["unit", "count"], metadata=totals), path
    )


def _train(files: Sequence[tuple[Path, int]], options: VocabOptions, tags: Sequence[str]) -> Vocab:
    def read(path: Path) -> Counts:
        table = read_table(path)
        totals = (int(table.schema.metadata[name]) for name in (b"sentences", b"longest"))
        return Counts(whole(table["unit"]), table["count"].to_numpy(), *totals)

    return train_vocab([(read(path), weight) for path, weight in files], options, tags)
