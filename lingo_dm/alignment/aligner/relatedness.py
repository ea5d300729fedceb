"""Whether an aligned passage is a translation at all.

A search finds some path through unrelated texts too, and a lexicon learnt from that path agrees with it.
Here a path must pay for its merges and gaps with evidence that was not learnt from itself.
"""

from collections.abc import Sequence

import numpy as np

from lingo_dm.alignment.aligner.evidence import Evidence
from lingo_dm.alignment.aligner.search import Path
from lingo_dm.core.arrays import kernel

_GAP_COST = 3.0  # nats
_WORTH_BY_CHANCE = 0.7  # nats a bead: what picking the best path earns in unrelated text
_PRIOR_LOG_ODDS, _SURE_LOG_ODDS = 6.0, 5.0
_CHANGE = 1e-4


def chance_related(path: Path, form: np.ndarray, evidence: Sequence[Evidence]) -> np.ndarray:
    """For each paired bead, given with its form score: the probability that its passage is a translation."""
    beads, after_gap = path[path.paired], np.append(False, ~path.paired[:-1])[path.paired]
    worth = form - _GAP_COST * after_gap - _WORTH_BY_CHANCE

    if _smooth(worth).min() < _SURE_LOG_ODDS:  # or else form alone settles it
        worth = worth + sum(kind.held_out_score(beads) for kind in evidence)
    return 0.5 + 0.5 * np.tanh(_smooth(worth) / 2)


def _smooth(worth: np.ndarray) -> np.ndarray:
    """Posterior log odds in a chain of two states, related and not, that seldom changes."""
    worth = np.maximum(worth, -4.0)
    return _carry(worth, _PRIOR_LOG_ODDS) + worth + _carry(worth[::-1].copy(), 0.0)[::-1]


@kernel
def _carry(worth: np.ndarray, log_odds: float) -> np.ndarray:
    carried = np.empty_like(worth)
    for bead in range(len(worth)):
        carried[bead] = log_odds
        odds = np.exp(min(log_odds + worth[bead], 50.0))
        log_odds = np.log((odds + _CHANGE) / (1 + _CHANGE * odds))
    return carried
