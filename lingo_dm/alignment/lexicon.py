"""A word-translation model learnt from the corpus itself: IBM Model 1, as in Moore (2002).

A model that is scored on the pairs it was learnt from would confirm any pairing of rare words.
So each count loses its largest single contribution: no pair can vouch for itself.

Both loops go word by word of the given side, so a dense row stands in for a table of word pairs.
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.words import Side
from lingo_dm.arrays import kernel

SMOOTHING = 2.0  # sightings that a word's own counts must outweigh
SAME_SPELLING = 2.0  # sightings credited to a word that is spelt alike on both sides
LEAST_PROBABILITY = 0.003
LEAST_UNEXPLAINED = 0.2
ROUNDS = 2
_MOST_WORD_PAIRS = 30_000_000


class Lexicon(NamedTuple):
    """For each given word, the words that it makes likelier on the other side.

    Given a sentence, a word is likelier than usual by a factor: the mean of its `ratios` over the
    given words, plus its `unexplained` share. Over unrelated sentences that averages 1.
    """

    starts: np.ndarray
    words: np.ndarray
    ratios: np.ndarray  # p(word | given word) / p(word)
    unexplained: np.ndarray


class _Pairs(NamedTuple):
    """Pairs of spans: where each given word is sighted, and the words of each pair's other side."""

    first_sighting: np.ndarray
    sighting_pairs: np.ndarray
    sighting_places: np.ndarray
    first_partner: np.ndarray
    partners: np.ndarray
    partner_places: np.ndarray
    shares: np.ndarray  # by pair: one over its number of given words

    @classmethod
    def of(cls, given: Side, other: Side, spans: np.ndarray) -> "_Pairs":
        starts, words, places = _unroll(given, spans[:, :2])
        order = np.sort(words.astype(np.int64) << 32 | np.arange(len(words))) & 0xFFFFFFFF
        sizes = np.diff(starts)
        pairs = np.repeat(np.arange(len(spans), dtype=np.uint32), sizes)
        first = _starts(np.bincount(words, minlength=given.vocabulary_size))
        shares = (1 / np.maximum(sizes, 1)).astype(np.float32)
        return cls(first, pairs[order], places[order], *_unroll(other, spans[:, 2:]), shares)

    def factors(self, lexicon: Lexicon) -> np.ndarray:
        """By partner: how much likelier the given side makes it."""
        factors = lexicon.unexplained[self.partners]
        _sum_claims(*lexicon[:3], *self, np.zeros_like(lexicon.unexplained), factors)
        return factors


def word_scores(lexicon: Lexicon, given: Side, other: Side, spans: np.ndarray) -> np.ndarray:
    """By pair of spans: the log likelihood ratio of the other side's words."""
    pairs = _Pairs.of(given, other, spans)
    return np.diff(_starts(np.log(pairs.factors(lexicon), dtype=np.float64))[pairs.first_partner])


def learn_lexicon(
    given: Side, other: Side, spans: np.ndarray, weights: np.ndarray, start: Lexicon | None = None
) -> Lexicon:
    """Learn from `spans`: rows of (given start, given stop, other start, other stop), in sentences.

    With no spans, the result knows only that words spelt alike go together.
    """
    word_pairs = (np.diff(given.starts[spans[:, :2]]) * np.diff(other.starts[spans[:, 2:]]))[:, 0]
    kept = np.flatnonzero(word_pairs)[:: int(word_pairs.sum()) // _MOST_WORD_PAIRS + 1]
    pairs, size = _Pairs.of(given, other, spans[kept]), given.vocabulary_size
    partner_weights = np.repeat(weights[kept].astype(np.float32) * pairs.shares, np.diff(pairs.first_partner))

    frequency = (np.maximum(other.word_counts, 1) / max(len(other.words), 1)).astype(np.float32)
    given_frequency = given.word_counts / max(len(given.words), 1)
    credit = (SAME_SPELLING * given.likeness(other)).astype(np.float32)
    room = min(int(word_pairs[kept].sum()) // 2 + size, 100 * size)

    nothing = np.zeros(size + 1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32)
    lexicon = start or Lexicon(*nothing, np.ones(size, np.float32))
    for _ in range(ROUNDS):
        starts, words, ratios = (
            np.zeros_like(lexicon.starts),
            np.empty(room, np.uint32),
            np.empty(room, np.float32),
        )
        scratch = np.zeros((size, 6), np.float32), np.zeros(size + 1, np.uint32)
        scale = partner_weights / pairs.factors(lexicon)
        _count_claims(
            *lexicon,
            *pairs[:-1],
            scale,
            credit,
            frequency,
            *scratch,
            starts,
            words,
            ratios,
            SMOOTHING,
            LEAST_PROBABILITY,
        )
        words, ratios = words[: starts[-1]].copy(), ratios[: starts[-1]].copy()
        explained = np.bincount(words, ratios * np.repeat(given_frequency, np.diff(starts)), size)
        ratios *= np.minimum((1 - LEAST_UNEXPLAINED) / explained[words], 1)
        lexicon = Lexicon(
            starts, words, ratios, np.maximum(1 - explained, LEAST_UNEXPLAINED).astype(np.float32)
        )
    return lexicon


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)])


