"""Scattered pairs that are no translation, found by a lexicon learnt from the corpus."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.lengths import LengthModel, length_bins
from lingo_dm.alignment.search import Path
from lingo_dm.alignment.wording import WordEvidence
from lingo_dm.alignment.words import split_words

_BLOCK = 50_000  # rows that share a lexicon, which bounds memory
_FEWEST_ROWS = 100
_GOOD_PAIR_WORTH = 0.5  # against 1 for a bad pair removed: noise harms a model more than a loss


class PairScorer:
    """Log likelihood ratios by words and lengths, learnt from rows that are mostly translations."""

    def __init__(self, rows: pa.Table) -> None:
        src, tgt = split_words(rows["src"], rows["tgt"])
        self._bins = length_bins(src.lengths), length_bins(tgt.lengths)
        lengths = LengthModel.guess(*self._bins).refit(*self._bins, np.ones(len(rows)))
        self._lengths, self._words = lengths.log_ratios(*self._bins), WordEvidence(src, tgt)
        nodes = np.arange(len(rows) + 1).repeat(2).reshape(-1, 2)
        self._words.learn(Path.through(nodes, np.ones(len(rows))))
        self._words.learn(Path.through(nodes, 0.5 + 0.5 * np.tanh(self.score(0) / 2)))

    def score(self, offset: int) -> np.ndarray:
        """Each source with the target `offset` rows on, wrapping round at the end."""
        src = np.arange(len(self._bins[0]))
        tgt = np.roll(src, -offset)
        words = self._words.score(np.stack([src, src + 1, tgt, tgt + 1], axis=1))
        return words + self._lengths[self._bins[0], self._bins[1][tgt]]


def find_non_translations(rows: pa.Table) -> np.ndarray:
    """For each row of a ROWS table, whether it scores like a chance pairing rather than like the rest."""
    found = np.zeros(len(rows), bool)
    if len(rows) >= _FEWEST_ROWS:
        for start, stop in pairwise(np.linspace(0, len(rows), -(-len(rows) // _BLOCK) + 1).astype(int)):
            scorer = PairScorer(rows[start:stop])
            paired = scorer.score(0)
            found[start:stop] = paired < _threshold(paired, scorer.score((stop - start) // 2))
    return found


def _threshold(paired: np.ndarray, mispaired: np.ndarray) -> float:
    """The cut with the best expected balance, taking noise to score as mispaired rows do."""
    levels = np.linspace(0, 0.99, 100)
    cuts = np.quantile(mispaired, levels)
    below = np.searchsorted(np.sort(paired), cuts) / len(paired)
    noise = below[50] / levels[50]  # hardly any translation scores below the median of chance
    if noise > 0.9:  # the score cannot tell them apart in this text
        return -np.inf
    removed = np.minimum(noise * levels, below)
    return float(cuts[np.argmax(removed - _GOOD_PAIR_WORTH * (below - removed))])
