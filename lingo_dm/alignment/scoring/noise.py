"""How much of a corpus is no translation, from a sample whose size does not grow with the corpus."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.alignment.features.measures import distinct_pairs, lengths_of, measure_sentences
from lingo_dm.alignment.features.sampling import take
from lingo_dm.alignment.scoring.domains import is_terse
from lingo_dm.alignment.scoring.pairs import THRESHOLD, score_block
from lingo_dm.core.arrays import byte_lengths, number_array
from lingo_dm.core.rows import SIDES

BINS = 20
_SAMPLE_ROWS, _SAMPLE_BYTES = 1000, 200_000  # 1,000 rows give a share to within about 3 points
_FEWEST_ROWS = 50  # distinct ones; with fewer, neither the words nor the lengths can be learnt
_WORST = 10
_LONGEST_SHOWN = 500  # characters


@dataclass(frozen=True)
class NoiseEstimate:
    """Pairs with an empty side, exact copies and repeats are not counted: cleaning has rules for them."""

    share: float | None  # of pairs that are no translation; None if the corpus is too small or too terse
    histogram: list[int]  # of the sample's scores, in 20 equal bins from 0 to 1
    worst: list[dict[str, Any]]  # row, line, score, src and tgt; only pairs that score below a half


def estimate_noise(rows: pa.Table) -> NoiseEstimate:
    """For a ROWS table. The same rows always give the same estimate."""
    chosen, (src, tgt) = _sample(rows)
    scores = score_block(src, tgt, quick=True)
    worst = [
        {
            "row": int(chosen[at]),
            "line": rows["src_line"][chosen[at]].as_py(),
            "score": float(scores[at]),
            "src": src[at].as_py()[:_LONGEST_SHOWN],
            "tgt": tgt[at].as_py()[:_LONGEST_SHOWN],
        }
        for at in np.argsort(scores, kind="stable")[:_WORST]
        if scores[at] < THRESHOLD
    ]
    share = float(1 - scores.mean()) if _can_be_judged(src) and _can_be_judged(tgt) else None
    return NoiseEstimate(share, np.histogram(scores, BINS, (0, 1))[0].tolist(), worst)


def _sample(rows: pa.Table) -> tuple[np.ndarray, list[pa.Array]]:
    """The positions of the sampled rows, in order, and their two sides."""
    rng = np.random.default_rng(0)
    chosen = np.sort(rng.choice(len(rows), min(len(rows), _SAMPLE_ROWS), replace=False))
    src, tgt = (take(rows[side], chosen) for side in SIDES)
    measures = measure_sentences(src), measure_sentences(tgt)
    filled = [lengths_of(side) > 0 for side in measures]
    differing = np.zeros(len(chosen), bool)
    differing[pc.indices_nonzero(pc.not_equal(src, tgt)).to_pylist()] = True
    first, _ = distinct_pairs(*measures)
    kept = rng.permutation(first[(filled[0] & filled[1] & differing)[first]])
    sizes = np.cumsum((byte_lengths(src) + byte_lengths(tgt))[kept])
    kept = np.sort(kept[: max(int(np.searchsorted(sizes, _SAMPLE_BYTES)), 4 * _FEWEST_ROWS)])
    return chosen[kept], [side.take(number_array(kept)) for side in (src, tgt)]


def _can_be_judged(texts: pa.Array) -> bool:
    distinct = texts.unique()
    return len(distinct) >= _FEWEST_ROWS and not is_terse(lengths_of(measure_sentences(distinct)))
