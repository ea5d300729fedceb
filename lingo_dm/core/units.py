"""Sentences as runs of words or characters, so that work on a word is done once for all its occurrences."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import GOLDEN_RATIO, kernel, number_array, text_array, text_buffers

_USUAL_DISTINCT = 1 << 18  # words in a shard
_USUAL_IDS = 4  # of one word. Copying so many whatever the count spares a branch that is often mispredicted


class Units(NamedTuple):
    """Each distinct unit is stored once."""

    distinct: pa.Array
    indices: np.ndarray  # into `distinct`, for every unit of every sentence
    offsets: np.ndarray  # n + 1 positions in `indices`


def split_units(texts: pa.Array | pa.ChunkedArray, by_character: bool = False) -> Units:
    """Split squeezed texts at spaces, or into characters."""
    data, offsets = text_buffers(texts)
    span = data[offsets[0] : offsets[-1]]
    most = len(span) if by_character else int(np.count_nonzero(span == 32)) + len(offsets)
    spellings, indices = np.empty(len(span), np.uint8), np.empty(most, np.int32)
    row_offsets = np.zeros(len(offsets), np.int64)
    # A table that fits the processor's cache is twice as fast, so start with one and grow if it fills.
    count, room = -1, min(1 << most.bit_length(), _USUAL_DISTINCT)
    while count < 0:
        table, spelling_offsets = np.zeros(2 * room, np.uint32), np.zeros(room + 1, np.int64)
        count = _split(data, offsets, by_character, table, spellings, spelling_offsets, indices, row_offsets)
        room *= 4
    distinct = text_array(spellings[: spelling_offsets[count]].copy(), spelling_offsets[: count + 1].copy())
    return Units(distinct, indices[: row_offsets[-1]], row_offsets)


@kernel
def _split(
    data: np.ndarray,
    offsets: np.ndarray,
    by_character: bool,
    table: np.ndarray,
    spellings: np.ndarray,
    spelling_offsets: np.ndarray,
    indices: np.ndarray,
    row_offsets: np.ndarray,
) -> int:
    one, mask, multiplier = np.uint64(1), np.uint64(len(table) - 1), np.uint64(GOLDEN_RATIO)
    count = units = 0
    for row in range(len(offsets) - 1):
        at, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        while at < stop:
            start, code = at, np.uint64(data[at]) * multiplier
            at += one
            while at < stop and ((data[at] & 0xC0) == 0x80 if by_character else data[at] != 32):
                code = (code ^ np.uint64(data[at])) * multiplier
                at += one
            size, slot = at - start, (code >> np.uint64(32)) & mask
            while table[slot]:
                known = np.uint64(spelling_offsets[table[slot] - 1])
                if np.uint64(spelling_offsets[table[slot]]) - known == size:
                    same = np.uint64(0)
                    while same < size and spellings[known + same] == data[start + same]:
                        same += one
                    if same == size:
                        break
                slot = (slot + one) & mask
            if not table[slot]:
                if count + 1 == len(spelling_offsets):
                    return -1
                end = spelling_offsets[count]
                for position in range(start, at):
                    spellings[end] = data[position]
                    end += 1
                count += 1
                table[slot], spelling_offsets[count] = count, end
            indices[units] = table[slot] - 1
            units += 1
            at += np.uint64(not by_character)
        row_offsets[row + 1] = units
    return count


def ids_by_word(words: Units, word_ids: pa.LargeListArray) -> pa.LargeListArray:
    """The ids of whole texts, from those of their distinct words."""
    given = word_ids.values.to_numpy()
    given = np.concatenate([given, np.zeros(_USUAL_IDS, given.dtype)])
    edges, offsets = word_ids.offsets.to_numpy().astype(np.uint32), np.zeros(len(words.offsets), np.int64)
    _count_ids(edges, words.indices, words.offsets, offsets)
    ids = np.empty(offsets[-1] + _USUAL_IDS, given.dtype)
    _copy_ids(given, edges, words.indices[: words.offsets[-1]], ids)
    return pa.LargeListArray.from_arrays(number_array(offsets), number_array(ids[: offsets[-1]]))


@kernel
def _count_ids(edges: np.ndarray, indices: np.ndarray, row_offsets: np.ndarray, offsets: np.ndarray) -> None:
    count = np.int64(0)
    for row in range(len(offsets) - 1):
        for word in indices[row_offsets[row] : row_offsets[row + 1]]:
            count += np.int64(edges[word + 1] - edges[word])
        offsets[row + 1] = count


@kernel
def _copy_ids(given: np.ndarray, edges: np.ndarray, indices: np.ndarray, ids: np.ndarray) -> None:
    end = np.uint64(0)
    for word in indices:
        start = np.uint64(edges[word])
        count = np.uint64(edges[word + 1]) - start
        for place in range(_USUAL_IDS):
            ids[end + np.uint64(place)] = given[start + np.uint64(place)]
        for place in range(_USUAL_IDS, np.int64(count)):
            ids[end + np.uint64(place)] = given[start + np.uint64(place)]
        end += count
