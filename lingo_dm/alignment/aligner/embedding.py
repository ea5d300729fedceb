"""Scores from multilingual sentence embeddings."""

import numpy as np

from lingo_dm.alignment.aligner.band import Band
from lingo_dm.alignment.aligner.encoder import Encoded, unit
from lingo_dm.alignment.aligner.search import FEASIBLE, Path
from lingo_dm.alignment.aligner.token_links import TokenLinks
from lingo_dm.alignment.features.word_ids import Side

_DIMENSIONS = 6  # how many independent measurements a sentence of average length is worth
_TOKEN_WEIGHT = 0.1  # tokens of one word or phrase say much the same
_BATCH = 2048  # beads whose vectors are held at once


class _Spans:
    """A span's vector is the sum of its sentences' by length, so each sentence is encoded only once."""

    def __init__(self, side: Side, vectors: np.ndarray) -> None:
        # What all sentences share is their language and the topic, which tells none from another.
        vectors = unit(vectors - vectors.sum(axis=0) / (len(vectors) + 10))
        weights = ((side.lengths + 1) / (side.lengths + 1).mean()).astype(np.float32)
        self._vectors = np.cumsum(np.pad(vectors * weights[:, None], ((1, 0), (0, 0))), axis=0)
        self._weights = np.cumsum(np.pad(weights, (1, 0)), dtype=np.float64)

    def directions(self, spans: np.ndarray) -> np.ndarray:
        return unit(self._vectors[spans[:, 1]] - self._vectors[spans[:, 0]])

    def weights(self, spans: np.ndarray) -> np.ndarray:
        return self._weights[spans[:, 1]] - self._weights[spans[:, 0]]


class EmbeddingEvidence:
    """A bead gains by the information that its two vectors share, in proportion to its length.

    That is quick. The careful score adds the links between its tokens.
    """

    def __init__(self, src: Side, tgt: Side, src_encoded: Encoded, tgt_encoded: Encoded) -> None:
        self._src, self._tgt = _Spans(src, src_encoded.sentences), _Spans(tgt, tgt_encoded.sentences)
        self._tokens = TokenLinks(src_encoded.tokens, tgt_encoded.tokens)
        self._neutral = 0.3  # the cosine that speaks neither for nor against

    def learn(self, path: Path) -> None:
        if path.paired.any():
            self._neutral = max(float(np.median(self._cosines(path.spans[path.paired]))) / 2, 0.15)

    def score(self, spans: np.ndarray) -> np.ndarray:
        return self._by_sentences(spans) + _TOKEN_WEIGHT * self._tokens.score(spans)

    def held_out_score(self, beads: Path) -> np.ndarray:
        return self.score(beads.spans)

    def add_to(self, scores: np.ndarray, band: Band) -> None:
        cells, shapes = np.nonzero(scores > FEASIBLE)
        scores[cells, shapes] += self._by_sentences(band.spans(cells, shapes))

    def _by_sentences(self, spans: np.ndarray) -> np.ndarray:
        weights = (self._src.weights(spans[:, :2]) + self._tgt.weights(spans[:, 2:])) / 2
        unshared = 1.02 - np.maximum(self._cosines(spans), 0) ** 2
        return _DIMENSIONS / 2 * weights * np.log((1 - self._neutral**2) / unshared)

    def _cosines(self, spans: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [
                np.einsum("ij,ij->i", self._src.directions(batch[:, :2]), self._tgt.directions(batch[:, 2:]))
                for batch in np.array_split(spans, len(spans) // _BATCH + 1)
            ]
        )
