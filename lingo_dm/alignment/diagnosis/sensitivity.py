"""What a diagnosis that found no slip could have missed, judged by how clearly the rows fit as they stand."""

import numpy as np

from lingo_dm.alignment.diagnosis.evidence import FEWEST_ROWS, Evidence
from lingo_dm.alignment.diagnosis.offsets import with_noise
from lingo_dm.alignment.diagnosis.row_lexicon import REACH
from lingo_dm.alignment.diagnosis.row_model import ALWAYS_READ, FEW_ROWS
from lingo_dm.alignment.diagnosis.slips import gain_of_lone_slip
from lingo_dm.alignment.features.sampling import spread_out

LEAST_LEAD = 1.0  # nats a row over its neighbours; with less, a slip of 20 rows would not show
_PASSAGE = 100  # rows; the mean lead of fewer is low by chance even in clean sentences
_POWER = 0.9  # the share of slips that are found at the detection limit
_SLACK = 0.7  # nats a row, since the search strays from a slip where rows say little
_LONGEST = 50  # rows of a slip; where that is not enough, the passage is unclear
_PLACES, _PASSAGES_READ = 2000, 16  # at which a slip is imagined, which give the limit to a row or two


def unclear_ranges(lead: np.ndarray, telling: np.ndarray) -> list[range]:
    """Where a slip would not show, as in a word list among sentences, whose lead would hide that."""
    edges = np.linspace(0, len(lead), max(len(lead) // _PASSAGE, 1) + 1).astype(int)
    counts = np.add.reduceat(telling, edges[:-1], dtype=np.int32)
    leads = np.add.reduceat(np.where(telling, lead, 0), edges[:-1])
    unclear = (counts >= FEWEST_ROWS) & (leads < LEAST_LEAD * counts)
    changes = edges[np.diff(unclear, prepend=False, append=False)].tolist()
    return list(map(range, changes[::2], changes[1::2], strict=True))


def detection_limit(evidence: Evidence, unclear: list[range]) -> int:
    """The rows that a slip by one line needs, to be found nine times in ten if it is the only one.

    A slip would put each source beside its neighbour's target, and those scores are known.
    """
    scores, clear = evidence.scores, np.ones(len(evidence.scores), bool)
    for rows in unclear:
        clear[rows.start : rows.stop] = False
    if len(scores) > ALWAYS_READ:  # most rows were judged by length alone, but a slip would get a closer look
        starts = (spread_out(len(scores) // FEW_ROWS, _PASSAGES_READ) * FEW_ROWS).tolist()
        bands = [evidence.model.band(start, start + FEW_ROWS) for start in starts]
        scores = with_noise(np.concatenate(bands), evidence.noise)
        clear = np.concatenate([clear[start : start + FEW_ROWS] for start in starts])
    scores = scores[clear, REACH : REACH + 2]
    places = spread_out(len(scores), _PLACES)[:, None] + np.arange(_LONGEST)
    own, neighbours = scores.take(places, axis=0, mode="wrap").T
    gains = np.cumsum(own - neighbours - _SLACK, axis=0) - own  # the last source is left without a partner
    # There is no place at all if each passage that was read is unclear.
    found = (gains >= gain_of_lone_slip(len(evidence.scores))).sum(axis=1) / max(len(places), 1)
    return int(np.append(found[:-1] >= _POWER, True).argmax()) + 1
