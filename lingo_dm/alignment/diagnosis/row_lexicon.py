"""A small dictionary learnt from the corpus, which is fast enough to check every row.

Each source word is linked to the target word that it is most strongly associated with, and to a second one
for the rows that lack the first. A pair gains for each link that it holds and loses for each that it lacks,
by the log likelihood ratio of translation against chance. A word with no link is looked for as it is spelt,
which covers names and numbers.

A dictionary would confirm any pairs that it was learnt from. So the rows are dealt into folds, and each is
scored by a dictionary learnt from the other folds. Equal sources share a fold: a repeat vouches for nothing.
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.diagnosis.word_hashes import HASHES, Words
from lingo_dm.core.arrays import kernel

REACH = 3  # rows: each source is scored against the targets this far above and below
BAND = 2 * REACH + 1
_LEAST_G2 = 13.0  # Dunning's (1993) statistic: chance gives it to one pair of words in 3,000
_ENOUGH_SIGHTINGS = 200  # of a common word; the rest would teach nothing new
_RAREST = 0.01  # rare words cluster, so a neighbouring row holds one this often whatever its frequency
_SAME_SPELLING = 0.3  # how often a word that both sides use alike is carried over unchanged
_STEP = 1 / 16  # nats: weights are whole numbers of these

# A set of 8 rows, as the bits of a byte, becomes eight 16-bit counters in two integers. One multiplication
# then adds a link's weight to four rows at once.
_COUNTERS = ((np.arange(256)[:, None] >> np.arange(8)) & 1).astype("<u2").view("<i8")


class Links(NamedTuple):
    """By source word, and then by first or second link."""

    targets: np.ndarray
    hits: np.ndarray  # pairs that hold the link
    trials: np.ndarray  # pairs that hold the source word; for the second link, without the first
    strengths: np.ndarray  # G², or 0 where there is no link


class RowLexicon(NamedTuple):
    # By (fold, source word): two target words, the gain for each, and the loss that either gain makes up for.
    table: np.ndarray

    @classmethod
    def learn(cls, src: Words, tgt: Words, digests: np.ndarray, folds: int) -> RowLexicon:
        """From pairs that are mostly translations, with the digests of their sources."""
        src_counts, tgt_counts = (np.bincount(side.hashes, minlength=HASHES) for side in (src, tgt))
        chance = np.maximum(tgt_counts / (len(tgt) + 1), _RAREST)
        likeness = (np.minimum(src_counts, tgt_counts) + 1) / (np.maximum(src_counts, tgt_counts) + 1)
        spelt_alike = np.maximum(np.log(_SAME_SPELLING * likeness / chance), 0)
        table = np.zeros((folds, HASHES, 5), np.uint16)
        table[..., :2], table[..., 2:4] = np.arange(HASHES)[:, None], np.rint(spelt_alike / _STEP)[:, None]
        for fold in range(folds):
            _enter(
                table[fold],
                find_links(src, tgt, digests % folds != fold),
                chance,
                tgt_counts * (1 - 1 / folds),
            )
        return cls(table)

    def score(self, src: Words, tgt: Words, digests: np.ndarray, first: int, scores: np.ndarray) -> None:
        """Fills zeros by (source, offset from -REACH to REACH). Source 0 stands opposite target `first`."""
        folds = (digests % len(self.table)).astype(np.uint8)
        _score(src, tgt, first, self.table, folds, np.zeros(HASHES, np.uint8), _COUNTERS, scores)

    def translations(self, src: Words, digests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each word of these sentences: its likeliest target word, and the gain for finding it."""
        entries = self.table[digests[src.sentence_of_each_word()] % len(self.table), src.hashes]
        return entries[:, 0], _STEP * entries[:, 2]


def find_links(src: Words, tgt: Words, used: np.ndarray) -> Links:
    """The links that the `used` pairs show."""
    sentences = src.sentence_of_each_word()
    words, sentences = src.hashes[used[sentences]], sentences[used[sentences]]
    starts = np.concatenate([[0], np.cumsum(np.bincount(words, minlength=HASHES))])
    shares = np.bincount(tgt.hashes[np.repeat(used, np.diff(tgt.starts))], minlength=HASHES) / (
        used.sum() + 1
    )
    targets, hits, trials = np.zeros((3, HASHES, 2), np.int32)
    links = Links(targets, hits, trials, np.zeros((HASHES, 2)))
    scratch = (
        np.zeros(HASHES, np.int32),
        np.zeros(HASHES + 1, np.uint16),
        np.zeros(2 * _ENOUGH_SIGHTINGS, np.int64),
    )
    _link(starts, sentences[np.argsort(words, kind="stable")], tgt, shares, used.sum(), scratch, links)
    return links


