"""A word-translation model learnt from the corpus itself: IBM Model 1, as in Moore (2002).

A model that is scored on the pairs it was learnt from would confirm any pairing of rare words.
So each count loses its largest single contribution: no pair can vouch for itself.

Both loops go word by word of the given side, so a dense row stands in for a table of word pairs.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.features.word_ids import Side
from lingo_dm.core.arrays import kernel

DIRECTION_WEIGHT = 0.45  # of each direction's score in their sum, since they see the same links
_SMOOTHING = 2.0  # occurrences that a word's own counts must outweigh
_SAME_SPELLING = 2.0  # occurrences credited to a word that is spelt alike on both sides
_LEAST_PROBABILITY = 0.003  # rarer translations are pruned: they are mostly chance, and cost time
_LEAST_UNEXPLAINED = 0.2  # bounds what one word with no counterpart can count against a pair
_ROUNDS = 2  # of expectation maximisation in one call; callers reweight the pairs and call again
_ENOUGH_OCCURRENCES = 150  # of a common word; the rest would teach nothing new
_BATCH_WORDS = 50_000  # are scored at once: the loop jumps among them, so they should fit a core's cache
# Word order is roughly kept, so links near the diagonal are likelier, as in fast_align.
# A link's weight falls to _FAR at a distance of _REACH average sentences.
_REACH, _FAR = 0.6, np.float32(0.05)


class Lexicon(NamedTuple):
    """For each given word, the words that it makes likelier on the other side.

    Given a sentence, a word is likelier than usual by a factor: the mean of its `ratios` over the
    given words, plus its `unexplained` share. Over unrelated sentences that averages 1.
    """

    starts: np.ndarray
    words: np.ndarray
    ratios: np.ndarray  # p(word | given word) / p(word)
    unexplained: np.ndarray

    @classmethod
    def by_spelling(cls, given: Side, other: Side) -> Lexicon:
        """Where learning starts: words that are spelt alike go together."""
        size = given.vocabulary_size
        empty = np.zeros(size + 1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32)
        return learn_lexicon(
            cls(*empty, np.ones(size, np.float32)), given, other, np.zeros((0, 4), int), np.zeros(0)
        )


class _Pairs(NamedTuple):
    """Pairs of spans: where each given word occurs, and the words of each pair's other side."""

    first_occurrence: np.ndarray
    occurrence_pairs: np.ndarray
    occurrence_positions: np.ndarray
    first_partner: np.ndarray
    partners: np.ndarray
    partner_positions: np.ndarray
    slopes: np.ndarray  # by pair: how fast nearness falls with the distance between positions
    shares: np.ndarray  # by partner: one over the total nearness of the given words

    @classmethod
    def of(cls, given: Side, other: Side, spans: np.ndarray) -> _Pairs:
        given_bounds, bounds = given.starts[spans[:, :2]], other.starts[spans[:, 2:]]
        sizes, first_partner = np.diff(given_bounds)[:, 0], _starts(np.diff(bounds)[:, 0])
        reach = max(_REACH * len(given.words) / max(len(given), 1), 6)
        pairs = cls(
            np.zeros(given.vocabulary_size + 1, np.int64),
            np.empty(sizes.sum(), np.uint32),
            np.empty(sizes.sum(), np.float32),
            first_partner,
            np.empty(first_partner[-1], np.uint32),
            np.empty(first_partner[-1], np.float32),
            np.maximum(sizes, 1).astype(np.float32) / np.float32(reach),
            np.empty(first_partner[-1], np.float32),
        )
        _list_occurrences(given.words, given_bounds, pairs)
        _list_partners(other.words, bounds, sizes, pairs)
        return pairs

    def factors(self, lexicon: Lexicon) -> np.ndarray:
        """By partner: how much likelier the given side makes it."""
        sums = np.zeros_like(self.shares)
        _sum_links(lexicon, self, np.zeros_like(lexicon.unexplained), sums)
        return lexicon.unexplained[self.partners] + sums * self.shares


