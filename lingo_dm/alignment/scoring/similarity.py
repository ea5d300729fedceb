"""What the cosine of a pair's sentence embeddings adds to its score.

Models differ in what cosine they give a translation. So it is read on a scale from 0, the mean of
mispaired rows of this corpus, to 1, the mean of its likely translations.
"""

import numpy as np

from lingo_dm.alignment.scoring.classifier import CLASSES

# For a frame of a few rows: LaBSE's usual cosines, and how many rows they are worth.
_USUAL_MISPAIRED, _USUAL_TRANSLATION, _PRIOR_ROWS = 0.2, 0.85, 5
_LEAST_RANGE = 0.3  # where nearly all pairs are noise, the "likely translations" are noise too
# By class: the point of the scale that speaks neither for nor against it, and nats for the whole scale.
# A wrong language or a copy means the same as its source, so embeddings cannot show it.
# Those of "similar" were chosen on `python -m benchmarks.scoring embedding`.
_EVIDENCE = {"mispaired": (0.55, 20.0), "similar": (0.85, 8.0), "truncated": (0.8, 8.0)}
# Nats by which a high cosine may clear a pair of each class. Embeddings overlook another name or number,
# and a missing clause, so they must not overrule the words there.
_MOST_CREDIT = [np.inf if name == "mispaired" else 1.0 for name in CLASSES]


def embedding_scores(src: np.ndarray, tgt: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By (row, class): log likelihoods to add. `weights` are the rows' scores without embeddings."""
    cosines, count = np.einsum("ij,ij->i", src, tgt), len(src)
    of_all_others = (src.sum(axis=0) @ tgt.sum(axis=0) - cosines.sum()) / max(count - 1, 1)
    low = (of_all_others + _PRIOR_ROWS * _USUAL_MISPAIRED) / (count + _PRIOR_ROWS)
    high = (weights @ cosines + _PRIOR_ROWS * _USUAL_TRANSLATION) / (weights.sum() + _PRIOR_ROWS)
    scaled = (cosines - low) / max(high - low, _LEAST_RANGE)
    neutral, slope = np.array([_EVIDENCE.get(name, (0, 0)) for name in CLASSES]).T
    return -np.minimum(slope * (scaled[:, None] - neutral), _MOST_CREDIT)
