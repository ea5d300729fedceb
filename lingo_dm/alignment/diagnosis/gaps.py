"""Rows that fit no offset within reach: they are at a far offset, unrelated, or merely hard to read."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from lingo_dm.alignment.diagnosis.evidence import Evidence, FileSpan, between, margins
from lingo_dm.alignment.diagnosis.offsets import (
    PROBE,
    Run,
    far_runs,
    in_order,
    with_noise,
)
from lingo_dm.alignment.diagnosis.row_lexicon import REACH
from lingo_dm.alignment.features.measures import lengths_of
from lingo_dm.alignment.features.statistics import certainty, correlation

_UNRELATED = 9.0  # nats more than for a slip, since no better partner bears the finding out
_LONG_RUN = 500  # rows; not even repeated text fits a wrong offset for so long
_SHORTEST_UNRELATED = 6  # rows; fewer are scattered noise, which is the noise filter's work
_SENTENCE_LENGTH = 20  # letters; a shorter line is a word or a label, and a miss there proves nothing
_SHARED_WORDS = 2.0  # nats, or one rare word: a typical unrelated pair has less
_AGREEMENT = 2.5  # standard errors by which a passage beats its neighbours, if it is to be spared


def with_far_runs(evidence: Evidence, span: FileSpan, runs: list[Run]) -> Iterator[Run]:
    """A long gap may be in step at an offset that is out of reach. Its short runs may then be chance."""

    def is_long(placed: tuple[int, Run, int]) -> bool:
        return placed[1].offset is not None and placed[1].size >= _LONG_RUN

    for long, group in groupby(between(span, runs), is_long):
        befores, part, afters = zip(*group, strict=True)
        if long or all(run.offset is not None or run.size < PROBE for run in part):
            yield from part
        else:
            sources = range(part[0].start, part[-1].stop)
            targets = range(sources.start + befores[0], sources.stop + afters[-1])
            found = far_runs(evidence.model, evidence.noise, evidence.proof, sources, targets)
            yield from in_order([*part, *found], sources, targets)


def close_gap(evidence: Evidence, before: int, run: Run, after: int) -> Run:
    """A gap with one offset on either hand has that offset too, unless there is evidence against it."""
    if run.offset is not None or before != after or _is_unrelated(evidence, run.start, run.stop, before):
        return run
    return run._replace(offset=before)


def _is_unrelated(evidence: Evidence, start: int, stop: int, offset: int) -> bool:
    """Whether these are sentences that speak against their partners, and show no sign of agreeing."""
    model, sides = evidence.model, evidence.model.sides
    if stop - start < _SHORTEST_UNRELATED:
        return False
    rows = start + np.flatnonzero(sides.informative[start:stop])
    shorter = np.minimum(lengths_of(sides.measures[rows, 0]), lengths_of(sides.measures[rows + offset, 1]))
    sentences = rows[shorter >= _SENTENCE_LENGTH]
    if 2 * len(sentences) <= len(rows):
        return False
    scores = (
        with_noise(model.band(start, stop, offset), evidence.noise) if offset else evidence.scores[start:stop]
    )
    against = -scores[sentences - start, REACH].sum()
    if against < evidence.proof + _UNRELATED or certainty(margins(scores)) > _AGREEMENT:
        return False
    # Near-duplicates fit their own targets no better than their neighbours', but they do fit.
    sample = sentences[:: len(sentences) // 1000 + 1]
    if np.median(model.word_scores(sample, sample + offset)) > _SHARED_WORDS:
        return False
    # A check with no model, for a passage whose languages or length ratio are unlike the rest's.
    src, tgt = sides.bins[0, rows], sides.bins[1, rows + offset]
    paired, *mispaired = (correlation(src, np.roll(tgt, shift)) for shift in (0, 1, -1, 2, -2))
    return bool(paired - max(float(np.mean(mispaired)), 0) < max(0.15, _AGREEMENT / np.sqrt(len(rows))))
