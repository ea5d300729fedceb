"""Whether a sentence is in the language of the rest of its side, with no model of any language.

Words are counted by their first and by their last letters. A sentence in another language is made
of rare ones, unless that language is itself common in the corpus. So the sentences are first split
into two clusters, as far apart as can be, and the counts of the larger one stand for the language.
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.features.characters import DIGIT, PUNCTUATION, UNSPACED
from lingo_dm.alignment.features.word_ids import Side
from lingo_dm.alignment.scoring.words import REPEATED, Outcomes
from lingo_dm.core.arrays import kernel

_BUCKETS = 1 << 15  # for suffixes, of which a language has a few thousand
_FITTED_ROWS = 4000  # show a language's common beginnings and endings; more would only cost time
_ROUNDS = 5  # of moving each sentence to the cluster that it fits better
_PRIOR_ROWS = 20  # a smaller cluster than this can lie far off by chance
_OTHER_SCRIPT = 0.05  # of the rows; fewer stand out by their rare words alone
_UNSEEN = 0.3  # the count that a word gets for nothing


class Clusters(NamedTuple):
    """The counts of beginnings, and then of endings, in the larger and the smaller cluster of sentences."""

    main: np.ndarray
    odd: np.ndarray

    @classmethod
    def of_letters(cls, side: Side) -> Clusters:
        return cls(*_two_clusters(side, _units(side), _is_lettered(side), len(side)))

    def contrast(self, side: Side, telling: np.ndarray | None = None) -> np.ndarray:
        """By sentence: below 0 if it belongs to the smaller cluster."""
        table, counted = _contrast(*self), _is_lettered(side) if telling is None else telling
        return np.mean([_by_sentence(side, table, units, counted) for units in _units(side)], axis=0)

    def overlap(self) -> float:
        """Of the two clusters' endings, from 0 to 1 (Bhattacharyya's coefficient)."""
        main, odd = (counts[-_BUCKETS:] / max(counts[-_BUCKETS:].sum(), 1) for counts in self)
        return float(np.sqrt(main * odd).sum())


def language_features(words: Outcomes, other: Side, sampled: int) -> list[np.ndarray]:
    """The first `sampled` rows are learnt from. Words that a pair repeats, such as names, say nothing."""
    side, sampled = words.side, min(sampled, _FITTED_ROWS)
    lettered = _is_lettered(side)
    telling = lettered & (words.outcomes != REPEATED)
    all_units = _units(side)
    clusters = Clusters(*_two_clusters(side, all_units, telling, sampled))
    features, log_counts = [], _log_counts(clusters.main)
    for units in all_units:
        usual = _by_sentence(side, log_counts, units, telling, centre=True)
        features.append(usual - np.quantile(usual[:sampled], 0.6))
    contrast = clusters.contrast(side, telling)
    # Two languages lie far apart, and two topics close together.
    in_odd = contrast[:sampled][contrast[:sampled] < 0]
    separation = -in_odd.sum() / (len(in_odd) + _PRIOR_ROWS)
    features += [
        np.minimum(contrast, 0),
        (contrast < 0) * separation,
        np.arcsinh(contrast - np.median(contrast[:sampled])),
    ]
    # Text that was left untranslated is made of the other side's words, repeated in its pair or not.
    ours = _by_sentence(side, _contrast(side.word_counts, other.word_counts), side.words, lettered)
    return [*features, ours, ours - np.median(ours[:sampled])]


def _is_lettered(side: Side) -> np.ndarray:
    return (side.kinds != DIGIT) & (side.kinds != PUNCTUATION)


def _units(side: Side) -> tuple[np.ndarray, np.ndarray]:
    """The beginning and the ending of each word, as positions in one table of counts."""
    return side.words, side.vocabulary_size + side.suffixes % _BUCKETS


def _by_sentence(
    side: Side, table: np.ndarray, units: np.ndarray, counted: np.ndarray, centre: bool = False
) -> np.ndarray:
    sums, sizes = totals = np.empty((2, len(side)), np.float32)
    _sum_by_sentence(side.starts, table, units, counted, totals)
    return (sums - centre * sizes * sums.sum() / (sizes.sum() + 1)) / (sizes + 1)


@kernel
def _sum_by_sentence(
    starts: np.ndarray, table: np.ndarray, units: np.ndarray, counted: np.ndarray, totals: np.ndarray
) -> None:
    """The sum of the counted units' values in the table, and their number."""
    for row in range(len(starts) - 1):
        total, size = np.float32(0), 0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += table[units[at]] * np.float32(counted[at])
            size += counted[at]
        totals[0, row], totals[1, row] = total, size


def _two_clusters(
    side: Side, all_units: tuple[np.ndarray, ...], telling: np.ndarray, sampled: int
) -> tuple[np.ndarray, np.ndarray]:
    """The counts of each unit in the larger cluster of sentences, and in the smaller."""
    chosen = np.flatnonzero(telling[: side.starts[sampled]])
    sentences = np.repeat(np.arange(sampled), np.diff(side.starts[: sampled + 1]))[chosen]
    rows, units = np.tile(sentences, 2), np.concatenate([each[chosen] for each in all_units], dtype=np.intp)
    sizes = np.bincount(rows, minlength=sampled) + 2
    counts = np.bincount(units, minlength=side.vocabulary_size + _BUCKETS)
    values = _log_counts(counts)[units]
    usual = np.bincount(rows, values - values.sum() / (len(values) + 1), sampled) / sizes
    # Beside the letter triples of a script without spaces, another language's words are not rare.
    unspaced = np.bincount(sentences, side.kinds[chosen] == UNSPACED, sampled) > 0
    is_odd = ~unspaced if 0.5 < unspaced.mean() < 1 - _OTHER_SCRIPT else usual < np.quantile(usual, 0.25)
    # Units that occur once have no contrast, so they share the last place of a shorter table.
    common = np.flatnonzero(counts > 1)
    position = np.full(len(counts), len(common))
    position[common] = np.arange(len(common))
    positions = position[units]
    totals = np.bincount(positions, minlength=len(common) + 1)
    for _ in range(_ROUNDS - 1):
        in_odd = np.bincount(positions, _smaller(is_odd)[rows], len(totals))
        contrast = np.append(_contrast(totals - in_odd, in_odd)[:-1], 0)
        is_odd = np.bincount(rows, contrast[positions], sampled) < 0
    odd = np.bincount(units[_smaller(is_odd)[rows]], minlength=len(counts))
    return counts - odd, odd


def _smaller(cluster: np.ndarray) -> np.ndarray:
    return cluster if cluster.mean() <= 0.5 else ~cluster


def _log_counts(counts: np.ndarray) -> np.ndarray:
    """One occurrence is left out, as it may be the very one that is scored."""
    return np.log(np.maximum(counts - 1, 0).astype(np.float32) + np.float32(_UNSEEN))


def _contrast(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The log ratio of each unit's shares in two sets of counts, and 0 for one that is rare in both."""
    share = np.float32((first.sum() + 1) / (first.sum() + second.sum() + 2))
    first, second = (np.maximum(counts - 1, 0).astype(np.float32) for counts in (first, second))
    return np.log((first / share + 2) / (second / (1 - share) + 2))
