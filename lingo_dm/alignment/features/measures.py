"""Four bytes about each sentence: its length, and a digest by which copies and repeats are found."""

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.features.characters import WIDTH, character_table, read_character
from lingo_dm.core.arrays import kernel, text_buffers

_FIRST_WIDE_BYTE = 0xE1  # UTF-8 lead byte of U+1000; below it, every character but a space has width 1


def measure_rows(rows: pa.Table) -> np.ndarray:
    """The measures of a ROWS table, by (row, side)."""
    return np.stack([measure_sentences(rows["src"]), measure_sentences(rows["tgt"])], axis=1)


def measure_sentences(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A 16-bit digest above a 16-bit length, so equal texts have equal measures."""
    measures = np.zeros(len(texts), np.uint32)
    _measure(*text_buffers(texts), character_table(), measures)
    return measures


def lengths_of(measures: np.ndarray) -> np.ndarray:
    """Characters without spaces, where an ideograph or a syllable counts as several letters."""
    return (measures & 0xFFFF).astype(np.int32)


def distinct_pairs(src: np.ndarray, tgt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the measures of pairs: where each first stands, in order, and which of those each pair is."""
    _, first, inverse = np.unique(src.astype(np.uint64) << 32 | tgt, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


@kernel
def _measure(data: np.ndarray, offsets: np.ndarray, table: np.ndarray, measures: np.ndarray) -> None:
    for row in range(len(measures)):
        text = data[offsets[row] : offsets[row + 1]]
        length = digest = wide = np.uint32(0)
        for at in range(len(text)):  # no step needs the one before, so this compiles to vector code
            byte = text[at]
            mixed = np.uint32(np.uint32(byte + np.uint32(at << 8)) * np.uint32(0x9E3779B1))
            digest = np.uint32(digest + np.uint32(mixed * np.uint32(mixed >> np.uint32(15))))
            length = np.uint32(length + np.uint32((byte > 32) & (byte & 0xC0 != 0x80)))
            wide = np.uint32(wide + np.uint32(byte >= _FIRST_WIDE_BYTE))
        if wide:
            at, length = offsets[row], np.uint32(0)
            while at < offsets[row + 1]:
                code, at = read_character(data, at)
                length = np.uint32(length + table[code, WIDTH])
        measures[row] = digest & 0xFFFF0000 | np.minimum(length, 0xFFFF)
