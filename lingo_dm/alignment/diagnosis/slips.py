"""Which rows are out of step: learn a model, follow the offsets, and keep only what the evidence proves."""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.diagnosis.offsets import BREAK_COST, PROBE, Run, best_runs, far_runs, with_noise
from lingo_dm.alignment.diagnosis.row_lexicon import REACH, find_links
from lingo_dm.alignment.diagnosis.row_model import RowModel, Sides
from lingo_dm.alignment.features.measures import lengths_of

FEWEST_ROWS = 20  # below this, no row is suspected
_TRAINING_LETTERS = 1_200_000  # on one side: about 20,000 short sentences; more would hardly help
_TRIAL_PAIRS = 2500  # from which each first offset is tried
_ROUNDS = 3
_SETTLED = 0.15  # a model that was learnt from no greater share of wrong pairs is good enough
_NOISE_LEVELS = np.array([0.015, 0.03, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.75, 0.85, 0.93, 0.97])
_FIRST_NOISE = 0.3  # at most, until the offsets are known: a long slip looks like noise
_SLIP_NATS = 8.0
_SUPPORT = 8.0
_UNRELATED_NATS = 16.0
_LONGEST_BREAK = 4  # rows without a partner that are still one break, such as a few merged lines
_SENTENCE_LENGTH = 20  # letters; a shorter line is a word or a label, and a miss there proves nothing
_AGREEMENT = 2.5  # standard errors


class FileSpan(NamedTuple):
    """The rows of one file or pair of files. The shorter side stops before the rows do."""

    start: int
    src_stop: int
    tgt_stop: int

    @property
    def stop(self) -> int:
        return max(self.src_stop, self.tgt_stop)

    @property
    def extra_lines(self) -> int:
        return self.tgt_stop - self.src_stop


class Tracking(NamedTuple):
    """How the rows of a corpus go together."""

    model: RowModel
    scores: np.ndarray  # by (row, offset from -REACH to REACH)
    files: list[tuple[FileSpan, list[Run]]]  # the runs of a file cover its sources; offset 0 unless disproved


def track_offsets(rows: pa.Table, measures: np.ndarray) -> Tracking:
    """The model is learnt from the pairing and the pairing from the model, until the two agree."""
    sides, spans = Sides.of(rows, measures), _file_spans(rows)
    costs = np.full(len(rows), BREAK_COST, np.float32)
    costs[_starts(rows["doc"])] /= 2  # documents slip whole
    probes = spread_out(len(rows), 1000)
    wanted = _TRAINING_LETTERS * len(probes) // int(lengths_of(measures[probes, 0]).clip(20).sum() + 1)
    runs = [Run(0, len(rows), _first_offset(sides, spans))]
    for _ in range(_ROUNDS):
        model = RowModel.learn(sides, *_sample_pairs(sides, runs, wanted))
        scores, files = _follow(model, spans, costs)
        taught, runs = runs, [run for _, file_runs in files for run in file_runs]
        old, new = _offsets_at(taught, probes), _offsets_at(runs, probes)
        if np.sum((old != new) & ~np.isnan(new)) <= _SETTLED * len(probes):
            break
    return Tracking(model, scores, files)


