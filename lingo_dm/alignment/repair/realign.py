"""Pairing the suspect rows of a corpus anew.

The middle of a long run keeps the offset that diagnosis found. The sentence aligner sees only the rows
around each break, so one lost line costs little however many rows it shifts. Both only propose: `confirm`
decides which of their pairs are kept.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.aligner.documents import CONFIDENT
from lingo_dm.alignment.aligner.passes import align_sides
from lingo_dm.alignment.aligner.word_evidence import WordEvidence
from lingo_dm.alignment.diagnosis.evidence import FileSpan, between
from lingo_dm.alignment.diagnosis.offsets import Run
from lingo_dm.alignment.diagnosis.tracking import Tracking
from lingo_dm.alignment.diagnosis.training import learn_from_partners
from lingo_dm.alignment.features.sampling import take
from lingo_dm.alignment.features.word_ids import split_words
from lingo_dm.alignment.repair.confirm import confirmed, refuted

_MARGIN = 40  # rows on either hand of a break that the aligner sees too: diagnosis knows nothing of merges
_WINDOW = 6000  # rows aligned at once, which bounds memory; a longer stretch with no run in it is unrelated
_BATCHES_AT_ONCE = 16  # of a window each, which bounds memory too
_TRAINING_ROWS = 3000  # beside the breaks, for the aligner to learn its lexicon from
_RELEARN = 0.25  # of the rows; if the aligner paired more, diagnosis had too few to learn its dictionary from
_LONG_RUN = 200  # rows that are worth slicing from the table, rather than copying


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

    @classmethod
    def of(cls, beads: np.ndarray) -> Pairing:
        """From beads in order, with their long runs of 1-1 pairs picked out."""
        steps = np.diff(beads, axis=0)
        follows = (steps == 1).all(axis=1) & (beads[1:, 0] == beads[:-1, 1]) & (beads[1:, 2] == beads[:-1, 3])
        edges = np.concatenate([[0], np.flatnonzero(~follows) + 1, [len(beads)]])
        long, loose, runs = np.diff(edges) >= _LONG_RUN, np.ones(len(beads), bool), []
        for first, last in zip(edges[:-1][long], edges[1:][long], strict=True):
            start, _, tgt_start, _ = beads[first].tolist()
            runs.append(Run(start, start + int(last - first), tgt_start - start))
            loose[first:last] = False
        return cls(runs, beads[loose])


def pair_anew(
    tracking: Tracking, suspects: list[tuple[int, int]], keep_merged: bool, executor: Executor
) -> np.ndarray:
    """The pairs to keep, in order, as rows of a Stretch's fields."""
    sides = tracking.evidence.model.sides
    suspected = np.zeros(len(sides), bool)
    for start, stop in suspects:
        suspected[start:stop] = True
    spans, runs, stretches = [], list[Run](), list[Stretch]()
    for span, file_runs in tracking.files:
        shorter = min(span.src_stop, span.tgt_stop)
        if not sides.bins[:, shorter : span.stop].any() and not suspected[span.start : shorter][-1:].any():
            span = FileSpan(span.start, shorter, shorter)  # blank lines at the end are no sign of a slip
        spans.append(span)
        row = tgt_row = span.start
        for start, stop, offset in _middles(span, file_runs):
            stretches.append(Stretch(row, start, tgt_row, start + offset))
            runs.append(Run(start, stop, offset))
            row, tgt_row = stop, stop + offset
        stretches.append(Stretch(row, span.src_stop, tgt_row, span.tgt_stop))

    beads = _align(
        sides.rows, [stretch for stretch in stretches if 0 < stretch.size <= _WINDOW], runs, executor
    )
    single = (beads[:, 1::2] - beads[:, ::2] == 1).all(axis=1)
    partners = np.full(len(sides), -1)  # by source row
    partners[beads[single, 0]] = beads[single, 2]
    for start, stop, found in runs:
        partners[start:stop] = np.arange(start, stop) + (found or 0)
    evidence = tracking.evidence
    if single.sum() > _RELEARN * len(sides):
        evidence = evidence._replace(model=learn_from_partners(sides, partners))
    _clear_unrelated(partners, beads[~single], tracking)
    partners[~confirmed(evidence, partners, spans, suspected)] = -1
    _restore(partners, spans, suspected)
    partners[refuted(sides, partners, beads[single, 0], int((~single).sum()))] = -1

    src = np.flatnonzero(partners >= 0)
    pairs = np.stack([src, src + 1, partners[src], partners[src] + 1], axis=1)
    if not keep_merged:
        return pairs
    # A merged bead has no run to vouch for it. The confirmed pair that it touches does.
    merged = beads[~single & (partners[beads[:, 0]] < 0)]
    around = np.append(partners, -2)
    merged = merged[(around[merged[:, 0] - 1] == merged[:, 2] - 1) | (around[merged[:, 1]] == merged[:, 3])]
    return np.insert(pairs, np.searchsorted(src, merged[:, 0]), merged, axis=0)


