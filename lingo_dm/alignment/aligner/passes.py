"""The passes of sentence alignment: find a rough path, then learn from it and search again."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lingo_dm.alignment.aligner.band import Band
from lingo_dm.alignment.aligner.evidence import Evidence
from lingo_dm.alignment.aligner.first_pass import rough_path
from lingo_dm.alignment.aligner.relatedness import chance_related
from lingo_dm.alignment.aligner.search import IMPOSSIBLE, Gaps, Path, best_path, posteriors
from lingo_dm.alignment.aligner.shape_evidence import gap_scores, shape_scores
from lingo_dm.alignment.aligner.word_evidence import WordEvidence
from lingo_dm.alignment.features.word_ids import Side

_MARGINS = (4, 2, 1, 1, 1, 1, 1)  # of the band around the last path, pass by pass
_SETTLED = 0.02  # the share of beads that may still change in the last pass over a long text
_LONG = 5000  # sentences; a shorter text is cheap, and its lexicon needs more passes
# A bead is scored carefully if it has this posterior under quick scores, flattened by this scale.
_SHORTLISTED, _SHORTLIST_SCALE = 0.005, 0.5
# The kinds of evidence overlap, and at full strength would make the posteriors too sure.
_SCORE_SCALE = 0.7


def align_sides(src: Side, tgt: Side, corners: np.ndarray, evidence: Sequence[Evidence]) -> list[Path]:
    """A path for each document. `corners` are the (source, target) positions at which they meet."""
    path = _search(src, tgt, corners, evidence)
    by_src = np.searchsorted(corners[:, 0], path.spans[:, 0], "right")
    by_tgt = np.searchsorted(corners[:, 1], path.spans[:, 2], "right")
    owners = np.where(path.sizes[:, 0] > 0, by_src, by_tgt) - 1
    first, last = (np.repeat(corners[owners + step], 2, axis=1) for step in (0, 1))
    path = Path(np.clip(path.spans, first, last) - first, path.confidence)[np.argsort(owners, kind="stable")]
    cuts = np.searchsorted(np.sort(owners), np.arange(len(corners)))
    return [path[start:stop] for start, stop in pairwise(cuts)]


def _search(src: Side, tgt: Side, corners: np.ndarray, evidence: Sequence[Evidence]) -> Path:
    if not len(src) or not len(tgt):
        count = len(src) + len(tgt)
        return Path.through(np.outer(np.arange(count + 1), [len(src) > 0, len(tgt) > 0]), np.ones(count))
    path = _refine(src, tgt, corners, evidence, rough_path(src, tgt, corners))
    if evidence and _is_patchy(path):
        # The first pass may have missed a long gap. A lexicon of the sound passages lets it see more.
        words = WordEvidence(src, tgt)
        words.learn(path)
        words.learn(path)
        again = _refine(src, tgt, corners, evidence, rough_path(words.glossed_source(), tgt, corners))
        path = max(path, again, key=lambda each: each.confidence[each.paired].sum())
    return path


def _is_patchy(path: Path) -> bool:
    """Whether some passages look unrelated, or are riddled with gaps, while others are sound."""
    if not path.paired.any():
        return False
    unrelated = np.mean(path.confidence[path.paired] < 0.1)
    gaps = np.count_nonzero(path.paired[:-1] & ~path.paired[1:])
    return bool(unrelated < 0.9 and (unrelated > 0.02 or gaps > 0.04 * path.paired.sum()))


def _refine(src: Side, tgt: Side, corners: np.ndarray, evidence: Sequence[Evidence], path: Path) -> Path:
    """Search around the first path, which is too rough to learn words from, then around each better path."""
    for number, margin in enumerate(_MARGINS):
        previous, band = path, Band.around(_anchors(path, 2 if number else 8), corners, margin)
        by_shape = shape_scores(band, src, tgt, corners, previous)
        gaps, scores = (gap_scores(src, 0, previous), gap_scores(tgt, 1, previous)), by_shape.copy()
        for kind in evidence:
            if number:
                kind.learn(previous)
            kind.add_to(scores, band)
        if number and evidence:
            _rescore_shortlist(band, scores, gaps, by_shape, evidence)
        path = best_path(band, scores, gaps, _SCORE_SCALE if number and evidence else 1.0)
        nodes = [each.spans[:, 1] * (len(tgt) + 1) + each.spans[:, 3] for each in (path, previous)]
        if number > 1 and np.isin(*nodes).mean() >= 1 - _SETTLED * min(len(src) / _LONG, 1):
            break
    if evidence and path.paired.any():
        path.confidence[path.paired] *= chance_related(
            path, by_shape[band.locate(path.spans[path.paired])], evidence
        )
    return path


def _rescore_shortlist(
    band: Band,
    scores: np.ndarray,
    gaps: tuple[Gaps, Gaps],
    by_shape: np.ndarray,
    evidence: Sequence[Evidence],
) -> None:
    """Replace the quick scores by careful ones for the beads that stand a chance, and rule out the rest."""
    posteriors(band, scores, gaps, _SHORTLIST_SCALE)
    cells, shapes = np.nonzero(scores > _SHORTLISTED)
    spans = band.spans(cells, shapes)
    scores[:] = IMPOSSIBLE
    scores[cells, shapes] = by_shape[cells, shapes] + sum(kind.score(spans) for kind in evidence)


def _anchors(path: Path, reach: int) -> np.ndarray:
    """The nodes with `reach` likely pairs on either side. One pair alone may be a fluke."""
    doubts = np.concatenate([[0], np.cumsum(~path.paired | (path.confidence < 0.5))])
    steady = np.flatnonzero(doubts[2 * reach :] == doubts[: max(len(doubts) - 2 * reach, 0)])
    return path.spans[steady + reach][:, ::2]
