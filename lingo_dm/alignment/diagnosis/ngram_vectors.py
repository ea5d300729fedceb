"""Lines of both languages as vectors in one space, by random indexing (Sahlgren and Karlgren 2005).

Each pair of the corpus is given a dimension and a sign, which the character n-grams of both its sides add to
their vectors. A line is the sum of its n-grams. So a source and a target point the same way if they resemble
the two sides of the same pairs. That takes no word that is common, or spelt alike twice.

A line's own dimension is blanked, and those of its neighbours: no pair vouches for itself or for its slip.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.diagnosis.row_lexicon import REACH
from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.diagnosis.word_hashes import HASHES, Words
from lingo_dm.alignment.features.characters import (
    FOLDED,
    IGNORED,
    KIND,
    WIDTH,
    character_table,
    read_character,
)
from lingo_dm.alignment.features.sampling import take
from lingo_dm.core.arrays import kernel, text_buffers

_DIMENSIONS = 128  # four times as many gain little
_LEAST_SIZE = 7.0  # of a vector: about one rare n-gram. A smaller one is mostly chance
_USUAL_SIZE = 60.0  # in a catalogue of 1,000 messages
_COMMON, _FEW = 0.03, 30  # an n-gram in a greater share and number of the pairs weighs next to nothing
_MOST_BYTES = 200  # of a line; only short ones are judged in this way


class NgramVectors(NamedTuple):
    dimensions: np.ndarray  # by (side, row)
    entries: np.ndarray  # by (side, n-gram): a row of `vectors`, or 0 if it tells nothing
    vectors: np.ndarray

    @classmethod
    def learn(cls, sides: Sides, src: np.ndarray, tgt: np.ndarray) -> NgramVectors:
        """From pairs of these source rows and these target rows. Equal sources share a dimension."""
        digests = sides.digests(slice(None))
        dimensions = np.tile((digests % _DIMENSIONS).astype(np.uint8), (2, 1))
        dimensions[1, tgt] = dimensions[0, src]
        signs = np.where(digests[src] & _DIMENSIONS, 1.0, -1.0)
        lines = _ngrams(take(sides.rows["src"], src)), _ngrams(take(sides.rows["tgt"], tgt))
        counts = np.array([np.bincount(side.hashes, minlength=HASHES) for side in lines])
        telling = (counts > 0) & (counts <= max(_COMMON * len(src), _FEW))
        entries = (np.cumsum(telling).reshape(2, -1) * telling).astype(np.uint32)
        vectors = np.zeros((entries.max() + 1, _DIMENSIONS), np.float32)
        for side, own_entries, own_counts in zip(lines, entries, counts, strict=True):
            rarity = np.log1p(len(src) / np.maximum(own_counts, 1)) ** 2
            _add_pairs(side, own_entries, rarity, dimensions[0, src], signs, vectors)
        # Bytes are added several times faster than floats, since more of them stay in the processor's cache.
        return cls(dimensions, entries, vectors.round().clip(-127, 127).astype(np.int8))

    def compare(
        self, sides: Sides, src: np.ndarray, tgt: np.ndarray, partners: np.ndarray
    ) -> list[np.ndarray]:
        """By (source, column) like `partners`, which are positions in `tgt`.

        First the cosine. Then the sum and the difference of how familiar the two lines are: a low cosine says
        nothing if both are new to the corpus, and much if only one is.
        """
        src_vectors, src_sizes = self._of_lines(0, take(sides.rows["src"], src), src)
        tgt_vectors, tgt_sizes = self._of_lines(1, take(sides.rows["tgt"], tgt), tgt)
        products = _products(src_vectors, tgt_vectors, partners)
        first, second = np.log(src_sizes / _USUAL_SIZE)[:, None], np.log(tgt_sizes / _USUAL_SIZE)[partners]
        return [products / (src_sizes[:, None] * tgt_sizes[partners]), first + second, np.abs(first - second)]

    def _of_lines(self, side: int, texts: pa.Array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The vectors of the texts of these rows, and their sizes."""
        vectors = np.zeros((len(rows), _DIMENSIONS), np.int16)
        _sum_ngrams(_ngrams(texts), self.entries[side], self.vectors, rows, self.dimensions[side], vectors)
        squares = _products(vectors, vectors, np.arange(len(rows))[:, None])[:, 0]
        return vectors, np.sqrt(squares + _LEAST_SIZE**2)


