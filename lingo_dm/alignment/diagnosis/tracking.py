"""How the rows of a corpus go together: a model and a pairing, each learnt from the other."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.diagnosis.offsets import BREAK_COST, PROBE, Run, best_runs, with_noise
from lingo_dm.alignment.diagnosis.row_lexicon import BAND, REACH, association
from lingo_dm.alignment.diagnosis.row_model import FEWEST_TERSE, RowModel
from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.diagnosis.slips import FEWEST_ROWS, Evidence, FileSpan, proven_runs
from lingo_dm.alignment.diagnosis.terse_model import Candidates, TerseModel
from lingo_dm.alignment.features.measures import lengths_of
from lingo_dm.alignment.features.sampling import spread_out

_TRAINING_LETTERS = 1_000_000  # on one side: about 20,000 short sentences; more would hardly help
_SHORT_SENTENCE = 60  # letters
_TRIAL_LETTERS = 100_000  # from which each first offset is tried
_CLEAR_LEAD, _CHANCE_ASSOCIATION = 3, 1000  # in G²; rows that lead by this much spare the other trials
_ROUNDS = 3  # at most; each search starts from the last, and the second seldom changes anything
_SETTLED = 0.15  # a model that was learnt from no greater share of wrong pairs is good enough
# Even a clean corpus has a pair in 70 that scores like chance.
_NOISE_LEVELS = (0.015, 0.03, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.75, 0.85, 0.93, 0.97)
_RIVALS, _MOST_ROWS = 3, 0.75  # offsets that a model can learn from at once, and their least share of rows
_ENOUGH_TO_LEARN = 0.2  # of the rows: a model of fewer knows too few of the words
_FIRST_NOISE = 0.3  # at most, until the offsets are known: a long slip looks like noise


class Tracking(NamedTuple):
    evidence: Evidence
    files: list[tuple[FileSpan, list[Run]]]  # a file's runs cover its sources, at offset 0 unless disproved

    @property
    def runs(self) -> list[Run]:
        return [run for _, runs in self.files for run in runs]


def track_offsets(rows: pa.Table, measures: np.ndarray) -> Tracking:
    """A corpus that is mostly in step takes one round."""
    sides, spans = Sides.of(rows, measures), _file_spans(rows)
    costs = np.full(len(rows), BREAK_COST, np.float32)
    costs[_starts(rows["doc"])] /= 2  # documents slip whole
    tracking = _settle(sides, spans, costs, [Run(0, len(rows), _first_offset(sides, spans))])
    if tracking.evidence.model.terse and len(rivals := _rival_offsets(tracking)) > 1:
        return _settle(sides, spans, costs, _undisputed_runs(tracking, costs, rivals))
    return tracking


def _undisputed_runs(tracking: Tracking, costs: np.ndarray, rivals: list[int]) -> list[Run]:
    """The runs to learn from anew, after a model that has learnt from each of these offsets alike.

    Terse rows often follow a template: last Monday, this Monday, next Monday, last Tuesday. A model that
    has learnt such rows at a wrong offset confirms that offset, whichever rows it holds out.
    """
    model, spans = tracking.evidence.model, [span for span, _ in tracking.files]
    src = np.repeat(_sample_rows(model.sides, _TRAINING_LETTERS // len(rivals)), len(rivals))
    pairs = _inside(model.sides, src, src + np.resize(rivals, len(src)))
    impartial = _track(model.with_words_of(*pairs), spans, costs)

    def is_disputed(run: Run) -> bool:
        others = [offset for offset in rivals if offset != run.offset and abs(offset) <= REACH]
        return any(impartial.evidence.support(run._replace(offset=offset)) > 0 for offset in others)

    runs = [run for run in impartial.runs if run.offset is not None and not is_disputed(run)]
    if sum(run.size for run in runs) < _ENOUGH_TO_LEARN * len(costs):
        # This weaker model found too little, so the earlier runs fill its gaps.
        runs += _within_gaps(impartial.runs, _without_detours(tracking.runs))
    return sorted(runs, key=lambda run: run.start)


def _without_detours(runs: list[Run]) -> list[Run]:
    """The paired runs, but for small ones that leave an offset to which the rows then return."""
    paired = [run for run in runs if run.offset is not None]
    detours = {b for a, b, c in zip(paired, paired[1:], paired[2:], strict=False) if a.offset == c.offset}
    return [run for run in paired if run not in detours or run.size > _ENOUGH_TO_LEARN * runs[-1].stop]


def _within_gaps(runs: list[Run], others: list[Run]) -> Iterator[Run]:
    """The parts of the other runs at which these have no offset."""
    starts, stops = [run.start for run in others], [run.stop for run in others]
    for first, last, _ in (run for run in runs if run.offset is None):
        for start, stop, offset in others[bisect_right(stops, first) : bisect_left(starts, last)]:
            yield Run(max(start, first), min(stop, last), offset)


def _track(model: RowModel, spans: list[FileSpan], costs: np.ndarray) -> Tracking:
    evidence, found = _follow(model, costs)
    return Tracking(evidence, proven_runs(evidence, found, spans))


def _settle(sides: Sides, spans: list[FileSpan], costs: np.ndarray, runs: list[Run]) -> Tracking:
    """Learn from the runs and find them anew, until few rows move."""
    probes = spread_out(len(sides), 1000)
    terse = sides.terse[probes]
    for _ in range(_ROUNDS):
        tracking = _track(RowModel.learn(sides, *_sample_pairs(sides, runs, _TRAINING_LETTERS)), spans, costs)
        old, runs = _offsets_at(runs, probes), tracking.runs
        new = _offsets_at(runs, probes)
        moved = (old != new) & ~np.isnan(new)
        # Terse rows have a model of their own, and in sorted text they all lie at one end.
        if moved.sum() <= _SETTLED * len(probes) and moved[terse].sum() <= max(_SETTLED * terse.sum(), 10):
            break
    return tracking


def _rival_offsets(tracking: Tracking) -> list[int]:
    """The commonest offsets. None where there are many: each then teaches too little to confirm itself."""
    rows_at = Counter({span.extra_lines: 1 for span, _ in tracking.files})
    for run in tracking.runs:
        if run.offset is not None and run.size >= PROBE:
            rows_at[run.offset] += run.size
    rivals = dict(rows_at.most_common(_RIVALS))
    return list(rivals) if sum(rivals.values()) > _MOST_ROWS * rows_at.total() else []


def learn_from_partners(sides: Sides, partners: np.ndarray) -> RowModel:
    """From each source row's target row, or -1."""
    src = _sample_rows(sides, _TRAINING_LETTERS)
    return RowModel.learn(sides, *_inside(sides, src, partners[src]))


