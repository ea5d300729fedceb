"""Scores from the vectors of a bead's tokens: how well each token finds a partner on the other side.

A sentence's vector hardly changes when a short clause moves to the next bead, but that clause's tokens
lose their partners. The model is that of `features.lexicon`, with exp(cosine) in place of a learnt table.
"""

import numpy as np

from lingo_dm.alignment.aligner.encoder import unit
from lingo_dm.alignment.features.sampling import spread_out

_SHARPNESS = 20  # nats for a cosine of 1, the usual scale in training such encoders
_UNEXPLAINED = 0.2  # bounds what one token with no partner can count against a bead
# Links near the diagonal are likelier. A link's weight falls to _FAR at _REACH average sentences.
_REACH, _FAR = 1.0, 0.05
_CHANCE_TOKENS = 1000  # of the other side, which show how well a token matches by chance
# Vectors are stored as bytes, at this length. Their products are then exact, whatever order BLAS adds in.
_LENGTH = 400


class TokenLinks:
    def __init__(self, src: list[np.ndarray], tgt: list[np.ndarray]) -> None:
        self._starts = [np.cumsum([0, *map(len, side)]) for side in (src, tgt)]
        self._vectors = _directions(src), _directions(tgt)
        self._chance = _chance(*self._vectors), _chance(*self._vectors[::-1])
        self._reach = _REACH * sum(map(len, self._vectors)) / (len(src) + len(tgt))
        self._known: dict[tuple[int, ...], float] = {}  # each pass asks for much the same beads

    def score(self, spans: np.ndarray) -> np.ndarray:
        """By bead: the log likelihood ratios of both sides' tokens."""
        bounds = np.hstack([self._starts[0][spans[:, :2]], self._starts[1][spans[:, 2:]]])
        beads = list(map(tuple, bounds.tolist()))
        self._known |= {
            bead: self._score(slice(*bead[:2]), slice(*bead[2:])) for bead in beads if bead not in self._known
        }
        return np.array([self._known[bead] for bead in beads])

    def _score(self, src: slice, tgt: slice) -> float:
        links = _links(self._vectors[0][src], self._vectors[1][tgt])
        if not links.size:
            return sum(links.shape) * np.log(_UNEXPLAINED)
        positions = ((np.arange(size, dtype=np.float32) + 0.5) / size for size in links.shape)
        distances = np.abs(np.subtract.outer(*positions)) * (sum(links.shape) / 2)
        nearness = _FAR + np.maximum(1 - distances / self._reach, 0)
        links *= nearness
        ratios = [
            links.sum(axis=1) / nearness.sum(axis=1) / self._chance[0][src],
            links.sum(axis=0) / nearness.sum(axis=0) / self._chance[1][tgt],
        ]
        return float(np.log(_UNEXPLAINED + (1 - _UNEXPLAINED) * np.concatenate(ratios)).sum())


def _directions(sentences: list[np.ndarray]) -> np.ndarray:
    """All tokens' vectors, less their mean, which is their language."""
    mean = sum(each.sum(axis=0, dtype=np.float32) for each in sentences) / (sum(map(len, sentences)) + 10)
    scaled = (_LENGTH * unit(each - mean) for each in sentences)
    return np.concatenate([np.clip(np.rint(each), -127, 127).astype(np.int8) for each in scaled])


def _links(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.exp(own.astype(np.float32) @ other.astype(np.float32).T * (_SHARPNESS / _LENGTH**2))


def _chance(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    sample = other[spread_out(len(other), _CHANCE_TOKENS)]
    batches = np.array_split(own, len(own) // _CHANCE_TOKENS + 1)
    return np.concatenate([_links(batch, sample).sum(axis=1) for batch in batches]) / max(len(sample), 1)
