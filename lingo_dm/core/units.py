"""Sentences as runs of words or characters, so that work on a word is done once for all its occurrences."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import GOLDEN_RATIO, kernel, number_array, text_array, text_buffers

_USUAL_DISTINCT = 1 << 18  # words in a shard
_USUAL_IDS = 4  # of one word. Copying so many whatever the count spares a branch that is often mispredicted
_BATCH = 256  # units that are looked up together
_BLOCK = np.uint64(64)  # bytes that are searched at once, which is three times as fast as one by one
# Times a power of two, a de Bruijn sequence has the exponent's own six bits on top.
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_LOWEST_BIT = np.argsort(_DE_BRUIJN << np.arange(64, dtype=np.uint64) >> np.uint64(58)).astype(np.uint64)


class Units(NamedTuple):
    """Each distinct unit is stored once."""

    distinct: pa.Array
    indices: np.ndarray  # into `distinct`, for every unit of every sentence
    offsets: np.ndarray  # n + 1 positions in `indices`


def split_units(texts: pa.Array | pa.ChunkedArray, by_character: bool = False) -> Units:
    """Split squeezed texts at spaces, or into characters."""
    return UnitTable(_USUAL_DISTINCT).split(texts, by_character)


class UnitTable:
    """Numbers the units of one column after another, and starts again from 0 when it is full.

    A unit is known by a hash of 96 bits: comparing its bytes would double the time.
    """

    def __init__(self, room: int) -> None:
        self._room, self._slots, self.count = room, np.zeros((0, 2), np.uint64), 0

    def split(self, texts: pa.Array | pa.ChunkedArray, by_character: bool = False) -> Units:
        """`distinct` has only the new units, which are the last of the table's `count`."""
        data, offsets = text_buffers(texts)
        data = np.concatenate([data[offsets[0] : offsets[-1]], np.zeros(_BLOCK, np.uint8)])
        eights = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))  # the eight bytes at each position
        offsets = offsets - offsets[0]
        most = len(data) if by_character else len(data) // 2 + len(offsets)
        indices, row_offsets = np.empty(most, np.int32), np.zeros(len(offsets), np.int64)
        scratch = np.empty((5, np.diff(offsets).max(initial=0) + _BATCH + 1), np.uint64)
        room = min(1 << (most // 4).bit_length(), self._room)  # a small table stays in the processor's cache
        while True:
            spans = np.empty((2, min(most, len(self._slots) // 2 - self.count)), np.int64)
            state = self._slots, self.count, scratch, spans
            new = _split(eights, offsets, by_character, *state, indices, row_offsets)
            if new >= 0:
                break
            self._slots, self.count, room = np.zeros((2 * room, 2), np.uint64), 0, 4 * room
        self.count += new
        edges = np.concatenate([np.zeros(1, np.int64), spans[1, :new].cumsum()])
        spellings = np.empty(edges[-1], np.uint8)
        copy_runs(data, spans[0], spellings, edges[:-1], edges[1:])
        return Units(text_array(spellings, edges), indices[: row_offsets[-1]], row_offsets)


@kernel
def _first_bytes(eight: np.uint64, count: np.uint64) -> np.uint64:
    half = min(count, np.uint64(8)) * np.uint64(4)  # in two shifts, since one of 64 bits is undefined
    return eight & ~(~np.uint64(0) << half << half)


@kernel
def _mixed(value: np.uint64) -> np.uint64:
    value *= np.uint64(GOLDEN_RATIO)
    return (value ^ value >> np.uint64(32)) * np.uint64(GOLDEN_RATIO)


@kernel
def _hash(eights: np.ndarray, at: np.uint64, size: np.uint64) -> tuple[np.uint64, np.uint64]:
    """64 bits, and 32 more. Up to 16 bytes take no branch."""
    eight, half = np.uint64(8), np.uint64(32)
    first = _first_bytes(eights[at], size)
    part = _first_bytes(eights[at + eight], size - min(size, eight))
    code, check, done = _mixed(_mixed(first) + size ^ part), first + part, eight + eight
    while done < size:
        part = _first_bytes(eights[at + done], size - done)
        code, check, done = _mixed(code ^ code >> half ^ part), _mixed(check) + part, done + eight
    return code, check * np.uint64(GOLDEN_RATIO) >> half


@kernel
def _boundaries(eights: np.ndarray, at: np.uint64, by_character: bool) -> np.uint64:
    """A bit for each byte of a block: whether it is a space, or whether it begins a character."""
    bits, high = np.uint64(0), np.uint64(0x8080808080808080)
    for first in range(0, 64, 8):
        eight = eights[at + np.uint64(first)]
        other = eight ^ np.uint64(0x2020202020202020)
        is_none = eight & ~(eight << np.uint64(1)) if by_character else (other & ~high) + ~high | other
        # The product gathers the high bit of each byte in the top byte.
        bits |= (~is_none & high) * np.uint64(0x0002040810204081) >> np.uint64(56) << np.uint64(first)
    return bits


@kernel
def _split(
    eights: np.ndarray,
    offsets: np.ndarray,
    by_character: bool,
    slots: np.ndarray,
    known: int,
    scratch: np.ndarray,
    spans: np.ndarray,
    indices: np.ndarray,
    row_offsets: np.ndarray,
) -> int:
    """The number of new units, whose starts and sizes go to `spans`; -1 if they do not fit.

    A slot holds the hash, and in its last 32 bits the unit's number plus 1. Each batch of rows takes four
    short loops, the third of which only loads the slots: the processor then waits for many at once.
    """
    if not len(slots):
        return -1
    starts, stops, codes, checks, loaded = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    one, half, gap = np.uint64(1), np.uint64(32), np.uint64(not by_character)
    new, units, count, mask = 0, np.uint64(0), np.uint64(0), np.uint64(len(slots) - 1)
    for row in range(len(offsets) - 1):
        start, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        for block in range(start + one, stop, _BLOCK):
            inside = ~np.uint64(0) >> _BLOCK - min(stop - block, _BLOCK)
            bits = _boundaries(eights, np.uint64(block), by_character) & inside
            while bits:
                position = block + _LOWEST_BIT[(bits & ~bits + one) * _DE_BRUIJN >> np.uint64(58)]
                if position != start:  # no word is empty
                    starts[count], stops[count], count, start = start, position, count + one, position + gap
                bits &= bits - one
        starts[count], stops[count] = start, stop
        count += np.uint64(start < stop)
        row_offsets[row + 1] = units + count
        if count < _BATCH and row + 2 < len(offsets):
            continue
        for unit in range(count):
            codes[unit], checks[unit] = _hash(eights, starts[unit], stops[unit] - starts[unit])
        for unit in range(count):
            loaded[unit] = slots[codes[unit] >> half & mask, 1]
        for unit in range(count):
            code, check, slot = codes[unit], checks[unit], codes[unit] >> half & mask
            while slots[slot, 1] and slots[slot, 0] ^ code | slots[slot, 1] >> half ^ check:
                slot = (slot + one) & mask
            if not slots[slot, 1]:
                if new == spans.shape[1]:
                    return -1
                spans[0, new], spans[1, new] = starts[unit], stops[unit] - starts[unit]
                new += 1
                slots[slot, 0], slots[slot, 1] = code, check << half | np.uint64(known + new)
            indices[units + unit] = np.int32(slots[slot, 1]) - 1
        units, count = units + count, np.uint64(0)
    return new


@kernel
def copy_runs(
    values: np.ndarray, offsets: np.ndarray, out: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> None:
    for row in range(len(starts)):
        source, target = np.uint64(offsets[row]), np.uint64(starts[row])  # unsigned, so it is vectorized
        for position in range(stops[row] - starts[row]):
            out[target + np.uint64(position)] = values[source + np.uint64(position)]


def ids_by_word(words: Units, word_ids: pa.LargeListArray) -> pa.LargeListArray:
    """The ids of whole texts, from those of their distinct words."""
    given = word_ids.values.to_numpy()
    given = np.concatenate([given, np.zeros(_USUAL_IDS, given.dtype)])
    edges, offsets = word_ids.offsets.to_numpy().astype(np.uint32), np.zeros(len(words.offsets), np.int64)
    # Common words are shorter than the mean, so the first guess nearly always suffices.
    room = (len(given) // max(1, len(word_ids)) + 2) * len(words.indices) + _USUAL_IDS
    while not _copy_ids(
        given, edges, words.indices, words.offsets, ids := np.empty(room, given.dtype), offsets
    ):
        room *= 4
    return pa.LargeListArray.from_arrays(number_array(offsets), number_array(ids[: offsets[-1]]))


@kernel
def _copy_ids(
    given: np.ndarray,
    edges: np.ndarray,
    indices: np.ndarray,
    rows: np.ndarray,
    ids: np.ndarray,
    offsets: np.ndarray,
) -> bool:
    """Whether they fit."""
    end, one, usual = np.uint64(0), np.uint64(1), np.uint64(_USUAL_IDS)
    for row in range(len(offsets) - 1):
        for at in range(np.uint64(rows[row]), np.uint64(rows[row + 1])):
            word = np.uint64(indices[at])
            start = np.uint64(edges[word])
            count = np.uint64(edges[word + one]) - start
            if end + count + usual > np.uint64(len(ids)):
                return False
            for place in range(usual):
                ids[end + place] = given[start + place]
            for place in range(usual, count):
                ids[end + place] = given[start + place]
            end += count
        offsets[row + 1] = end
    return True
