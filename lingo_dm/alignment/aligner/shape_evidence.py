"""Scores from a bead's shape, its lengths, and the punctuation at its edges.

All of it is learnt from the previous path, so that it fits the text's own habits.
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.aligner.band import SHAPES, Band, shape_numbers, span_sums
from lingo_dm.alignment.aligner.search import IMPOSSIBLE, Gaps, Path
from lingo_dm.alignment.features.lengths import BINS, LengthModel, chance_density, length_bins
from lingo_dm.alignment.features.word_ids import EDGE_CLASSES, Side, edge_association
from lingo_dm.core.arrays import kernel

_PRIOR_BEADS = 30  # what the usual rates of merges and gaps are worth against a text's own
_EDGE_WEIGHT = 0.7  # the words count the punctuation too
_LOOSENING = 1.15  # the last path chose beads whose lengths agree, and so understates the spread
# Cheaper gaps would swallow a free translation whole.
_MOST_OPENING, _MOST_EXTENDING = 0.03, 0.5


class _SideTables(NamedTuple):
    bins: np.ndarray  # of span lengths, by (node, size)
    chance: np.ndarray  # by (size, bin of the partner): how well a span of that size would fit by chance
    joins: np.ndarray  # by (node, size)
    documents: np.ndarray  # the rest are by sentence
    openings: np.ndarray
    endings: np.ndarray


def shape_scores(band: Band, src: Side, tgt: Side, corners: np.ndarray, path: Path) -> np.ndarray:
    """By (cell, shape). Beads that leave the band or a document are IMPOSSIBLE."""
    beads = path[path.paired]
    src_start, src_stop, tgt_start, tgt_stop = beads.spans.T
    documents = [np.repeat(np.arange(len(corners) - 1), np.diff(corners[:, side])) for side in (0, 1)]
    bins, density = _fit_lengths(src, tgt, beads, documents[0])
    openings = _EDGE_WEIGHT * edge_association(
        src.openings[src_start], tgt.openings[tgt_start], beads.confidence
    )
    endings = _EDGE_WEIGHT * edge_association(
        src.endings[src_stop - 1], tgt.endings[tgt_stop - 1], beads.confidence
    )
    sides = []
    for which, (side, by_partner) in enumerate(((src, density.T), (tgt, density))):
        chance = np.stack([chance_density(by_partner, of_size[1:]) / 2 for of_size in bins[which].T])
        joins = _join_scores(side, beads.spans[:, 2 * which : 2 * which + 2])
        sides.append(_SideTables(bins[which], chance, joins, documents[which], side.openings, side.endings))
    scores = np.full((band.cells, len(SHAPES)), IMPOSSIBLE, np.float32)
    _score_beads(band, sides[0], sides[1], (_shape_priors(beads), density, openings, endings), scores)
    return scores


def _fit_lengths(
    src: Side, tgt: Side, beads: Path, documents: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each side's length bins by (node, size), and the log density of a pair of bins."""
    bins = [length_bins(span_sums(side.lengths)) for side in (src, tgt)]
    src_spans, tgt_spans = ((beads.spans[:, 2 * side + 1], beads.sizes[:, side]) for side in (0, 1))
    # Translators differ in wordiness, so each document's source is scaled to the common ratio.
    steps, owners = bins[1][tgt_spans] - bins[0][src_spans], documents[beads.spans[:, 0]]
    excess = np.clip(steps - np.median(steps), -16, 16) if len(steps) else steps
    excess = np.bincount(owners, excess, documents[-1] + 1) / (
        np.bincount(owners, None, documents[-1] + 1) + 10
    )
    bins[0][1:] = np.clip(bins[0][1:] + np.rint(excess[documents, None]), 0, BINS - 1)
    pairs = bins[0][src_spans], bins[1][tgt_spans]
    lengths = LengthModel.guess(*pairs).refit(*pairs, np.ones(len(steps)))
    return bins, LengthModel(lengths.shift, lengths.spread * _LOOSENING).log_density()


