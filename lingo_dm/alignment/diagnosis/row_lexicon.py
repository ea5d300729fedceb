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
_FEW_WORDS = 6  # in a target: one sighting then says which of them a source word goes with
_STEP = 1 / 16  # nats: weights are whole numbers of these

# A set of 8 rows, as the bits of a byte, becomes eight 16-bit counters in two integers. One multiplication
# then adds a link's weight to four rows at once.
_COUNTERS = ((np.arange(256)[:, None] >> np.arange(8)) & 1).astype("<u2").view("<i8")


class Links(NamedTuple):
    """By source word, and then by first or second link."""

    words: np.ndarray  # those that occur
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
        unlinked = np.zeros((HASHES, 5), np.uint16)
        unlinked[:, 0] = unlinked[:, 1] = np.arange(HASHES)
        unlinked[:, 2] = unlinked[:, 3] = np.rint(spelt_alike / _STEP)
        table, index = np.tile(unlinked, (folds, 1, 1)), _Index.of(src)
        for fold in range(folds):
            links = _find_links(index, tgt, digests % folds != fold, _FEW_WORDS)
            _enter(table[fold], links, chance, tgt_counts, 1 - 1 / folds)
        return cls(table)

    def score(self, src: Words, tgt: Words, digests: np.ndarray, first: int, scores: np.ndarray) -> None:
        """Fills zeros by (source, offset from -REACH to REACH). Source 0 stands opposite target `first`."""
        folds = (digests % len(self.table)).astype(np.uint8)
        _score(src, tgt, first, self.table, folds, np.zeros(HASHES, np.uint8), _COUNTERS, scores)

    def translations(self, src: Words, digests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each word of these sentences: its likeliest target word, and the gain for finding it."""
        entries = self.table[digests[src.sentence_of_each_word()] % len(self.table), src.hashes]
        return entries[:, 0], _STEP * entries[:, 2]


class _Index(NamedTuple):
    """Word i stands in `sentences[starts[i]:starts[i + 1]]`."""

    words: np.ndarray
    starts: np.ndarray
    sentences: np.ndarray

    @classmethod
    def of(cls, side: Words) -> _Index:
        counts = np.bincount(side.hashes)
        words = np.flatnonzero(counts)
        order = np.argsort(side.hashes, kind="stable")
        return cls(words, np.append(0, np.cumsum(counts[words])), side.sentence_of_each_word()[order])


def association(src: Words, tgt: Words) -> float:
    """How strongly the words of these pairs go together, in G²."""
    return float(_find_links(_Index.of(src), tgt, np.ones(len(src), bool), 0).strengths.sum())


def _find_links(src: _Index, tgt: Words, used: np.ndarray, few_words: int) -> Links:
    """The links that the `used` pairs show."""
    targets, hits, trials = np.zeros((3, len(src.words), 2), np.int32)
    links = Links(src.words, targets, hits, trials, np.zeros((len(src.words), 2)))
    totals, counts = np.zeros((2, HASHES), np.int32)
    scratch = totals, counts, np.zeros(HASHES + 1, np.uint16), np.zeros(len(used), np.int64)
    _link(src, tgt, used, few_words, scratch, links)
    return links


def _enter(table: np.ndarray, links: Links, chance: np.ndarray, tgt_counts: np.ndarray, share: float) -> None:
    """Write the links from this share of the pairs over the entries for same spelling."""
    found = np.flatnonzero(links.strengths[:, 0])
    words, targets, hits, trials, strengths = (field[found] for field in links)
    linked = strengths > 0
    # A link was picked for its many hits, so one of them is taken back.
    q = chance[targets] * linked
    p = np.maximum((hits - 0.5) / (trials + 1.5), q)
    # Several source words may stand for one target word (a compound, letter triples), and share its weight.
    sharing = np.bincount(targets.ravel(), hits.ravel(), HASHES)[targets] / np.maximum(
        share * tgt_counts[targets], 1
    )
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
    src: _Index, tgt: Words, used: np.ndarray, few_words: int, scratch: tuple[np.ndarray, ...], links: Links
) -> None:
    """Word by word of the source, count the target words of the pairs that it stands in."""
    (_, starts, sentences), (tgt_hashes, tgt_starts), (totals, counts, touched, sightings) = src, tgt, scratch
    pairs = 0
    for sentence in range(len(used)):
        pairs += used[sentence]
        for at in range(np.uint64(tgt_starts[sentence]), np.uint64(tgt_starts[sentence + 1])):
            totals[tgt_hashes[at]] += used[sentence]
    per_pair = 1 / (pairs + 1)
    for word in range(len(starts) - 1):
        seen = 0
        for at in range(starts[word], starts[word + 1]):
            sightings[seen] = sentences[at]
            seen += used[sentences[at]]
        trials, stride = 0, max(seen // _ENOUGH_SIGHTINGS, 1)
        for at in range(0, seen, stride):
            sightings[trials] = sightings[at]
            trials += 1
        for link in range(2):
            least = (
                1 if trials and tgt_starts[sightings[0] + 1] - tgt_starts[sightings[0]] <= few_words else 2
            )
            if trials < least:
                break
            touches = 0
            for sighting in range(trials):
                sentence = sightings[sighting]
                for at in range(np.uint64(tgt_starts[sentence]), np.uint64(tgt_starts[sentence + 1])):
                    other = tgt_hashes[at]
                    touched[np.uint64(touches)] = other
                    touches += counts[other] == 0
                    counts[other] += 1
            best, hits, strongest = 0, 0, _LEAST_G2
            for other in touched[:touches]:
                count, counts[other] = counts[other], 0
                if count < least:
                    continue
                share = totals[other] * per_pair
                excess = count - trials * share
                # Pearson's statistic is the larger of the two here, and spares most of the logarithms.
                if excess > 0 and 2 * excess**2 > strongest * (count - excess) * (1 - share):
                    sampled = pairs / stride
                    strength = _g2(float(count), float(trials), max(share * sampled, count), sampled)
                    if strength > strongest:
                        best, hits, strongest = other, count, strength
            if not hits:
                break
            links.targets[word, link], links.hits[word, link] = best, hits * stride
            links.trials[word, link], links.strengths[word, link] = trials * stride, strongest
            lacking = 0
            for sighting in range(0 if link else trials):
                sentence, found = sightings[sighting], False
                for at in range(np.uint64(tgt_starts[sentence]), np.uint64(tgt_starts[sentence + 1])):
                    found |= tgt_hashes[at] == best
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
