"""From the scores of all beads in a band to their posteriors, and to the best path by those."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.aligner.band import SHAPES, Band
from lingo_dm.core.arrays import kernel

IMPOSSIBLE = -1e30
FEASIBLE = -1e20  # whatever was added to IMPOSSIBLE, or scaled it, leaves it below this
_BEAD_PRICE = 0.25  # taken off each bead's posterior, or many doubtful beads would beat one likely one
_SRC_GAP, _TGT_GAP = len(SHAPES), len(SHAPES) + 1


class Gaps(NamedTuple):
    """Log scores for leaving a sentence of one side without a partner."""

    opening: np.ndarray  # by sentence
    extending: np.ndarray


@dataclass(frozen=True)
class Path:
    """Beads in order: rows of (source start, source stop, target start, target stop)."""

    spans: np.ndarray
    confidence: np.ndarray

    @classmethod
    def through(cls, nodes: np.ndarray, confidence: np.ndarray) -> Path:
        return cls(np.stack([nodes[:-1, 0], nodes[1:, 0], nodes[:-1, 1], nodes[1:, 1]], axis=1), confidence)

    @property
    def sizes(self) -> np.ndarray:
        return self.spans[:, 1::2] - self.spans[:, ::2]

    @property
    def paired(self) -> np.ndarray:
        return self.sizes.min(axis=1) > 0

    def __getitem__(self, which: np.ndarray | slice) -> Path:
        return Path(self.spans[which], self.confidence[which])


def posteriors(
    band: Band, scores: np.ndarray, gaps: tuple[Gaps, Gaps], scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Turn `scores` into probabilities in place, and return each sentence's of standing alone.

    `scores[cell, shape]` is the log score of the bead of that shape that ends at the cell.
    All log scores are first multiplied by `scale`.
    """
    scores *= scale
    src, tgt = (Gaps(scale * side.opening, scale * side.extending) for side in gaps)
    forward, alone = (
        np.full((band.cells, 3), IMPOSSIBLE),
        (np.zeros_like(src.opening), np.zeros_like(tgt.opening)),
    )
    _forward(band, scores, (src, tgt), forward)
    _backward(band, scores, (src, tgt), forward, np.zeros_like(forward), alone)
    return alone


def best_path(band: Band, scores: np.ndarray, gaps: tuple[Gaps, Gaps], scale: float) -> Path:
    """The path with the most beads that are expected to be right. Overwrites `scores`."""
    alone = posteriors(band, scores, gaps, scale)
    most_beads = len(alone[0]) + len(alone[1])
    nodes, confidence = np.zeros((most_beads + 1, 2), np.int64), np.zeros(most_beads)
    count = _decode(band, scores, alone, nodes, confidence)
    return Path.through(nodes[: count + 1][::-1], np.minimum(confidence[:count][::-1], 1))


@kernel
def _log_add(first: float, second: float) -> float:
    larger, distance = max(first, second), abs(first - second)
    return larger if distance > 14 else larger + np.log(1 + np.exp(-distance))


@kernel
def _forward(band: Band, scores: np.ndarray, gaps: tuple[Gaps, Gaps], forward: np.ndarray) -> None:
    """By cell: the log mass of all paths to it, and of those that arrive in a gap on either side."""
    low, high, origin = band
    (src_opening, src_extending), (tgt_opening, tgt_extending) = gaps
    for i in range(len(low)):
        for j in range(low[i], high[i]):
            cell = origin[i] + j
            total = IMPOSSIBLE if cell else 0.0
            if i and j < high[i - 1]:
                above = origin[i - 1] + j
                total = _log_add(
                    forward[above, 0] + src_opening[i - 1], forward[above, 1] + src_extending[i - 1]
                )
                forward[cell, 1] = total
            if j > low[i]:
                left = cell - 1
                gap = _log_add(forward[left, 0] + tgt_opening[j - 1], forward[left, 2] + tgt_extending[j - 1])
                forward[cell, 2], total = gap, _log_add(total, gap)
            for shape in range(len(SHAPES)):
                if scores[cell, shape] > FEASIBLE:
                    source = origin[i - SHAPES[shape, 0]] + j - SHAPES[shape, 1]
                    total = _log_add(total, forward[source, 0] + scores[cell, shape])
            forward[cell, 0] = total