def _products(left: np.ndarray, right: np.ndarray, partners: np.ndarray) -> np.ndarray:
    products = np.empty(partners.shape, np.float32)
    _multiply(left, right, np.ascontiguousarray(partners), products)
    return products


def _ngrams(texts: pa.Array) -> Words:
    data, offsets = text_buffers(texts)
    room = 2 * (np.minimum(np.diff(offsets), _MOST_BYTES) + 1).sum() + 1
    found = Words(np.empty(room, np.uint16), np.zeros_like(offsets))
    _hash_ngrams(data, offsets, character_table(), np.full(HASHES, -1, np.int32), found)
    return Words(found.hashes[: found.starts[-1]], found.starts)


@kernel
def _hash_ngrams(
    data: np.ndarray, offsets: np.ndarray, table: np.ndarray, last_row: np.ndarray, found: Words
) -> None:
    """Of two letters and of four, or of one ideograph and of two. A space stands at either end of a line."""
    (hashes, starts), filled = found, 0
    for row in range(len(offsets) - 1):
        at, stop, recent = offsets[row], min(offsets[row + 1], offsets[row] + _MOST_BYTES), ord(" ")
        while at <= stop:
            code, at = read_character(data, at) if at < stop else (ord(" "), at + 1)
            if table[code, KIND] == IGNORED:
                continue
            recent = recent << 16 | table[code, FOLDED]
            wide = table[code, WIDTH] > 1
            for key in (recent & 0xFFFF, recent << 32) if wide else (recent << 32, recent):
                hashed = np.uint64((key ^ key >> 29) * 0x2545F4914F6CDD1D) >> np.uint64(48)
                hashes[filled] = hashed
                filled += last_row[hashed] != row
                last_row[hashed] = row
        starts[row + 1] = filled


@kernel
def _add_pairs(
    lines: Words,
    entries: np.ndarray,
    rarity: np.ndarray,
    dimensions: np.ndarray,
    signs: np.ndarray,
    vectors: np.ndarray,
) -> None:
    """An n-gram's rarity counts twice: for this line, and for the one that will be compared with it."""
    hashes, starts = lines
    for row in range(len(signs)):
        ngrams, size = hashes[starts[row] : starts[row + 1]], 0.0
        for ngram in ngrams:
            size += rarity[ngram] ** 2
        for ngram in ngrams:
            vectors[entries[ngram], dimensions[row]] += signs[row] * rarity[ngram] ** 2 / np.sqrt(size)


@kernel
def _sum_ngrams(
    lines: Words,
    entries: np.ndarray,
    vectors: np.ndarray,
    rows: np.ndarray,
    dimensions: np.ndarray,
    sums: np.ndarray,
) -> None:
    hashes, starts = lines
    for line, row in enumerate(rows):
        total = sums[line]
        for ngram in hashes[starts[line] : starts[line + 1]]:
            if entries[ngram]:
                vector = vectors[entries[ngram]]
                for dimension in range(len(total)):
                    total[dimension] += vector[dimension]
        for dimension in dimensions[max(row - REACH, 0) : row + REACH + 1]:
            total[dimension] = 0


@kernel
def _multiply(left: np.ndarray, right: np.ndarray, partners: np.ndarray, products: np.ndarray) -> None:
    for line in range(len(left)):
        for column, partner in enumerate(partners[line]):
            total = 0
            for dimension in range(_DIMENSIONS):
                total += left[line, dimension] * right[partner, dimension]
            products[line, column] = total
