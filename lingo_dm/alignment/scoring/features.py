"""The features of each pair in a block of rows, from models that are learnt on that block.

The stored classifier was fitted on exactly these. After any change here, in `words` or in `language`,
fit it again: `python -m benchmarks.scoring fit`.
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.features.characters import CAPITAL, DIGIT, IDEOGRAPH
from lingo_dm.alignment.features.lengths import LengthModel, length_bins
from lingo_dm.alignment.features.lexicon import (
    DIRECTION_WEIGHT,
    Lexicon,
    learn_lexicon,
    row_spans,
    word_scores,
)
from lingo_dm.alignment.features.word_ids import Map, Side, edge_association
from lingo_dm.alignment.scoring.classifier import posteriors
from lingo_dm.alignment.scoring.language import language_features
from lingo_dm.alignment.scoring.words import NAME, NUMBER, WORD, Outcomes, WordSums, sum_words
from lingo_dm.core.arrays import kernel

_TRAINING_WORDS = (150_000, 600_000)  # of both sides, pass by pass: learning costs more than scoring
_NEGATIVES = 3000  # mispaired rows: tens of thousands of words, which fill the tables of `words`
_LEAST_WEIGHT = 0.1  # a pair that is less likely than this is not worth the time to learn from
_FEWEST_FOR_LENGTHS = 20  # a model of fewer pairs' lengths would fit those, right or wrong
_PRIOR_PAIRS = 3  # of equal lengths, or a lone pair would set the usual ratio itself
_FULL_STOPS = tuple(map(ord, ".?!"))  # every script's are folded to these


class _Models(NamedTuple):
    lexicons: list[Lexicon]  # that predict the source, and the target
    lengths: LengthModel
    weights: np.ndarray  # by row: a first guess that it is a translation; 0 if it was not learnt from


def pair_features(
    src: Side, tgt: Side, each_side: Map = map, quick: bool = False, share: float = 1
) -> np.ndarray:
    """By (row, feature).

    `quick` learns in one pass. That gives as good a share of noise, but misses some single pairs. `share`
    is that of these rows in their block, whose domains divide the time for learning between them.
    """
    distinct = _distinct_rows(src, tgt)
    # From here on the rows are in random order, repeats last, so the first ones are a fair sample.
    order = np.concatenate([distinct, np.setdiff1d(np.arange(len(src)), distinct, assume_unique=True)])
    src, tgt = sides = tuple(each_side(lambda side: side.take(order), (src, tgt)))
    passes = [share * words for words in (_TRAINING_WORDS[-1:] if quick else _TRAINING_WORDS)]
    models = _learn(sides, len(distinct), each_side, passes)
    first = np.arange(min(len(distinct), _NEGATIVES))

    def of_side(which: int) -> tuple[list[np.ndarray], np.ndarray]:
        own, other, lexicon = sides[which], sides[1 - which], models.lexicons[which]
        words = Outcomes.of(own, other, lexicon)
        negatives = Outcomes.of(own.take(first), other.take(np.roll(first, 1)), lexicon)
        sums, chance = sum_words(words, models.weights, negatives)
        features = _word_features(sums, chance, models.weights)
        return features + language_features(words, other, len(distinct)), sums.digits

    (src_features, src_digits), (tgt_features, tgt_digits) = each_side(of_side, (0, 1))
    features = [
        *src_features,
        *tgt_features,
        *_length_features(src, tgt, models),
        np.log1p(np.abs(src_digits - tgt_digits).sum(axis=0)),
        edge_association(src.openings, tgt.openings, models.weights)[src.openings, tgt.openings],
        edge_association(src.endings, tgt.endings, models.weights)[src.endings, tgt.endings],
        (src.endings == tgt.endings) - np.mean(src.endings == tgt.endings),
        np.full(len(src), np.log(min(len(distinct), 10_000)) / 3),
    ]
    table = np.empty((len(order), len(features)), np.float32)
    table[order] = np.array(features, np.float32).T
    return table


def _distinct_rows(src: Side, tgt: Side) -> np.ndarray:
    """In random order. A pair that stood twice would vouch for itself."""
    digests = [np.add.reduceat(side.spellings, side.starts[:-1], dtype=np.int64) for side in (src, tgt)]
    _, rows = np.unique(digests[0] * 1_000_003 + digests[1], return_index=True)
    return np.random.default_rng(0).permutation(rows)


def _learn(sides: tuple[Side, ...], distinct: int, each_side: Map, passes: list[float]) -> _Models:
    """Expectation maximisation: guess which rows are translations, learn from those, and guess again."""
    src, tgt = sides
    bins = length_bins(src.lengths), length_bins(tgt.lengths)
    lengths = LengthModel(LengthModel.guess(*bins).shift * distinct / (distinct + _PRIOR_PAIRS))
    lexicons, given = [Lexicon.by_spelling(tgt, src), Lexicon.by_spelling(src, tgt)], (tgt, src)
    for most_words in passes:
        count = min(int(np.searchsorted(src.starts + tgt.starts, most_words)), distinct)
        spans, sampled = row_spans(count), (bins[0][:count], bins[1][:count])
        scores = DIRECTION_WEIGHT * sum(each_side(word_scores, lexicons, given, sides, [spans] * 2))
        scores += lengths.log_ratios(*bins)[sampled]
        likely = posteriors(np.stack([scores, np.zeros(count)], axis=1))[:, 0]
        kept = likely > _LEAST_WEIGHT
        lexicons = list(
            each_side(learn_lexicon, lexicons, given, sides, [spans[kept]] * 2, [likely[kept]] * 2)
        )
        if count >= _FEWEST_FOR_LENGTHS:
            lengths = lengths.refit(*sampled, likely)
    return _Models(lexicons, lengths, np.pad(likely, (0, len(src) - count)))


def _word_features(sums: WordSums, chance: float, weights: np.ndarray) -> list[np.ndarray]:
    size, total = sums.words.sum(axis=0) + 1, sums.thirds.sum(axis=0)
    usual = float((weights * total).sum() / ((weights * size).sum() + 10))  # of a word in a translation
    margin = max(usual - chance, 0) + 0.05
    lone = sums.words - sums.repeated
    copied = (sums.repeated[NAME] + sums.repeated[WORD]) / (sums.words[NAME] + sums.words[WORD] + 0.5)
    small_copied = sums.repeated[WORD] / (sums.words[WORD] + 1)
    # Sums grow with length, and arcsinh keeps a long text's within the range that the classifier knows.
    return [
        *np.log1p(lone),
        *np.log1p(sums.repeated),
        *np.arcsinh(sums.gains / 2),
        *np.arcsinh(sums.losses / 2),
        *np.arcsinh(sums.thirds / 2),
        lone[NUMBER] > 0,
        np.arcsinh(total / 3),
        np.arcsinh(sums.lexicon / 3),
        sums.lexicon / size,
        sums.worst_word,
        np.arcsinh(sums.worst_run / 2),
        np.log1p(sums.longest_gap),
        np.arcsinh((total / size - chance) / margin),
        np.arcsinh((total - usual * size) / np.sqrt(size * margin)),
        np.full(len(size), np.sqrt(margin)),
        copied,
        copied - np.median(copied),
        small_copied - np.median(small_copied),
    ]


def _length_features(src: Side, tgt: Side, models: _Models) -> list[np.ndarray]:
    bins = length_bins(src.lengths), length_bins(tgt.lengths)
    excess = np.log((tgt.lengths + 4) / (src.lengths + 4)) - models.lengths.shift
    words = np.log((np.diff(tgt.starts) + 1) / (np.diff(src.starts) + 1))
    return [
        np.arcsinh(models.lengths.log_ratios(*bins)[bins]),
        np.arcsinh(excess / models.lengths.spread),
        np.arcsinh(4 * excess),
        np.abs(np.arcsinh(4 * excess)),
        np.abs(words - np.median(words)),
        np.clip(_sentence_ends(tgt) - _sentence_ends(src), -2, 2),
        np.full(len(src), np.log(models.lengths.spread)),
        np.full(len(src), np.log(np.median(src.lengths + tgt.lengths))),
        np.log(src.lengths + 4),
        np.log(tgt.lengths + 4),
    ]


def _sentence_ends(side: Side) -> np.ndarray:
    """By row: how many sentences end inside it, as far as full stops before capitals show."""
    counts = np.zeros(len(side), np.int64)
    _count_stops(side.starts, side.spellings, side.kinds, counts)
    return counts


@kernel
def _count_stops(starts: np.ndarray, spellings: np.ndarray, kinds: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(counts)):
        for at in range(max(starts[row], 1), starts[row + 1] - 1):
            if spellings[at] in _FULL_STOPS and kinds[at - 1] != DIGIT:
                counts[row] += kinds[at + 1] in (CAPITAL, IDEOGRAPH)
