"""From the scores of rows to runs at one offset: a Viterbi search in a band, which moves when it must."""

from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.diagnosis.row_lexicon import BAND, REACH
from lingo_dm.alignment.diagnosis.row_model import RowModel
from lingo_dm.core.arrays import kernel

BREAK_COST = 5.0  # nats for each change of offset: low, since what it lets through is then tested
PROBE = 48  # rows that are looked for among far targets
_FURTHEST = 1 << 18  # rows; a search costs time in proportion
_LARGEST_STEP = 1 << 16  # rows scored at once while a far run is followed, which bounds memory
_ENTERED = 128  # a flag in the search's record


class Run(NamedTuple):
    """Source rows that go with the targets `offset` rows further on; None if with none."""

    start: int
    stop: int
    offset: int | None

    @property
    def size(self) -> int:
        return self.stop - self.start


def offsets_at(runs: list[Run], rows: np.ndarray) -> np.ndarray:
    """NaN for a row without a partner."""
    table = np.array([(-1, -1, None), *runs], float)
    _, stops, offsets = table[np.searchsorted(table[:, 0], rows, "right") - 1].T
    return np.where(rows < stops, offsets, np.nan)


def with_noise(scores: np.ndarray, noise: float, out: np.ndarray | None = None) -> np.ndarray:
    """Allow that this share of the rows in step are no translation: a bad row then costs a bounded amount."""
    mixed = np.minimum(scores, 30, out=out)  # far from overflow
    np.exp(mixed, out=mixed)
    mixed *= 1 - noise
    mixed += noise
    return np.log(mixed, out=mixed)


def best_runs(scores: np.ndarray, costs: np.ndarray, lone_cost: float = 0.0) -> list[Run]:
    """The likeliest runs through a band of scores, given the cost of a break before each row.

    `lone_cost` is that of each row without a partner.
    """
    columns = np.empty(len(scores), np.uint8)
    _viterbi(scores, costs, lone_cost, np.empty((3, BAND)), np.empty(scores.shape, np.uint8), columns)
    edges = [0, *(np.flatnonzero(columns[1:] != columns[:-1]) + 1).tolist(), len(scores)]
    offsets = [*range(-REACH, REACH + 1), None]
    return [Run(a, b, offsets[columns[a]]) for a, b in pairwise(edges) if a < b]


