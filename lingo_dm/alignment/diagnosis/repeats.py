"""Lines that stand several times running.

Where whole pairs are repeated, both sides repeat in the same rows, and a slip breaks that pattern. Where a
source stands once for each of its translations, they do not, and the pattern counts for nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lingo_dm.alignment.diagnosis.row_lexicon import BAND, REACH
from lingo_dm.alignment.diagnosis.sides import Sides

_PRIOR_ROWS = 2.0  # that show no pattern, for each kind of row: a few repeats prove little
_LEAST_ODDS = 0.05  # the habit may change within a corpus, so one row never rules an offset out


class RepeatModel(NamedTuple):
    odds: (
        np.ndarray
    )  # translation against chance, by whether the source and the target repeat the line before

    @classmethod
    def learn(cls, sides: Sides, src: np.ndarray, tgt: np.ndarray) -> RepeatModel | None:
        """From pairs of these source rows and these target rows. None unless their repeats go together."""
        seen = np.bincount(2 * sides.repeats[0, src] + sides.repeats[1, tgt], minlength=4).reshape(2, 2)
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / max(len(src), 1)
        if seen[1, 1] <= expected[1, 1]:
            return None
        return cls(np.maximum((seen + _PRIOR_ROWS) / (expected + _PRIOR_ROWS), _LEAST_ODDS))

    def add_to(self, scores: np.ndarray, sides: Sides, start: int, offset: int) -> None:
        """To a band of scores from row `start`. The odds count only as far as they differ within a row."""
        targets = np.arange(start + offset - REACH, start + offset + len(scores) + REACH)
        flags = sides.repeats[1].take(targets, mode="clip")
        rows = np.flatnonzero(np.convolve(flags, np.ones(BAND, np.uint8), "valid"))
        odds = self.odds[sides.repeats[0, start + rows, None], sliding_window_view(flags, BAND)[rows]]
        scores[rows] += np.log(odds / odds.mean(axis=1, keepdims=True))
