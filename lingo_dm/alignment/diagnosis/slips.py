"""Finding the rows that are out of step, from their measures alone."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.diagnosis.row_model import (
    BLOCK,
    NEARBY,
    PairModel,
    RowEvidence,
    Run,
    informative_rows,
)
from lingo_dm.alignment.features.lengths import length_bins
from lingo_dm.alignment.features.measures import FIRST_NAME, FIRST_NUMBER, lengths_of, markers_of

FEWEST_ROWS = 20  # below this, nothing is learnt or judged
_SWITCH_COST = 8.0
_SENTENCE_LENGTH = 20  # letters; shorter lines are words or labels, whose lengths say little
_SAMPLE_BLOCKS, _SAMPLE_BLOCK_ROWS = 40, 500
_SHORTEST_SLIP = 8
_USUAL_NOISE = 0.1
_PROBE = 128  # rows that are looked for among the targets
_FURTHEST = 1 << 20


def sample_rows(count: int) -> np.ndarray:
    """A bounded sample in evenly spread blocks, so that rows keep their neighbours."""
    if count <= _SAMPLE_BLOCKS * _SAMPLE_BLOCK_ROWS:
        return np.arange(count)
    starts = np.linspace(0, count - _SAMPLE_BLOCK_ROWS, _SAMPLE_BLOCKS).astype(np.int64)
    return (starts[:, None] + np.arange(_SAMPLE_BLOCK_ROWS)).ravel()


def learn_evidence(measures: np.ndarray) -> RowEvidence:
    """Fit the model to the rows that a first guess finds in step, at whatever offset."""
    informative = informative_rows(measures)
    chosen = sample_rows(len(measures))
    sample, usable = measures[chosen], informative[chosen]
    model = PairModel.guess(sample[usable])
    first = RowEvidence(sample, usable, model)
    runs = first.follow(0, np.full(len(sample), _SWITCH_COST, np.float32))
    src, tgt = np.arange(len(sample)), np.full(len(sample), -1)
    for start, stop, offset in runs:
        if offset is not None:
            scores = first.score(start, stop, [offset + step for step in NEARBY[:5]])
            # Lengths may follow a pattern of their own, so a piece counts only if it beats its neighbours.
            for piece in np.array_split(np.arange(stop - start), (stop - start) // _PROBE + 1):
                totals = scores[piece].sum(axis=0)
                if totals[0] > max(totals[1:].max(), 0) + 0.15 * usable[start + piece].sum():
                    tgt[start + piece] = start + piece + offset
    matched = usable & (tgt >= 0) & (tgt < len(sample))
    if matched.sum() >= max(FEWEST_ROWS, 0.1 * usable.sum()):
        model = PairModel.fit(np.stack([sample[src[matched], 0], sample[tgt[matched], 1]], axis=1))
    else:
        model = replace(model, noise=_USUAL_NOISE)
    return RowEvidence(measures, informative, model)


class SlipSearch(NamedTuple):
    slips: list[Run]
    borderline: bool  # some stretch came close to the mark, on either side of it


def find_slips(evidence: RowEvidence, doc_starts: np.ndarray) -> SlipSearch:
    """Stretches of rows that are far better explained by another offset, or by none, than as paired."""
    count = len(evidence.measures)
    if evidence.informative.sum() < FEWEST_ROWS:
        return SlipSearch([], False)
    costs = np.full(count, _SWITCH_COST, np.float32)
    costs[doc_starts] -= min(np.log(count / len(doc_starts)), _SWITCH_COST / 2)  # documents slip whole
    needed = 14 + 1.5 * np.log(count)  # nats; a longer corpus has more chances of a bad stretch
    slips, borderline = [], False
    for in_step, group in groupby(evidence.follow(0, costs), key=lambda run: run.offset == 0):
        runs = list(group)
        start, stop = runs[0].start, runs[-1].stop
        if in_step or evidence.informative[start:stop].sum() < _SHORTEST_SLIP:
            continue
        shifted, unrelated = _gain_if_shifted(evidence, runs), _gain_if_unrelated(evidence, start, stop)
        borderline |= max(shifted, unrelated) < 1.5 * needed
        if shifted > needed:
            slips.append(Run(start, stop, _likely_offset(evidence, runs)))
        elif unrelated > needed:
            slips.append(Run(start, stop, _far_offset(evidence, start, stop)))
    return SlipSearch(slips, bool(borderline))


def _gain_if_shifted(evidence: RowEvidence, runs: list[Run]) -> float:
    """By how many nats the offsets of the runs beat the pairing by position.

    They must beat their own mirror images too: in a corpus that is sorted by length, any neighbour
    may fit better than the true partner.
    """
    scores = [
        evidence.score(start, min(stop, start + BLOCK), (offset, 0, -offset))
        for start, stop, offset in runs
        if offset is not None
    ]
    if not scores:
        return 0.0
    gains = np.concatenate([block[:, :1] - block[:, 1:] for block in scores])
    gain = gains.sum(axis=0) - _SWITCH_COST * (len(scores) - 1)
    # A random walk gains too, given enough rows, but neither fast nor steadily.
    fast = gain > 0.4 * np.count_nonzero(abs(gains) > 0.02, axis=0)
    steady = gain > 6 * np.sqrt(np.square(gains).sum(axis=0))
    return float(min(gain[0], 2 * gain[1])) if (fast | steady).all() else 0.0


def _gain_if_unrelated(evidence: RowEvidence, start: int, stop: int) -> float:
    rows = start + sample_rows(stop - start)
    measures = evidence.measures[rows[evidence.informative[rows]]]
    if (evidence.words is None and not _should_agree(measures)) or _lengths_agree(measures):
        return 0.0
    return -float(evidence.score(start, min(stop, start + BLOCK), (0,)).sum())


def are_sentences(measures: np.ndarray) -> bool:
    return len(measures) > 0 and bool(np.median(lengths_of(measures).max(axis=1)) >= _SENTENCE_LENGTH)


def _should_agree(measures: np.ndarray) -> bool:
    """Whether these rows would show it if they were translations: varied sentences, or numbers."""
    if not len(measures):
        return False
    if are_sentences(measures) and np.log1p(lengths_of(measures)).std(axis=0).min() > 0.15:
        return True
    numbers = markers_of(measures)[..., FIRST_NUMBER:FIRST_NAME]
    numbers = numbers[..., numbers.mean(axis=0).max(axis=0) < 0.5]
    return bool(np.mean(numbers.sum(axis=2).min(axis=1) > 0) > 0.5)


def _lengths_agree(measures: np.ndarray) -> bool:
    """A check with no model, for a part of the corpus whose length ratio is unlike the rest's."""
    paired, *mispaired = (
        length_correlation(np.stack([measures[:, 0], np.roll(measures[:, 1], offset, axis=0)], axis=1))
        for offset in NEARBY[:5]
    )
    return paired - max(*mispaired, 0) > max(0.15, 2.5 / np.sqrt(len(measures)))


