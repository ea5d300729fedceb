"""The features of each pair in a block of rows, from models that are learnt on that block.

The stored classifier was fitted on exactly these. After any change here, in `words` or in `language`,
fit it again: `python -m benchmarks.scoring fit`.
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.features.lengths import LengthModel, length_bins
from lingo_dm.alignment.features.lexicon import Lexicon, learn_lexicon, row_spans, word_scores
from lingo_dm.alignment.features.word_ids import EDGE_CLASSES, Side
from lingo_dm.alignment.scoring.classifier import posteriors
from lingo_dm.alignment.scoring.language import language_features
from lingo_dm.alignment.scoring.words import NAME, NUMBER, WORD, Outcomes, WordSums, outcome_scores, sum_words

_TRAINING_WORDS = (150_000, 600_000)  # of both sides, pass by pass: learning costs more than scoring
_NEGATIVES = 3000
_DIRECTION_WEIGHT = 0.45  # the lexicon's two directions overlap
_PRIOR_PAIRS = 3


class _Models(NamedTuple):
    lexicons: tuple[Lexicon, Lexicon]  # that predict the source, and the target
    lengths: LengthModel
    weights: np.ndarray  # by row: a first guess that it is a translation; 0 if it was not learnt from


def pair_features(src: Side, tgt: Side) -> np.ndarray:
    """By (row, feature)."""
    sides, sample = (src, tgt), _distinct_rows(src, tgt)
    models = _learn(src, tgt, sample)
    mispaired = src.take(sample[:_NEGATIVES]), tgt.take(np.roll(sample[:_NEGATIVES], 1))
    features, sums = [], []
    for own, other in ((0, 1), (1, 0)):
        words, negatives = (
            Outcomes.of(pair[own], pair[other], models.lexicons[own], sides[own].word_counts)
            for pair in (sides, mispaired)
        )
        scores = outcome_scores(words.counts(models.weights), negatives.counts(np.ones(len(mispaired[0]))))
        sums.append(sum_words(words, scores))
        features += _word_features(sums[-1], sum_words(negatives, scores), models.weights)
        features += language_features(words, sides[other], sample)
    features += _length_features(src, tgt, models)
    features.append(np.log1p(np.abs(sums[0].digits - sums[1].digits).sum(axis=0)))
    features.append(_association(src.openings, tgt.openings, models.weights))
    features.append(_association(src.endings, tgt.endings, models.weights))
    features.append((src.endings == tgt.endings) - np.mean(src.endings == tgt.endings))
    features.append(np.full(len(src), np.log(min(len(sample), 10_000)) / 3))
    return np.array(features, np.float32).T


def _distinct_rows(src: Side, tgt: Side) -> np.ndarray:
    """In random order. A pair that stood twice would vouch for itself."""
    digests = [np.bincount(side.sentences, side.spellings, len(side)) for side in (src, tgt)]
    _, rows = np.unique(digests[0] * np.pi + digests[1], return_index=True)
    return np.random.default_rng(0).permutation(rows)


def _learn(src: Side, tgt: Side, sample: np.ndarray) -> _Models:
    """Expectation maximisation: guess which rows are translations, learn from those, and guess again."""
    words = np.cumsum((np.diff(src.starts) + np.diff(tgt.starts))[sample])
    bins = length_bins(src.lengths), length_bins(tgt.lengths)
    lengths = LengthModel(LengthModel.guess(*bins).shift * len(sample) / (len(sample) + _PRIOR_PAIRS))
    to_src, to_tgt = Lexicon.by_spelling(tgt, src), Lexicon.by_spelling(src, tgt)
    for most_words in _TRAINING_WORDS:
        rows = np.sort(sample[: np.searchsorted(words, most_words) + 1])
        spans = row_spans(len(src))[rows]
        scores = word_scores(to_src, tgt, src, spans) + word_scores(to_tgt, src, tgt, spans)
        scores = _DIRECTION_WEIGHT * scores + lengths.log_ratios(*bins)[bins[0][rows], bins[1][rows]]
        likely = posteriors(np.stack([scores, np.zeros(len(rows))], axis=1))[:, 0]
        kept = likely > 0.1
        to_src = learn_lexicon(to_src, tgt, src, spans[kept], likely[kept])
        to_tgt = learn_lexicon(to_tgt, src, tgt, spans[kept], likely[kept])
        if len(rows) >= 20:
            lengths = lengths.refit(bins[0][rows], bins[1][rows], likely)
    return _Models((to_src, to_tgt), lengths, np.bincount(rows, likely, len(src)))


def _word_features(sums: WordSums, mispaired: WordSums, weights: np.ndarray) -> list[np.ndarray]:
    size, total = sums.words.sum(axis=0) + 1, sums.thirds.sum(axis=0)
    # The score that a word earns, on average, in a translation and in a mispaired row of this corpus.
    good = (weights @ total) / (weights @ size + 10)
    bad = mispaired.thirds.sum() / (mispaired.words.sum() + 10)
    lone = sums.words - sums.repeated
    copied = (sums.repeated[NAME] + sums.repeated[WORD]) / (sums.words[NAME] + sums.words[WORD] + 0.5)
    small_copied = sums.repeated[WORD] / (sums.words[WORD] + 1)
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
        np.arcsinh((total / size - bad) / (good - bad + 0.05)),
        np.arcsinh((total - good * size) / np.sqrt(size * (good - bad + 0.05))),
        np.full(len(size), np.sqrt(max(good - bad, 0))),
        *(
            3 * share
            for share in (copied, copied - np.median(copied), small_copied - np.median(small_copied))
        ),
    ]


def _length_features(src: Side, tgt: Side, models: _Models) -> list[np.ndarray]:
    bins = length_bins(src.lengths), length_bins(tgt.lengths)
    excess = np.log((tgt.lengths + 4) / (src.lengths + 4)) - models.lengths.shift
    return [
        np.arcsinh(models.lengths.log_ratios(*bins)[bins]),
        np.arcsinh(excess / models.lengths.spread),
        np.arcsinh(4 * excess),
        np.abs(np.arcsinh(4 * excess)),
        np.log(src.lengths + 4),
        np.log(tgt.lengths + 4),
    ]


def _association(src: np.ndarray, tgt: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By row: how usual it is in a translation that these two classes of character meet."""
    seen = np.bincount(src * EDGE_CLASSES + tgt, weights, EDGE_CLASSES**2).reshape(EDGE_CLASSES, -1)
    chance = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / max(seen.sum(), 1)
    return np.log((seen + _PRIOR_PAIRS) / (chance + _PRIOR_PAIRS))[src, tgt]
