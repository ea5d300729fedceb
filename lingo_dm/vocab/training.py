"""Training a vocabulary from word counts."""

import io
import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc
import sentencepiece as spm

from lingo_dm.core.arrays import byte_lengths, number_array, strings
from lingo_dm.core.errors import LingoError
from lingo_dm.core.text import SPACE_MARK
from lingo_dm.core.units import split_units
from lingo_dm.vocab.base import SPECIALS, Vocab
from lingo_dm.vocab.counting import Counts, add_up
from lingo_dm.vocab.options import VocabOptions
from lingo_dm.vocab.pieces import PieceVocab
from lingo_dm.vocab.words import WordVocab

# Below this size the 256 byte pieces would leave no room for anything else.
SMALLEST_SIZE_WITH_BYTES = 300

_THREADS = 4  # unigram's result depends on the number, so it must not follow the machine
_LONGEST_WORD = 256  # characters; text without spaces is cut here, for training only
_ALPHABET_SHARE = 0.9  # of the room; the rest is kept for longer pieces


def train_vocab(languages: Sequence[tuple[Counts, int]], options: VocabOptions, tags: Sequence[str]) -> Vocab:
    """Train on each language's counts, taken so many times."""
    weighted = add_up(counted.times(weight) for counted, weight in languages)
    if options.has_pieces:
        return _train_pieces(weighted, options, tags)
    if all(weight == 1 for _, weight in languages):
        return WordVocab.train(weighted, options, tags)
    return WordVocab.train(add_up(counted for counted, _ in languages), options, tags, ranking=weighted)


def _train_pieces(counted: Counts, options: VocabOptions, tags: Sequence[str]) -> PieceVocab:
    size = options.max_size - len(tags)
    with_bytes = size >= SMALLEST_SIZE_WITH_BYTES
    room = size - len(SPECIALS) - 256 * with_bytes - 1  # the space mark takes one
    if room < 2:
        raise LingoError(f"vocab.size={options.max_size} leaves no room beside the special tokens. Raise it.")
    # SentencePiece refuses an alphabet larger than the vocabulary: cut words at the rarest characters.
    entries = _entries(counted, f" \0\u2585{SPACE_MARK}{_rarest(counted, room)}")
    model = io.BytesIO()
    spm.SentencePieceTrainer.train(
        sentence_iterator=iter(entries or ["a\t1"]),
        input_format="tsv",
        model_writer=model,
        model_type=options.kind,
        vocab_size=size,
        hard_vocab_limit=False,
        byte_fallback=with_bytes,
        character_coverage=0.9999 if with_bytes else 1.0,
        normalization_rule_name="identity",
        num_sub_iterations=1,  # of unigram's EM; a second costs a quarter more time and saves no tokens
        num_threads=_THREADS,
        minloglevel=2,
        pad_id=0,
        unk_id=1,
        bos_id=2,
        eos_id=3,
    )
    return PieceVocab(model.getvalue(), options.lowercase, tags)


def _entries(counted: Counts, cut_at: str) -> list[str]:
    """SentencePiece's input: each stretch of a word between these characters, a tab, and the word's count."""
    words, usable = counted.units, re.compile(f"[^{re.escape(cut_at)}]{{1,{_LONGEST_WORD}}}")
    is_cut = pc.match_substring_regex(words, "[" + "".join(f"\\x{{{ord(one):x}}}" for one in cut_at) + "]")
    is_cut = is_cut.to_numpy(zero_copy_only=False) | (byte_lengths(words) > _LONGEST_WORD)
    whole = pc.binary_join_element_wise(
        words, number_array(counted.counts).cast(words.type), strings(["\t"])[0]
    )
    entries = []
    for entry, cut in zip(whole.to_pylist(), is_cut.tolist(), strict=True):
        if cut:
            word, _, count = entry.rpartition("\t")
            entries += [f"{stretch}\t{count}" for stretch in usable.findall(word)]
        else:
            entries.append(entry)
    return entries


def _rarest(counted: Counts, room: int) -> str:
    """The characters that do not fit."""
    alphabet, indices, offsets = split_units(counted.units, by_character=True)
    counts = np.bincount(indices, np.repeat(counted.counts, np.diff(offsets)), len(alphabet))
    beyond = np.argsort(-counts, kind="stable")[int(room * _ALPHABET_SHARE) :]
    return "".join(alphabet.take(beyond).to_pylist())
