"""How well each word of one side is accounted for by the other side of its pair.

A word's outcome is whether the other side repeats it or, failing that, how much likelier the lexicon
makes it. What an outcome is worth depends on the word and on the corpus: a lone capitalised word is
suspicious in English beside French, and usual in German. So words are put in groups, and each group's
outcomes are counted in likely translations and in mispaired rows (naive Bayes).
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.features.characters import CAPITAL, DIGIT, PUNCTUATION
from lingo_dm.alignment.features.lexicon import Lexicon, word_factors
from lingo_dm.alignment.features.word_ids import Side
from lingo_dm.core.arrays import kernel

NUMBER, NAME, WORD, MARK = range(4)  # the types of word
_TYPES = 4
_TYPE_OF_KIND = np.full(PUNCTUATION + 1, WORD, np.uint8)
_TYPE_OF_KIND[[DIGIT, CAPITAL, PUNCTUATION]] = NUMBER, NAME, MARK

# Outcomes: five levels of the lexicon's factor, then the same stem, then the same spelling.
_FACTOR_LEVELS = (0.8, 1.5, 4.0, 15.0)
_SAME_STEM, REPEATED = len(_FACTOR_LEVELS) + 1, len(_FACTOR_LEVELS) + 2
_OUTCOMES = REPEATED + 1
# Groups: by type, by how often the word occurs, and by how much of it the lexicon leaves unexplained.
_COUNT_LEVELS, _UNEXPLAINED_LEVELS = (2, 6, 30), (0.25, 0.5, 0.8)
_LEVELS = 4
_PRIOR_WORDS = 20  # a group of fewer words than this says little


class Outcomes(NamedTuple):
    """By word of one side."""

    side: Side
    types: np.ndarray
    outcomes: np.ndarray
    cells: np.ndarray  # the group and the outcome in one number
    log_factors: np.ndarray

    @classmethod
    def of(cls, side: Side, given: Side, lexicon: Lexicon, word_counts: np.ndarray) -> "Outcomes":
        factors = word_factors(lexicon, given, side)
        types, outcomes = _TYPE_OF_KIND[side.kinds], _levels(factors, _FACTOR_LEVELS)
        _find_repeats(*((each.starts, each.words, each.spellings) for each in (side, given)), outcomes)
        groups = _levels(word_counts, _COUNT_LEVELS) * _LEVELS + _levels(
            lexicon.unexplained, _UNEXPLAINED_LEVELS
        )
        cells = (types * _LEVELS**2 + groups[side.words]).astype(np.intp) * _OUTCOMES + outcomes
        return cls(side, types, outcomes, cells, np.log(factors))

    def counts(self, row_weights: np.ndarray) -> np.ndarray:
        """By (group, outcome)."""
        counts = np.bincount(self.cells, row_weights[self.side.sentences], _TYPES * _LEVELS**2 * _OUTCOMES)
        return counts.reshape(-1, _OUTCOMES)


def outcome_scores(in_translations: np.ndarray, in_mispaired: np.ndarray) -> np.ndarray:
    """By cell: the log likelihood ratio, from two tables of `Outcomes.counts`."""
    pooled = in_translations + in_mispaired + 0.1
    prior = _PRIOR_WORDS * pooled / pooled.sum(axis=1, keepdims=True)
    good, bad = (
        (counts + prior) / (counts.sum(axis=1, keepdims=True) + _PRIOR_WORDS)
        for counts in (in_translations, in_mispaired)
    )
    return np.log(good / bad).ravel()


class WordSums(NamedTuple):
    """By sentence."""

    words: np.ndarray  # by (type, sentence), like the next three
    repeated: np.ndarray
    gains: np.ndarray  # the scores above 0
    losses: np.ndarray
    thirds: np.ndarray  # by (third of the sentence, sentence): all scores
    digits: np.ndarray  # by (digit from 1, sentence): its count, however numbers are punctuated
    lexicon: np.ndarray  # the log likelihood ratio of the lexicon alone


def sum_words(words: Outcomes, scores: np.ndarray) -> WordSums:
    sums = np.zeros((len(words.side), 4 * _TYPES + 3 + 10 + 1), np.float32)
    _sum(words.side.starts, words.side.spellings, words[1:], scores, sums)
    counts, repeated, gains, losses, thirds, digits, lexicon = np.split(sums.T.copy(), [4, 8, 12, 16, 19, 29])
    return WordSums(counts, repeated, gains, losses, thirds, digits[1:], lexicon[0])


def _levels(values: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """As np.digitize, but several times faster for so few levels."""
    return np.sum([values >= level for level in levels], axis=0, dtype=np.uint8)


@kernel
def _find_repeats(own: tuple[np.ndarray, ...], other: tuple[np.ndarray, ...], outcomes: np.ndarray) -> None:
    (starts, stems, spellings), (other_starts, other_stems, other_spellings) = own, other
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            same_stem = same_spelling = False
            for partner in range(np.uint64(other_starts[row]), np.uint64(other_starts[row + 1])):
                same_stem |= other_stems[partner] == stems[at]
                same_spelling |= other_spellings[partner] == spellings[at]
            if same_stem or same_spelling:
                outcomes[at] = REPEATED if same_spelling else _SAME_STEM


@kernel
def _sum(
    starts: np.ndarray,
    spellings: np.ndarray,
    words: tuple[np.ndarray, ...],
    scores: np.ndarray,
    sums: np.ndarray,
) -> None:
    types, outcomes, cells, log_factors = words
    for row in range(len(sums)):
        first, size = starts[row], starts[row + 1] - starts[row]
        for at in range(first, first + size):
            score = scores[cells[at]]
            sums[row, types[at]] += 1
            sums[row, 4 + types[at]] += outcomes[at] == REPEATED
            sums[row, 8 + 4 * (score < 0) + types[at]] += score
            sums[row, 16 + int(3 * (at - first + 0.5) / size)] += score
            value = np.int64(spellings[at]) * (types[at] == NUMBER)
            while value:
                sums[row, 19 + value % 10] += 1
                value //= 10
            sums[row, 29] += log_factors[at]
