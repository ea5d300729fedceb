"""The evidence for lines of a few words, which hold too little for a dictionary and a length to go by.

Such a pair is described by its `surface`, its `endings` and its `ngram_vectors` too. A logistic regression
learns what each sign is worth in this corpus, against the pairs that neighbouring rows would make. Like the
dictionary, it is learnt in folds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.diagnosis.endings import Endings
from lingo_dm.alignment.diagnosis.ngram_vectors import NgramVectors
from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.diagnosis.surface import TRAITS, Surface, read_surface
from lingo_dm.alignment.features.lengths import PER_E_FOLD
from lingo_dm.alignment.features.sampling import spread_out
from lingo_dm.alignment.features.statistics import CERTAIN, certainty
from lingo_dm.core.arrays import kernel

_FOLDS = 4
_SCORES = 6  # from words, lengths and endings, and the three of `NgramVectors.compare`
_ASSOCIATED = 20_000  # pairs that n-grams and endings are learnt from, which bounds the time
_NEWTON_STEPS = 6  # more change next to nothing
_AROUND = 8  # rows on either hand, against whose mean a length is measured: sorted lengths then say nothing
# Of the features of `_describe`: about the median weights in 47 corpora of interface strings, word lists and
# short sentences. They decide for a few dozen rows, and a few hundred outweigh them.
_PRIOR = np.concatenate(
    [
        [1.2, 0.25, 0.15],  # the bias, words, lengths
        [1.35, -0.4, -0.35],  # lengths against those around
        [-0.45, 1, -0.2, -0.85],  # sounds and traits
        [0.35, 1.25, -0.5, -0.2],  # endings and n-grams
        [-0.9, 0.55, 0.05, -0.95],  # likeness to the neighbours
    ]
)
_PRIOR_STRENGTH = 5.0
# The likeness of two neighbours is seen from both, so a sum over rows would count it twice. The other signs
# make up for what they had ceded to it in the fit.
_TRUST = np.array([1.3] * 14 + [0.6] * 4)


class Associations(NamedTuple):
    """What goes together below the level of words."""

    ngrams: NgramVectors
    endings: Endings

    @classmethod
    def learn(cls, sides: Sides, src: np.ndarray, tgt: np.ndarray) -> Associations:
        """From pairs of these source rows and these target rows."""
        chosen = spread_out(len(src), _ASSOCIATED)
        src, tgt = src[chosen], tgt[chosen]
        endings = read_surface(sides.rows["src"], src).endings, read_surface(sides.rows["tgt"], tgt).endings
        return cls(NgramVectors.learn(sides, src, tgt), Endings.learn(*endings, sides.digests(src)))


class Candidates(NamedTuple):
    """Sources, each with several targets."""

    digests: np.ndarray
    src: Surface
    tgt: Surface
    src_lengths: np.ndarray  # the log of each length over that of the rows around it
    tgt_lengths: np.ndarray
    partners: np.ndarray  # by (source, column): a line of `tgt`
    scores: np.ndarray  # by (kind, source, column)

    @classmethod
    def of(
        cls,
        sides: Sides,
        src: np.ndarray,
        tgt: np.ndarray,
        known: Sequence[np.ndarray] = (),
        learnt: Associations | None = None,
    ) -> Candidates:
        """`tgt` are rows by (source, column). `known` are their scores from words and from lengths."""
        targets, partners = np.unique(tgt.clip(0, len(sides) - 1), return_inverse=True)
        surfaces = read_surface(sides.rows["src"], src), read_surface(sides.rows["tgt"], targets)
        digests, scores = sides.digests(src), np.zeros((_SCORES, *tgt.shape), np.float32)
        if learnt:
            scores[:] = [
                *known,
                learnt.endings.score(surfaces[0].endings, surfaces[1].endings[partners], digests),
                *learnt.ngrams.compare(sides, src, targets, partners),
            ]
        lengths = _relative_lengths(sides.bins[0], src), _relative_lengths(sides.bins[1], targets)
        return cls(digests, *surfaces, *lengths, partners, scores)

    def features(self, trait_weights: np.ndarray) -> np.ndarray:
        features = np.empty((*self.partners.shape, len(_PRIOR)), np.float32)
        _describe(self, trait_weights, features)
        return features


class TerseModel(NamedTuple):
    trait_weights: np.ndarray  # by trait: for being on both sides, and for being on one
    weights: np.ndarray  # by (fold, feature)

    @classmethod
    def prior(cls) -> TerseModel:
        return cls(np.zeros((TRAITS, 2)), np.tile(_PRIOR, (_FOLDS, 1)).astype(np.float32))

    @classmethod
    def learn(cls, pairs: Candidates) -> TerseModel | None:
        """From sources whose first target is their own. None if those show no sign of being translations."""
        scores = cls.prior().score(pairs)
        if certainty(scores[:, 0] - scores[:, 1:].mean(axis=1)) < CERTAIN:
            return None
        counts = [
            np.unpackbits(traits.view(np.uint8), bitorder="little").reshape(-1, TRAITS).sum(axis=0) + 1
            for traits in (pairs.src.traits, pairs.tgt.traits[pairs.partners[:, 0]])
        ]
        # A trait counts as far as both sides use it alike: German has capitals that English lacks.
        likeness = np.minimum(*counts) / np.maximum(*counts)
        rarity = np.log((len(pairs.digests) + 1) / np.maximum(*counts))
        trait_weights = np.stack([likeness * rarity, likeness], axis=1)
        features = pairs.features(trait_weights)
        fitted = _fit(features, pairs.digests % _FOLDS)
        means = (features[:, 0].mean(axis=0) + features[:, 1:].mean(axis=(0, 1))) / 2
        weights = fitted * _TRUST
        weights[:, 0] += (fitted - weights) @ means  # so that 0 still stands for no evidence
        return cls(trait_weights, weights.round(3).astype(np.float32))

    def score(self, pairs: Candidates) -> np.ndarray:
        """By (source, column)."""
        return np.einsum(
            "rcf,rf->rc", pairs.features(self.trait_weights), self.weights[pairs.digests % _FOLDS]
        )


def above_chance(scores: np.ndarray, targets: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """By (source, column), less what a wrong target gets. Its odds should be 1 on average.

    They are more among near-duplicates, and in a passage unlike the rows that the model learnt from.
    `targets` are the measures of the targets: a repeat of the best one is not wrong. Nor are the next best,
    for a source that stands so many times (`repeats`) within reach.
    """
    others = targets != np.take_along_axis(targets, scores.argmax(axis=1, keepdims=True), axis=1)
    several = repeats > 1
    others[several] &= (-scores[several]).argsort(axis=1).argsort(axis=1) >= repeats[several, None]
    odds = np.exp(scores.clip(max=30))
    best, odds = odds.max(axis=1), odds * others
    # The best may be the right one, so it counts only as far as chance would put it above the runner-up.
    wrong = (odds.sum(axis=1) + np.minimum(best, 2 * odds.max(axis=1))) / (others.sum(axis=1) + 1)
    return scores - np.log(np.maximum(wrong, 1))[:, None]


def _relative_lengths(bins: np.ndarray, rows: np.ndarray) -> np.ndarray:
    around = bins.take(rows + np.arange(-_AROUND, _AROUND + 1)[:, None], mode="clip").mean(axis=0)
    return np.clip((bins[rows] - around) / PER_E_FOLD, -1, 1)


def _fit(features: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """By (fold, feature), from the other folds, with Newton's method.

    A source's own target weighs as much as all its others, so the log odds are a log likelihood ratio.
    """
    size, weights = len(_PRIOR), np.zeros_like(_PRIOR)  # from steeper odds the method can diverge
    for _ in range(_NEWTON_STEPS):
        gradients, curvatures = np.zeros((_FOLDS, size)), np.zeros((_FOLDS, size, size))
        _add_derivatives(features, folds, weights, gradients, curvatures)
        gradients = gradients.sum(axis=0) - gradients - _PRIOR_STRENGTH * (weights - _PRIOR)
        curvatures = curvatures.sum(axis=0) - curvatures + _PRIOR_STRENGTH * np.eye(size)
        fitted = weights + np.linalg.solve(curvatures, gradients[..., None])[..., 0]
        weights = fitted.mean(axis=0)  # the folds start each step together, so one pass serves them all
    return fitted


@kernel
def _add_derivatives(
    features: np.ndarray,
    folds: np.ndarray,
    weights: np.ndarray,
    gradients: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    rows, columns, size = features.shape
    for row in range(rows):
        for column in range(columns):
            values, log_odds = features[row, column], 0.0
            for i in range(size):
                log_odds += values[i] * weights[i]
            chance, share = 1 / (1 + np.exp(-log_odds)), 1 / (columns - 1) if column else 1.0
            for i in range(size):
                gradients[folds[row], i] += share * ((column == 0) - chance) * values[i]
                for j in range(size):
                    curvatures[folds[row], i, j] += share * chance * (1 - chance) * values[i] * values[j]


@kernel
def _count(bits: np.uint64) -> int:
    count = 0
    while bits:  # the compiler knows this loop, and makes it one instruction
        bits, count = bits & bits - np.uint64(1), count + 1
    return count


@kernel
def _total(bits: np.uint64, weights: np.ndarray, column: int) -> float:
    total = 0.0
    while bits:
        rest = bits & bits - np.uint64(1)
        total, bits = total + weights[_count((bits ^ rest) - np.uint64(1)), column], rest
    return total


@kernel
def _describe(pairs: Candidates, trait_weights: np.ndarray, features: np.ndarray) -> None:
    """The factors bring each feature to a spread of about 1, since the prior holds them all equally."""
    _, src, tgt, src_lengths, tgt_lengths, partners, scores = pairs
    src_sounds, src_traits, _, src_last, src_next = src
    tgt_sounds, tgt_traits, _, tgt_last, tgt_next = tgt
    for i in range(len(partners)):
        for column in range(partners.shape[1]):
            j = partners[i, column]
            sounds = _count(src_sounds[i] & tgt_sounds[j]) / (
                _count(src_sounds[i]) + _count(tgt_sounds[j]) + 2
            )
            values = (
                1.0,
                1.0 * scores[0, i, column],
                1.0 * scores[1, i, column],
                3 * src_lengths[i] * tgt_lengths[j],
                3 * src_lengths[i] ** 2,
                3 * tgt_lengths[j] ** 2,
                8 * sounds,
                16 * sounds**2,
                np.sqrt(_total(src_traits[i] & tgt_traits[j], trait_weights, 0)),
                np.sqrt(_total(src_traits[i] ^ tgt_traits[j], trait_weights, 1)),
                2.0 * scores[2, i, column],
                5.0 * scores[3, i, column],
                1.0 * scores[4, i, column],
                2.0 * scores[5, i, column],
                4.0 * (abs(src_last[i] - tgt_last[j]) + abs(src_next[i] - tgt_next[j])),
                4.0 * (src_last[i] * tgt_last[j] + src_next[i] * tgt_next[j]),
                4.0 * (src_last[i] + src_next[i]),
                4.0 * (tgt_last[j] + tgt_next[j]),
            )
            for at in range(len(values)):
                features[i, column, at] = values[at]
