"""Pairs that may lie between two breaks which nobody saw.

Where lines were lost from both sides, two losses can cancel out. The rows between them then pass as part of
a sound run. The forward-backward algorithm gives each pair's chance of that, if lines were lost unseen as
often as they were seen to be. Among sentences it is next to none. In a glossary it may be high.
"""

import numpy as np

from lingo_dm.alignment.diagnosis.row_lexicon import BAND, REACH
from lingo_dm.core.arrays import kernel

_SURE = 0.9  # that a new pair is right, if it is to be kept
_SURE_IF_UNDECIDED = 0.99  # in such text one mistake takes dozens of rows
_IF_GIVEN = 0.2  # for a pair as it was given, which goes only on evidence against it
_BLOCK = 1 << 16  # rows at once, which bounds memory


def doubtful_pairs(scores: np.ndarray, beads: np.ndarray, undecided: bool) -> np.ndarray:
    """Positions among the beads of a repair. `scores` are those of the repaired rows, by (row, offset)."""
    offsets = beads[:, 2] - beads[:, 0]
    breaks = np.count_nonzero(np.diff(offsets, prepend=0))
    if breaks < 2 and not undecided:  # one loss is no sign of more, in text that would show them
        return np.zeros(0, int)
    blocks = np.array_split(scores, len(scores) // _BLOCK + 1)
    right = np.concatenate([_chance_of_being_right(block, breaks / len(scores)) for block in blocks])
    return np.flatnonzero(
        right < np.where(offsets != 0, _SURE_IF_UNDECIDED if undecided else _SURE, _IF_GIVEN)
    )


def _chance_of_being_right(scores: np.ndarray, rate: float) -> np.ndarray:
    odds, step = np.exp(scores, dtype=float), rate / 2
    # Read from the end, with the offsets mirrored, the rows obey the same rules.
    before, after = _forward(odds, step), _forward(odds[::-1, ::-1].copy(), step)[::-1, ::-1]
    paired = before * odds * after
    lone = step * np.einsum("ij,ij->i", before[:, 1:], after[:, :-1])
    return paired[:, REACH] / (paired.sum(axis=1) + lone)


def _forward(odds: np.ndarray, step: float) -> np.ndarray:
    """By (row, offset): the chance of arriving there, given the rows before. `step` is that of a loss."""
    arrivals = np.zeros_like(odds)
    arrivals[0, REACH] = 1
    _advance(odds, step, arrivals)
    return arrivals


@kernel
def _advance(odds: np.ndarray, step: float, arrivals: np.ndarray) -> None:
    """A source without a partner lowers the offset by one, and passing over a target raises it."""
    for row in range(len(odds) - 1):
        total = left = 0.0
        for column in range(BAND):
            lone = step * arrivals[row, column + 1] if column + 1 < BAND else 0.0
            left = arrivals[row, column] * odds[row, column] + lone + step * left
            arrivals[row + 1, column] = left
            total += left
        for column in range(BAND):
            arrivals[row + 1, column] /= total