def _file_spans(rows: pa.Table) -> list[FileSpan]:
    spans = []
    for start, stop in pairwise([*_starts(rows["file"]).tolist(), len(rows)]):
        src_stop, tgt_stop = (stop - rows[side][start:stop].null_count for side in ("src", "tgt"))
        spans.append(FileSpan(start, src_stop, tgt_stop))
    return spans


def _starts(column: pa.ChunkedArray) -> np.ndarray:
    """The rows at which a column of numbers takes a new value."""
    values = np.concatenate([[-1], *(np.from_dlpack(chunk) for chunk in column.chunks if len(chunk))])
    return np.flatnonzero(values[1:] != values[:-1])


def _offsets_at(runs: list[Run], rows: np.ndarray) -> np.ndarray:
    """NaN for a row without a partner."""
    table = np.array([(-1, -1, None), *runs], float)
    _, stops, offsets = table[np.searchsorted(table[:, 0], rows, "right") - 1].T
    return np.where(rows < stops, offsets, np.nan)


def _sample_rows(sides: Sides, letters: int) -> np.ndarray:
    """Source rows that hold about so many letters, or fewer where lines are long."""
    length = lengths_of(sides.measures[spread_out(len(sides), 1000), 0]).clip(20, 500).sum() / max(
        min(len(sides), 1000), 1
    )
    # Learning from a line takes the square of its length, and a long line needs only a small dictionary.
    return spread_out(len(sides), int(letters / (length + 1) / np.clip(length / _SHORT_SENTENCE, 1, 3)))


def _sample_pairs(sides: Sides, runs: list[Run], letters: int) -> tuple[np.ndarray, np.ndarray]:
    src = _sample_rows(sides, letters)
    return _inside(sides, src, src + _offsets_at(runs, src))


def _inside(sides: Sides, src: np.ndarray, tgt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of these pairs of rows whose target exists."""
    inside = (tgt >= 0) & (tgt < len(sides))
    return src[inside], tgt[inside].astype(int)


def _first_offset(sides: Sides, spans: list[FileSpan]) -> int:
    """The offset at which words go together most: a line lost early leaves few rows in step to learn from."""

    @cache
    def by_words(offset: int) -> float:
        src, tgt, _ = sides.words(
            *sides.telling_pairs(*_sample_pairs(sides, [Run(0, len(sides), offset)], _TRIAL_LETTERS))
        )
        return association(src, tgt)

    longest = max(spans, key=lambda span: span.stop - span.start, default=FileSpan(0, 0, 0))
    if not longest.extra_lines and by_words(0) > _CLEAR_LEAD * by_words(1) + _CHANCE_ASSOCIATION:
        return 0
    offsets = list(dict.fromkeys([0, longest.extra_lines, *range(-REACH, REACH + 1)]))
    fits, src = np.array([by_words(offset) for offset in offsets]), _sample_rows(sides, _TRIAL_LETTERS)
    src = src[sides.informative[src] & sides.terse[src]]
    if len(src) >= FEWEST_TERSE:
        pairs = Candidates.of(sides, src, src[:, None] + offsets)
        fits += 2 * TerseModel.prior().score(pairs).sum(axis=0)  # G² is twice a log likelihood ratio
    return offsets[fits.argmax()]


def _follow(model: RowModel, costs: np.ndarray) -> tuple[Evidence, list[Run]]:
    """The likeliest runs, at the level of scattered noise that they themselves show."""
    count = len(costs)
    if model.sides.informative.sum() < FEWEST_ROWS:
        return Evidence(model, np.zeros((count, BAND)), _FIRST_NOISE), [Run(0, count, 0)]
    scores, sample, mixed_in = model.band(0, count), spread_out(count, 20_000), 0.0
    plain = scores[sample]
    noise = min(_noise_level(plain[:, REACH]), _FIRST_NOISE)
    for _ in range(_ROUNDS):
        with_noise(scores, (noise - mixed_in) / (1 - mixed_in), out=scores)  # in place, to spare memory
        runs, mixed_in = best_runs(scores, costs), noise
        # A short gap is noise too. A long one is a passage to be judged by itself.
        paired = [run if run.offset or run.size >= PROBE else run._replace(offset=0) for run in runs]
        offsets = _offsets_at(paired, sample)
        known = ~np.isnan(offsets)
        noise = _noise_level(plain[known, REACH + offsets[known].astype(int)])
        if noise == mixed_in:
            break
    return Evidence(model, scores, mixed_in), runs


def _noise_level(scores: np.ndarray) -> float:
    """The likeliest share of these pairs to be no translation."""
    return max(_NOISE_LEVELS, key=lambda level: with_noise(scores, level).sum(dtype=float))