def length_correlation(measures: np.ndarray) -> float:
    """Pearson's r on a log scale, where a few huge lines do not decide it."""
    if len(measures) < 2:
        return 0.0
    bins = length_bins(lengths_of(measures))
    src, tgt = (bins - bins.mean(axis=0)).T
    scale = np.sqrt((src**2).sum() * (tgt**2).sum())
    return float((src * tgt).sum() / scale) if scale else 0.0


def _likely_offset(evidence: RowEvidence, runs: list[Run]) -> int | None:
    rows_at: Counter[int | None] = Counter()
    for start, stop, offset in runs:
        rows_at[offset] += stop - start
    offset = rows_at.most_common(1)[0][0]
    if offset is not None:
        return offset
    start, stop, _ = max((run for run in runs if run.offset is None), key=lambda run: run.stop - run.start)
    return _far_offset(evidence, start, stop)


def _far_offset(evidence: RowEvidence, start: int, stop: int) -> int | None:
    start = max(start, (start + stop - _PROBE) // 2)
    window = max(start - BLOCK, 0), min(start + BLOCK, len(evidence.measures))
    return _locate(evidence, start, min(stop, start + _PROBE), *window) or None


def _locate(evidence: RowEvidence, start: int, stop: int, tgt_start: int, tgt_stop: int) -> int | None:
    """The offset at which these source rows find their translations among those target rows."""
    probe = length_bins(lengths_of(evidence.measures[start:stop, 0])).astype(np.float64)
    targets = length_bins(lengths_of(evidence.measures[tgt_start:tgt_stop, 1])).astype(np.float64)
    if len(targets) < len(probe):
        return None
    sums, squares = (np.cumsum(np.append(0, values)) for values in (targets, targets**2))
    sums, squares = (running[len(probe) :] - running[: -len(probe)] for running in (sums, squares))
    # The variance of the length ratio at each place, but for a constant. Whole numbers, so exact.
    errors = len(probe) * (squares - 2 * np.correlate(targets, probe, "valid")) - sums * (
        sums - 2 * probe.sum()
    )
    best = np.flatnonzero(errors <= np.partition(errors, min(7, len(errors) - 1))[:8].max())[:64]
    offsets = sorted((tgt_start - start + best).tolist(), key=abs)  # text may repeat: take the nearest
    totals = evidence.score(start, stop, offsets).sum(axis=0)
    return offsets[totals.argmax()] if totals.max() > 4 + np.log(len(targets)) else None


def steady_runs(evidence: RowEvidence, start: int, src_stop: int, tgt_stop: int) -> Iterator[Run]:
    """Long runs at one offset, in order on both sides, in time linear in the rows."""
    row = tgt_row = start
    offset, misses, last_found = 0, 0, start
    while row + _PROBE <= src_stop:
        # Look far only after 1, 2, 4... misses, and probe ever more thinly: the text may be unrelated.
        far = min(16 * (row - last_found), _FURTHEST) if misses & (misses - 1) == 0 else 0
        reach = _PROBE + far
        window = max(tgt_row, row + offset - reach), min(tgt_stop, row + offset + _PROBE + reach)
        found = _locate(evidence, row, row + _PROBE, *window)
        if found is None:
            row, misses = row + _PROBE * (1 + misses // 16), misses + 1
            continue
        offset, misses = found, 0
        first, limit = row, min(src_stop, tgt_stop - offset)
        size = 4 * _PROBE
        while True:
            stop = min(row + size, limit)
            head = evidence.follow(row, np.full(stop - row, _SWITCH_COST, np.float32), offset)[0]
            reached = head.stop if head.offset == offset else row
            if reached < stop - _PROBE // 2 or stop == limit:
                break
            row, size = stop - _PROBE // 2, min(2 * size, BLOCK)  # the last rows of a block are unsure
        if reached - first >= 2 * _PROBE:
            yield Run(first, reached, offset)
            tgt_row = reached + offset
        row = last_found = max(reached, first + _PROBE // 2)