def _middles(span: FileSpan, runs: list[Run]) -> Iterator[tuple[int, int, int]]:
    """What is left of each run after a margin at each break, within both files and in order on both sides."""
    tgt_row = since = span.start
    for start, stop, offset in runs:
        if offset is None:
            continue
        start, stop = max(start, tgt_row - offset), min(stop, span.src_stop, span.tgt_stop - offset)
        first = start + _MARGIN * ((start, offset) != (span.start, 0))
        last = stop - _MARGIN * ((stop, offset) != (span.src_stop, span.extra_lines))
        if first >= last and stop - start > _MARGIN // 2 and start - since > _WINDOW // 4:
            first = (start + stop) // 2  # breaks are everywhere: one pair cuts the stretch to size
            last = first + 1
        if first < last:
            yield first, last, offset
            tgt_row, since = last + offset, last


def _clear_unrelated(partners: np.ndarray, merged: np.ndarray, tracking: Tracking) -> None:
    """A gap in which most lines found no partner is unrelated text, and its few pairs are chance."""
    found = (partners >= 0).astype(int)
    found[merged[:, 0]] = merged[:, 1] - merged[:, 0]
    for span, runs in tracking.files:
        for before, (start, stop, offset), after in between(span, runs):
            lines = stop - start + min(after - before, 0)
            if offset is None and 2 * found[start:stop].sum() < lines:
                partners[start:stop] = -1


def _restore(partners: np.ndarray, spans: list[FileSpan], suspected: np.ndarray) -> None:
    """Rows that nobody suspected stay as they were, noise or not, unless a pair next to them moved."""
    for span in spans:
        rows = np.arange(span.start, span.src_stop)
        paired = partners[rows] >= 0
        moved = np.concatenate([[False], (partners[rows] != rows)[paired], [span.extra_lines != 0]])
        before = np.cumsum(paired)[~paired]
        free = rows[~paired][~moved[before] & ~moved[before + 1]]
        partners[free[~suspected[free]]] = free[~suspected[free]]


def _align(rows: pa.Table, stretches: list[Stretch], runs: list[Run], executor: Executor) -> np.ndarray:
    """The aligner's confident beads."""
    training, share = [], max(_TRAINING_ROWS // (2 * len(runs) + 1), 20)
    for start, stop, offset in runs[: _TRAINING_ROWS // share // 2]:
        middle = (start + stop) // 2
        for first, last in ((start, min(start + share, middle)), (max(stop - share, middle), stop)):
            training.append(Stretch(first, last, first + (offset or 0), last + (offset or 0)))
    batches = np.cumsum([stretch.size for stretch in stretches]) // _WINDOW
    owns = [np.array(stretches)[batches == batch] for batch in np.unique(batches)]
    bounds = [np.concatenate([own, np.array(training, int).reshape(-1, 4)]) for own in owns]
    texts = ([_lines(rows["src"], each[:, :2]), _lines(rows["tgt"], each[:, 2:])] for each in bounds)
    found = executor.map(_align_batch, texts, bounds, map(len, owns), buffersize=_BATCHES_AT_ONCE)
    return np.concatenate([np.zeros((0, 4), np.int64), *found])


def _lines(column: pa.ChunkedArray, spans: np.ndarray) -> pa.Array:
    """A copy, since a slice would take its whole chunk along to a worker."""
    return take(column, np.concatenate([np.arange(*span) for span in spans]))


def _align_batch(texts: list[pa.Array], bounds: np.ndarray, wanted: int) -> np.ndarray:
    """The beads of the first `wanted` stretches. The others are there to be learnt from."""
    src, tgt = split_words(*texts)
    corners = np.concatenate([[[0, 0]], np.cumsum(bounds[:, 1::2] - bounds[:, ::2], axis=0)])
    paths = align_sides(src, tgt, corners, [WordEvidence(src, tgt)])
    return np.concatenate(
        [
            path.spans[path.paired & (path.confidence >= CONFIDENT)] + np.repeat(starts, 2)
            for path, starts in zip(paths, bounds[:wanted, ::2], strict=False)
        ]
    )
