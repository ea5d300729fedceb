"""The evidence of words for whole rows, where lengths and markers are not enough."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.aligner.search import Path
from lingo_dm.alignment.aligner.word_evidence import WordEvidence
from lingo_dm.alignment.features.lengths import LengthModel, length_bins
from lingo_dm.alignment.features.word_ids import Side, split_words

MOST_ROWS = 50_000  # that share a lexicon, which bounds memory
FEWEST_FOR_WORDS = 100  # from which one can be learnt
_GOOD_PAIR_WORTH = 0.5  # against 1 for a bad pair removed: noise harms a model more than a loss


def _spans(src_rows: np.ndarray, tgt_rows: np.ndarray) -> np.ndarray:
    return np.stack([src_rows, src_rows + 1, tgt_rows, tgt_rows + 1], axis=1)


class HeldOutWords:
    """Even rows are judged by a lexicon of the odd rows and the reverse, so chance earns nothing."""

    def __init__(self, src: Side, tgt: Side, informative: np.ndarray) -> None:
        self._count = len(src)
        self._folds = WordEvidence(src, tgt), WordEvidence(src, tgt)
        rows = np.flatnonzero(informative)
        for parity, fold in enumerate(self._folds):
            others = rows[rows % 2 != parity]
            for _ in range(2):
                fold.learn(Path(_spans(others, others), np.ones(len(others))))
        # Words that stand in every row score at any offset.
        self._chance = 0.0
        chance = self.score(0, min(self._count, 1000), (5,))
        self._chance = max(float(np.log(np.exp(np.minimum(chance, 4)).mean())), 0.0)

    @classmethod
    def learn(cls, rows: pa.Table, informative: np.ndarray) -> "HeldOutWords | None":
        """None unless the rows hold enough recurring words that a translation would show."""
        sides = split_words(rows["src"], rows["tgt"])
        for side in sides:
            counts = side.word_counts * informative.mean()
            if counts[(counts >= 6) & (counts <= 0.3 * informative.sum())].sum() < 3 * informative.sum():
                return None
        return cls(*sides, informative)

    def score(self, start: int, stop: int, offsets: Sequence[int]) -> np.ndarray:
        """By (row, offset): log likelihood ratios, translation against chance."""
        scores = np.zeros((stop - start, len(offsets)), np.float32)
        for parity, fold in enumerate(self._folds):
            rows = np.arange(start + (start + parity) % 2, stop, 2)
            for column, offset in enumerate(offsets):
                inside = rows[(rows + offset >= 0) & (rows + offset < self._count)]
                scores[inside - start, column] = fold.score(_spans(inside, inside + offset)) - self._chance
        return scores


def find_non_translations(rows: pa.Table) -> np.ndarray:
    """For each row of a ROWS table, whether it scores like a chance pairing rather than like the rest."""
    if len(rows) < FEWEST_FOR_WORDS:
        return np.zeros(len(rows), bool)
    edges = np.linspace(0, len(rows), -(-len(rows) // MOST_ROWS) + 1).astype(int)
    return np.concatenate([_find_in_block(rows[start:stop]) for start, stop in pairwise(edges)])


def _find_in_block(rows: pa.Table) -> np.ndarray:
    src, tgt = split_words(rows["src"], rows["tgt"])
    bins, own = (length_bins(src.lengths), length_bins(tgt.lengths)), np.arange(len(rows))
    lengths = LengthModel.guess(*bins).refit(*bins, np.ones(len(rows))).log_ratios(*bins)
    words = WordEvidence(src, tgt)

    def score(partners: np.ndarray) -> np.ndarray:
        return words.score(_spans(own, partners)) + lengths[bins[0], bins[1][partners]]

    paired = np.full(len(rows), np.inf)
    for _ in range(2):
        words.learn(Path(_spans(own, own), 0.5 + 0.5 * np.tanh(paired / 2)))
        paired = score(own)
    return paired < _threshold(paired, score(np.random.default_rng(0).permutation(own)))


def _threshold(paired: np.ndarray, mispaired: np.ndarray) -> float:
    """The cut with the best expected balance, taking noise to score as mispaired rows do."""
    levels = np.linspace(0, 0.99, 100)
    cuts = np.quantile(mispaired, levels)
    below = np.searchsorted(np.sort(paired), cuts) / len(paired)
    noise = below[50] / levels[50]  # hardly any translation scores below the median of chance
    if noise > 0.7:  # the score cannot tell the two apart in this text
        return -np.inf
    removed = np.minimum(noise * levels, below)
    return float(cuts[np.argmax(removed - _GOOD_PAIR_WORTH * (below - removed))])
