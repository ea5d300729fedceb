"""Whether the two sides of a corpus are in step, and where they are not."""

from bisect import bisect_right
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.diagnosis.result import Diagnosis, ProfileBin, Sample, SuspectRange, Verdict
from lingo_dm.alignment.diagnosis.row_lexicon import FEWEST_FOR_WORDS, MOST_ROWS, HeldOutWords
from lingo_dm.alignment.diagnosis.row_model import BLOCK, RowEvidence, Run
from lingo_dm.alignment.diagnosis.slips import (
    FEWEST_ROWS,
    are_sentences,
    find_slips,
    learn_evidence,
    length_correlation,
    sample_rows,
)
from lingo_dm.alignment.features.measures import FIRST_NUMBER, lengths_of, markers_of, measure_rows
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import ROWS

if TYPE_CHECKING:
    import pandas as pd

_CLEAR_MARGIN = 0.8  # nats a row; below it, a short slip could hide
_CERTAIN = 3.0  # standard errors
_PROFILE_BINS = 200
_RANGES_WITH_SAMPLES = 100


class FileSpan(NamedTuple):
    """The rows of one file or pair of files. The shorter side stops before the rows do."""

    start: int
    src_stop: int
    tgt_stop: int

    @property
    def stop(self) -> int:
        return max(self.src_stop, self.tgt_stop)


def file_spans(rows: pa.Table) -> list[FileSpan]:
    spans = []
    for start, stop in pairwise([*_starts(rows["file"]).tolist(), len(rows)]):
        src_stop, tgt_stop = (stop - rows[side][start:stop].null_count for side in ("src", "tgt"))
        spans.append(FileSpan(start, src_stop, tgt_stop))
    return spans


def _starts(column: pa.ChunkedArray) -> np.ndarray:
    """The rows at which a column of numbers takes a new value."""
    starts, position, last = [np.zeros(0, np.int64)], 0, -1
    for chunk in column.chunks:
        if len(chunk):
            values = np.from_dlpack(chunk)
            starts.append(position + np.flatnonzero(np.diff(values, prepend=last)))
            position, last = position + len(values), values[-1]
    return np.concatenate(starts)


def diagnose_alignment(frame: "pd.DataFrame", src_col: str = "src", tgt_col: str = "tgt") -> Diagnosis:
    """Say whether the two columns are in step, and at which row positions they are not."""
    sides = [_column(frame, name).astype("string").fillna("") for name in (src_col, tgt_col)]
    lines, zeros = np.arange(1, len(frame) + 1), np.zeros(len(frame), np.int32)
    texts = [pa.array(side, pa.large_string()) for side in sides]
    rows = pa.table([*texts, lines, lines, zeros, zeros], schema=ROWS)
    return diagnose_rows(rows, measure_rows(rows), [("", "")])


def shuffle_target_side(frame: "pd.DataFrame", tgt_col: str = "tgt", seed: int = 0) -> "pd.DataFrame":
    """A copy in which no target stays in its row: what a broken corpus looks like."""
    order = np.random.default_rng(seed).permutation(len(frame))
    donors = np.empty_like(order)
    donors[order] = np.roll(order, 1)
    shuffled = frame.copy()
    shuffled[tgt_col] = _column(frame, tgt_col).array.take(donors)
    return shuffled


def _column(frame: "pd.DataFrame", name: str) -> "pd.Series":
    if name not in frame.columns:
        raise LingoError(f"No column {name!r} among {list(frame.columns)}. Set src_col and tgt_col.")
    return frame[name]


def diagnose_rows(rows: pa.Table, measures: np.ndarray, files: list[tuple[str, str]]) -> Diagnosis:
    """Diagnose one whole corpus, given as a ROWS table with its `measure_rows`."""
    evidence = learn_evidence(measures)
    slips, contrast = _examine(rows, evidence)
    suspects = _describe(rows, files, slips)
    filled = lengths_of(measures[:, 0]) > 0
    copied = int((filled & (measures[:, 0, 0] == measures[:, 1, 0])).sum())

    verdict: Verdict = "aligned" if contrast.certainty > _CERTAIN else "undecided"
    if suspects:
        verdict = "misaligned"
    elif copied >= max(FEWEST_ROWS, 0.9 * filled.sum()):
        verdict = "copied"

    chosen = sample_rows(len(rows))
    paired = measures[chosen[evidence.informative[chosen]]]
    mispaired = np.stack([paired[:, 0], np.random.default_rng(0).permutation(paired[:, 1])], axis=1)
    return Diagnosis(
        verdict=verdict,
        rows=len(rows),
        length_correlation=length_correlation(paired),
        mispaired_length_correlation=length_correlation(mispaired),
        anchor_agreement=_anchor_agreement(paired),
        mispaired_anchor_agreement=_anchor_agreement(mispaired),
        copied_rows=copied,
        suspects=suspects,
        profile=contrast.profile,
    )


