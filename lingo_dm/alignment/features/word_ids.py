"""Sentences of any script as word ids, with no dictionary and no model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.alignment.features.characters import (
    CAPITAL,
    DIGIT,
    FOLDED,
    IDEOGRAPH,
    IGNORED,
    KIND,
    LETTER,
    MARK,
    MARKS,
    PUNCTUATION,
    SPACE,
    UNSPACED,
    WIDTH,
    character_table,
    read_character,
)
from lingo_dm.alignment.features.measures import lengths_of, measure_sentences
from lingo_dm.core.arrays import kernel, number_array, text_buffers
from lingo_dm.core.units import copy_runs

_STEM_LETTERS = 4  # a crude stemmer that works in any language
_MOST_WORDS = 400  # of one line; learning is quadratic in it
EDGE_CLASSES = len(MARKS) + 3  # a mark; or else a capital, a small letter, anything else
_PRIOR_PAIRS = 3  # so that classes which seldom occur say little
_OPENING, _ENDING, _LETTERS = range(3)
_SPELLING, _SUFFIX, _KIND = range(3)

Map = Callable[..., Iterable[Any]]  # `map`, or an executor's, to work on both sides at once


@dataclass(frozen=True)
class Side:
    """The sentences of one language. Sentence i is `words[starts[i]:starts[i + 1]]`."""

    vocabulary_size: int
    words: np.ndarray  # the id of each word's stem
    spellings: np.ndarray  # by word: a hash of all its letters, or a number's value
    suffixes: np.ndarray  # by word: a hash of its last three letters
    kinds: np.ndarray  # by word: the kind of its first character
    starts: np.ndarray
    lengths: np.ndarray
    openings: np.ndarray  # the class of each sentence's first character
    endings: np.ndarray
    letters: np.ndarray  # the part of each length that is not digits or punctuation

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def word_counts(self) -> np.ndarray:
        return np.bincount(self.words, minlength=self.vocabulary_size)

    def take(self, rows: np.ndarray) -> Side:
        """These sentences, in this order, with the same ids."""
        sizes = np.diff(self.starts)[rows]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        by_word = np.empty((4, starts[-1]), np.uint32)
        for field, taken in zip(
            (self.words, self.spellings, self.suffixes, self.kinds), by_word, strict=True
        ):
            copy_runs(field, self.starts[rows], taken, starts[:-1], starts[1:])
        by_sentence = (field[rows] for field in (self.lengths, self.openings, self.endings, self.letters))
        return Side(self.vocabulary_size, *by_word, starts, *by_sentence)  # type: ignore[call-arg]

    def likeness(self, other: Side) -> np.ndarray:
        """By word, from 0 to 1. One that is common on one side and rare on the other is a false friend."""
        counts = self.word_counts, other.word_counts
        return np.minimum(*counts) / np.maximum(np.maximum(*counts), 1)


def split_words(
    src: pa.Array | pa.ChunkedArray, tgt: pa.Array | pa.ChunkedArray, each_side: Map = map
) -> tuple[Side, Side]:
    """The same spelling gets the same id on both sides, which is where learning starts."""
    (src_keys, src_fields), (tgt_keys, tgt_fields) = each_side(_read, (src, tgt))
    encoded = pc.dictionary_encode(number_array(np.concatenate([src_keys, tgt_keys])))
    size, ids = len(encoded.dictionary), np.from_dlpack(encoded.indices).astype(np.uint32)
    return Side(size, ids[: len(src_keys)], *src_fields), Side(size, ids[len(src_keys) :], *tgt_fields)


def edge_association(src: np.ndarray, tgt: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By (source class, target class): the log of how much more often they meet in pairs than by chance."""
    seen = np.bincount(src * EDGE_CLASSES + tgt, weights, EDGE_CLASSES**2).reshape(EDGE_CLASSES, -1)
    chance = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / max(seen.sum(), 1)
    return np.log((seen + _PRIOR_PAIRS) / (chance + _PRIOR_PAIRS))


def _read(texts: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """A hash of each word's stem, and the fields of a Side from `spellings` on."""
    data, offsets = text_buffers(texts)
    keys = np.empty(offsets[-1] - offsets[0], np.int64)
    details = np.empty((3, len(keys)), np.uint32)
    starts, traits = np.zeros(len(offsets), np.int64), np.zeros((3, len(texts)), np.int32)
    _split(data, offsets, character_table(), keys, details, starts, traits)
    lengths = lengths_of(measure_sentences(texts))
    return keys[: starts[-1]], (*details[:, : starts[-1]].copy(), starts, lengths, *traits)


@kernel
def _split(
    data: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    keys: np.ndarray,
    details: np.ndarray,
    starts: np.ndarray,
    traits: np.ndarray,
) -> None:
    count = 0
    for row in range(len(offsets) - 1):
        at, previous, width, recent, spelling = offsets[row], SPACE, 0, 0, 0
        while at < offsets[row + 1]:
            code, at = read_character(data, at)
            kind, folded = table[code, KIND], table[code, FOLDED]
            if kind == SPACE:
                previous = SPACE
            if kind in (SPACE, IGNORED):
                continue
            edge = table[code, MARK]
            if not edge and kind in (CAPITAL, LETTER):
                edge = len(MARKS) + 1 + (kind == LETTER)
            if count == starts[row]:
                traits[_OPENING, row] = edge
            traits[_ENDING, row] = edge
            if kind == CAPITAL:
                kind = LETTER
            if kind not in (DIGIT, PUNCTUATION):
                traits[_LETTERS, row] += table[code, WIDTH]
            goes_on = kind == previous and kind not in (IDEOGRAPH, PUNCTUATION)
            recent = ((recent if goes_on else 0) << 16 | folded) & 0xFFFFFFFFFFFF  # the last three
            if kind == UNSPACED or not goes_on:  # overlapping triples of unspaced letters stand in for words
                keys[count], width, details[_KIND, count] = recent, table[code, WIDTH], table[code, KIND]
                spelling = (recent >> 16) * 0x2545F4914F6CDD1D >> 32
                count += 1
            elif kind == DIGIT or width < _STEM_LETTERS:
                keys[count - 1] = keys[count - 1] * 1000003 + folded
                width += table[code, WIDTH]
            spelling = spelling * 10 + folded - ord("0") if kind == DIGIT else spelling * 1000003 + folded
            details[_SPELLING, count - 1] = spelling
            details[_SUFFIX, count - 1] = recent * 0x2545F4914F6CDD1D >> 32
            previous = kind
        count = starts[row + 1] = min(count, starts[row] + _MOST_WORDS)
