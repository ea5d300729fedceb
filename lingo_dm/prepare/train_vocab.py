"""Choosing the text that each vocabulary is trained on, and training it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import islice

import numpy as np

from lingo_dm.core.rows import SIDES
from lingo_dm.core.text import scramble
from lingo_dm.core.workers import run_all
from lingo_dm.store.shards import Part, Shard, each_shard, tags_of
from lingo_dm.store.token_ids import Vocabs
from lingo_dm.vocab import PieceVocab, Vocab, VocabOptions, WordVocab
from lingo_dm.vocab.counting import Counts, add_up, count_units
from lingo_dm.vocab.training import train_vocab

# SentencePiece learns from about this much text for 32,000 pieces of one language. More gains little.
_SAMPLE_BYTES = 18_000_000
_SAMPLE_SALT = 0x5A17 << 32  # no seed: the sample must not follow the order in which rows are held out
_BALANCE = 0.3  # a language's say in a vocabulary is its size to this power


def make_vocabs(
    parts: Sequence[Part],
    scan: np.ndarray,
    training: np.ndarray,
    options: VocabOptions,
    existing: Sequence[Vocab | None],
    executor: Executor,
) -> Vocabs:
    """Train on the masked rows, for each side that has no existing vocabulary."""
    parts = [part for part in parts if part.role == "train"]
    slots = [(0, 1)] if options.shared else [(0,), (1,)]
    tags = {slot: tags_of(parts) if 0 in slot else [] for slot in slots}
    made = {slot: _with_tags(given, options, tags[slot]) for slot in slots if (given := existing[slot[0]])}
    missing = [slot for slot in slots if slot not in made]
    calls = [
        (_count(parts, scan, training, slot, options, executor), options, tags[slot]) for slot in missing
    ]
    made.update(
        zip(missing, list(run_all(executor, "Training the vocabulary", train_vocab, calls)), strict=True)
    )
    return Vocabs(made[slots[0]], made[slots[-1]])


def _with_tags(vocab: Vocab, options: VocabOptions, tags: Sequence[str]) -> Vocab:
    tags = [*vocab.tags, *(tag for tag in tags if tag not in vocab.tags)]
    if isinstance(vocab, PieceVocab):
        return PieceVocab(vocab.model, vocab.lowercase or options.lowercase, tags)
    assert isinstance(vocab, WordVocab)
    return WordVocab(
        vocab.kind, vocab.counts, vocab.num_sentences, vocab.longest_sentence, vocab.lowercase, tags
    )


def _count(
    parts: Sequence[Part],
    scan: np.ndarray,
    training: np.ndarray,
    slot: tuple[int, ...],
    options: VocabOptions,
    executor: Executor,
) -> list[tuple[Counts, int]]:
    """Each language's counts and weight."""
    columns: dict[str, list[tuple[Part, int]]] = {}
    for part in parts:
        for side in slot:
            columns.setdefault((part.src_lang, part.tgt_lang)[side], []).append((part, side))
    sizes = np.array(
        [
            max(
                1,
                sum(
                    scan["bytes"][part.span, side].sum(where=training[part.span], dtype=np.int64)
                    for part, side in own
                ),
            )
            for own in columns.values()
        ]
    )
    wanted = sizes.max() * (sizes / sizes.max()) ** _BALANCE
    if options.has_pieces:
        budget = _SAMPLE_BYTES * max(1, options.size / 32000) * len(sizes) ** 0.5
        wanted *= min(1, budget / wanted.sum())
    rates = (wanted / sizes).tolist()

    calls = [
        [
            (shard, SIDES[side], training[span] & _sampled(scan["pair"][span], rate), options)
            for part, side in own
            for _, shard, span in each_shard([part])
        ]
        for own, rate in zip(columns.values(), rates, strict=True)
    ]
    counted = run_all(executor, "Counting words", _count_shard, (call for own in calls for call in own))
    languages = [
        (add_up(islice(counted, len(own))), max(1, round(rate)))
        for own, rate in zip(calls, rates, strict=True)
    ]
    counted.close()
    return languages


def _sampled(hashes: np.ndarray, rate: float) -> np.ndarray:
    return scramble(hashes, _SAMPLE_SALT) >> np.uint64(11) < rate * 2.0**53


def _count_shard(shard: Shard, side: str, rows: np.ndarray, options: VocabOptions) -> Counts:
    return count_units(shard.side(side, rows), options.kind == "char", options.lowercase)
