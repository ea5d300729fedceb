"""The passes of sentence alignment: sketch a path, then learn from it and search again."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from lingo_dm.alignment.band import Band
from lingo_dm.alignment.form import form_scores, gap_scores
from lingo_dm.alignment.search import Path, best_path
from lingo_dm.alignment.sketch import sketch_path
from lingo_dm.alignment.words import Side

MARGINS = (4, 2, 1, 1)  # of the band around the last path, pass by pass


class Evidence(Protocol):
    """Something beyond form that speaks for or against beads."""

    def learn(self, path: Path) -> None: ...

    def add_to(self, scores: np.ndarray, band: Band) -> None: ...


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
    path, lengths = sketch_path(src, tgt, corners)
    for number, margin in enumerate(MARGINS):
        band = Band.around(_anchors(path, 2 if number else 8), corners, margin)
        scores = form_scores(band, src, tgt, corners, path, lengths)
        for kind in evidence:
            if number:  # the sketch is too rough to learn words from
                kind.learn(path)
            kind.add_to(scores, band)
        path = best_path(band, scores, gap_scores(src, 0, path), gap_scores(tgt, 1, path))
    return path


def _anchors(path: Path, reach: int) -> np.ndarray:
    """The nodes with `reach` likely pairs on either hand. One pair alone may be a fluke."""
    doubts = np.concatenate([[0], np.cumsum(~path.paired | (path.confidence < 0.5))])
    calm = np.flatnonzero(doubts[2 * reach :] == doubts[: max(len(doubts) - 2 * reach, 0)])
    return path.spans[calm + reach][:, ::2]
