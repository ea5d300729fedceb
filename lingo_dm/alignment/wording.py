"""What the words of a bead say for it, under the lexicon learnt from the previous path."""

import numpy as np

from lingo_dm.alignment.band import SHAPES, WIDEST, Band
from lingo_dm.alignment.lexicon import Lexicon, learn_lexicon, word_scores
from lingo_dm.alignment.search import Path
from lingo_dm.alignment.words import Side
from lingo_dm.arrays import kernel

WORD_WEIGHT = 0.4
LEAST_CONFIDENCE = 0.3
TRUST = 1.0


class WordEvidence:
    """Each side's words predict the other's."""

    def __init__(self, src: Side, tgt: Side) -> None:
        self.src, self.tgt = src, tgt
        no_spans = np.zeros((0, 4), np.int64), np.zeros(0)
        self.forward, self.backward = learn_lexicon(src, tgt, *no_spans), learn_lexicon(tgt, src, *no_spans)

    def learn(self, path: Path) -> None:
        beads = path[path.paired & (path.confidence > LEAST_CONFIDENCE)]
        self.forward = learn_lexicon(self.src, self.tgt, beads.spans, beads.confidence, self.forward)
        swapped = beads.spans[:, [2, 3, 0, 1]]
        self.backward = learn_lexicon(self.tgt, self.src, swapped, beads.confidence, self.backward)

    def score(self, spans: np.ndarray) -> np.ndarray:
        """The evidence for each of these beads by itself."""
        forward = word_scores(self.forward, self.src, self.tgt, spans)
        return WORD_WEIGHT * (
            forward + word_scores(self.backward, self.tgt, self.src, spans[:, [2, 3, 0, 1]])
        )

    def add_to(self, scores: np.ndarray, band: Band) -> None:
        by_row, by_column = (band.origin, np.arange(band.high[-1])), (np.arange(band.high[-1]), band.origin)
        _add_direction(scores, band.low, band.high, *by_row, SHAPES, self.src, self.tgt, self.forward)
        swapped = SHAPES[:, ::-1].copy()
        _add_direction(scores, *band.transposed(), *by_column, swapped, self.tgt, self.src, self.backward)


def _add_direction(
    scores: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    row_cells: np.ndarray,
    column_cells: np.ndarray,
    shapes: np.ndarray,
    given: Side,
    other: Side,
    lexicon: Lexicon,
) -> None:
    claims, running = (
        np.zeros((given.vocabulary_size, WIDEST), np.float32),
        np.zeros((len(other) + 1, WIDEST)),
    )
    sides = given.starts, given.words, other.starts, other.words
    _add_words(
        low, high, row_cells, column_cells, shapes, *sides, *lexicon, claims, running, scores, WORD_WEIGHT
    )


@kernel
def _add_words(
    low,
    high,
    row_cells,
    column_cells,
    shapes,
    given_starts,
    given_words,
    other_starts,
    other_words,
    starts,
    words,
    ratios,
    unexplained,
    claims,
    running,
    scores,
    WORD_WEIGHT,
):
    products, shares = np.empty(WIDEST), np.empty(WIDEST)
    for i in range(1, len(low)):
        slot = i % WIDEST
        if i > WIDEST:
            for at in range(given_starts[i - WIDEST - 1], given_starts[i - WIDEST]):
                for entry in range(starts[given_words[at]], starts[given_words[at] + 1]):
                    claims[words[entry], slot] = 0
        for at in range(given_starts[i - 1], given_starts[i]):
            for entry in range(starts[given_words[at]], starts[given_words[at] + 1]):
                claims[words[entry], slot] += ratios[entry]
        for size in range(WIDEST):
            shares[size] = 1 / max(given_starts[i] - given_starts[max(i - size - 1, 0)], 1)
        first = max(low[i] - WIDEST, low[max(i - WIDEST, 0)])
        for j in range(first, high[i] - 1):
            for size in range(WIDEST):
                products[size] = 1
            for at in range(other_starts[j], other_starts[j + 1]):
                word, claim = other_words[at], 0.0
                for size in range(WIDEST):
                    claim += claims[word, slot - size]
                    products[size] *= unexplained[word] + claim * shares[size]
            for size in range(WIDEST):
                running[j + 1, size] = running[j, size] + np.log(min(max(products[size], 1e-300), 1e300))
        for j in range(low[i], high[i]):
            for shape in range(len(shapes)):
                size, start = shapes[shape, 0] - 1, max(j - shapes[shape, 1], first)
                scores[row_cells[i] + column_cells[j], shape] += WORD_WEIGHT * (
                    running[j, size] - running[start, size]
                )