@kernel
def _backward(
    band: Band,
    scores: np.ndarray,
    gaps: tuple[Gaps, Gaps],
    forward: np.ndarray,
    visits: np.ndarray,
    alone: tuple[np.ndarray, np.ndarray],
) -> None:
    """Hand each cell's probability back to the steps that lead to it; `scores` become posteriors."""
    low, high, origin = band
    (src_opening, _), (tgt_opening, _) = gaps
    src_alone, tgt_alone = alone
    visits[len(visits) - 1, 0] = 1
    for i in range(len(low) - 1, -1, -1):
        for j in range(high[i] - 1, low[i] - 1, -1):
            cell = origin[i] + j
            here = visits[cell, 0]
            for shape in range(len(SHAPES)):
                score, scores[cell, shape] = scores[cell, shape], 0
                if score > FEASIBLE and here > 1e-9:
                    source = origin[i - SHAPES[shape, 0]] + j - SHAPES[shape, 1]
                    scores[cell, shape] = here * np.exp(forward[source, 0] + score - forward[cell, 0])
                    visits[source, 0] += scores[cell, shape]
            for side in range(1, 3):
                if forward[cell, side] < FEASIBLE or here + visits[cell, side] < 1e-9:
                    continue
                in_gap = visits[cell, side] + here * np.exp(forward[cell, side] - forward[cell, 0])
                if side == 1:
                    source, opening = origin[i - 1] + j, src_opening[i - 1]
                    src_alone[i - 1] += in_gap
                else:
                    source, opening = cell - 1, tgt_opening[j - 1]
                    tgt_alone[j - 1] += in_gap
                opened = in_gap * np.exp(forward[source, 0] + opening - forward[cell, side])
                visits[source, 0] += opened
                visits[source, side] += in_gap - opened


@kernel
def _decode(
    band: Band,
    posteriors: np.ndarray,
    alone: tuple[np.ndarray, np.ndarray],
    nodes: np.ndarray,
    confidence: np.ndarray,
) -> int:
    """Fill `nodes` and `confidence` from the end backwards, and return the number of beads."""
    low, high, origin = band
    src_alone, tgt_alone = alone
    gain, moves = np.empty(len(posteriors)), np.empty(len(posteriors), np.uint8)
    for i in range(len(low)):
        for j in range(low[i], high[i]):
            cell = origin[i] + j
            best = IMPOSSIBLE if cell else 0.0
            if i and j < high[i - 1]:
                best, moves[cell] = gain[origin[i - 1] + j] + src_alone[i - 1] - _BEAD_PRICE, _SRC_GAP
            if j > low[i] and gain[cell - 1] + tgt_alone[j - 1] - _BEAD_PRICE >= best:
                best, moves[cell] = gain[cell - 1] + tgt_alone[j - 1] - _BEAD_PRICE, _TGT_GAP
            for shape in range(len(SHAPES)):
                if posteriors[cell, shape] > 0:
                    source = origin[i - SHAPES[shape, 0]] + j - SHAPES[shape, 1]
                    if gain[source] + posteriors[cell, shape] - _BEAD_PRICE > best:
                        best, moves[cell] = gain[source] + posteriors[cell, shape] - _BEAD_PRICE, shape
            gain[cell] = best
    i, j, count = len(low) - 1, high[len(low) - 1] - 1, 0
    while i or j:
        nodes[count, 0], nodes[count, 1] = i, j
        move = moves[origin[i] + j]
        if move == _SRC_GAP:
            confidence[count], i = src_alone[i - 1], i - 1
        elif move == _TGT_GAP:
            confidence[count], j = tgt_alone[j - 1], j - 1
        else:
            confidence[count] = posteriors[origin[i] + j, move]
            i, j = i - SHAPES[move, 0], j - SHAPES[move, 1]
        count += 1
    return count
