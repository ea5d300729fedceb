"""Pairing the suspect rows of a corpus anew.

Long runs at one offset are followed with the cheap evidence of diagnosis. The sentence aligner
sees only what lies between them, so one lost line costs little however many rows it shifts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.aligner.documents import CONFIDENT
from lingo_dm.alignment.aligner.passes import align_sides
from lingo_dm.alignment.aligner.search import Path
from lingo_dm.alignment.aligner.word_evidence import WordEvidence
from lingo_dm.alignment.diagnosis.diagnose import FileSpan, file_spans
from lingo_dm.alignment.diagnosis.row_model import RowEvidence, Run
from lingo_dm.alignment.diagnosis.slips import steady_runs
from lingo_dm.alignment.features.measures import lengths_of
from lingo_dm.alignment.features.word_ids import split_words

_MARGIN = 40  # rows on either hand of a break that the aligner sees too: breaks are placed roughly
_WINDOW = 6000  # rows aligned at once, which bounds memory
_PATIENCE = 2  # unrelated windows in a row before the rest of a stretch is given up
_TRAINING_ROWS = 3000


class Stretch(NamedTuple):
    src_start: int
    src_stop: int
    tgt_start: int
    tgt_stop: int

    @property
    def size(self) -> int:
        return max(self.src_stop - self.src_start, self.tgt_stop - self.tgt_start)


class Pairing(NamedTuple):
    """Every pair that is kept: whole runs of rows, and single beads as rows of a Stretch's fields."""

    runs: list[Run]
    beads: np.ndarray

    def rows_kept(self) -> int:
        """A merged pair counts for all its lines."""
        in_beads = (self.beads[:, 1::2] - self.beads[:, ::2]).sum(axis=0).max()
        return sum(run.stop - run.start for run in self.runs) + int(in_beads)

    def without(self, ranges: list[tuple[int, int]]) -> "Pairing":
        """Less these ranges of its pairs, which are counted in the order of their sources."""
        rows = np.sort(
            np.concatenate([self.beads[:, 0], *(np.arange(run.start, run.stop) for run in self.runs)])
        )
        gone = np.zeros(rows[-1] + 1, bool)
        for start, stop in ranges:
            gone[rows[start:stop]] = True
        runs = [
            Run(run.start + start, run.start + stop, run.offset)
            for run in self.runs
            for start, stop in _true_ranges(~gone[run.start : run.stop])
        ]
        return Pairing(runs, self.beads[~gone[self.beads[:, 0]]])


def _true_ranges(mask: np.ndarray) -> list[list[int]]:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def pair_anew(
    rows: pa.Table, evidence: RowEvidence, suspects: list[tuple[int, int]], keep_merged: bool
) -> Pairing:
    suspected = np.zeros(len(rows) + 1, bool)
    for start, stop in suspects:
        suspected[start:stop] = True
    runs: list[Run] = []
    stretches: list[Stretch] = []
    for span in file_spans(rows):
        span = _without_blank_tail(span, evidence.measures, suspected)
        row = tgt_row = span.start
        for run in _trusted_runs(evidence, span, suspected):
            stretches.append(Stretch(row, run.start, tgt_row, run.start + (run.offset or 0)))
            runs.append(run)
            row, tgt_row = run.stop, run.stop + (run.offset or 0)
        stretches.append(Stretch(row, span.src_stop, tgt_row, span.tgt_stop))
    training = _training_stretches(runs)
    paths = _align_stretches(rows, [stretch for stretch in stretches if stretch.size], training)
    beads = np.concatenate(
        [np.zeros((0, 4), np.int64), *(_choose(path, suspected, keep_merged) for path in paths)]
    )
    pairing = Pairing(runs, beads[np.argsort(beads[:, 0])])
    unrelated = _unrelated_rows(pairing, suspects, file_spans(rows))
    return Pairing(runs, pairing.beads[~(unrelated & suspected[:-1])[pairing.beads[:, 0]]])


def _unrelated_rows(pairing: Pairing, suspects: list[tuple[int, int]], spans: list[FileSpan]) -> np.ndarray:
    """The rows of suspect ranges in which most lines, on both sides, found no better partner.

    Such a range is no slip but unrelated text, and the few pairs that the aligner sees in it are chance.
    """
    present, moved = np.zeros((2, 2, spans[-1].stop), bool)
    for span in spans:
        present[0, span.start : span.src_stop] = present[1, span.start : span.tgt_stop] = True
    beads = pairing.beads[(pairing.beads[:, :2] != pairing.beads[:, 2:]).any(axis=1)]
    for side, (starts, stops) in enumerate((beads.T[:2], beads.T[2:])):
        for line in range((stops - starts).max(initial=0)):
            moved[side, np.minimum(starts + line, stops - 1)] = True
    for start, stop, offset in pairing.runs:
        if offset:
            moved[0, start:stop] = moved[1, start + offset : stop + offset] = True
    unrelated = np.zeros(spans[-1].stop, bool)
    for start, stop in suspects:
        lines, shifted = present[:, start:stop].sum(axis=1), moved[:, start:stop].sum(axis=1)
        paired = np.diff(np.searchsorted(pairing.beads[:, 0], [start, stop]))[0]
        # Where only the count of lines cast the suspicion, pairs that stand in place speak for the range too.
        excused = lines[0] != lines[1] and 2 * paired >= lines.min()
        unrelated[start:stop] = (lines - shifted).min() > shifted[0] and not excused
    return unrelated