def _anchor_agreement(measures: np.ndarray) -> float:
    anchors = markers_of(measures)[..., FIRST_NUMBER:]
    if len(measures) >= FEWEST_ROWS:  # what stands in most rows agrees however they are paired
        anchors = anchors[..., anchors.mean(axis=0).min(axis=0) < 0.5]
    possible = anchors.sum(axis=2).min(axis=1).sum()
    return float(anchors.all(axis=1).sum() / possible) if possible else 0.0


def _examine(rows: pa.Table, evidence: RowEvidence) -> tuple[list[Run], "_Contrast"]:
    """By the measures alone where they are clear, and otherwise with the help of words."""
    doc_starts = _starts(rows["doc"])
    (slips, borderline), contrast = find_slips(evidence, doc_starts), _contrast(evidence)
    if not borderline and (contrast.margin >= _CLEAR_MARGIN or any(slip.offset for slip in slips)):
        return slips, contrast
    with_words = replace(evidence, words=_learn_words(rows, evidence))
    if with_words.words is None:
        return slips, contrast
    word_contrast = _contrast(with_words)
    if word_contrast.certainty > max(contrast.certainty, _CERTAIN):
        return find_slips(with_words, doc_starts).slips, word_contrast
    if contrast.certainty > _CERTAIN or any(slip.offset for slip in slips):
        return slips, contrast
    # Translations with this many recurring words would have shown themselves.
    offsets = {slip.offset for slip in find_slips(with_words, doc_starts).slips}
    return [Run(0, len(rows), offsets.pop() if len(offsets) == 1 else None)], word_contrast


def _learn_words(rows: pa.Table, evidence: RowEvidence) -> HeldOutWords | None:
    """Words cost a hundred times as much as measures, so they are a last resort, for smaller corpora."""
    informative = evidence.informative
    if (
        len(rows) > MOST_ROWS
        or informative.sum() < FEWEST_FOR_WORDS
        or not are_sentences(evidence.measures[informative])
    ):
        return None
    return HeldOutWords.learn(rows, informative)


class _Contrast(NamedTuple):
    """How much better rows score as paired than with their neighbours' targets."""

    profile: list[ProfileBin]
    margin: float  # in nats a row
    certainty: float  # in standard errors


def _contrast(evidence: RowEvidence) -> _Contrast:
    count, informative = len(evidence.measures), int(evidence.informative.sum())
    edges = np.linspace(0, count, min(_PROFILE_BINS, -(-count // 10)) + 1).astype(int)
    scores = np.empty((3, count), np.float32)
    for start in range(0, count, BLOCK):
        scores[:, start : start + BLOCK] = evidence.score(start, min(start + BLOCK, count), (0, 1, 2)).T
    # Some corpora alternate long and short rows, so the harder of two neighbours is the one to beat.
    paired, mispaired = scores[0], max(scores[1:], key=np.sum)
    profile = [
        ProfileBin(start, stop, *(round(float(side[start:stop].mean()), 3) for side in (paired, mispaired)))
        for start, stop in pairwise(edges.tolist())
    ]
    if informative < FEWEST_ROWS:
        return _Contrast(profile, 0.0, 0.0)
    paired -= mispaired
    margin = float(paired.sum())
    return _Contrast(profile, margin / informative, margin / float(np.square(paired).sum() + 1) ** 0.5)


def _describe(rows: pa.Table, files: list[tuple[str, str]], slips: list[Run]) -> list[SuspectRange]:
    """Cut the slips at the ends of files, and add the lines that one file of a pair has too many."""
    suspects: list[SuspectRange] = []
    slip_stops = [slip.stop for slip in slips]
    for span in file_spans(rows):
        inside = []
        for start, stop, offset in slips[bisect_right(slip_stops, span.start) :]:
            if start >= span.stop:
                break
            inside.append(Run(max(start, span.start), min(stop, span.stop), offset))
        extra_lines = span.tgt_stop - span.src_stop
        if extra_lines:
            tail = Run(min(span.src_stop, span.tgt_stop), span.stop, None)
            while inside and inside[-1].stop >= tail.start - 5:
                last = inside.pop()
                tail = Run(min(last.start, tail.start), tail.stop, last.offset)
            inside.append(tail)
        for start, stop, offset in inside:
            shown = min(stop - start, 3) if len(suspects) < _RANGES_WITH_SAMPLES else 0
            middle = start + min((stop - start - shown) // 2, 5)  # clear of the uncertain edge
            samples = [
                Sample(row["src_line"], row["src"] or "", row["tgt"] or "")
                for row in rows.slice(middle, shown).to_pylist()
            ]
            lines = rows["src_line"][start].as_py(), rows["src_line"][stop - 1].as_py()
            src_file, tgt_file = files[rows["file"][start].as_py()]
            extra = extra_lines if stop == span.stop else 0
            suspects.append(SuspectRange(start, stop, src_file, tgt_file, *lines, offset, extra, samples))
    return suspects
