"""How the rows of a corpus go together: a model and a pairing, each learnt from the other."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.diagnosis.evidence import FEWEST_ROWS, Evidence, FileSpan
from lingo_dm.alignment.diagnosis.offsets import BREAK_COST, PROBE, Run, best_runs, offsets_at, with_noise
from lingo_dm.alignment.diagnosis.rivals import rival_offsets, undisputed_runs
from lingo_dm.alignment.diagnosis.row_lexicon import BAND, REACH
from lingo_dm.alignment.diagnosis.row_model import RowModel
from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.diagnosis.slips import proven_runs
from lingo_dm.alignment.diagnosis.training import first_offset, learn_from_runs
from lingo_dm.alignment.features.sampling import spread_out

_ROUNDS = 3  # at most; each search starts from the last, and the second seldom changes anything
_SETTLED = 0.15  # a model that was learnt from no greater share of wrong pairs is good enough
# Even a clean corpus has a pair in 70 that scores like chance.
_NOISE_LEVELS = (0.015, 0.03, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.75, 0.85, 0.93, 0.97)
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
    tracking = _settle(sides, spans, costs, [Run(0, len(rows), first_offset(sides, spans))])
    rivals = rival_offsets(spans, tracking.runs) if tracking.evidence.model.terse else []
    if len(rivals) > 1 and (runs := undisputed_runs(tracking.evidence, rivals)):
        return _settle(sides, spans, costs, runs)
    return tracking


def _track(model: RowModel, spans: list[FileSpan], costs: np.ndarray) -> Tracking:
    evidence, found = _follow(model, costs)
    return Tracking(evidence, proven_runs(evidence, found, spans))


def _settle(sides: Sides, spans: list[FileSpan], costs: np.ndarray, runs: list[Run]) -> Tracking:
    """Learn from the runs and find them anew, until few rows move."""
    probes = spread_out(len(sides), 1000)
    terse = sides.terse[probes]
    for _ in range(_ROUNDS):
        tracking = _track(learn_from_runs(sides, runs), spans, costs)
        old, runs = offsets_at(runs, probes), tracking.runs
        new = offsets_at(runs, probes)
        moved = (old != new) & ~np.isnan(new)
        # Terse rows have a model of their own, and in sorted text they all lie at one end.
        if moved.sum() <= _SETTLED * len(probes) and moved[terse].sum() <= max(_SETTLED * terse.sum(), 10):
            break
    return tracking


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
        offsets = offsets_at(paired, sample)
        known = ~np.isnan(offsets)
        noise = _noise_level(plain[known, REACH + offsets[known].astype(int)])
        if noise == mixed_in:
            break
    return Evidence(model, scores, mixed_in), runs


def _noise_level(scores: np.ndarray) -> float:
    """The likeliest share of these pairs to be no translation."""
    return max(_NOISE_LEVELS, key=lambda level: with_noise(scores, level).sum(dtype=float))
