"""The two sides of a corpus, with what is known of each row before anything is learnt."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.diagnosis.row_lexicon import REACH
from lingo_dm.alignment.diagnosis.word_hashes import Words, hash_words
from lingo_dm.alignment.features.lengths import BIN_OF_LENGTH
from lingo_dm.alignment.features.sampling import take
from lingo_dm.core.arrays import kernel

_REPEAT_WINDOW = 500  # rows within which a repeated pair counts once
_TERSE = BIN_OF_LENGTH[40]  # about eight words: a longer source has evidence enough in its words
_PASSAGE = 64  # rows; a short line among sentences needs no more evidence, as theirs carries it


@dataclass(frozen=True)
class Sides:
    rows: pa.Table  # ROWS
    measures: np.ndarray
    bins: np.ndarray  # of lengths, by (side, row)
    informative: np.ndarray  # the source is not empty, not copied among the targets, and no repeat
    terse: np.ndarray  # the source is a few words, and so are most around it

    @classmethod
    def of(cls, rows: pa.Table, measures: np.ndarray) -> Sides:
        measures = np.asarray(np.require(measures, np.uint32, ["C", "W"]))
        bins, informative = np.empty((2, len(rows)), np.int16), np.zeros(len(rows), bool)
        _describe(measures, BIN_OF_LENGTH, np.full(1 << 16, -_REPEAT_WINDOW), bins, informative)
        short, starts = bins[0] < _TERSE, np.arange(0, len(rows), _PASSAGE)
        sizes = np.diff(starts, append=len(rows))
        among_short = np.repeat(2 * np.add.reduceat(short, starts, dtype=np.int16) > sizes, sizes)
        return cls(rows, measures, bins, informative, short & among_short)

    def __len__(self) -> int:
        return len(self.measures)

    def digests(self, src: np.ndarray | slice) -> np.ndarray:
        return self.measures[src, 0] >> 16

    def words(self, src: np.ndarray, tgt: np.ndarray) -> tuple[Words, Words, np.ndarray]:
        """Of these source rows and these target rows, with the digests of the sources."""
        texts = take(self.rows["src"], src), take(self.rows["tgt"], tgt)
        return hash_words(texts[0]), hash_words(texts[1]), self.digests(src)


@kernel
def _describe(
    measures: np.ndarray,
    bin_of_length: np.ndarray,
    last_seen: np.ndarray,
    bins: np.ndarray,
    informative: np.ndarray,
) -> None:
    for row in range(len(measures)):
        src, tgt = measures[row, 0], measures[row, 1]
        bins[0, row], bins[1, row] = bin_of_length[src & 0xFFFF], bin_of_length[tgt & 0xFFFF]
        slot = ((src >> 16) + 31 * (tgt >> 16) + src) & 0xFFFF
        earlier, last_seen[slot] = last_seen[slot], row
        if row - earlier < _REPEAT_WINDOW and measures[earlier, 0] == src and measures[earlier, 1] == tgt:
            continue
        copied = False
        for other in range(max(row - REACH, 0), min(row + REACH + 1, len(measures))):
            copied |= measures[other, 1] == src
        informative[row] = src & 0xFFFF != 0 and not copied
