"""What the aligner asks of each kind of evidence."""

from typing import Protocol

import numpy as np

from lingo_dm.alignment.aligner.band import Band
from lingo_dm.alignment.aligner.search import Path


class Evidence(Protocol):
    """Something beyond shape and length that speaks for or against beads, in log likelihood ratios."""

    def learn(self, path: Path) -> None:
        """Adapt to the text, given the last path."""

    def add_to(self, scores: np.ndarray, band: Band) -> None:
        """Add a quick score to every bead in the band."""

    def score(self, spans: np.ndarray) -> np.ndarray:
        """A careful score for each of these beads."""

    def held_out_score(self, beads: Path) -> np.ndarray:
        """The same, by a model that has not learnt from the bead that it scores."""