def word_scores(lexicon: Lexicon, given: Side, other: Side, spans: np.ndarray) -> np.ndarray:
    """By pair of spans: the log likelihood ratio of the other side's words."""
    return np.concatenate(
        [
            np.diff(_starts(np.log(pairs.factors(lexicon), dtype=np.float64))[pairs.first_partner])
            for pairs in _batches(given, other, spans)
        ]
    )


def word_factors(lexicon: Lexicon, given: Side, other: Side) -> np.ndarray:
    """By word of the other side: how much likelier the given side's sentence of the same row makes it."""
    return np.concatenate([pairs.factors(lexicon) for pairs in _batches(given, other, row_spans(len(given)))])


def row_spans(count: int) -> np.ndarray:
    """The spans that pair each sentence with the one in the same row."""
    return np.arange(count)[:, None] + [0, 1, 0, 1]


def learn_lexicon(
    lexicon: Lexicon, given: Side, other: Side, spans: np.ndarray, weights: np.ndarray
) -> Lexicon:
    """Improve a lexicon on `spans`: rows of (given start, given stop, other start, other stop)."""
    pairs, size = _Pairs.of(given, other, spans), given.vocabulary_size
    shares = np.repeat(weights.astype(np.float32), np.diff(pairs.first_partner)) * pairs.shares
    frequency = (np.maximum(other.word_counts, 1) / max(len(other.words), 1)).astype(np.float32)
    given_frequency = given.word_counts / max(len(given.words), 1)
    credit = (_SAME_SPELLING * given.likeness(other)).astype(np.float32)
    # A word's probabilities sum to 1 at most, which bounds how many of them are kept.
    room = size + int(np.count_nonzero(np.diff(pairs.first_occurrence)) / _LEAST_PROBABILITY)
    for _ in range(_ROUNDS):
        starts = np.zeros_like(lexicon.starts)
        words, ratios = np.empty(room, np.uint32), np.empty(room, np.float32)
        scratch = np.zeros((size, 5), np.float32), np.zeros(size + 1, np.uint32)
        scale = shares / pairs.factors(lexicon)
        _count_links(lexicon, pairs, scale, credit, frequency, scratch, (starts, words, ratios))
        words, ratios = words[: starts[-1]].copy(), ratios[: starts[-1]].copy()
        explained = np.bincount(words, ratios * np.repeat(given_frequency, np.diff(starts)), size)
        ratios *= np.minimum((1 - _LEAST_UNEXPLAINED) / explained[words], 1)
        unexplained = np.maximum(1 - explained, _LEAST_UNEXPLAINED).astype(np.float32)
        lexicon = Lexicon(starts, words, ratios, unexplained)
    return lexicon


def _batches(given: Side, other: Side, spans: np.ndarray) -> Iterator[_Pairs]:
    count = int(np.diff(other.starts[spans[:, 2:]]).sum()) // _BATCH_WORDS + 1
    return (_Pairs.of(given, other, batch) for batch in np.array_split(spans, count))


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)])


@kernel
def _position(step: int, size: int) -> np.float32:
    """Of a word in its span, from 0 to 1."""
    return np.float32(step + 0.5) / np.float32(size)


@kernel
def _list_occurrences(words: np.ndarray, bounds: np.ndarray, pairs: _Pairs) -> None:
    """A counting sort by word. It fills from the end, which leaves each counter at its word's start."""
    first, occurrence_pairs, positions = pairs[:3]
    for pair in range(len(bounds)):
        for at in range(np.uint64(bounds[pair, 0]), np.uint64(bounds[pair, 1])):
            first[words[at]] += 1
    for word in range(1, len(first)):
        first[word] += first[word - 1]
    for pair in range(len(bounds) - 1, -1, -1):
        start, size = bounds[pair, 0], bounds[pair, 1] - bounds[pair, 0]
        for step in range(size - 1, -1, -1):
            word = words[start + step]
            slot = first[word] = first[word] - 1
            occurrence_pairs[slot], positions[slot] = pair, _position(step, size)


