"""Cutting a word by BPE's merges, as SentencePiece does, or with dropout (Provilkov et al. 2020)."""

from typing import Any

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import GOLDEN_RATIO, kernel, number_array, text_buffers
from lingo_dm.core.text import SPACE_MARK
from lingo_dm.vocab.trie import Pieces, piece_of

_LOW = (1 << 32) - 1
_NO_MERGE = 1 << 62  # ranks after every merge
_LONGEST_MERGED = 1024  # bytes; merging is quadratic here, so a longer word is left to SentencePiece


def with_merges(pieces: Pieces) -> Pieces:
    ranks = np.unique(-pieces.scores, return_inverse=True)[1]
    pieces = pieces._replace(merges=np.full((2 << _list_merges(pieces, ranks).bit_length(), 2), _NO_MERGE))
    _list_merges(pieces, ranks)
    return pieces


def merge_words(pieces: Pieces, words: pa.Array) -> tuple[pa.LargeListArray, np.ndarray]:
    """BPE without dropout: the ids of normalized words, and a mask of those that pieces could spell."""
    data, offsets = text_buffers(words)
    ids, counts = (
        np.empty(offsets[-1] - offsets[0] + len(words), np.int32),
        np.zeros(len(words), np.int64),
    )
    text = np.frombuffer(SPACE_MARK.encode().ljust(_LONGEST_MERGED), np.uint8).copy()
    scratch = text, np.empty((5, len(text)), np.int64)
    _merge(pieces, data, offsets, len(SPACE_MARK.encode()), ids, counts, *scratch)
    edges = np.concatenate([np.zeros(1, np.int64), counts[counts > 0].cumsum()])
    return pa.LargeListArray.from_arrays(number_array(edges), number_array(ids[: edges[-1]])), counts > 0


@kernel
def uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64: the next state and a number in [0, 1)."""
    state += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state, np.int64(mixed >> np.uint64(11)) * 2.0**-53


@kernel
def merges_until_drop(state: np.uint64, dropout: float) -> tuple[np.uint64, int]:
    state, chance = uniform(state)
    return state, int(min(np.log1p(-chance) / np.log1p(-dropout), 1e9))


@kernel
def _pair_slot(merges: np.ndarray, left: Any, right: Any) -> np.uint64:
    """Where the pair is, or the free slot where it would be."""
    key, mask = left << 32 | right & _LOW, np.uint64(len(merges) - 1)
    slot = np.uint64(key) * np.uint64(GOLDEN_RATIO) >> np.uint64(32) & mask
    while (merges[slot, 0] != key) & (merges[slot, 1] != _NO_MERGE):
        slot = slot + np.uint64(1) & mask
    return slot


@kernel
def _symbol_of(pieces: Pieces, text: np.ndarray, start: int, stop: int) -> Any:
    """A piece, or else -1. A character that a pruned model has only within pieces gets a lower number."""
    piece = piece_of(pieces, text, start, stop)
    if piece >= 0:
        return piece
    code = np.int64(text[start])
    for at in range(start + 1, stop):
        if text[at] & 0xC0 != 0x80:
            return -1
        code = code << 6 | text[at] & 63
    return -2 - code


@kernel
def _list_merges(pieces: Pieces, ranks: np.ndarray) -> int:
    """Enter each way to make a piece of two others, as far as there is room. Returns their number."""
    count, text = 0, pieces.spellings
    for piece in range(len(ranks)):
        start, stop = pieces.offsets[piece], pieces.offsets[piece + 1]
        for cut in range(start + 1, stop):
            left = _symbol_of(pieces, text, start, cut) if text[cut] & 0xC0 != 0x80 else -1
            right = _symbol_of(pieces, text, cut, stop) if left != -1 else -1
            if right != -1:
                count += 1
                if count < len(pieces.merges):
                    slot = pieces.merges[_pair_slot(pieces.merges, left, right)]
                    slot[0], slot[1] = left << 32 | right & _LOW, ranks[piece] << 32 | piece
    return count


@kernel
def draw_bpe(
    pieces: Pieces,
    dropout: float,
    countdown: int,
    text: np.ndarray,
    size: int,
    state: np.uint64,
    links: np.ndarray,
) -> tuple[np.uint64, int, Any]:
    """Merge the best pair again and again, passing over one whenever the countdown ends.

    Leaves each piece in links[0] and its end in links[1], by character; their number is returned last.
    A symbol's key is the rank of its merge with the next and then its position, so the smallest key is the
    leftmost of the best.
    """
    merges, symbols, after, before, keys, results = (
        pieces.merges,
        links[0],
        links[1],
        links[2],
        links[3],
        links[4],
    )
    start, count, one = 0, np.uint64(0), np.uint64(1)
    while start < size:
        end = start + 1
        while end < size and text[end] & 0xC0 == 0x80:
            end += 1
        symbols[count], after[count], before[count] = (
            _symbol_of(pieces, text, start, end),
            count + one,
            count - one,
        )
        start, count = end, count + one
    symbols[count], before[0] = -1, count  # a symbol beyond both ends, which merges with none
    for each in range(count):
        results[each] = merges[_pair_slot(merges, symbols[each], symbols[each + one]), 1]
        keys[each] = results[each] & ~_LOW | np.int64(each)
    while True:
        best = _NO_MERGE
        for each in range(count):
            best = min(best, keys[each])
        if best == _NO_MERGE:
            return state, countdown, np.int64(count)
        at = np.uint64(best & _LOW)
        if not countdown:
            keys[at] = _NO_MERGE
            state, countdown = merges_until_drop(state, dropout)
            continue
        countdown -= 1
        left, gone = np.uint64(before[at]), np.uint64(after[at])
        right, symbol = np.uint64(after[gone]), results[at] & _LOW
        symbols[at], after[at], before[right], keys[gone] = symbol, right, at, _NO_MERGE
        results[left] = merges[_pair_slot(merges, symbols[left], symbol), 1]
        results[at] = merges[_pair_slot(merges, symbol, symbols[right]), 1]
        keys[left], keys[at] = results[left] & ~_LOW | np.int64(left), results[at] & ~_LOW | np.int64(at)


@kernel
def _merge(
    pieces: Pieces,
    data: np.ndarray,
    offsets: np.ndarray,
    mark: int,
    ids: np.ndarray,
    counts: np.ndarray,
    text: np.ndarray,
    links: np.ndarray,
) -> None:
    """`text` begins with a space mark of `mark` bytes."""
    end = 0
    for word in range(len(counts)):
        size = mark + offsets[word + 1] - offsets[word]
        if size >= len(text):
            continue
        for place in range(mark, size):
            text[place] = data[offsets[word] + place - mark]
        size = draw_bpe(pieces, 0.0, size, text, size, np.uint64(0), links)[2]  # no word has `size` merges
        start = count = 0
        while start < size and links[0, start] >= 0:
            ids[end + count] = links[0, start]
            count, start = count + 1, links[1, start]
        if start == size:
            counts[word], end = count, end + count
