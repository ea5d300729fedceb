"""Finding the rows that are out of step, from their measures alone."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from lingo_dm.alignment.lengths import length_bins
from lingo_dm.alignment.measures import FIRST_NAME, FIRST_NUMBER, cues_of, lengths_of
from lingo_dm.alignment.pairing import BLOCK, NEARBY, PairModel, RowEvidence, Run, informative_rows

FEWEST_ROWS = 20  # below this, nothing is learnt or judged
SWITCH_COST = 8.0
SENTENCE_LENGTH = 20  # letters; shorter lines are words or labels, whose lengths say little
_SAMPLE_BLOCKS, _SAMPLE_BLOCK_ROWS = 40, 500
_SHORTEST_SLIP = 8
_PROBE = 128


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
    runs = RowEvidence(sample, usable, model).follow(0, np.full(len(sample), SWITCH_COST, np.float32))
    src, tgt = np.arange(len(sample)), np.full(len(sample), -1)
    for start, stop, offset in runs:
        if offset is not None:
            tgt[start:stop] = src[start:stop] + offset
    matched = usable & (tgt >= 0) & (tgt < len(sample))
    if matched.sum() >= max(FEWEST_ROWS, 0.05 * usable.sum()):
        model = model.refit(np.stack([sample[src[matched], 0], sample[tgt[matched], 1]], axis=1))
    return RowEvidence(measures, informative, model)


def find_slips(evidence: RowEvidence, doc_starts: np.ndarray) -> list[Run]:
    """Stretches of rows that are far better explained by another offset, or by none, than as paired."""
    count = len(evidence.measures)
    costs = np.full(count, SWITCH_COST, np.float32)
    costs[doc_starts] -= min(np.log(count / max(len(doc_starts), 1)), SWITCH_COST / 2)
    slips = []
    for in_step, group in groupby(evidence.follow(0, costs), key=lambda run: run.offset == 0):
        runs = list(group)
        if not in_step and _is_slip(evidence, runs):
            slips.append(Run(runs[0].start, runs[-1].stop, _likely_offset(evidence, runs)))
    return slips


def _is_slip(evidence: RowEvidence, runs: list[Run]) -> bool:
    start, stop = runs[0].start, runs[-1].stop
    if evidence.informative[start:stop].sum() < _SHORTEST_SLIP:
        return False
    # A longer corpus has more chances of a bad stretch.
    needed = 14 + 1.5 * np.log(len(evidence.measures))
    if _gain(evidence, [run for run in runs if run.offset is not None]) > needed:
        return True
    rows = start + sample_rows(stop - start)
    measures = evidence.measures[rows[evidence.informative[rows]]]
    return _gain(evidence, runs) > needed and should_agree(measures) and not _lengths_agree(measures)


def _gain(evidence: RowEvidence, runs: list[Run]) -> float:
    """How much better, in nats, the runs explain their rows than the pairing by position does."""
    gain = -SWITCH_COST * max(len(runs) - 1, 0)
    for start, stop, offset in runs:
        scores = evidence.score(start, min(stop, start + BLOCK), (0, offset or 0)).sum(axis=0)
        gain += (0 if offset is None else scores[1]) - scores[0]
    return float(gain)


def should_agree(measures: np.ndarray) -> bool:
    """Whether these rows would show it if they were translations: varied sentences, or numbers."""
    if not len(measures):
        return False
    lengths = lengths_of(measures)
    spread = np.log1p(lengths).std(axis=0)
    if np.median(lengths.max(axis=1)) >= SENTENCE_LENGTH and spread.min() > 0.15:
        return True
    numbers = cues_of(measures)[..., FIRST_NUMBER:FIRST_NAME]
    numbers = numbers[..., numbers.mean(axis=0).max(axis=0) < 0.5]
    return bool(numbers.any(axis=2).all(axis=1).mean() > 0.5)


def _lengths_agree(measures: np.ndarray) -> bool:
    """A check with no model, for a part of the corpus whose length ratio is unlike the rest's."""
    return length_correlation(measures) > max(0.3, 3 / np.sqrt(len(measures)))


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
    window = max(start - BLOCK, 0), min(stop + BLOCK, start + 2 * BLOCK, len(evidence.measures))
    return locate(evidence, start, min(stop, start + _PROBE), *window) or None


def locate(evidence: RowEvidence, start: int, stop: int, tgt_start: int, tgt_stop: int) -> int | None:
    """The offset at which these source rows find their translations among those target rows."""
    probe = length_bins(lengths_of(evidence.measures[start:stop, 0])).astype(np.float64)
    targets = length_bins(lengths_of(evidence.measures[tgt_start:tgt_stop, 1])).astype(np.float64)
    if len(targets) < len(probe):
        return None
    squared_errors = np.convolve(targets**2, np.ones(len(probe)), "valid")
    squared_errors -= np.convolve(targets, np.ones(len(probe)), "valid") ** 2 / len(probe)
    squared_errors -= 2 * np.correlate(targets, probe - probe.mean(), "valid")
    best = np.argsort(squared_errors.round(3), kind="stable")[:8]
    offsets = sorted((tgt_start - start + best).tolist(), key=abs)  # text may repeat: take the nearest
    totals = evidence.score(start, stop, offsets).sum(axis=0)
    return offsets[totals.argmax()] if totals.max() > 4 + np.log(len(targets)) else None


def steady_runs(evidence: RowEvidence, start: int, src_stop: int, tgt_stop: int) -> Iterator[Run]:
    """Long runs at one offset, in order on both sides, in time linear in the rows."""
    row = tgt_row = start
    offset, misses = 0, 0
    while row + _PROBE <= src_stop:
        # Look far only now and then: after 1, 2, 4... misses, and further each time.
        reach = _PROBE * (16 * misses if misses & (misses - 1) == 0 else 0) + _PROBE
        window = max(tgt_row, row + offset - reach), min(tgt_stop, row + offset + _PROBE + reach)
        found = locate(evidence, row, row + _PROBE, *window)
        if found is None:
            row, misses = row + _PROBE, misses + 1
            continue
        offset, misses = found, 0
        first, limit = row, min(src_stop, tgt_stop - offset)
        size = 4 * _PROBE
        while True:
            stop = min(row + size, limit)
            lead = evidence.follow(row, np.full(stop - row, SWITCH_COST, np.float32), offset)[0]
            reached = lead.stop if lead.offset == offset else row
            if reached < stop - _PROBE // 2 or stop == limit:
                break
            row, size = stop - _PROBE // 2, min(2 * size, BLOCK)  # the last rows of a block are unsure
        if reached - first >= 2 * _PROBE:
            yield Run(first, reached, offset)
            tgt_row = reached + offset
        row = max(reached, first + _PROBE // 2)


def contrast(evidence: RowEvidence, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's score as paired, and its mean score with the targets around it."""
    scores = evidence.score(start, stop, NEARBY[:3])
    return scores[:, 0], (scores[:, 1] + scores[:, 2]) / 2