@kernel
def _list_partners(words: np.ndarray, bounds: np.ndarray, given_sizes: np.ndarray, pairs: _Pairs) -> None:
    first, partners, positions, slopes, shares = pairs[3:]
    for pair in range(len(bounds)):
        start, size, slope = bounds[pair, 0], bounds[pair, 1] - bounds[pair, 0], slopes[pair]
        for step in range(size):
            at, position = first[pair] + step, _position(step, size)
            partners[at], positions[at] = words[start + step], position
            cut_off = max(1 - position * slope, 0.0) ** 2 + max(1 - (1 - position) * slope, 0.0) ** 2
            shares[at] = slope / (max(given_sizes[pair], 1) * (_FAR * slope + 1 - cut_off / 2))


@kernel
def _nearness(position: np.float32, other_position: np.float32, slope: np.float32) -> np.float32:
    return _FAR + max(np.float32(0), np.float32(1) - slope * abs(position - other_position))


@kernel
def _sum_links(lexicon: Lexicon, pairs: _Pairs, row: np.ndarray, sums: np.ndarray) -> None:
    starts, words, ratios, _ = lexicon
    first_occurrence, occurrence_pairs, occurrence_positions = pairs[:3]
    first_partner, partners, partner_positions, slopes = pairs[3:7]
    for given in range(len(starts) - 1):
        if starts[given] == starts[given + 1] or first_occurrence[given] == first_occurrence[given + 1]:
            continue
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry]] = ratios[entry]
        for occurrence in range(first_occurrence[given], first_occurrence[given + 1]):
            pair, position = occurrence_pairs[occurrence], occurrence_positions[occurrence]
            slope = slopes[pair]
            for at in range(np.uint64(first_partner[pair]), np.uint64(first_partner[pair + 1])):
                sums[at] += _nearness(position, partner_positions[at], slope) * row[partners[at]]
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry]] = 0


# What `_count_links` keeps of each word of the other side, for one given word at a time.
_RATIO, _COUNT, _LAST_PAIR, _IN_LAST_PAIR, _LARGEST = range(5)


@kernel
def _count_links(
    old: Lexicon,
    pairs: _Pairs,
    scale: np.ndarray,
    credit: np.ndarray,
    frequency: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    new: tuple[np.ndarray, ...],
) -> None:
    """One round of expectation maximisation, from the old lexicon's arrays into the new one's."""
    starts, words, ratios, unexplained = old
    first_occurrence, occurrence_pairs, occurrence_positions = pairs[:3]
    first_partner, partners, partner_positions, slopes = pairs[3:7]
    (row, touched), (new_starts, new_words, new_ratios) = scratch, new
    kept = 0
    for given in range(len(starts) - 1):
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry], _RATIO] = ratios[entry]
        touched[0], touches = given, 1
        row[given, _COUNT] = credit[given] + 1e-9
        first, last = first_occurrence[given], first_occurrence[given + 1]
        for occurrence in range(first, last, max((last - first) // _ENOUGH_OCCURRENCES, 1)):
            pair, position = occurrence_pairs[occurrence], occurrence_positions[occurrence]
            for at in range(np.uint64(first_partner[pair]), np.uint64(first_partner[pair + 1])):
                word = partners[at]
                count = (
                    _nearness(position, partner_positions[at], slopes[pair])
                    * scale[at]
                    * (row[word, _RATIO] + unexplained[word])
                )
                touched[np.uint64(touches)] = word
                touches += row[word, _COUNT] == 0
                row[word, _COUNT] += count
                count += row[word, _IN_LAST_PAIR] * np.float32(row[word, _LAST_PAIR] == np.float32(pair))
                row[word, _LAST_PAIR], row[word, _IN_LAST_PAIR] = pair, count
                row[word, _LARGEST] = max(row[word, _LARGEST], count)
        total = _SMOOTHING
        for touch in range(touches):
            total += row[touched[touch], _COUNT]
        for touch in range(touches):
            word = touched[touch]
            probability = (row[word, _COUNT] - row[word, _LARGEST]) / total - frequency[word]
            if probability > _LEAST_PROBABILITY:
                new_words[kept], new_ratios[kept] = word, probability / frequency[word]
                kept += 1
            row[word, _COUNT] = row[word, _IN_LAST_PAIR] = row[word, _LARGEST] = 0
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry], _RATIO] = 0
        new_starts[given + 1] = kept