def _enter(table: np.ndarray, links: Links, chance: np.ndarray, tgt_counts: np.ndarray) -> None:
    """Write one fold's links over the entries for same spelling."""
    words = np.flatnonzero(links.strengths[:, 0])
    targets, hits, trials, strengths = (field[words] for field in links)
    linked = strengths > 0
    # A link was picked for its many hits, so one of them is taken back.
    q = chance[targets] * linked
    p = np.maximum((hits - 0.5) / (trials + 1.5), q)
    # Several source words may stand for one target word (a compound, letter triples), and share its weight.
    sharing = np.bincount(targets.ravel(), hits.ravel(), HASHES)[targets] / np.maximum(tgt_counts[targets], 1)
    weight = 1 / np.maximum(sharing[:, :1], 1) / _STEP
    absent = np.log((1 - p) / (1 - q))
    present = np.log((p + 1e-9) / (q + 1e-9))
    gains = present - absent
    gains[:, 0] -= absent[:, 1]
    table[words, 0], table[words, 4] = targets[:, 0], np.rint(-absent.sum(axis=1) * weight[:, 0])
    gains = np.rint(gains * weight)
    table[words, 2] = gains[:, 0]
    second = linked[:, 1]
    table[words[second], 1], table[words[second], 3] = targets[second, 1], gains[second, 1]


@kernel
def _g2(both: float, src: float, tgt: float, pairs: float) -> float:
    """Dunning's log likelihood ratio for a 2 × 2 table of counts."""
    total = 0.0
    for seen, expected in (
        (both, src * tgt),
        (src - both, src * (pairs - tgt)),
        (tgt - both, (pairs - src) * tgt),
        (pairs - src - tgt + both, (pairs - src) * (pairs - tgt)),
    ):
        if seen > 0 and expected > 0:
            total += seen * np.log(seen * pairs / expected)
    return 2 * total


@kernel
def _link(
    starts: np.ndarray,
    sentences: np.ndarray,
    tgt: Words,
    shares: np.ndarray,
    pairs: int,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    links: Links,
) -> None:
    """Word by word of the source, count the target words of the pairs that it stands in."""
    (tgt_hashes, tgt_starts), (counts, touched, sightings) = tgt, scratch
    for word in range(HASHES):
        trials, stride = 0, max((starts[word + 1] - starts[word]) // _ENOUGH_SIGHTINGS, 1)
        for at in range(starts[word], starts[word + 1], stride):
            sightings[trials] = sentences[at]
            trials += 1
        for link in range(2):
            if trials < 2:
                break
            touches = 0
            for sentence in sightings[:trials]:
                for other in tgt_hashes[tgt_starts[sentence] : tgt_starts[sentence + 1]]:
                    touched[np.uint64(touches)] = other
                    touches += counts[other] == 0
                    counts[other] += 1
            best, hits, strongest = 0, 0, _LEAST_G2
            for other in touched[:touches]:
                count, counts[other] = counts[other], 0
                excess = count - trials * shares[other]
                # Pearson's statistic is the larger of the two here, and spares most of the logarithms.
                if (
                    count > 1
                    and excess > 0
                    and 2 * excess**2 > strongest * (count - excess) * (1 - shares[other])
                ):
                    sampled = pairs / stride
                    strength = _g2(float(count), float(trials), max(shares[other] * sampled, count), sampled)
                    if strength > strongest:
                        best, hits, strongest = other, count, strength
            if not hits:
                break
            links.targets[word, link], links.hits[word, link] = best, hits * stride
            links.trials[word, link], links.strengths[word, link] = trials * stride, strongest
            lacking = 0
            for sentence in sightings[:trials]:
                found = False
                for other in tgt_hashes[tgt_starts[sentence] : tgt_starts[sentence + 1]]:
                    found |= other == best
                sightings[lacking] = sentence
                lacking += not found
            trials = lacking


@kernel
def _score(
    src: Words,
    tgt: Words,
    first: int,
    table: np.ndarray,
    folds: np.ndarray,
    present: np.ndarray,
    counters: np.ndarray,
    scores: np.ndarray,
) -> None:
    """`present` says by word which targets in reach hold it: target j has bit j mod 8."""
    (src_hashes, src_starts), (tgt_hashes, tgt_starts) = src, tgt
    for row in range(-2 * REACH, len(scores)):
        entering, leaving = first + row + REACH, first + row + REACH - 8
        bit = 1 << (entering & 7)
        if 0 <= leaving < len(tgt_starts) - 1:
            for at in range(np.uint64(tgt_starts[leaving]), np.uint64(tgt_starts[leaving + 1])):
                present[tgt_hashes[at]] &= ~bit
        if 0 <= entering < len(tgt_starts) - 1:
            for at in range(np.uint64(tgt_starts[entering]), np.uint64(tgt_starts[entering + 1])):
                present[tgt_hashes[at]] |= bit
        if row < 0 or src_starts[row] == src_starts[row + 1]:
            continue
        fold, low, high, loss = folds[row], 0, 0, 0
        for at in range(np.uint64(src_starts[row]), np.uint64(src_starts[row + 1])):
            word = src_hashes[at]
            with_first = present[table[fold, word, 0]]
            with_second = np.uint8(present[table[fold, word, 1]] & ~with_first)
            gain, second_gain = np.int64(table[fold, word, 2]), np.int64(table[fold, word, 3])
            low += counters[with_first, 0] * gain + counters[with_second, 0] * second_gain
            high += counters[with_first, 1] * gain + counters[with_second, 1] * second_gain
            loss += table[fold, word, 4]
        for column in range(BAND):
            slot = (first + row + column - REACH) & 7
            scores[row, column] = _STEP * (((low if slot < 4 else high) >> 16 * (slot & 3) & 0xFFFF) - loss)
