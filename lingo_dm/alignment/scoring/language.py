"""Whether a sentence is in the language of the rest of its side, with no model of any language.

Words are counted by their first and by their last letters. A sentence in another language is made
of rare ones, unless that language is itself common in the corpus. So the sentences are first split
into two clusters, as far apart as can be, and the counts of the larger one stand for the language.
"""

import numpy as np

from lingo_dm.alignment.features.word_ids import Side
from lingo_dm.alignment.scoring.words import NAME, REPEATED, WORD, Outcomes

_BUCKETS = 1 << 15  # for suffixes, of which a language has a few thousand
_FITTED_ROWS = 4000
_ROUNDS = 3
_UNSEEN = 0.3  # the count that a word gets for nothing


def language_features(words: Outcomes, other: Side, fitted: np.ndarray) -> list[np.ndarray]:
    """`fitted` are the rows to learn from. Words that both sides share, such as names, say nothing."""
    side = words.side
    lettered = (words.types == WORD) | (words.types == NAME)
    own = np.flatnonzero(lettered & (words.outcomes != REPEATED))
    rows, sizes = side.sentences[own], np.bincount(side.sentences[own], minlength=len(side))
    units = (
        side.words[own].astype(np.intp),
        side.vocabulary_size + (side.suffixes[own] % _BUCKETS).astype(np.intp),
    )
    fitted = fitted[:_FITTED_ROWS]
    is_fitted = np.zeros(len(side), bool)
    is_fitted[fitted] = True
    in_sample = is_fitted[rows]
    sample_rows, sample_units = (
        np.tile(rows[in_sample], 2),
        np.concatenate([unit[in_sample] for unit in units]),
    )
    size = side.vocabulary_size + _BUCKETS

    def in_sample_mean(table: np.ndarray) -> np.ndarray:
        return np.bincount(sample_rows, table[sample_units], len(side)) / (2 * sizes + 2)

    counts = np.bincount(sample_units, minlength=size)
    main = _log_shares(counts)
    usual = in_sample_mean(main - _mean(main[sample_units]))
    is_odd = usual < np.quantile(usual[fitted], 0.25)
    for _ in range(_ROUNDS):
        if is_odd[fitted].mean() > 0.5:
            is_odd = ~is_odd
        odd_counts = np.bincount(sample_units[is_odd[sample_rows]], minlength=size)
        main = _log_shares(counts - odd_counts)
        contrast = _contrast(counts - odd_counts, odd_counts)
        is_odd = in_sample_mean(contrast) < -0.2

    features = []
    for unit in units:
        values = main[unit]
        usual = np.bincount(rows, values - _mean(values), len(side)) / (sizes + 1)
        features.append(usual - np.quantile(usual[fitted], 0.6))
    features.append(np.bincount(rows, contrast[units[0]] + contrast[units[1]], len(side)) / (2 * sizes + 2))
    # Text that was left untranslated is made of the other side's words, shared with its pair or not.
    theirs = _contrast(side.word_counts, other.word_counts)[side.words] * lettered
    all_sizes = np.bincount(side.sentences, lettered, len(side))
    features.append(np.bincount(side.sentences, theirs, len(side)) / (all_sizes + 1))
    features.append(features[-1] - np.median(features[-1]))
    return features


def _mean(values: np.ndarray) -> float:
    return float(values.sum()) / max(len(values), 1)


def _log_shares(counts: np.ndarray) -> np.ndarray:
    """Up to a constant. One occurrence is left out, as it may be the very one that is scored."""
    return np.log(np.maximum(counts - 1, 0).astype(np.float32) + np.float32(_UNSEEN))


def _contrast(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The log ratio of each unit's shares in two sets of counts, and 0 for one that is rare in both."""
    share = np.float32((first.sum() + 1) / (first.sum() + second.sum() + 2))
    first, second = (np.maximum(counts - 1, 0).astype(np.float32) for counts in (first, second))
    return np.log((first / share + 2) / (second / (1 - share) + 2))
