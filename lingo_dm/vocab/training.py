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
from lingo_dm.vocab.bpe_training import learn_pieces
from lingo_dm.vocab.counting import Counts, add_up
from lingo_dm.vocab.model_file import bpe_model
from lingo_dm.vocab.options import VocabOptions
from lingo_dm.vocab.pieces import PieceVocab
from lingo_dm.vocab.words import WordVocab

# Below this size the 256 byte pieces would leave no room for anything else.
SMALLEST_SIZE_WITH_BYTES = 300

_THREADS = 4  # unigram's result depends on the number, so it must not follow the machine
_LONGEST_WORD = 256  # characters; text without spaces is cut here, for training only
_ALPHABET_SHARE = 0.9  # of the room; the rest is kept for longer pieces
_COVERAGE = 0.9999  # of the text, by the alphabet; the rarest characters are spelt in bytes
_NO_PIECES = f" \0\u2585{SPACE_MARK}"  # SentencePiece keeps these characters for itself
_SPECIAL_IDS = {name: getattr(Vocab, name) for name in ("pad_id", "unk_id", "bos_id", "eos_id")}


def train_vocab(parts: Sequence[tuple[Counts, int]], options: VocabOptions, tags: Sequence[str]) -> Vocab:
    """Train on these counts, each taken so many times."""
    weighted = add_up(counted.times(weight) for counted, weight in parts)
    if options.has_pieces:
        return _train_pieces(weighted, options, tags)
    if all(weight == 1 for _, weight in parts):
        return WordVocab.train(weighted, options, tags)
    return WordVocab.train(add_up(counted for counted, _ in parts), options, tags, ranking=weighted)


def _train_pieces(counted: Counts, options: VocabOptions, tags: Sequence[str]) -> PieceVocab:
    size = options.max_size - len(tags)
    with_bytes = size >= SMALLEST_SIZE_WITH_BYTES
    room = size - len(SPECIALS) - 256 * with_bytes - 1  # the space mark takes one
    if room < 2:
        raise LingoError(f"vocab.size={options.max_size} leaves no room beside the special tokens. Raise it.")
    alphabet, rare = _alphabet(counted, room, _COVERAGE if with_bytes else 1.0)
    if options.kind == "bpe":
        merges = learn_pieces(counted, [SPACE_MARK, *alphabet], room - len(alphabet))
        model = bpe_model([*merges, SPACE_MARK, *alphabet], with_bytes)
    else:
        model = _unigram_model(_entries(counted, _NO_PIECES + rare), size, with_bytes)
    return PieceVocab(model, options.lowercase, tags)


def _alphabet(counted: Counts, room: int, coverage: float) -> tuple[list[str], str]:
    """The characters that get a piece, the commonest first; and the others."""
    characters, indices, offsets = split_units(counted.units, by_character=True)
    counts = np.bincount(indices, np.repeat(counted.counts, np.diff(offsets)), len(characters))
    order = np.argsort(-counts, kind="stable")
    needed = np.count_nonzero(counts[order].cumsum() - counts[order] < coverage * counts.sum())
    listed, most = characters.take(order).to_pylist(), min(needed, int(room * _ALPHABET_SHARE))
    return [one for one in listed[:most] if one not in _NO_PIECES], "".join(listed[most:])


def _unigram_model(entries: list[str], size: int, with_bytes: bool) -> bytes:
    model = io.BytesIO()
    spm.SentencePieceTrainer.train(
        sentence_iterator=iter(entries or ["a\t1"]),
        input_format="tsv",
        model_writer=model,
        model_type="unigram",
        vocab_size=size,
        hard_vocab_limit=False,
        byte_fallback=with_bytes,
        character_coverage=1.0,  # of the entries, which are cut at the rare characters
        normalization_rule_name="identity",
        num_sub_iterations=1,  # of EM; a second costs a quarter more time and saves no tokens
        num_threads=_THREADS,
        minloglevel=2,
        **_SPECIAL_IDS,
    )
    return model.getvalue()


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
