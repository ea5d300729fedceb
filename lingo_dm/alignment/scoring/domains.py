"""Two kinds of text in one corpus, such as captions and a manual.

Scored together, the smaller kind would pass for another language, or the harder one for noise. A wrong
language shows on one side, while a domain shows on both.
"""

import numpy as np

from lingo_dm.alignment.features.sampling import spread_out
from lingo_dm.alignment.features.statistics import correlation
from lingo_dm.alignment.features.word_ids import Map, Side
from lingo_dm.alignment.scoring.language import Clusters

_SAMPLE = 1000  # rows
_FEWEST = 100  # rows of the sample; a smaller domain loses little, and has too little to learn from
_AGREEMENT = 0.85  # correlation of the two sides; the topics of a crawl reach 0.8
_SAME_LANGUAGE = 0.5  # overlap of endings: above 0.55 for two domains, and 0.4 for French and Spanish
_FEWEST_LETTERS = 16  # in the median sentence, about three words; in shorter text lengths say little


def split_domains(src: Side, tgt: Side, each_side: Map) -> list[np.ndarray]:
    """The rows of each of two domains, or else all rows."""
    sample, whole = spread_out(len(src), _SAMPLE), [np.arange(len(src))]
    if len(sample) < 2 * _FEWEST:
        return whole
    sides = src.take(sample), tgt.take(sample)
    clusters = list(each_side(Clusters.of_letters, sides))
    first, second = (own.contrast(side) for own, side in zip(clusters, sides, strict=True))
    agreement, groups = correlation(first, second), (first < 0, first >= 0)
    if abs(agreement) < _AGREEMENT or min(group.sum() for group in groups) < _FEWEST:
        return whole
    # A list of names has the endings of no language.
    has_list = any(is_terse(sides[0].lengths[group]) for group in groups)
    if not has_list and min(own.overlap() for own in clusters) < _SAME_LANGUAGE:
        return whole
    odd = clusters[0].contrast(src) + np.sign(agreement) * clusters[1].contrast(tgt) < 0
    return [np.flatnonzero(~odd), np.flatnonzero(odd)]


def is_terse(lengths: np.ndarray) -> bool:
    return bool(np.median(lengths) < _FEWEST_LETTERS)
