"""Checks that need no model."""

import numpy as np

CERTAIN = 3.0  # standard errors, which chance gives once in 700 times


def certainty(differences: np.ndarray) -> float:
    """By how many standard errors these differences are above 0."""
    return float(differences.sum() / np.sqrt(np.square(differences).sum() + 1))


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's r, or 0 where there is none."""
    if len(first) < 2 or not (np.ptp(first) and np.ptp(second)):
        return 0.0
    first, second = first - first.mean(), second - second.mean()  # np.corrcoef would wake BLAS's threads
    return float((first * second).sum() / np.sqrt(np.square(first).sum() * np.square(second).sum()))
