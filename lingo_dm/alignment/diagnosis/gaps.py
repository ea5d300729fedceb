"""Rows that fit no offset within reach: they are at a far offset, unrelated, or merely hard to read."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from lingo_dm.alignment.diagnosis.evidence import Evidence, FileSpan, between, margins
from lingo_dm.alignment.diagnosis.offsets import PROBE, Run, far_runs, in_order, with_noise
from lingo_dm.alignment.diagnosis.row_lexicon import REACH
from lingo_dm.alignment.diagnosis.row_model import RowModel
from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.diagnosis.word_hashes import HASHES
from lingo_dm.alignment.features.measures import lengths_of
from lingo_dm.alignment.features.sampling import spread_out
from lingo_dm.alignment.features.statistics import certainty, correlation

_UNRELATED = 9.0  # nats more than for a slip, since no better partner bears the finding out
_LONG_RUN = 500  # rows; not even repeated text fits a wrong offset for so long
_SHORTEST_UNRELATED = 6  # rows; fewer are scattered noise, which is the noise filter's work
_SENTENCE_LENGTH = (
    20  # letters; a shorter line is a word or a label, and only many misses there prove anything
)
_SHARED_WORDS = 2.0  # nats, or one rare word: a typical unrelated pair has less
_COPIES = 0.05  # of the rows: so many untranslated codes in their own rows show a passage to be in step
_SAMPLE = 1000  # rows, which show what all would
_FAMILIAR = 0.7  # of the share of known words in the rest; other languages and glossaries stay below it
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
    """Whether these rows speak against their partners, and show no sign of agreeing."""
    model, sides = evidence.model, evidence.model.sides
    if stop - start < _SHORTEST_UNRELATED:
        return False
    rows = start + np.flatnonzero(sides.informative[start:stop])
    shorter = np.minimum(lengths_of(sides.measures[rows, 0]), lengths_of(sides.measures[rows + offset, 1]))
    is_sentence = shorter >= _SENTENCE_LENGTH
    of_sentences = 2 * is_sentence.sum() > len(rows)
    judged = rows[is_sentence] if of_sentences else rows
    scores = (
        with_noise(model.band(start, stop, offset), evidence.noise) if offset else evidence.scores[start:stop]
    )
    if -scores[judged - start, REACH].sum() < evidence.proof + _UNRELATED:
        return False
    # Near-duplicates fit their own targets no better than their neighbours', but they do fit.
    sample = judged[spread_out(len(judged), _SAMPLE)]
    if np.median(model.word_scores(sample, sample + offset)) > _SHARED_WORDS:
        return False
    if of_sentences and certainty(margins(scores)) <= _AGREEMENT and not _lengths_agree(sides, rows, offset):
        return True
    # Lengths can agree in unrelated text, and labels say little. Words that the model knows settle both.
    src, tgt = sides.measures[start:stop, 0], sides.measures[np.arange(start, stop) + offset, 1]
    if len(sample) < PROBE or np.mean((src == tgt) & (lengths_of(src) > 0)) > _COPIES:
        return False
    return _is_familiar(sides, sample, offset) and not _words_agree(model, sample, offset)


def _lengths_agree(sides: Sides, rows: np.ndarray, offset: int) -> bool:
    """A check with no model, for a passage whose languages or length ratio are unlike the rest's."""
    src, tgt = sides.bins[0, rows], sides.bins[1, rows + offset]
    paired, *mispaired = (correlation(src, np.roll(tgt, shift)) for shift in (0, 1, -1, 2, -2))
    return bool(paired - max(float(np.mean(mispaired)), 0) >= max(0.15, _AGREEMENT / np.sqrt(len(rows))))


def _words_agree(model: RowModel, rows: np.ndarray, offset: int) -> bool:
    """Whether sources share more with their own targets than with others as long, and others nearby."""
    by_length = rows[np.lexsort((model.sides.digests(rows), model.sides.bins[1, rows + offset]))]
    for order, step in ((by_length, 1), (rows, 2)):
        own, other = (model.word_scores(order, np.roll(order, shift) + offset) for shift in (0, step))
        if certainty(own - other) <= _AGREEMENT:
            return False
    return True


def _is_familiar(sides: Sides, rows: np.ndarray, offset: int) -> bool:
    """Whether both sides are made of the words of the rest of the corpus, unlike a glossary."""
    rest = spread_out(len(sides), _SAMPLE)
    rest = rest[sides.informative[rest] & ((rest < rows[0]) | (rest > rows[-1]))]
    if len(rest) < 2 * PROBE:
        return False
    for own, others in zip(sides.words(rows, rows + offset)[:2], sides.words(rest, rest)[:2], strict=True):
        counts = np.bincount(others.hashes, minlength=HASHES)
        known, usual = np.count_nonzero(counts[own.hashes]), np.count_nonzero(counts[others.hashes] > 1)
        if known * len(others.hashes) <= _FAMILIAR * usual * len(own.hashes):
            return False
    return True