def gap_scores(side: Side, which: int, path: Path) -> Gaps:
    """For the source (0) or the target (1): how often gaps open and go on, and on what kind of line."""
    alone = ~path.paired & (path.sizes[:, which] > 0)
    weights = path.confidence * alone
    goes_on = (weights[1:] * alone[:-1]).sum()
    opening = (weights.sum() - goes_on + 0.02 * _PRIOR_BEADS) / (path.paired.sum() + _PRIOR_BEADS)
    extending = np.clip((goes_on + 2) / (weights.sum() + 4), 0.2, _MOST_EXTENDING)
    is_alone = np.zeros(len(side))
    is_alone[path.spans[alone, 2 * which]] = weights[alone]
    by_kind = _log_odds(side.endings * 4 + np.searchsorted([1, 12, 30], side.lengths, "right"), is_alone)
    by_kind = np.minimum(by_kind, -np.log(extending))  # no line is better off alone than at chance
    return Gaps(np.log(min(opening, _MOST_OPENING) * (1 - extending)) + by_kind, np.log(extending) + by_kind)


def _shape_priors(beads: Path) -> np.ndarray:
    seen = np.bincount(shape_numbers(beads.spans), minlength=len(SHAPES))
    # Sentences merge at a rate of their own on each side, which says how often the rare shapes come.
    rates = ((beads.sizes - 1).sum(axis=0) + 0.1 * _PRIOR_BEADS) / (beads.sizes.sum(axis=0) + _PRIOR_BEADS)
    expected = (rates ** (SHAPES - 1)).prod(axis=1)
    counts = seen + (_PRIOR_BEADS + 0.3 * seen.sum()) * expected / expected.sum()
    return np.log(counts / counts.sum())


def _log_odds(kinds: np.ndarray, events: np.ndarray) -> np.ndarray:
    """For each item: how its kind changes the odds of the event."""
    rate = (events.sum() + 0.5) / (len(events) + 1)
    hits, count = np.bincount(kinds, events), np.bincount(kinds)
    prior = 2 / rate  # as many items as would show two events
    return np.log((hits + prior * rate) / (count - hits + prior * (1 - rate)) * (1 - rate) / rate)[kinds]


def _join_scores(side: Side, spans: np.ndarray) -> np.ndarray:
    """By (node, size): a line that ends in a comma, say, is likelier to share a bead with the next."""
    joined = np.zeros(len(side) + 1)
    np.add.at(joined, spans[:, 0], 1)
    np.add.at(joined, spans[:, 1] - 1, -1)
    kinds = side.endings * EDGE_CLASSES + np.roll(side.openings, -1)
    sums = span_sums(_log_odds(kinds, np.cumsum(joined)[:-1]))
    # Blank lines, page numbers and specks from a scanner cost a bead nothing, but belong to none.
    debris = span_sums(3.0 * (side.letters < 3) + 5.0 * (side.lengths == 0))
    debris[:, :2] = 0
    return sums - sums[:, 1:2] - debris


@kernel
def _score_beads(
    band: Band, src: _SideTables, tgt: _SideTables, tables: tuple[np.ndarray, ...], scores: np.ndarray
) -> None:
    (low, high, origin), (priors, density, openings, endings) = band, tables
    src_bins, src_chance, src_joins, src_documents, src_openings, src_endings = src
    tgt_bins, tgt_chance, tgt_joins, tgt_documents, tgt_openings, tgt_endings = tgt
    for i in range(1, len(low)):
        for j in range(max(low[i], 1), high[i]):
            document, ending = src_documents[i - 1], endings[src_endings[i - 1], tgt_endings[j - 1]]
            if tgt_documents[j - 1] != document:
                continue
            for shape in range(len(SHAPES)):
                a, b = SHAPES[shape, 0], SHAPES[shape, 1]
                if a > i or not low[i - a] <= j - b < high[i - a]:
                    continue
                if src_documents[i - a] == document and tgt_documents[j - b] == document:
                    src_bin, tgt_bin = src_bins[i, a], tgt_bins[j, b]
                    score = density[src_bin, tgt_bin] - src_chance[a, tgt_bin] - tgt_chance[b, src_bin]
                    score += ending + openings[src_openings[i - a], tgt_openings[j - b]]
                    scores[origin[i] + j, shape] = score + priors[shape] + src_joins[i, a] + tgt_joins[j, b]
