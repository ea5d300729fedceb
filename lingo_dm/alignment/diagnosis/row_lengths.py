"""What the lengths of rows say about their pairing, and where they say nothing."""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.features.lengths import PER_E_FOLD, USUAL_SPREAD, LengthModel
from lingo_dm.core.arrays import kernel

_WIDEST_SPREAD = 0.25  # of length ratios; past this, the pairs are no translations
_LENGTH_WINDOW = 32  # rows over which lengths must vary to count
_CLEAR_LENGTHS = 0.5  # nats in three rows; three slipped rows seldom get as much


class RowLengths(NamedTuple):
    scores: np.ndarray  # by (source bin, target bin)
    weights: np.ndarray  # by row: 0 where lengths say nothing

    @classmethod
    def learn(cls, sides: Sides, src: np.ndarray, tgt: np.ndarray) -> RowLengths:
        """From pairs of these source rows and these target rows."""
        bins = sides.bins[0, src], sides.bins[1, tgt]
        lengths = LengthModel.guess(*bins)
        for _ in range(2):  # pairs that fit badly may be no translations, and count for less
            lengths = lengths.refit(*bins, 1 / (1 + 0.5 * np.exp(-lengths.log_ratios(*bins)[bins])))
            lengths = LengthModel(lengths.shift, min(lengths.spread, _WIDEST_SPREAD))
        weights = _length_weights(sides, max(lengths.spread, USUAL_SPREAD))
        return cls(lengths.log_ratios(*bins).astype(np.float32), weights)

    def doubtful(self, sides: Sides, start: int, count: int, offset: int, share: float) -> np.ndarray:
        """Of so many rows from `start`: the `share` whose lengths agree least, and all that are in doubt."""
        if share == 1:
            return np.ones(count, bool)
        fit = np.empty(count, np.float32)
        _fit_lengths(fit, start, offset, sides.bins, self.scores)
        fit *= self.weights[start : start + count]
        sums = np.convolve(np.minimum(fit, 1.5), np.ones(3))  # capped, so one row cannot vouch for three
        doubt = sums <= max(np.sort(sums[::8])[int(count // 8 * share / 3)], _CLEAR_LENGTHS)
        return doubt[:-2] | doubt[1:-1] | doubt[2:]


def _length_weights(sides: Sides, spread: float) -> np.ndarray:
    """Lengths tell neighbours apart only where they differ by more than a translation's does.

    In text that is sorted by length they do not, and a wrong neighbour may even fit best.
    """
    logs = sides.bins * np.float32(1 / PER_E_FOLD)
    steps = np.minimum(np.abs(np.diff(logs, prepend=logs[:, :1])), 0.5)  # one odd line is no variety
    starts = np.arange(0, max(len(sides) - _LENGTH_WINDOW // 2, 1), _LENGTH_WINDOW)[: len(sides)]
    sizes = np.diff(starts, append=len(sides))
    variety = np.add.reduceat(steps, starts, axis=1).min(axis=0) / sizes
    # From nothing where neighbours differ as much as translations do, to all where they differ by 70% more.
    return np.repeat(np.clip((variety / spread - 1) / 0.7, 0, 1).astype(np.float32), sizes)


@kernel
def _fit_lengths(
    fit: np.ndarray, start: int, offset: int, bins: np.ndarray, length_scores: np.ndarray
) -> None:
    """The score of each row's length, at the offset in reach that suits its window best."""
    for first in range(start, start + len(fit), _LENGTH_WINDOW):
        stop, best, highest = min(first + _LENGTH_WINDOW, start + len(fit)), offset, -np.inf
        for step in (0, -1, 1, -2, 2, -3, 3):
            total = 0.0
            for row in range(first, stop):
                other = min(max(row + offset + step, 0), bins.shape[1] - 1)
                total += length_scores[bins[0, row], bins[1, other]]
            if total > highest:
                best, highest = offset + step, total
            if highest > _CLEAR_LENGTHS * (stop - first):
                break
        for row in range(first, stop):
            fit[row - start] = length_scores[
                bins[0, row], bins[1, min(max(row + best, 0), bins.shape[1] - 1)]
            ]
