"""Cheap evidence that one row's source goes with another row's target, and its best reading."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from lingo_dm.alignment.diagnosis.row_lexicon import HeldOutWords
from lingo_dm.alignment.features.lengths import BIN_OF_LENGTH, LengthModel, length_bins
from lingo_dm.alignment.features.measures import FIRST_NUMBER, MARKERS, lengths_of, markers_of
from lingo_dm.core.arrays import kernel

NEARBY = (0, 1, -1, 2, -2, 3, -3)
BLOCK = 1 << 16
_STRONGEST = 4.0  # nats: no single row settles anything
_LEAST_NOISE, _MOST_NOISE = 0.03, 0.5
_REPEAT_WINDOW = 500


class Run(NamedTuple):
    """Source rows that go with the targets `offset` rows further on; None if with none nearby."""

    start: int
    stop: int
    offset: int | None


@dataclass(frozen=True)
class PairModel:
    """Log likelihood ratios, translation against chance, from lengths and shared markers."""

    lengths: np.ndarray  # by (source bin, target bin)
    markers: np.ndarray  # by (source has it, target has it, both have it), then marker
    noise: float  # the share of rows in step that are still no translation

    @classmethod
    def guess(cls, measures: np.ndarray) -> "PairModel":
        """What holds for translations at large, scaled to this text: its rows may all be out of step."""
        bins = length_bins(lengths_of(measures)).T
        shares = _marker_shares(markers_of(measures))
        # A marker that is as common on both sides is likely to be the same thing on both.
        likeness = shares.min(axis=0) / shares.max(axis=0)
        tie = 0.5 * likeness * (np.arange(MARKERS) >= FIRST_NUMBER)
        both = shares.prod(axis=0) + tie * (shares.min(axis=0) - shares.prod(axis=0))
        return cls(LengthModel.guess(*bins).log_ratios(*bins), _marker_weights(shares, both), _MOST_NOISE)

    @classmethod
    def fit(cls, pairs: np.ndarray) -> "PairModel":
        """Learn from the measures of pairs that are mostly translations."""
        bins, markers = length_bins(lengths_of(pairs)).T, markers_of(pairs)
        shares = _marker_shares(markers)
        chance = shares.prod(axis=0)
        # Shrunk towards chance, so that a few lucky rows teach nothing.
        both = ((markers[:, 0] & markers[:, 1]).sum(axis=0) + 30 * chance) / (len(pairs) + 30)
        weights = _marker_weights(shares, np.clip(both, chance, chance + 0.9 * (shares.min(axis=0) - chance)))
        lengths = LengthModel.guess(*bins)
        sound, levels = np.ones(len(pairs)), np.linspace(_LEAST_NOISE, _MOST_NOISE, 12)[:, None]
        for _ in range(3):
            lengths = lengths.refit(bins[0], bins[1], sound)
            table = lengths.log_ratios(*bins)
            odds = np.exp(PairModel(table, weights, 1e-6).score(pairs, 0, len(pairs), (0,))[:, 0])
            noise = float(levels[np.log(levels + (1 - levels) * odds).sum(axis=1).argmax(), 0])
            sound = 1 - noise / (noise + (1 - noise) * odds)
        return PairModel(table, weights, noise)

    def score(
        self,
        measures: np.ndarray,
        start: int,
        stop: int,
        offsets: Sequence[int],
        words: HeldOutWords | None = None,
    ) -> np.ndarray:
        """By (row, offset). Empty lines, copies and rows past the end score 0."""
        scores = np.zeros((stop - start, len(offsets)), np.float32)
        tables = BIN_OF_LENGTH, self.lengths, self.markers
        _score(_read_only(measures), start, np.array(offsets, np.int64), *tables, scores)
        if words:
            scores += words.score(start, stop, offsets)
        np.exp(np.minimum(scores, _STRONGEST, out=scores), out=scores)
        scores *= 1 - self.noise
        scores += self.noise
        return np.log(scores, out=scores)


def _read_only(measures: np.ndarray) -> np.ndarray:
    """One array type for every caller, so that each kernel compiles once."""
    view = np.ascontiguousarray(measures).view(np.ndarray)
    view.flags.writeable = False
    return view


def _marker_shares(markers: np.ndarray) -> np.ndarray:
    return (markers.sum(axis=0) + 0.5) / (len(markers) + 1)


def _marker_weights(shares: np.ndarray, both: np.ndarray) -> np.ndarray:
    """Each marker's 2 × 2 table of log ratios, as terms to add; the last row sums to the constant."""
    src, tgt = shares
    neither = np.log((1 - src - tgt + both) / ((1 - src) * (1 - tgt)))
    src_only = np.log((src - both) / (src * (1 - tgt))) - neither
    tgt_only = np.log((tgt - both) / (tgt * (1 - src))) - neither
    shared = np.log(both / (src * tgt)) - src_only - tgt_only - neither
    # Markers come in clusters (a first and a last name), so they are not counted in full.
    return (0.7 * np.stack([src_only, tgt_only, shared, neither])).astype(np.float32)


