"""The pairs of rows that a model is learnt from, while it is not yet known which rows go together."""

from functools import cache

import numpy as np

from lingo_dm.alignment.diagnosis.evidence import FileSpan
from lingo_dm.alignment.diagnosis.offsets import Run, offsets_at
from lingo_dm.alignment.diagnosis.row_lexicon import REACH, association
from lingo_dm.alignment.diagnosis.row_model import FEWEST_TERSE, RowModel
from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.diagnosis.terse_model import Candidates, TerseModel
from lingo_dm.alignment.features.measures import lengths_of
from lingo_dm.alignment.features.sampling import spread_out

TRAINING_LETTERS = 1_000_000  # on one side: about 20,000 short sentences; more would hardly help
_SHORT_SENTENCE = 60  # letters
_TRIAL_LETTERS = 100_000  # from which each first offset is tried
_CLEAR_LEAD, _CHANCE_ASSOCIATION = 3, 1000  # in G²; rows that lead by this much spare the other trials


def learn_from_runs(sides: Sides, runs: list[Run]) -> RowModel:
    return RowModel.learn(sides, *_sample_pairs(sides, runs, TRAINING_LETTERS))


def learn_from_partners(sides: Sides, partners: np.ndarray) -> RowModel:
    """From each source row's target row, or -1."""
    src = sample_rows(sides, TRAINING_LETTERS)
    return RowModel.learn(sides, *within_corpus(sides, src, partners[src]))


def first_offset(sides: Sides, spans: list[FileSpan]) -> int:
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
    fits, src = np.array([by_words(offset) for offset in offsets]), sample_rows(sides, _TRIAL_LETTERS)
    src = src[sides.informative[src] & sides.terse[src]]
    if len(src) >= FEWEST_TERSE:
        pairs = Candidates.of(sides, src, src[:, None] + offsets)
        fits += 2 * TerseModel.prior().score(pairs).sum(axis=0)  # G² is twice a log likelihood ratio
    return offsets[fits.argmax()]


def sample_rows(sides: Sides, letters: int) -> np.ndarray:
    """Source rows that hold about so many letters, or fewer where lines are long."""
    length = lengths_of(sides.measures[spread_out(len(sides), 1000), 0]).clip(20, 500).sum() / max(
        min(len(sides), 1000), 1
    )
    # Learning from a line takes the square of its length, and a long line needs only a small dictionary.
    return spread_out(len(sides), int(letters / (length + 1) / np.clip(length / _SHORT_SENTENCE, 1, 3)))


def _sample_pairs(sides: Sides, runs: list[Run], letters: int) -> tuple[np.ndarray, np.ndarray]:
    src = sample_rows(sides, letters)
    return within_corpus(sides, src, src + offsets_at(runs, src))


def within_corpus(sides: Sides, src: np.ndarray, tgt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of these pairs of rows whose target exists."""
    inside = (tgt >= 0) & (tgt < len(sides))
    return src[inside], tgt[inside].astype(int)
