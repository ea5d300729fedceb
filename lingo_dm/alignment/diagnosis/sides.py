"""The two sides of a corpus, with what is known of each row before anything is learnt."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.diagnosis.row_lexicon import REACH
from lingo_dm.alignment.diagnosis.word_hashes import Words, hash_words
from lingo_dm.alignment.features.lengths import BIN_OF_LENGTH
from lingo_dm.alignment.features.measures import distinct_pairs
from lingo_dm.alignment.features.sampling import take
from lingo_dm.core.arrays import kernel

_REPEAT_WINDOW = 500  # rows within which a repeated pair counts once
_TERSE = BIN_OF_LENGTH[40]  # about eight words: a longer source has evidence enough in its words
_CHAINED = 1 / 8  # of a passage; a dialogue repeats more of its turns, and a short slip moves fewer copies
_PASSAGE = 64  # rows; a short line among sentences needs no more evidence, as theirs carries it


@dataclass(frozen=True)
class Sides:
    rows: pa.Table  # ROWS
    measures: np.ndarray
    bins: np.ndarray  # of lengths, by (side, row)
    informative: np.ndarray  # the source is not empty, no repeat, and no copy but one that has slipped
    seen_before: np.ndarray  # it would be informative, but the same pair stands a little further up
    terse: np.ndarray  # the source is a few words, and so are most around it
    repeats: np.ndarray  # by (side, row): 1 if the line is that of the row before, and not blank

    @classmethod
    def of(cls, rows: pa.Table, measures: np.ndarray) -> Sides:
        measures = np.asarray(np.require(measures, np.uint32, ["C", "W"]))
        bins, copies = np.empty((2, len(rows)), np.int16), np.zeros(len(rows), np.int8)
        fresh = np.empty(len(rows), bool)
        _describe(measures, BIN_OF_LENGTH, np.full(1 << 16, -_REPEAT_WINDOW), bins, fresh, copies)
        readable = (bins[0] > 0) & (copies == 0)
        copies *= fresh
        # A copy in a neighbour's row shows a slip, unless they are as many as in a dialogue.
        if copies.sum(dtype=int) > 0 and (moved := copies < 0).any():
            readable |= moved & ~_exceeds(moved, _CHAINED)
        short = bins[0] < _TERSE
        repeats = np.zeros(bins.shape, np.uint8)
        repeats[:, 1:] = (measures[1:] == measures[:-1]).T & (bins[:, 1:] > 0)
        return cls(
            rows, measures, bins, readable & fresh, readable & ~fresh, short & _exceeds(short, 0.5), repeats
        )

    def __len__(self) -> int:
        return len(self.measures)

    def digests(self, src: np.ndarray | slice) -> np.ndarray:
        return self.measures[src, 0] >> 16

    def telling_pairs(self, src: np.ndarray, tgt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of these pairs of rows that words can be learnt from. A repeat teaches nothing."""
        usable = self.informative[src] & (self.bins[1, tgt] > 0)
        src, tgt = src[usable], tgt[usable]
        first, _ = distinct_pairs(self.measures[src, 0], self.measures[tgt, 1])
        return src[first], tgt[first]

    def words(self, src: np.ndarray, tgt: np.ndarray) -> tuple[Words, Words, np.ndarray]:
        """Of these source rows and these target rows, with the digests of the sources."""
        texts = take(self.rows["src"], src), take(self.rows["tgt"], tgt)
        return hash_words(texts[0]), hash_words(texts[1]), self.digests(src)


def _exceeds(flags: np.ndarray, share: float) -> np.ndarray:
    """By row: whether more than this share of its passage is flagged."""
    starts = np.arange(0, len(flags), _PASSAGE)
    sizes = np.diff(starts, append=len(flags))
    return np.repeat(np.add.reduceat(flags, starts, dtype=np.int16) > share * sizes, sizes)


@kernel
def _describe(
    measures: np.ndarray,
    bin_of_length: np.ndarray,
    last_seen: np.ndarray,
    bins: np.ndarray,
    fresh: np.ndarray,
    copies: np.ndarray,
) -> None:
    """`copies` gets 1 for a source that is copied in its own row, and -1 if it is copied only nearby."""
    for row in range(len(measures)):
        src, tgt = measures[row, 0], measures[row, 1]
        bins[0, row], bins[1, row] = bin_of_length[src & 0xFFFF], bin_of_length[tgt & 0xFFFF]
        slot = ((src >> 16) + 31 * (tgt >> 16) + src) & 0xFFFF
        earlier, last_seen[slot] = last_seen[slot], row
        fresh[row] = not (
            row - earlier < _REPEAT_WINDOW and measures[earlier, 0] == src and measures[earlier, 1] == tgt
        )
        copied = False
        for other in range(max(row - REACH, 0), min(row + REACH + 1, len(measures))):
            copied |= measures[other, 1] == src
        if copied and src & 0xFFFF:
            copies[row] = 1 if src == tgt else -1
