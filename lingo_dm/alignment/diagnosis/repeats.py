"""Lines that stand several times running.

Where whole pairs are repeated, both sides repeat in the same rows, and a slip breaks that pattern. Where a
source stands once for each of its translations, they do not, and the pattern counts for nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lingo_dm.alignment.diagnosis.row_lexicon import BAND, REACH
from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.core.arrays import kernel

_HABIT = 3  # repeats of both sides for each of one alone; with fewer, whole passages go against the pattern
_PRIOR_ROWS = 2.0  # that show no pattern, for each kind of row: a few repeats prove little
_LEAST_ODDS = 0.05  # the habit may change within a corpus, so one row never rules an offset out


class RepeatModel(NamedTuple):
    # Translation against chance, by whether the source and the target repeat the line before.
    odds: np.ndarray

    @classmethod
    def learn(cls, sides: Sides, src: np.ndarray, tgt: np.ndarray) -> RepeatModel | None:
        """From pairs of these source rows and these target rows. None unless their repeats go together."""
        seen = np.bincount(2 * sides.repeats[0, src] + sides.repeats[1, tgt], minlength=4).reshape(2, 2)
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / max(len(src), 1)
        if seen[1, 1] <= max(expected[1, 1], _HABIT * (seen[0, 1] + seen[1, 0])):
            return None
        return cls(np.maximum((seen + _PRIOR_ROWS) / (expected + _PRIOR_ROWS), _LEAST_ODDS))

    def add_to(self, scores: np.ndarray, sides: Sides, start: int, offset: int) -> None:
        """To a band of scores from row `start`. It only speaks against offsets, since many fit it."""
        targets = np.arange(start + offset - REACH, start + offset + len(scores) + REACH)
        flags = sides.repeats[1].take(targets, mode="clip")
        rows = np.flatnonzero(np.convolve(flags, np.ones(BAND, np.uint8), "valid"))
        odds = self.odds[sides.repeats[0, start + rows, None], sliding_window_view(flags, BAND)[rows]]
        scores[rows] += np.log(odds / odds.max(axis=1, keepdims=True))


def equal_sources(sides: Sides, start: int, count: int) -> np.ndarray:
    """For so many rows from `start`: how often each source stands within REACH of itself."""
    sources = sides.measures[max(start - REACH, 0) : start + count + REACH, 0].copy()
    counts = np.ones(len(sources), np.uint8)
    for step in range(1, REACH + 1):
        equal = sources[step:] == sources[:-step]
        counts[step:] += equal
        counts[:-step] += equal
    return counts[min(start, REACH) :][:count]


@kernel
def runners_up(
    scores: np.ndarray, sources: int, measures: np.ndarray, middle: int
) -> tuple[np.float32, np.float32]:
    """The two best scores of wrong targets, in a band around the row `middle`.

    As many targets are right as there are equal `sources`, or as there are copies of the best one.
    """
    rows = np.minimum(np.maximum(np.arange(middle - REACH, middle + REACH + 1), 0), len(measures) - 1)
    targets = measures[rows, 1]
    wrong = BAND - max(sources, int((targets == targets[scores.argmax()]).sum()))
    ordered = np.sort(scores)
    return (ordered[wrong - 1], ordered[max(wrong - 2, 0)]) if wrong else (np.float32(0), np.float32(0))
