"""Choosing the text that each vocabulary is trained on, and training it."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import closing
from itertools import chain, islice, product

import numpy as np

from lingo_dm.core.arrays import scramble
from lingo_dm.core.rows import SIDES
from lingo_dm.core.workers import run_all
from lingo_dm.prepare.scan import Scan
from lingo_dm.store.parts import Part
from lingo_dm.store.shards import Shard
from lingo_dm.vocab import Vocab, VocabOptions, Vocabs
from lingo_dm.vocab.counting import Counts, count_units, gather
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
        calls = [
            (_count(parts, scan, training, sides, options, executor), options, own_tags[sides])
            for sides in missing
        ]
        made.update(
            zip(missing, run_all(executor, "Training the vocabulary", train_vocab, calls), strict=True)
        )
    return Vocabs(made[served[0]], made[served[-1]])


def _count(
    parts: Sequence[Part],
    scan: Scan,
    training: np.ndarray,
    sides: tuple[int, ...],
    options: VocabOptions,
    executor: Executor,
) -> list[tuple[Counts, int]]:
    """Counts, each with the weight of its language."""
    columns: dict[object, list[tuple[Part, int]]] = {}
    sizes: Counter[object] = Counter()
    for part, side in product(parts, sides):
        columns.setdefault(part.direction[side], []).append((part, side))
        for _, span, own in scan.shards([part]):
            sizes[part.direction[side]] += int(
                own[f"{SIDES[side]}_bytes"][training[span]].sum(dtype=np.int64)
            )
    rates = _sampling_rates(np.maximum(list(sizes.values()), 1), options)
    calls = [
        [
            (shard, SIDES[side], training[span] & _sampled(scanned["pair"], rate), options)
            for part, side in own
            for shard, (_, span, scanned) in zip(part.shards, scan.shards([part]), strict=True)
        ]
        for own, rate in zip(columns.values(), rates, strict=True)
    ]
    with closing(run_all(executor, "Counting words", _count_shard, chain.from_iterable(calls))) as counted:
        return [
            (counts, max(1, round(rate)))
            for own, rate in zip(calls, rates, strict=True)
            for counts in gather(islice(counted, len(own)))
        ]


def _sampling_rates(sizes: np.ndarray, options: VocabOptions) -> list[float]:
    """For languages of so many bytes: the share of each that is read, or above 1, how often it counts."""
    wanted = sizes.max() * (sizes / sizes.max()) ** _BALANCE
    if options.has_pieces:
        budget = _SAMPLE_BYTES * max(1, options.max_size / 32000) * len(sizes) ** 0.5
        wanted *= min(1, budget / wanted.sum())
    return (wanted / sizes).tolist()


def _sampled(hashes: np.ndarray, rate: float) -> np.ndarray:
    return scramble(hashes, _SAMPLE_SALT) >> np.uint64(11) < rate * 2.0**53


def _count_shard(shard: Shard, side: str, rows: np.ndarray, options: VocabOptions) -> Counts:
    return count_units(shard.side(side, rows), options.kind == "char", options.lowercase)
