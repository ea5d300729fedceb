"""From a pair's features to the probability that it is a translation, or noise of each kind.

The stored network has one hidden layer. `python -m benchmarks.scoring fit` makes one, and
docs/scoring.md says from what. It gives likelihoods, which hold no belief about how noisy a corpus is.
"""

from functools import cache
from importlib.resources import files

import numpy as np

from lingo_dm.core.arrays import kernel

CLASSES = ("translation", "mispaired", "similar", "wrong_language", "copy", "truncated")

_ROUNDS = 30  # of expectation maximisation, by which the shares have settled
_FITTED_ROWS = 5000  # give a share to within a point
# Before its rows are seen, a corpus is taken to be like this many good pairs, and this many of each noise.
_PRIOR_GOOD, _PRIOR_NOISE = 4.0, 0.2
# Further good pairs, for each row, so that weak evidence does not add up to a finding. A terse corpus
# gets far more: in a word list, odd lengths and rare words are usual.
_BENEFIT_OF_DOUBT, _TERSE_BENEFIT = 0.1, 10.0
_LEAST_SHARE = 0.002  # so that a lone bad pair can still show in a large clean corpus


def log_likelihoods(features: np.ndarray) -> np.ndarray:
    """By (row, class), up to a constant in each row."""
    hidden_weights, hidden_bias, output_weights, output_bias = _network()
    hidden = np.tile(hidden_bias, (len(features), 1))
    _add_product(features, hidden_weights, hidden)
    return np.einsum("ij,kj->ik", np.maximum(hidden, 0, out=hidden), output_weights.T.copy()) + output_bias


def posteriors(log_likelihoods: np.ndarray, terse: bool = False) -> np.ndarray:
    """By (row, class), under the shares of the classes that fit these rows best. Class 0 is the good one.

    The shares are found by expectation maximisation.
    """
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True), dtype=np.float64)
    sample = likelihoods[:: len(likelihoods) // _FITTED_ROWS + 1].copy()
    prior = np.array(
        [_PRIOR_GOOD + (_TERSE_BENEFIT if terse else _BENEFIT_OF_DOUBT) * len(sample)]
        + [_PRIOR_NOISE] * (likelihoods.shape[1] - 1)
    )
    shares = prior / prior.sum()
    for _ in range(_ROUNDS):
        counts = prior.copy()
        _add_posteriors(sample, shares, counts)
        shares = np.maximum(counts / counts.sum(), _LEAST_SHARE)
    return likelihoods * shares / np.einsum("ij,j", likelihoods, shares)[:, None]


@kernel
def _add_posteriors(likelihoods: np.ndarray, shares: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(likelihoods)):
        total = 0.0
        for kind in range(len(shares)):
            total += likelihoods[row, kind] * shares[kind]
        for kind in range(len(shares)):
            counts[kind] += likelihoods[row, kind] * shares[kind] * (1 / total)


@kernel
def _add_product(left: np.ndarray, right: np.ndarray, sums: np.ndarray) -> None:
    """Not `@`, here or above: after each product, BLAS keeps every core spinning for a tenth of a second."""
    for row in range(len(left)):
        for inner in range(len(right)):
            factor = left[row, inner]
            for column in range(right.shape[1]):
                sums[row, column] += factor * right[inner, column]


@cache
def _network() -> list[np.ndarray]:
    with (files(__package__) / "classifier.npz").open("rb") as file:
        return list(np.load(file, allow_pickle=False).values())
