"""Whether an aligned passage is a translation at all.

A search finds some path through unrelated texts too, and a lexicon learnt from that path agrees with it.
Here a path must pay for its merges and gaps with evidence that was not learnt from itself.
"""

from collections.abc import Sequence

import numpy as np

from lingo_dm.alignment.aligner.evidence import Evidence
from lingo_dm.alignment.aligner.search import Path
from lingo_dm.core.arrays import kernel

_GAP_COST = 3.0  # nats: about one bead in 20 of a translation follows a gap
_SCORE_BY_CHANCE = 0.7  # nats a bead: what picking the best path earns in unrelated text
_PRIOR_LOG_ODDS = 6.0  # texts that are given for alignment are nearly always translations
_SURE_LOG_ODDS = 5.0  # over 99%, which further evidence would hardly change
_CHANGE = 1e-4  # the chance, at each bead, that a related passage turns unrelated or the reverse


def chance_related(path: Path, by_shape: np.ndarray, evidence: Sequence[Evidence]) -> np.ndarray:
    """For each paired bead, given with its shape score: the probability that its passage is a translation."""
    beads, after_gap = path[path.paired], np.append(False, ~path.paired[:-1])[path.paired]
    scores = by_shape - _GAP_COST * after_gap - _SCORE_BY_CHANCE

    if _smooth(scores).min() < _SURE_LOG_ODDS:  # or else shapes and lengths settle it
        scores = scores + sum(kind.held_out_score(beads) for kind in evidence)
    return 0.5 + 0.5 * np.tanh(_smooth(scores) / 2)


def _smooth(scores: np.ndarray) -> np.ndarray:
    """Posterior log odds in a chain of two states, related and not, that seldom changes."""
    scores = np.maximum(scores, -4.0)
    return _carry(scores, _PRIOR_LOG_ODDS) + scores + _carry(scores[::-1].copy(), 0.0)[::-1]


@kernel
def _carry(scores: np.ndarray, log_odds: float) -> np.ndarray:
    carried = np.empty_like(scores)
    for bead in range(len(scores)):
        carried[bead] = log_odds
        odds = np.exp(min(log_odds + scores[bead], 50.0))
        log_odds = np.log((odds + _CHANGE) / (1 + _CHANGE * odds))
    return carried
