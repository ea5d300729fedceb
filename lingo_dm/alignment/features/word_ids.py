"""Sentences of any script as word ids, with no dictionary and no model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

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
from lingo_dm.core.arrays import kernel, text_buffers

STEM_LETTERS = 4  # a crude stemmer that works in any language
MOST_WORDS = 400  # of one line; learning is quadratic in it
EDGE_CLASSES = len(MARKS) + 3  # a mark; or else a capital, a small letter, anything else
_OPENING, _ENDING, _LETTERS = range(3)


@dataclass(frozen=True)
class Side:
    """The sentences of one language. Sentence i is `words[starts[i]:starts[i + 1]]`."""

    vocabulary_size: int
    words: np.ndarray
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

    def likeness(self, other: "Side") -> np.ndarray:
        """By word, from 0 to 1. One that is common on one side and rare on the other is a false friend."""
        counts = self.word_counts, other.word_counts
        return np.minimum(*counts) / np.maximum(np.maximum(*counts), 1)


def split_words(src: pa.Array | pa.ChunkedArray, tgt: pa.Array | pa.ChunkedArray) -> tuple[Side, Side]:
    """The same spelling gets the same id on both sides, which is where learning starts."""
    (src_keys, src_fields), (tgt_keys, tgt_fields) = _read(src), _read(tgt)
    vocabulary, ids = np.unique(np.concatenate([src_keys, tgt_keys]), return_inverse=True)
    src_words, tgt_words = np.split(ids.astype(np.uint32), [len(src_keys)])
    return Side(len(vocabulary), src_words, *src_fields), Side(len(vocabulary), tgt_words, *tgt_fields)


def _read(texts: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """A hash of each word, and the fields of a Side from `starts` on."""
    data, offsets = text_buffers(texts)
    keys = np.empty(offsets[-1] - offsets[0], np.int64)
    starts, traits = np.zeros(len(offsets), np.int64), np.zeros((3, len(texts)), np.int32)
    _split(data, offsets, character_table(), keys, starts, traits)
    return keys[: starts[-1]].copy(), (starts, lengths_of(measure_sentences(texts)), *traits)


@kernel
def _split(
    data: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    keys: np.ndarray,
    starts: np.ndarray,
    traits: np.ndarray,
) -> None:
    count = 0
    for row in range(len(offsets) - 1):
        at, previous, width, recent = offsets[row], SPACE, 0, 0
        while at < offsets[row + 1]:
            code, at = read_character(data, at)
            kind, folded = table[code, KIND], table[code, FOLDED]
            if kind == IGNORED:
                continue
            if kind != SPACE:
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
            if kind == UNSPACED:  # overlapping triples of letters stand in for words
                recent = ((recent if previous == UNSPACED else 0) << 16 | folded) & 0xFFFFFFFFFFFF
                keys[count] = recent
                count += 1
            elif kind in (IDEOGRAPH, PUNCTUATION) or (kind != SPACE and kind != previous):
                keys[count], width = folded, table[code, WIDTH]
                count += 1
            elif kind == DIGIT or (kind == LETTER and width < STEM_LETTERS):
                keys[count - 1] = keys[count - 1] * 1000003 + folded
                width += table[code, WIDTH]
            previous = kind
        count = starts[row + 1] = min(count, starts[row] + MOST_WORDS)
