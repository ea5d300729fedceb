"""Scores from a bead's words, under the lexicon learnt from the previous path."""

from dataclasses import replace

import numpy as np

from lingo_dm.alignment.aligner.band import SHAPES, WIDEST, Band
from lingo_dm.alignment.aligner.search import Path
from lingo_dm.alignment.features.lexicon import DIRECTION_WEIGHT, Lexicon, learn_lexicon, word_scores
from lingo_dm.alignment.features.word_ids import Side
from lingo_dm.core.arrays import kernel

_LEAST_CONFIDENCE = 0.3  # a less likely bead would add more wrong word pairs than right ones
_HELD_OUT_TRAINING = 1000  # beads: enough to tell a translated passage from an unrelated one
_SWAP = [2, 3, 0, 1]  # the columns of a span, target first


class WordEvidence:
    """Each side's words predict the other's. The two directions overlap, so each has a `weight`."""

    def __init__(self, src: Side, tgt: Side, weight: float = DIRECTION_WEIGHT) -> None:
        self._src, self._tgt, self._weight = src, tgt, weight
        self._forward, self._backward = Lexicon.by_spelling(src, tgt), Lexicon.by_spelling(tgt, src)

    def learn(self, path: Path, most_beads: int = 25_000) -> None:
        beads = path[path.paired & (path.confidence > _LEAST_CONFIDENCE)]
        beads, src, tgt = beads[:: len(beads.spans) // most_beads + 1], self._src, self._tgt
        self._forward = learn_lexicon(self._forward, src, tgt, beads.spans, beads.confidence)
        self._backward = learn_lexicon(self._backward, tgt, src, beads.spans[:, _SWAP], beads.confidence)

    def score(self, spans: np.ndarray) -> np.ndarray:
        forward = word_scores(self._forward, self._src, self._tgt, spans)
        return self._weight * (forward + word_scores(self._backward, self._tgt, self._src, spans[:, _SWAP]))

    def held_out_score(self, beads: Path) -> np.ndarray:
        scores = np.empty(len(beads.spans))
        for parity in (0, 1):
            model = WordEvidence(self._src, self._tgt, self._weight)
            model.learn(beads[1 - parity :: 2], _HELD_OUT_TRAINING)
            scores[parity::2] = model.score(beads.spans[parity::2])
        return scores

    def glossed_source(self) -> Side:
        """The source with each word replaced by its likeliest translation, where one stands out."""
        starts, words, ratios, _ = self._forward
        probabilities = ratios * self._tgt.word_counts[words] / max(len(self._tgt.words), 1)
        order = np.argsort(probabilities, kind="stable")
        order = order[probabilities[order] > 0.1]
        glosses = np.arange(self._src.vocabulary_size, dtype=np.uint32)
        glosses[np.searchsorted(starts, order, "right") - 1] = words[order]  # the last, and likeliest, wins
        return replace(self._src, words=glosses[self._src.words])

    def add_to(self, scores: np.ndarray, band: Band) -> None:
        """Word order is ignored here, which lets neighbouring beads share their work."""
        columns = np.arange(band.high[-1])
        src, tgt = (self._src.starts, self._src.words), (self._tgt.starts, self._tgt.words)
        _add_words(
            (band.low, band.high, band.origin, columns), 0, src, tgt, self._forward, self._weight, scores
        )
        _add_words(
            (*band.transposed(), columns, band.origin), 1, tgt, src, self._backward, self._weight, scores
        )


@kernel
def _add_words(
    lattice: tuple[np.ndarray, ...],
    given_side: int,
    given: tuple[np.ndarray, np.ndarray],
    other: tuple[np.ndarray, np.ndarray],
    lexicon: Lexicon,
    weight: float,
    scores: np.ndarray,
) -> None:
    """One direction, the given side along the rows. Node (i, j) is cell `row_cells[i] + column_cells[j]`."""
    low, high, row_cells, column_cells = lattice
    (given_starts, given_words), (other_starts, other_words) = given, other
    starts, words, ratios, unexplained = lexicon
    # By word, a ring: its summed ratios under each of the last given sentences.
    sums = np.zeros((len(unexplained), WIDEST), np.float32)
    # By (node of the other side, size of the given span): the sum of the sentences' scores so far.
    running = np.zeros((len(other_starts), WIDEST))
    products, shares, slots = np.empty(WIDEST), np.empty(WIDEST), np.empty(WIDEST, np.uint64)
    for i in range(1, len(low)):
        for size in range(WIDEST):
            shares[size] = 1 / max(given_starts[i] - given_starts[max(i - size - 1, 0)], 1)
            slots[size] = (i - size) % WIDEST
        slot = slots[0]
        for word in given_words[given_starts[max(i - WIDEST - 1, 0)] : given_starts[max(i - WIDEST, 0)]]:
            for entry in range(np.uint64(starts[word]), np.uint64(starts[word + 1])):
                sums[words[entry], slot] = 0
        for word in given_words[given_starts[i - 1] : given_starts[i]]:
            for entry in range(np.uint64(starts[word]), np.uint64(starts[word + 1])):
                sums[words[entry], slot] += ratios[entry]
        first = max(low[i] - WIDEST, low[max(i - WIDEST, 0)])
        for j in range(first, high[i] - 1):
            for size in range(WIDEST):
                products[size] = 1
            for at in range(np.uint64(other_starts[j]), np.uint64(other_starts[j + 1])):
                word, total = other_words[at], 0.0
                for size in range(WIDEST):
                    total += sums[word, slots[size]]
                    products[size] *= unexplained[word] + total * shares[size]
            for size in range(WIDEST):
                running[j + 1, size] = running[j, size] + np.log(min(products[size], 1e300))
        for j in range(low[i], high[i]):
            for shape in range(len(SHAPES)):
                size, start = SHAPES[shape, given_side] - 1, max(j - SHAPES[shape, 1 - given_side], first)
                gain = running[j, size] - running[start, size]
                scores[row_cells[i] + column_cells[j], shape] += weight * gain
