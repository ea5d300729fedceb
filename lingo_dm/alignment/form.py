"""What the form of a bead says for it: its shape, its lengths, and the punctuation at its edges.

All of it is learnt from the previous path, so that it fits the text's own habits.
"""

import numpy as np

from lingo_dm.alignment.band import SHAPES, WIDEST, Band, span_sums
from lingo_dm.alignment.lengths import BINS, LengthModel, chance_density, length_bins
from lingo_dm.alignment.search import IMPOSSIBLE, Gaps, Path
from lingo_dm.alignment.words import EDGE_CLASSES, Side
from lingo_dm.arrays import kernel

LENGTH_WEIGHT = 1.0
EDGE_WEIGHT = 0.7
JOIN_WEIGHT = 1.0
GAP_WEIGHT = 1.0
SHAPE_WEIGHT = 1.0
NORM = 1.0
PRIOR_BEADS = 30
EDGE_SMOOTH = 3
GAP_BIAS = 0.0
MERGE_BIAS = 0.0
SPREAD = 1.0
EXT = 0.4


def form_scores(
    band: Band, src: Side, tgt: Side, corners: np.ndarray, path: Path, lengths: LengthModel
) -> np.ndarray:
    """By (cell, shape). Beads that leave the band or a document are IMPOSSIBLE."""
    beads = path[path.paired]
    src_bins, tgt_bins = (length_bins(span_sums(side.lengths)) for side in (src, tgt))
    (src_size, tgt_size), (src_start, src_stop, tgt_start, tgt_stop) = beads.sizes.T, beads.spans.T
    lengths = lengths.refit(
        src_bins[src_stop, src_size], tgt_bins[tgt_stop, tgt_size], np.ones(len(src_stop))
    )
    density = LengthModel(lengths.shift, lengths.spread * SPREAD).log_density()
    # By (size of a span, bin of its partner): how well a span of that size would fit by chance.
    src_chance = np.stack([chance_density(density.T, bins[1:]) for bins in src_bins.T])
    tgt_chance = np.stack([chance_density(density, bins[1:]) for bins in tgt_bins.T])
    priors = _shape_priors(beads)
    for shape, (a, b) in enumerate(SHAPES):
        shares = np.bincount(src_bins[1:, a], minlength=BINS) / len(src)
        shifted = np.clip(np.arange(BINS) + round(lengths.shift * 32), 0, BINS - 1)
        priors[shape] -= NORM * np.log((shares * np.exp((tgt_chance[b] - src_chance[a][shifted]) / 2)).sum())

    openings = _association(src.openings[src_start], tgt.openings[tgt_start], beads.confidence)
    endings = _association(src.endings[src_stop - 1], tgt.endings[tgt_stop - 1], beads.confidence)
    scores = np.full((band.cells, len(SHAPES)), IMPOSSIBLE, np.float32)
    _score(
        *band, SHAPES, priors, LENGTH_WEIGHT * density, openings, endings,
        src_bins, LENGTH_WEIGHT / 2 * src_chance, _join_scores(src, beads.spans[:, :2], beads.confidence),
        _documents(corners[:, 0]), src.openings, src.endings,
        tgt_bins, LENGTH_WEIGHT / 2 * tgt_chance, _join_scores(tgt, beads.spans[:, 2:], beads.confidence),
        _documents(corners[:, 1]), tgt.openings, tgt.endings,
        scores,
    )  # fmt: skip
    return scores


def gap_scores(side: Side, which: int, path: Path) -> Gaps:
    """For the source (0) or the target (1): how often gaps open and go on, and on what kind of line."""
    alone = ~path.paired & (path.sizes[:, which] > 0)
    weights = path.confidence * alone
    goes_on = (weights[1:] * alone[:-1]).sum()
    opening = (weights.sum() - goes_on + 0.02 * PRIOR_BEADS) / (path.paired.sum() + PRIOR_BEADS)
    extending = np.clip((goes_on + 2) / (weights.sum() + 4), EXT, 0.8)
    is_alone = np.zeros(len(side))
    is_alone[path.spans[alone, 2 * which]] = weights[alone]
    kinds = side.endings * 4 + np.searchsorted([1, 12, 30], side.lengths, "right")
    kind_scores = GAP_WEIGHT * _log_odds(kinds, is_alone)
    opening = np.log(min(opening, 0.1) * (1 - min(extending, 0.5))) + GAP_BIAS
    return Gaps(opening + kind_scores, np.log(extending) + kind_scores)