@kernel
def _score(
    measures: np.ndarray,
    start: int,
    offsets: np.ndarray,
    bins: np.ndarray,
    lengths: np.ndarray,
    markers: np.ndarray,
    scores: np.ndarray,
) -> None:
    constant = 0.0
    for marker in range(MARKERS):
        constant += markers[3, marker]
    # The sum over each target's own markers is wanted at every offset: keep the latest few.
    known_row, known_sum = np.empty(16, np.int64), np.empty(16, np.float64)
    for slot in range(16):
        known_row[slot] = -1
    for row in range(start, start + len(scores)):
        src = measures[row, 0, 0]
        own = constant + _sum_shared(measures, row, 0, row, 0, markers, 0)
        for column in range(len(offsets)):
            other = row + offsets[column]
            if other < 0 or other >= len(measures):
                continue
            tgt = measures[other, 1, 0]
            if src == tgt or src & 0xFFFF == 0 or tgt & 0xFFFF == 0:
                continue
            if known_row[other & 15] != other:
                known_row[other & 15] = other
                known_sum[other & 15] = _sum_shared(measures, other, 1, other, 1, markers, 1)
            shared = known_sum[other & 15] + _sum_shared(measures, row, 0, other, 1, markers, 2)
            scores[row - start, column] = lengths[bins[src & 0xFFFF], bins[tgt & 0xFFFF]] + own + shared


@numba.njit(inline="always")  # a call would count references to its arrays, row after row
def _sum_shared(
    measures: np.ndarray, row: int, side: int, other: int, other_side: int, markers: np.ndarray, term: int
) -> float:
    total = 0.0
    for field in range(3):
        bits = np.int64(measures[row, side, field + 1] & measures[other, other_side, field + 1])
        while bits:
            total += markers[term, 32 * field + trailing_zeros(bits)]  # type: ignore[index, call-arg]
            bits &= bits - 1
    return total


def informative_rows(measures: np.ndarray) -> np.ndarray:
    """Rows that carry evidence: not empty, not a copy, and not a repeat of a row shortly before."""
    informative = np.zeros(len(measures), bool)
    _mark_informative(_read_only(measures), np.full(1 << 16, -_REPEAT_WINDOW, np.int64), informative)
    return informative


@kernel
def _mark_informative(measures: np.ndarray, last_seen: np.ndarray, informative: np.ndarray) -> None:
    for row in range(len(measures)):
        src, tgt = measures[row, 0, 0], measures[row, 1, 0]
        slot = ((src >> 16) + 31 * (tgt >> 16) + src) & 0xFFFF
        earlier, last_seen[slot] = last_seen[slot], row
        if (
            row - earlier < _REPEAT_WINDOW
            and measures[earlier, 0, 0] == src
            and measures[earlier, 1, 0] == tgt
        ):
            continue
        if row and (measures[row - 1, 0, 0] == src or measures[row - 1, 1, 0] == tgt):
            continue
        informative[row] = src != tgt and src & 0xFFFF != 0 and tgt & 0xFFFF != 0


@dataclass(frozen=True)
class RowEvidence:
    """A corpus's measures under a model."""

    measures: np.ndarray
    informative: np.ndarray
    model: PairModel
    words: HeldOutWords | None = None

    def score(self, start: int, stop: int, offsets: Sequence[int]) -> np.ndarray:
        scores = self.model.score(self.measures, start, stop, offsets, self.words)
        scores[~self.informative[start:stop]] *= 1e-3  # enough to break ties
        return scores

    def follow(self, start: int, switch_costs: np.ndarray, offset: int = 0) -> list[Run]:
        """The likeliest offset of each row from `start` on, near `offset` (Viterbi).

        `switch_costs` gives the price of a change before each row, and so the number of rows.
        """
        offsets, count = [offset + step for step in NEARBY], len(switch_costs)
        totals = np.full(len(offsets) + 1, -np.inf)
        totals[0] = 0
        best_states, switched = np.zeros(count, np.uint8), np.zeros(count, np.uint8)
        for first in range(0, count, BLOCK):
            block = slice(first, min(first + BLOCK, count))
            scores = self.score(start + block.start, start + block.stop, offsets)
            _advance(scores, switch_costs[block], totals, best_states[block], switched[block])
        states = np.zeros(count, np.uint8)
        _trace(best_states, switched, int(totals.argmax()), states)
        edges = [0, *(np.flatnonzero(states[1:] != states[:-1]) + 1).tolist(), count]
        choices = [*offsets, None]
        return [Run(start + a, start + b, choices[states[a]]) for a, b in pairwise(edges) if a < b]


@kernel
def _advance(
    scores: np.ndarray, costs: np.ndarray, totals: np.ndarray, best_states: np.ndarray, switched: np.ndarray
) -> None:
    """The state after the last column of `scores` stands for unrelated rows, and scores 0."""
    for row in range(len(scores)):
        best = 0
        for state in range(1, len(totals)):
            if totals[state] > totals[best]:
                best = state
        floor, changes = totals[best] - costs[row], 0
        for state in range(len(totals)):
            changes |= (totals[state] < floor) << state
            totals[state] = max(totals[state], floor)
        for state in range(scores.shape[1]):
            totals[state] += scores[row, state]
        best_states[row], switched[row] = best, changes


@kernel
def _trace(best_states: np.ndarray, switched: np.ndarray, state: int, states: np.ndarray) -> None:
    for row in range(len(states) - 1, -1, -1):
        states[row] = state
        if switched[row] >> state & 1:
            state = best_states[row]
