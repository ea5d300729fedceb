"""Sixteen bytes about each sentence: all that diagnosis needs to keep of the text."""

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.features.characters import (
    CAPITAL,
    DIGIT,
    FOLDED,
    IGNORED,
    KIND,
    MARK,
    WIDTH,
    character_table,
    read_character,
)
from lingo_dm.core.arrays import kernel, text_buffers

# Four uint32 fields. The first is a 16-bit digest of the text above its 16-bit length.
# The others are sets of 96 "marker" bits: punctuation marks, then hashed numbers, then hashed names.
MARKERS = 96
FIRST_NUMBER, FIRST_NAME = 7, 32
NAME_LETTERS = 4  # enough to tell names apart, and short of most endings


def measure_rows(rows: pa.Table) -> np.ndarray:
    """The measures of a ROWS table, shaped (row, side, field)."""
    return np.stack([measure_sentences(rows["src"]), measure_sentences(rows["tgt"])], axis=1)


def measure_sentences(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    measures = np.zeros((len(texts), 4), np.uint32)
    _measure(*text_buffers(texts), character_table(), measures)
    return measures


def lengths_of(measures: np.ndarray) -> np.ndarray:
    """Characters without spaces, where an ideograph or a syllable counts as several letters."""
    return (measures[..., 0] & 0xFFFF).astype(np.int32)


def markers_of(measures: np.ndarray) -> np.ndarray:
    """The marker bits, unpacked along the last axis."""
    fields = np.ascontiguousarray(measures[..., 1:], "<u4")
    return np.unpackbits(fields.view(np.uint8), axis=-1, bitorder="little").view(bool)


@kernel
def _measure(data: np.ndarray, offsets: np.ndarray, table: np.ndarray, measures: np.ndarray) -> None:
    for row in range(len(measures)):
        at, stop = offsets[row], offsets[row + 1]
        length = digest = marks = names = 0
        while at < stop:
            byte = data[np.uint64(at)]
            if (byte >= 97) & (byte <= 122) | (byte == 32):  # a-z or a space: most of most text
                digest = digest * 33 + byte
                length += byte != 32
                at += 1
                continue
            code, at = read_character(data, at)
            digest = digest * 33 + code
            length += table[code, WIDTH]
            kind = table[code, KIND]
            if 0 < table[code, MARK] <= FIRST_NUMBER:
                marks |= 1 << (table[code, MARK] - 1)
            elif kind in (CAPITAL, DIGIT):
                key, size = table[code, FOLDED], 1
                while at < stop:
                    code, after = read_character(data, at)
                    follower = table[code, KIND]
                    if (follower != DIGIT) if kind == DIGIT else not IGNORED <= follower <= CAPITAL:
                        break
                    if follower != IGNORED and (kind == DIGIT or size < NAME_LETTERS):
                        key, size = key * 131 + table[code, FOLDED], size + 1
                    digest = digest * 33 + code
                    length += table[code, WIDTH]
                    at = after
                mixed = (key * 0x2545F4914F6CDD1D >> 40) & 0xFFFF
                if kind == DIGIT:
                    marks |= 1 << (FIRST_NUMBER + mixed % (FIRST_NAME - FIRST_NUMBER))
                elif size > 2:
                    names |= 1 << (mixed & 63)
        measures[row, 0] = (digest * 0x2545F4914F6CDD1D >> 32) & 0xFFFF0000 | min(length, 0xFFFF)
        measures[row, 1], measures[row, 2], measures[row, 3] = marks, names, names >> 32
