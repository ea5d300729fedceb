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
_TRANSLATED = 3  # from this outcome on, a word counts as accounted for
# Groups: by type, by how often the word occurs in other rows, and by how often it is accounted for there.
_COUNT_LEVELS, _RATE_LEVELS = (0.5, 3.0, 15.0), (0.25, 0.55, 0.8, 0.93)
_GROUPS = _TYPES * (len(_COUNT_LEVELS) + 1) * (len(_RATE_LEVELS) + 1)
_PRIOR_WORDS = 20  # a group of fewer words than this says little


class Outcomes(NamedTuple):
    """By word of one side."""

    side: Side
    types: np.ndarray
    outcomes: np.ndarray
    log_factors: np.ndarray

    @classmethod
    def of(cls, side: Side, given: Side, lexicon: Lexicon) -> Outcomes:
        factors = word_factors(lexicon, given, side)
        outcomes = np.sum([factors >= level for level in _FACTOR_LEVELS], axis=0, dtype=np.uint8)
        own, other = ((each.starts, each.words, each.spellings) for each in (side, given))
        _find_repeats(own, other, side.kinds, np.full(side.vocabulary_size, -1, np.int32), outcomes)
        return cls(side, _TYPE_OF_KIND.take(side.kinds), outcomes, np.log(factors))


class WordSums(NamedTuple):
    """By sentence."""

    words: np.ndarray  # by (type, sentence), like the next three
    repeated: np.ndarray
    gains: np.ndarray  # the scores above 0
    losses: np.ndarray
    thirds: np.ndarray  # by (third of the sentence, sentence): all scores
    digits: np.ndarray  # by (digit from 1, sentence): its count, however numbers are punctuated
    lexicon: np.ndarray  # the log likelihood ratio of the lexicon alone
    worst_word: np.ndarray
    worst_run: np.ndarray  # the lowest sum of scores over consecutive words
    longest_gap: np.ndarray  # the most words in a row that nothing accounts for


def sum_words(words: Outcomes, weights: np.ndarray, negatives: Outcomes) -> tuple[WordSums, float]:
    """The sums of each sentence, and the mean score of a word among the negatives.

    `weights` is each row's chance of being a translation. `negatives` are the first rows, mispaired.
    """
    side, cells = words.side, np.empty(len(words.outcomes), np.uint16)
    tallies, in_translations = np.zeros((side.vocabulary_size, 2)), np.zeros(_GROUPS * _OUTCOMES)
    _find_cells(
        side.starts, side.words, words[1:3], weights.astype(np.float32), tallies, cells, in_translations
    )
    first = slice(len(negatives.outcomes))
    negative_cells = cells[first] - words.outcomes[first] + negatives.outcomes
    scores = _cell_scores(in_translations, np.bincount(negative_cells, None, _GROUPS * _OUTCOMES))
    sums = np.zeros((len(side), 33), np.float32)
    _sum(side.starts, side.spellings, words[1:], scores.take(cells), sums)
    seen, repeated, gains, losses, thirds, digits, rest = np.split(sums.T.copy(), [4, 8, 12, 16, 19, 29])
    chance = scores[negative_cells].sum() / (len(negative_cells) + 10)
    return WordSums(seen, repeated, gains, losses, thirds, digits[1:], *rest), float(chance)


def _cell_scores(in_translations: np.ndarray, in_negatives: np.ndarray) -> np.ndarray:
    """By group and outcome, in one index: the log likelihood ratio, from two such tables of counts."""
    tables = np.stack([in_translations, in_negatives]).reshape(2, _GROUPS, _OUTCOMES)
    pooled = tables.sum(axis=0) + 0.1
    tables += _PRIOR_WORDS * pooled / pooled.sum(axis=1, keepdims=True)
    good, bad = tables / tables.sum(axis=2, keepdims=True)
    return np.log(good / bad, dtype=np.float32).ravel()


@kernel
def _level(value: np.float32, levels: tuple[float, ...]) -> int:
    level = 0
    for at in range(len(levels)):
        level += int(value >= np.float32(levels[at]))
    return level


@kernel
def _find_cells(
    starts: np.ndarray,
    stems: np.ndarray,
    words: tuple[np.ndarray, ...],
    weights: np.ndarray,
    tallies: np.ndarray,
    cells: np.ndarray,
    in_translations: np.ndarray,
) -> None:
    """Each word's group and outcome, in one index. `tallies` count each stem, and its hits."""
    types, outcomes = words
    for row in range(len(weights)):
        if weights[row]:
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                tallies[stems[at], 0] += weights[row]
                tallies[stems[at], 1] += weights[row] * (outcomes[at] >= _TRANSLATED)
    for row in range(len(weights)):
        own = weights[row]
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            count = np.float32(tallies[stems[at], 0]) - own
            hits = np.float32(tallies[stems[at], 1]) - own * (outcomes[at] >= _TRANSLATED)
            rate = (hits + np.float32(0.2)) / (count + np.float32(0.5))
            group = types[at] * (len(_COUNT_LEVELS) + 1) + _level(count, _COUNT_LEVELS)
            group = group * (len(_RATE_LEVELS) + 1) + _level(rate, _RATE_LEVELS)
            cells[at] = group * _OUTCOMES + outcomes[at]
            in_translations[cells[at]] += own


@kernel
def _find_repeats(
    own: tuple[np.ndarray, ...],
    other: tuple[np.ndarray, ...],
    kinds: np.ndarray,
    last_row: np.ndarray,
    outcomes: np.ndarray,
) -> None:
    """A spelling that stands twice on this side and once on the other is REPEATED only the first time."""
    (starts, stems, spellings), (other_starts, other_stems, other_spellings) = own, other
    for row in range(len(starts) - 1):
        for partner in range(other_starts[row], other_starts[row + 1]):
            last_row[other_stems[partner]] = row
        for at in range(starts[row], starts[row + 1]):
            if last_row[stems[at]] == row:
                outcomes[at] = _SAME_STEM
            elif kinds[at] != DIGIT:  # 07 and 7 have two stems but one spelling
                continue
            spelling, same = spellings[at], 0
            for partner in range(np.uint64(other_starts[row]), np.uint64(other_starts[row + 1])):
                same += other_spellings[partner] == spelling
            if same:
                for earlier in range(np.uint64(starts[row]), np.uint64(at)):
                    same -= spellings[earlier] == spelling
                outcomes[at] = REPEATED if same > 0 else 1


@kernel
def _sum(
    starts: np.ndarray,
    spellings: np.ndarray,
    words: tuple[np.ndarray, ...],
    scores: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A row of `sums` holds the fields of WordSums, end to end."""
    types, outcomes, log_factors = words
    for row in range(len(sums)):
        first, size, run, gap = starts[row], starts[row + 1] - starts[row], 0.0, 0
        for at in range(first, first + size):
            score = scores[at]
            sums[row, types[at]] += 1
            sums[row, 4 + types[at]] += outcomes[at] == REPEATED
            sums[row, 8 + 4 * (score < 0) + types[at]] += score
            sums[row, 16 + int(3 * (at - first + 0.5) / size)] += score
            value = np.int64(spellings[at]) * (types[at] == NUMBER)
            while value:
                sums[row, 19 + value % 10] += 1
                value //= 10
            run, gap = min(run + score, 0.0), (gap + 1) * (outcomes[at] < _TRANSLATED)
            sums[row, 29] += log_factors[at]
            sums[row, 30] = min(sums[row, 30], score)
            sums[row, 31] = min(sums[row, 31], run)
            sums[row, 32] = max(sums[row, 32], gap)