def _unroll(side: Side, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each span starts in a list of their words, that list, and each word's place from 0 to 1."""
    first, last = side.starts[spans].T
    sizes = last - first
    starts = _starts(sizes)
    steps = np.arange(starts[-1]) - np.repeat(starts[:-1], sizes)
    places = (steps + 0.5) / np.repeat(sizes, sizes)
    return starts, side.words[np.repeat(first, sizes) + steps], places.astype(np.float32)


@kernel
def _nearness(place: float, other_place: float) -> float:
    """Word order is roughly kept, so a word claims more of those that stand opposite. About 1 on average."""
    return max(np.float32(0.2), np.float32(1.5) - np.float32(1.6) * abs(place - other_place))  # type: ignore


@kernel
def _sum_claims(
    starts: np.ndarray,
    words: np.ndarray,
    ratios: np.ndarray,
    first_sighting: np.ndarray,
    sighting_pairs: np.ndarray,
    sighting_places: np.ndarray,
    first_partner: np.ndarray,
    partners: np.ndarray,
    partner_places: np.ndarray,
    shares: np.ndarray,
    row: np.ndarray,
    factors: np.ndarray,
) -> None:
    for given in range(len(starts) - 1):
        if starts[given] == starts[given + 1]:
            continue
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry]] = ratios[entry]
        for sighting in range(first_sighting[given], first_sighting[given + 1]):
            pair, place = sighting_pairs[sighting], sighting_places[sighting]
            share = shares[pair]
            for at in range(np.uint64(first_partner[pair]), np.uint64(first_partner[pair + 1])):
                factors[at] += share * _nearness(place, partner_places[at]) * row[partners[at]]
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry]] = 0


# What `_count_claims` keeps of each word of the other side, for one given word at a time.
_RATIO, _COUNT, _LAST_PAIR, _IN_LAST_PAIR, _LARGEST = range(5)


@kernel
def _count_claims(
    starts: np.ndarray,
    words: np.ndarray,
    ratios: np.ndarray,
    unexplained: np.ndarray,
    first_sighting: np.ndarray,
    sighting_pairs: np.ndarray,
    sighting_places: np.ndarray,
    first_partner: np.ndarray,
    partners: np.ndarray,
    partner_places: np.ndarray,
    scale: np.ndarray,
    credit: np.ndarray,
    frequency: np.ndarray,
    row: np.ndarray,
    touched: np.ndarray,
    new_starts: np.ndarray,
    new_words: np.ndarray,
    new_ratios: np.ndarray,
    SMOOTHING: float,
    LEAST_PROBABILITY: float,
) -> None:
    """One round of expectation maximisation, from the old lexicon's arrays into the new one's."""
    kept = 0
    for given in range(len(starts) - 1):
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry], _RATIO] = ratios[entry]
        touched[0], touches = given, 1
        row[given, _COUNT] = credit[given] + 1e-9
        for sighting in range(first_sighting[given], first_sighting[given + 1]):
            pair, place = sighting_pairs[sighting], sighting_places[sighting]
            for at in range(np.uint64(first_partner[pair]), np.uint64(first_partner[pair + 1])):
                word = partners[at]
                claim = (
                    _nearness(place, partner_places[at]) * scale[at] * (row[word, _RATIO] + unexplained[word])
                )
                touched[np.uint64(touches)] = word
                touches += row[word, _COUNT] == 0
                row[word, _COUNT] += claim
                claim += row[word, _IN_LAST_PAIR] * np.float32(row[word, _LAST_PAIR] == np.float32(pair))
                row[word, _LAST_PAIR], row[word, _IN_LAST_PAIR] = pair, claim
                row[word, _LARGEST] = max(row[word, _LARGEST], claim)
        total = SMOOTHING
        for touch in range(touches):
            total += row[touched[touch], _COUNT]
        for touch in range(touches):
            word = touched[touch]
            probability = (row[word, _COUNT] - row[word, _LARGEST]) / total - frequency[word]
            if probability > LEAST_PROBABILITY and kept < len(new_words):
                new_words[kept], new_ratios[kept] = word, probability / frequency[word]
                kept += 1
            row[word, _COUNT] = row[word, _IN_LAST_PAIR] = row[word, _LARGEST] = 0
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry], _RATIO] = 0
        new_starts[given + 1] = kept
