"""Sentences as 16-bit hashes of their word stems.

The aligner numbers the words of one text in a vocabulary. Diagnosis reads every row of a corpus of any size,
block by block, so it needs numbers that are the same in each block and cost next to nothing.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.features.characters import (
    CAPITAL,
    DIGIT,
    FOLDED,
    IGNORED,
    KIND,
    LETTER,
    SPACE,
    UNSPACED,
    WIDTH,
    character_table,
    read_character,
)
from lingo_dm.core.arrays import kernel, text_buffers

HASHES = 1 << 16
_MOST_WORDS = 200  # of one line; learning is quadratic in it
_FEW_CHUNKS = 8  # are hashed one by one, which is cheaper than copying their text into one
# Each character takes the next bits of its word's 64-bit key, so those after the stem fall off the end.
_LETTER_BITS, _DIGIT_BITS = 16, 4  # stems of 4 letters, numbers of 16 digits
_KIND, _FOLLOWS, _CODE, _BITS = range(4)  # columns of the table of characters
_SPECIAL = 1 << IGNORED | 1 << UNSPACED


class Words(NamedTuple):
    """Sentence i is `hashes[starts[i]:starts[i + 1]]`, in which no word stands twice."""

    hashes: np.ndarray
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    def sentence_of_each_word(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))


def hash_words(texts: pa.Array | pa.ChunkedArray, wanted: np.ndarray | None = None) -> Words:
    """Sentences that are not `wanted` are left without words."""
    if isinstance(texts, pa.ChunkedArray) and 1 < texts.num_chunks <= _FEW_CHUNKS:
        edges = np.cumsum([len(chunk) for chunk in texts.chunks])
        masks = [None] * len(edges) if wanted is None else np.split(wanted, edges[:-1])
        return _joined([hash_words(*each) for each in zip(texts.chunks, masks, strict=True)])
    data, offsets = text_buffers(texts)
    sizes = np.diff(offsets) * (True if wanted is None else wanted)
    words = Words(np.empty(np.minimum(sizes, _MOST_WORDS).sum() + 1, np.uint16), np.zeros_like(offsets))
    scratch = np.empty(sizes.max(initial=0) + 1, np.int64), np.full(HASHES, -1, np.int32)
    _hash(data, offsets, sizes, _characters(), scratch, words)
    return Words(words.hashes[: words.starts[-1]], words.starts)


def _joined(parts: list[Words]) -> Words:
    counts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    return Words(np.concatenate([part.hashes for part in parts]), np.cumsum(counts))


@cache
def _characters() -> np.ndarray:
    """By code point: its kind as a bit, the kinds whose word it continues, its folded form and its bits."""
    kind, folded, width = character_table()[:, [KIND, FOLDED, WIDTH]].T
    kind = np.where(kind == CAPITAL, LETTER, kind)
    follows = np.select([kind == SPACE, np.isin(kind, (LETTER, DIGIT))], [0xFF, 1 << kind], 0)
    bits = np.where(kind == DIGIT, _DIGIT_BITS, _LETTER_BITS * width)
    return np.stack([1 << kind, follows, folded * (kind != SPACE), bits], axis=1).astype(np.uint16)


@kernel
def _hash(
    data: np.ndarray,
    offsets: np.ndarray,
    sizes: np.ndarray,
    table: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    words: Words,
) -> None:
    (keys, last_row), (hashes, starts) = scratch, words
    filled = 0
    for row in range(len(sizes)):
        at, stop = offsets[row], offsets[row] + sizes[row]
        count, key, place, previous = np.int64(0), np.int64(0), np.int64(0), np.int64(1 << SPACE)
        while at < stop:
            code, at = np.int64(data[np.uint64(at)]), at + 1
            if code >= 0x80:
                wide, at = read_character(data, at - 1)
                code = np.int64(wide)
            entry = np.uint64(code)  # unsigned, which spares the test for a negative index
            kind = np.int64(table[entry, _KIND])
            if not kind & _SPECIAL:
                # A mask stands in for a branch, which the processor would mispredict at each word.
                same_word = -np.int64(table[entry, _FOLLOWS] & previous != 0)
                count += same_word + 1
                place = (place << (table[entry, _BITS] & 63) & same_word) + same_word + 1
                key = (key & same_word) + place * table[entry, _CODE]
            elif kind == 1 << UNSPACED:  # overlapping triples of letters stand in for words
                count += 1
                key = ((key if previous == kind else 0) << 16 | table[entry, _CODE]) & 0xFFFFFFFFFFFF
            else:
                continue
            keys[np.uint64(count)], previous = key, kind
        for word in range(1, min(int(count), _MOST_WORDS) + 1):
            hashed = np.uint64(keys[word] * 0x2545F4914F6CDD1D) >> np.uint64(48)
            hashes[np.uint64(filled)] = hashed
            filled += last_row[hashed] != row
            last_row[hashed] = row
        starts[row + 1] = filled