def _shape_priors(beads: Path) -> np.ndarray:
    usual = 0.1 ** (SHAPES.sum(axis=1) - 2.0) * 2.0 ** np.maximum(SHAPES.sum(axis=1) - 3, 0)
    seen = np.bincount(beads.sizes @ [WIDEST + 1, 1], minlength=(WIDEST + 1) ** 2)[SHAPES @ [WIDEST + 1, 1]]
    # Sentences merge at a rate of their own on each side, which says how often the rare shapes come.
    rates = ((beads.sizes - 1).sum(axis=0) + 0.1 * PRIOR_BEADS) / (beads.sizes.sum(axis=0) + PRIOR_BEADS)
    usual = (rates ** (SHAPES - 1)).prod(axis=1)
    counts = seen + (PRIOR_BEADS + 0.3 * seen.sum()) * usual / usual.sum()
    return SHAPE_WEIGHT * np.log(counts / counts.sum()) + MERGE_BIAS * (SHAPES.sum(axis=1) - 2)


def _association(src: np.ndarray, tgt: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By (source class, target class): how much more often they meet in beads than by chance."""
    seen = np.bincount(src * EDGE_CLASSES + tgt, weights, EDGE_CLASSES**2).reshape(EDGE_CLASSES, -1)
    chance = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / max(seen.sum(), 1)
    return EDGE_WEIGHT * np.log((seen + EDGE_SMOOTH) / (chance + EDGE_SMOOTH))


def _log_odds(kinds: np.ndarray, events: np.ndarray) -> np.ndarray:
    """For each item: how its kind changes the odds of the event."""
    rate = (events.sum() + 0.5) / (len(events) + 1)
    hits, count = np.bincount(kinds, events), np.bincount(kinds)
    prior = 2 / rate  # as many items as would show two events
    return np.log((hits + prior * rate) / (count - hits + prior * (1 - rate)) * (1 - rate) / rate)[kinds]


def _join_scores(side: Side, spans: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """By (node, size): a line that ends in a comma, say, is likelier to share a bead with the next."""
    joined = np.zeros(len(side) + 1)
    np.add.at(joined, spans[:, 0], 1)
    np.add.at(joined, spans[:, 1] - 1, -1)
    kinds = side.endings * EDGE_CLASSES + np.roll(side.openings, -1)
    after = JOIN_WEIGHT * _log_odds(kinds, np.maximum(np.cumsum(joined)[:-1], 0))
    sums = span_sums(after)
    return sums - sums[:, 1:2]


def _documents(corners: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(corners) - 1), np.diff(corners))


@kernel
def _score(
    low: np.ndarray,
    high: np.ndarray,
    origin: np.ndarray,
    shapes: np.ndarray,
    priors: np.ndarray,
    density: np.ndarray,
    openings: np.ndarray,
    endings: np.ndarray,
    src_bins: np.ndarray,
    src_chance: np.ndarray,
    src_joins: np.ndarray,
    src_documents: np.ndarray,
    src_openings: np.ndarray,
    src_endings: np.ndarray,
    tgt_bins: np.ndarray,
    tgt_chance: np.ndarray,
    tgt_joins: np.ndarray,
    tgt_documents: np.ndarray,
    tgt_openings: np.ndarray,
    tgt_endings: np.ndarray,
    scores: np.ndarray,
) -> None:
    for i in range(1, len(low)):
        for j in range(max(low[i], 1), high[i]):
            document, ending = src_documents[i - 1], endings[src_endings[i - 1], tgt_endings[j - 1]]
            if tgt_documents[j - 1] != document:
                continue
            for shape in range(len(shapes)):
                a, b = shapes[shape, 0], shapes[shape, 1]
                if a > i or not low[i - a] <= j - b < high[i - a]:
                    continue
                if src_documents[i - a] == document and tgt_documents[j - b] == document:
                    src_bin, tgt_bin = src_bins[i, a], tgt_bins[j, b]
                    score = density[src_bin, tgt_bin] - src_chance[a, tgt_bin] - tgt_chance[b, src_bin]
                    score += ending + openings[src_openings[i - a], tgt_openings[j - b]]
                    scores[origin[i] + j, shape] = score + priors[shape] + src_joins[i, a] + tgt_joins[j, b]