def _without_blank_tail(span: FileSpan, measures: np.ndarray, suspected: np.ndarray) -> FileSpan:
    """Blank lines at the end of one file are no sign of a slip, so they are cleared of suspicion."""
    shorter = min(span.src_stop, span.tgt_stop)
    if lengths_of(measures[shorter : span.stop]).any() or suspected[shorter - 1]:
        return span
    suspected[shorter : span.stop] = False
    return FileSpan(span.start, shorter, shorter)


def _trusted_runs(evidence: RowEvidence, span: FileSpan, suspected: np.ndarray) -> Iterator[Run]:
    """The rows of a file that need no aligner: far from any suspect, or steady at some offset."""
    regions: list[list[int]] = []
    for first, last in _true_ranges(suspected[span.start : span.stop]):
        start, stop = span.start + first, span.start + last
        if regions and start - _MARGIN < regions[-1][1] + 2 * _MARGIN:
            start = regions.pop()[0] + _MARGIN
        regions.append([max(start - _MARGIN, span.start), min(stop + _MARGIN, span.stop)])
    if span.src_stop != span.tgt_stop and span.stop - span.start <= _WINDOW:
        regions = [[span.start, span.stop]]  # it has surely slipped, perhaps earlier than the diagnosis saw
    row = span.start
    for start, stop in regions:
        if row < start:
            yield Run(row, start, 0)
        for run in steady_runs(evidence, start, min(stop, span.src_stop), min(stop, span.tgt_stop)):
            yield Run(run.start + _MARGIN, run.stop - _MARGIN, run.offset)
        row = stop
    if row < span.stop:
        yield Run(row, span.stop, 0)


def _training_stretches(runs: list[Run]) -> list[Stretch]:
    """Trusted rows next to the breaks, aligned along with them for the lexicon to learn from."""
    training = []
    share = max(_TRAINING_ROWS // (2 * len(runs) + 1), 20)
    for start, stop, offset in runs[: _TRAINING_ROWS // share // 2]:
        middle = (start + stop) // 2
        for first, last in ((start, min(start + share, middle)), (max(stop - share, middle), stop)):
            training.append(Stretch(first, last, first + (offset or 0), last + (offset or 0)))
    return training


def _align_stretches(rows: pa.Table, stretches: list[Stretch], training: list[Stretch]) -> Iterator[Path]:
    batch: list[Stretch] = []
    batch_size = 0
    for stretch in stretches:
        failures = 0
        while stretch.size > _WINDOW and failures < _PATIENCE:
            path, stretch, related = _align_head(rows, stretch, training)
            failures = 0 if related else failures + 1
            yield path
        if failures == _PATIENCE:
            continue
        if batch_size + stretch.size > _WINDOW:
            yield from _align_together(rows, batch + training)[: len(batch)]
            batch, batch_size = [], 0
        batch.append(stretch)
        batch_size += stretch.size
    if batch:
        yield from _align_together(rows, batch + training)[: len(batch)]


def _align_head(rows: pa.Table, stretch: Stretch, training: list[Stretch]) -> tuple[Path, Stretch, bool]:
    """The path through one window of a long stretch, the rest of the stretch, and whether it went well."""
    src_start, src_stop, tgt_start, tgt_stop = stretch
    head = Stretch(
        src_start, min(src_start + _WINDOW, src_stop), tgt_start, min(tgt_start + _WINDOW, tgt_stop)
    )
    path = _align_together(rows, [head, *training])[0]
    sure = np.flatnonzero(path.paired & (path.confidence >= CONFIDENT))
    if len(sure) < _WINDOW // 20:
        return path, Stretch(head.src_stop, src_stop, head.tgt_stop, tgt_stop), False
    last = sure[len(sure) * 19 // 20]  # the window's end is arbitrary, and bends the path near it
    _, src_start, _, tgt_start = path.spans[last].tolist()
    return path[: last + 1], Stretch(src_start, src_stop, tgt_start, tgt_stop), True


def _align_together(rows: pa.Table, stretches: list[Stretch]) -> list[Path]:
    """A path for each stretch, in the corpus's row positions."""
    bounds = np.array(stretches)
    corners = np.concatenate([[[0, 0]], np.cumsum(bounds[:, 1::2] - bounds[:, ::2], axis=0)])
    texts = [
        pa.chunked_array(
            [chunk for start, stop in spans for chunk in rows[side][start:stop].chunks], pa.large_string()
        )
        for side, spans in (("src", bounds[:, :2]), ("tgt", bounds[:, 2:]))
    ]
    src, tgt = split_words(*texts)
    paths = align_sides(src, tgt, corners, [WordEvidence(src, tgt)])
    return [
        Path(path.spans + np.repeat(start, 2), path.confidence)
        for path, start in zip(paths, bounds[:, ::2], strict=True)
    ]


def _choose(path: Path, suspected: np.ndarray, keep_merged: bool) -> np.ndarray:
    """The confident beads; but rows that nobody suspected stay as they were, unless a slip is proven."""
    single = (path.sizes == 1).all(axis=1)
    sure = path.paired & (path.confidence >= CONFIDENT)
    in_place = single & (path.spans[:, 0] == path.spans[:, 2])
    kept = sure & (single | keep_merged)
    chosen = []
    # The confident pairs that stand in place divide the path into passages.
    anchors = np.flatnonzero(sure & in_place)
    for first, last in zip([0, *(anchors + 1)], [*anchors, len(single)], strict=True):
        if first == last:
            continue
        start, stop = path.spans[first:last, 0].min(), path.spans[first:last, 1].max()
        square = (start, stop) == (path.spans[first:last, 2].min(), path.spans[first:last, 3].max())
        if square and not suspected[start:stop].any() and not (sure & single)[first:last].any():
            kept[first:last] = False
            chosen.append(np.arange(start, stop)[:, None] + [0, 1, 0, 1])
    return np.concatenate([path.spans[kept], *chosen])