@kernel
def _viterbi(
    scores: np.ndarray,
    costs: np.ndarray,
    lone_cost: float,
    totals: np.ndarray,
    record: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Each column has two states: the last row was paired there, or it had no partner.

    No target is used twice: passing over a target raises the offset, and only a lone source lowers it.
    """
    paired, lone = totals[0], totals[1]
    for column in range(BAND):
        paired[column] = lone[column] = -1e30
    paired[REACH] = 0
    for row in range(len(scores)):
        entry, origin = -1e30, 0  # the best way into a column after a break
        for column in range(BAND):
            stayed, broken, waiting = paired[column], paired[column] - costs[row], lone[column]
            origin = origin if entry > max(broken, waiting) else column + BAND * (waiting > broken)
            entry = max(entry, broken, waiting)
            record[row, column] = origin + _ENTERED * (entry > stayed)
            paired[column] = max(entry, stayed) + scores[row, column]
            lone[max(column - 1, 0)] = lone[column] = entry - lone_cost
    state = REACH
    for other in range(2 * BAND):
        if totals[other // BAND, other % BAND] > totals[state // BAND, state % BAND]:
            state = other
    for row in range(len(scores) - 1, -1, -1):
        columns[row] = min(state, BAND)
        if state >= BAND:
            state = record[row, min(state - BAND + 1, BAND - 1)] % _ENTERED
        elif record[row, state] >= _ENTERED:
            state = record[row, state] % _ENTERED


def far_runs(model: RowModel, noise: float, needed: float, sources: range, targets: range) -> list[Run]:
    """Runs of these sources at any offset into these targets, each worth the `needed` nats."""
    found: list[Run] = []
    row, searched, misses, offset = sources.start, sources.start, 0, targets.start - sources.start
    while row + PROBE <= sources.stop:
        # Look far only after 1, 2, 4... misses, and probe ever more thinly: the text may be unrelated.
        reach = 4 * PROBE + (min(16 * (row - searched), _FURTHEST) if misses & (misses - 1) == 0 else 0)
        window = max(targets.start, row + offset - reach), min(targets.stop, row + offset + PROBE + reach)
        fits = {
            candidate: with_noise(model.band(row, row + PROBE, candidate), noise)[:, REACH].sum()
            for candidate in sorted({targets.stop - sources.stop, *_candidates(model, row, *window)}, key=abs)
            if row + PROBE // 2 + candidate in targets
        }
        if max(fits.values(), default=0) < needed:
            row, misses = row + PROBE * (1 + misses // 8), misses + 1
            continue
        offset, misses = max(fits, key=fits.__getitem__), 0
        runs = list(_follow(model, noise, needed, Run(searched, sources.stop, offset), row - searched))
        found, row = found + runs, row + PROBE
        if runs:
            row, offset = max(row, runs[-1].stop), runs[-1].offset or 0
        searched = row
    return found


def _follow(model: RowModel, noise: float, needed: float, rest: Run, skipped: int) -> Iterator[Run]:
    """Runs from the start of `rest`, which may begin in the `skipped` rows. The band moves along to each."""
    row, offset, size = rest.start, rest.offset or 0, skipped + 4 * PROBE
    while row < rest.stop:
        first, centre = row, offset
        scores = with_noise(model.band(first, min(first + size, rest.stop), centre), noise)
        for start, stop, step in best_runs(scores, np.full(len(scores), BREAK_COST, np.float32)):
            if step is not None and scores[start:stop, REACH + step].sum() >= needed:
                row, offset = first + stop, centre + step
                yield Run(first + start, row, offset)
        if row == first:
            return
        size = min(2 * (row - first + PROBE), _LARGEST_STEP)


def in_order(runs: list[Run], sources: range, targets: range) -> list[Run]:
    """As much of these runs as keeps both sides in order, the longer first, with gaps between them."""
    kept = [(sources.start, sources.start, targets.start - sources.start)]
    kept.append((sources.stop, sources.stop, targets.stop - sources.stop))
    for start, stop, offset in sorted(runs, key=lambda run: -run.size):
        if offset is not None:
            place = bisect(kept, (start + stop) // 2, 1, len(kept) - 1, key=lambda run: run[0])
            (_, low, before), (high, _, after) = kept[place - 1], kept[place]
            first, last = max(start, low, low + before - offset), min(stop, high, high + after - offset)
            if 2 * (last - first) > stop - start:
                kept.insert(place, (first, last, offset))
    return [run for a, b in pairwise(kept) for run in (Run(a[1], b[0], None), Run(*b)) if run.size]


def _candidates(model: RowModel, row: int, tgt_start: int, tgt_stop: int) -> list[int]:
    """The offset at which the probe's words are best found among these targets, and that for its lengths."""
    if tgt_stop - tgt_start < PROBE:
        return []
    sides = model.sides
    src, tgt, digests = sides.words(np.arange(row, row + PROBE), np.arange(tgt_start, tgt_stop))
    words, gains = model.lexicon.translations(src, digests)
    # Each target word votes for the place that would bring it opposite a source word which it translates.
    source_of, gain_of = np.zeros((2, 1 << 16))
    source_of[words], gain_of[words] = src.sentence_of_each_word(), gains
    places = tgt.sentence_of_each_word() - source_of[tgt.hashes].astype(int)
    by_words = np.bincount(places + PROBE, gain_of[tgt.hashes], 1).argmax() - PROBE

    probe, targets = (
        sides.bins[0, row : row + PROBE].astype(float),
        sides.bins[1, tgt_start:tgt_stop].astype(float),
    )
    sums, squares = (np.convolve(values, np.ones(PROBE), "valid") for values in (targets, targets**2))
    spreads = np.sqrt(np.maximum(squares - sums**2 / PROBE, 1))
    by_lengths = (np.correlate(targets, probe - probe.mean(), "valid") / spreads).argmax()
    return [int(tgt_start + place - row) for place in (by_words, by_lengths)]
