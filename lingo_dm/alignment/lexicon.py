"""A word-translation model learnt from the corpus itself: IBM Model 1, as in Moore (2002).

A model that is scored on the pairs it was learnt from would confirm any pairing of rare words.
So each count loses its largest single contribution: no pair can vouch for itself.
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.words import Side
from lingo_dm.arrays import kernel

SMOOTHING = 2.0  # sightings that a word's own counts must outweigh
SAME_SPELLING = 2.0  # sightings credited to a word that is spelt alike on both sides
DIAGONAL = 1.6  # how fast a word's claim fades with its distance from the place opposite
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


def learn_lexicon(
    given: Side, other: Side, spans: np.ndarray, weights: np.ndarray, start: Lexicon | None = None
) -> Lexicon:
    """Learn from `spans`: rows of (given start, given stop, other start, other stop), in sentences.

    With no spans, the result knows only that words spelt alike go together.
    """
    bounds = np.concatenate([given.starts[spans[:, :2]], other.starts[spans[:, 2:]]], axis=1)
    word_pairs = (bounds[:, 1] - bounds[:, 0]) * (bounds[:, 3] - bounds[:, 2])
    kept = np.flatnonzero(word_pairs)[:: int(word_pairs.sum()) // _MOST_WORD_PAIRS + 1]
    bounds, weights = bounds[kept], weights[kept].astype(np.float32)

    given_words, given_pairs, given_places = _unroll(given.words, bounds[:, 0], bounds[:, 1])
    order = np.sort(given_words.astype(np.int64) << 32 | np.arange(len(given_words))) & 0xFFFFFFFF
    size = given.vocabulary_size
    sightings = _starts(np.bincount(given_words, minlength=size)), given_pairs[order], given_places[order]
    other_words, _, other_places = _unroll(other.words, bounds[:, 2], bounds[:, 3])
    partners = _starts(bounds[:, 3] - bounds[:, 2]), other_words, other_places
    shares = (1 / (bounds[:, 1] - bounds[:, 0])).astype(np.float32)

    given_counts, other_counts = given.word_counts(), other.word_counts()
    frequency = (np.maximum(other_counts, 1) / max(len(other.words), 1)).astype(np.float32)
    # A word that is common on one side and rare on the other is a false friend.
    alike = np.minimum(given_counts, other_counts) / np.maximum(np.maximum(given_counts, other_counts), 1)
    credit = (SAME_SPELLING * alike).astype(np.float32)

    nothing = np.zeros(size + 1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32)
    lexicon = start or Lexicon(*nothing, np.ones(size, np.float32))
    for _ in range(ROUNDS):
        totals = lexicon.unexplained[other_words]
        scratch = np.zeros((4, size), np.float32)
        _sum_claims(*lexicon[:3], *sightings, *partners, shares, scratch[0], totals, np.float32(DIAGONAL))
        room = min(int(word_pairs[kept].sum()) // 2 + size, 64 * size)
        starts, words, ratios = (
            np.zeros(size + 1, np.int64),
            np.empty(room, np.uint32),
            np.empty(room, np.float32),
        )
        pair_of_word = np.repeat(np.arange(len(bounds)), bounds[:, 3] - bounds[:, 2])
        _count_claims(
            *lexicon, *sightings, *partners, (weights * shares)[pair_of_word] / totals, credit, frequency,
            scratch, np.zeros((2, size + 1), np.uint32), starts, words, ratios, np.float32(DIAGONAL), SMOOTHING, LEAST_PROBABILITY
        )  # fmt: skip
        words, ratios = words[: starts[-1]].copy(), ratios[: starts[-1]].copy()
        given_frequency = np.repeat(given_counts / max(len(given.words), 1), np.diff(starts))
        explained = np.bincount(words, ratios * given_frequency, size)
        ratios *= np.minimum((1 - LEAST_UNEXPLAINED) / explained[words], 1)
        lexicon = Lexicon(
            starts, words, ratios, np.maximum(1 - explained, LEAST_UNEXPLAINED).astype(np.float32)
        )
    return lexicon


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)])


def _unroll(words: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, ...]:
    """The words of each span, with the span's number and their place in it, from 0 to 1."""
    sizes = stops - starts
    spans = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)
    places = np.arange(len(spans)) - _starts(sizes)[spans]
    return words[starts[spans] + places], spans, ((places + 0.5) / sizes[spans]).astype(np.float32)


@kernel
def _sum_claims(
    starts,
    words,
    ratios,
    first_sighting,
    pairs,
    places,
    first_partner,
    partners,
    partner_places,
    shares,
    row,
    totals,
    DIAGONAL,
):
    for given in range(len(starts) - 1):
        if starts[given] == starts[given + 1]:
            continue
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry]] = ratios[entry]
        for sighting in range(first_sighting[given], first_sighting[given + 1]):
            pair, place = pairs[sighting], places[sighting]
            share = shares[pair]
            for at in range(np.uint64(first_partner[pair]), np.uint64(first_partner[pair + 1])):
                near = max(
                    np.float32(0.2),
                    np.float32(1) + DIAGONAL * (np.float32(0.3) - abs(place - partner_places[at])),
                )
                totals[at] += share * near * row[partners[at]]
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry]] = 0


@kernel
def _count_claims(
    starts,
    words,
    ratios,
    unexplained,
    first_sighting,
    pairs,
    places,
    first_partner,
    partners,
    partner_places,
    scale,
    credit,
    frequency,
    scratch,
    marks,
    new_starts,
    new_words,
    new_ratios,
    DIAGONAL,
    SMOOTHING,
    LEAST_PROBABILITY,
):
    row, counts, in_pair, largest = scratch[0], scratch[1], scratch[2], scratch[3]
    last_pair, touched = marks[0], marks[1]
    kept = 0
    for given in range(len(starts) - 1):
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry]] = ratios[entry]
        touched[0], touches = given, 1
        counts[given] = credit[given] + 1e-9
        for sighting in range(first_sighting[given], first_sighting[given + 1]):
            pair, place = pairs[sighting], places[sighting]
            for at in range(np.uint64(first_partner[pair]), np.uint64(first_partner[pair + 1])):
                word = partners[at]
                near = max(
                    np.float32(0.2),
                    np.float32(1) + DIAGONAL * (np.float32(0.3) - abs(place - partner_places[at])),
                )
                claim = near * scale[at] * (row[word] + unexplained[word])
                touched[np.uint64(touches)] = word
                touches += counts[word] == 0
                counts[word] += claim
                claim += in_pair[word] * np.float32(last_pair[word] == pair)
                in_pair[word], last_pair[word], largest[word] = claim, pair, max(largest[word], claim)
        total = SMOOTHING
        for touch in range(touches):
            total += counts[touched[touch]]
        for touch in range(touches):
            word = touched[touch]
            probability = (counts[word] - largest[word]) / total - frequency[word]
            if probability > LEAST_PROBABILITY and kept < len(new_words):
                new_words[kept], new_ratios[kept] = word, probability / frequency[word]
                kept += 1
            counts[word] = in_pair[word] = largest[word] = 0
        for entry in range(starts[given], starts[given + 1]):
            row[words[entry]] = 0
        new_starts[given + 1] = kept