def spread_out(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` positions: one from each equal part, at random so as to miss no pattern."""
    if count <= most:
        return np.arange(count)
    return (np.arange(most) * count + np.random.default_rng(0).integers(count - most + 1, size=most)) // most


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


def _sample_pairs(sides: Sides, runs: list[Run], most: int) -> tuple[np.ndarray, np.ndarray]:
    """Source rows and their target rows."""
    src = spread_out(len(sides), most)
    tgt = src + _offsets_at(runs, src)
    usable = sides.informative[src] & (tgt >= 0) & (tgt < len(sides))
    src, tgt = src[usable], tgt[usable].astype(int)
    return src[sides.bins[1, tgt] > 0], tgt[sides.bins[1, tgt] > 0]


def _first_offset(sides: Sides, spans: list[FileSpan]) -> int:
    """The offset at which words go together most. A line lost early leaves too few rows in step to learn from."""

    def association(offset: int) -> float:
        src, tgt, _ = sides.words(*_sample_pairs(sides, [Run(0, len(sides), offset)], _TRIAL_PAIRS))
        return float(find_links(src, tgt, np.ones(len(src), bool)).strengths.sum())

    longest = max(spans, key=lambda span: span.stop - span.start, default=FileSpan(0, 0, 0))
    return max(dict.fromkeys([0, longest.extra_lines, *range(-REACH, REACH + 1)]), key=association)


def _follow(
    model: RowModel, spans: list[FileSpan], costs: np.ndarray
) -> tuple[np.ndarray, list[tuple[FileSpan, list[Run]]]]:
    count, informative = len(costs), model.sides.informative
    if informative.sum() < FEWEST_ROWS:
        return np.zeros((count, 2 * REACH + 1)), [
            (span, [Run(span.start, span.src_stop, 0)]) for span in spans
        ]
    plain, sample = model.band(0, count), spread_out(count, 20_000)
    noise = min(_noise_level(plain[sample, REACH]), _FIRST_NOISE)
    for _ in range(_ROUNDS):
        scores = with_noise(plain, noise)
        runs = best_runs(scores, costs)
        offsets = _offsets_at(runs, sample)
        # Short gaps are noise too; a long one is a passage to be judged by itself.
        in_step = (
            _offsets_at(
                [run._replace(offset=0) for run in runs if run.offset is not None or run.size < PROBE], sample
            )
            == 0
        )
        columns = REACH + np.nan_to_num(offsets).astype(int)
        used, noise = noise, _noise_level(plain[sample, columns][in_step])
        if noise == used:
            break
    proof = _Proof(model, scores, used, np.log(count))
    starts = np.array([run.start for run in runs])
    files = []
    for span in spans:
        inside = runs[
            np.searchsorted(starts, span.start, "right") - 1 : np.searchsorted(starts, span.src_stop)
        ]
        clipped = [
            Run(max(start, span.start), min(stop, span.src_stop), offset) for start, stop, offset in inside
        ]
        files.append((span, proof.settle(span, [run for run in clipped if run.size > 0])))
    return scores, files


def _noise_level(scores: np.ndarray) -> float:
    """The likeliest share of these pairs to be no translation."""
    return float(max(_NOISE_LEVELS, key=lambda level: with_noise(scores, level).sum(dtype=float)))


class _Proof(NamedTuple):
    """The tests that a run must pass before any row is suspected."""

    model: RowModel
    scores: np.ndarray
    noise: float
    chances: (
        float  # the log of the number of rows: a longer corpus has more stretches that look bad by chance
    )

    def settle(self, span: FileSpan, runs: list[Run]) -> list[Run]:
        """The runs of one file, with far offsets filled in, and all that is unproven put back in step."""
        if len(runs) == 1 and runs[0].offset == 0:
            return runs
        proven: list[Run] = []
        for shifted, group in groupby(
            runs, lambda run: run.offset != 0 and (run.offset is not None or run.size <= _LONGEST_BREAK)
        ):
            chain = list(group)
            if shifted:
                proven += chain if self._is_slip(chain) else [Run(chain[0].start, chain[-1].stop, None)]
            else:
                proven += [
                    run if self._support(run) >= _SUPPORT else run._replace(offset=None) for run in chain
                ]
        return self._fill_gaps(span, self._fill_gaps(span, proven, far=True), far=False)

    def _fill_gaps(self, span: FileSpan, runs: list[Run], far: bool) -> list[Run]:
        runs = [
            Run(span.start, span.start, 0),
            *_merged(runs),
            Run(span.src_stop, span.src_stop, span.extra_lines),
        ]
        filled = []
        for before, run, after in zip(runs, runs[1:], runs[2:], strict=False):
            if run.offset is None and far and run.size >= PROBE:
                targets = range(run.start + (before.offset or 0), run.stop + (after.offset or 0))
                for found in far_runs(self.model, self.noise, _SLIP_NATS + self.chances, run, targets):
                    filled += [Run(run.start, found.start, None), found]
                    run = Run(found.stop, run.stop, None)
            elif (
                run.offset is None
                and not far
                and before.offset == after.offset
                and not self._is_unrelated(run, before.offset or 0)
            ):
                run = run._replace(offset=before.offset)
            filled.append(run)
        return _merged(filled)

    def _support(self, run: Run) -> float:
        return (
            0.0 if run.offset is None else float(self.scores[run.start : run.stop, REACH + run.offset].sum())
        )

    def _is_slip(self, chain: list[Run]) -> bool:
        """The shifted pairs must be translations, and far likelier than the rows as they stand."""
        shifted = [run for run in chain if run.offset]
        support = sum(map(self._support, shifted)) - BREAK_COST * (len(shifted) - 1)
        as_paired = self._support(Run(chain[0].start, chain[-1].stop, 0))
        return bool(shifted) and support >= _SUPPORT and support - as_paired >= _SLIP_NATS + self.chances

    def _is_unrelated(self, gap: Run, offset: int) -> bool:
        """Sentences that speak against their partners, and agree with them no more than with their neighbours."""
        sides = self.model.sides
        if gap.size < 5:
            return False
        rows = np.arange(gap.start, gap.stop)[sides.informative[gap.start : gap.stop]]
        lengths = np.minimum(
            lengths_of(sides.measures[rows, 0]), lengths_of(sides.measures[rows + offset, 1])
        )
        if 2 * np.count_nonzero(lengths >= _SENTENCE_LENGTH) <= len(rows):
            return False
        scores = (
            with_noise(self.model.band(gap.start, gap.stop, offset), self.noise)
            if offset
            else self.scores[gap.start : gap.stop]
        )
        scores = scores[rows - gap.start]
        against = -scores[lengths >= _SENTENCE_LENGTH, REACH].sum()
        if against < _UNRELATED_NATS + self.chances or certainty(scores) > _AGREEMENT:
            return False
        # A check with no model, for a passage whose languages or length ratio are unlike the rest's.
        src, tgt = sides.bins[0, rows], sides.bins[1, rows + offset]
        paired, *mispaired = (correlation(src, np.roll(tgt, shift)) for shift in (0, 1, -1, 2, -2))
        return bool(paired - max(np.mean(mispaired), 0) < max(0.15, _AGREEMENT / np.sqrt(len(rows))))


def _merged(runs: list[Run]) -> list[Run]:
    groups = (list(group) for _, group in groupby((run for run in runs if run.size), lambda run: run.offset))
    return [Run(group[0].start, group[-1].stop, group[0].offset) for group in groups]


def rival_column(scores: np.ndarray) -> int:
    """Some corpora alternate long and short rows, so the harder of two neighbours is the one to beat."""
    return REACH + max((1, 2), key=lambda offset: scores[:, REACH + offset].sum())


def certainty(scores: np.ndarray) -> float:
    """By how many standard errors these rows fit their own targets better than a neighbour's."""
    margins = scores[:, REACH] - scores[:, rival_column(scores)]
    return float(margins.sum() / np.sqrt(np.square(margins).sum() + 1))


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's r, or 0 where there is none."""
    if len(first) < 2 or not (np.ptp(first) and np.ptp(second)):
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])
