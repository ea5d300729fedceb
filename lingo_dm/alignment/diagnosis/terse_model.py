"""The evidence for lines of a few words, which hold too little for a dictionary and a length to go by.

Such a pair is described by its `surface` too. A logistic regression learns what each sign is worth in this
corpus, against the pairs that neighbouring rows would make. Like the dictionary, it is learnt in folds.
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.diagnosis.surface import TRAITS, Surface, read_surface
from lingo_dm.alignment.features.lengths import PER_E_FOLD
from lingo_dm.alignment.features.statistics import CERTAIN, certainty
from lingo_dm.core.arrays import kernel

_FOLDS = 4
_NEWTON_STEPS = 4  # more change next to nothing
_AROUND = 8  # rows on either hand, against whose mean a length is measured: sorted lengths then say nothing
# Of the features of `_describe`: about the median weights in 17 corpora of interface strings, word lists and
# short sentences. They decide for a few dozen rows, and a few hundred outweigh them.
_PRIOR = np.array([1.05, 0.6, 0.3, 1.1, -0.2, -0.2, -0.1, 0.9, -0.1, -0.7, -1.05, 0.4, 0.1, -0.8])
_PRIOR_STRENGTH = 5.0
# The likeness of two neighbours is seen from both, so a sum over rows would count it twice. The other signs
# make up for what they had ceded to it in the fit.
_TRUST = np.array([1.3] * 10 + [0.6] * 4)


class Candidates(NamedTuple):
    """Sources, each with several targets."""

    digests: np.ndarray
    src: Surface
    tgt: Surface
    src_lengths: np.ndarray  # the log of each length over that of the rows around it
    tgt_lengths: np.ndarray
    partners: np.ndarray  # by (source, column): a line of `tgt`
    scores: np.ndarray  # by (source, column): from words, and from lengths

    @classmethod
    def of(cls, sides: Sides, src: np.ndarray, tgt: np.ndarray, scores: np.ndarray) -> Candidates:
        """From source rows, and their target rows by (source, column)."""
        targets, partners = np.unique(tgt.clip(0, len(sides) - 1), return_inverse=True)
        return cls(
            sides.digests(src),
            read_surface(sides.rows["src"], src),
            read_surface(sides.rows["tgt"], targets),
            _relative_lengths(sides.bins[0], src),
            _relative_lengths(sides.bins[1], targets),
            partners,
            scores,
        )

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


def above_chance(scores: np.ndarray) -> np.ndarray:
    """By (source, column), less what a wrong target gets. Its odds should be 1 on average.

    They are more among near-duplicates, and in a passage unlike the rows that the model learnt from.
    """
    odds = np.exp(np.sort(scores.clip(max=30), axis=1)[:, :-1])
    wrong = (odds.sum(axis=1) + odds[:, -1]) / scores.shape[1]  # the runner-up stands in for the best
    return scores - np.log(np.maximum(wrong, 1))[:, None]


def _relative_lengths(bins: np.ndarray, rows: np.ndarray) -> np.ndarray:
    around = bins.take(rows + np.arange(-_AROUND, _AROUND + 1)[:, None], mode="clip").mean(axis=0)
    return np.clip((bins[rows] - around) / PER_E_FOLD, -1, 1)


def _fit(features: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """By (fold, feature), from the other folds, with Newton's method.

    A source's own target weighs as much as all its others, so the log odds are a log likelihood ratio.
    """
    size, weights = len(_PRIOR), _PRIOR / 4  # the method overshoots from steep odds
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
    (src_sounds, src_traits, src_last, src_next), (tgt_sounds, tgt_traits, tgt_last, tgt_next) = src, tgt
    for i in range(len(partners)):
        for column in range(partners.shape[1]):
            j = partners[i, column]
            sounds = _count(src_sounds[i] & tgt_sounds[j]) / (
                _count(src_sounds[i]) + _count(tgt_sounds[j]) + 2
            )
            values = (
                1.0,
                1.0 * scores[i, column, 0],
                1.0 * scores[i, column, 1],
                3 * src_lengths[i] * tgt_lengths[j],
                3 * src_lengths[i] ** 2,
                3 * tgt_lengths[j] ** 2,
                8 * sounds,
                16 * sounds**2,
                np.sqrt(_total(src_traits[i] & tgt_traits[j], trait_weights, 0)),
                np.sqrt(_total(src_traits[i] ^ tgt_traits[j], trait_weights, 1)),
                4.0 * (abs(src_last[i] - tgt_last[j]) + abs(src_next[i] - tgt_next[j])),
                4.0 * (src_last[i] * tgt_last[j] + src_next[i] * tgt_next[j]),
                4.0 * (src_last[i] + src_next[i]),
                4.0 * (tgt_last[j] + tgt_next[j]),
            )
            for at in range(len(values)):
                features[i, column, at] = values[at]
