"""A rough first path through a very wide band, from lengths and rare words spelt alike.

It costs a few nanoseconds a node, and lets the careful search start in a narrow band.
"""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.aligner.band import Band, span_sums
from lingo_dm.alignment.aligner.search import Path
from lingo_dm.alignment.features.lengths import LengthModel, length_bins
from lingo_dm.alignment.features.word_ids import Side
from lingo_dm.core.arrays import kernel

_HALF_WIDTH, _MOST_HALF_WIDTH = 600, 5000  # sentences off the diagonal; a node costs a byte
_SPREAD = 0.18  # loose, since the ratio is a guess
_RATIO_STEP = 0.03  # guesses are rounded to this, so that documents share their tables
_RARE = 100  # occurrences; a commoner word matches too many sentences to place one
# Log scores of a merged bead, of the first sentence of a gap, and of each further one.
_MERGE, _OPEN, _EXTEND = np.float32(-1.8), np.float32(-9.0), np.float32(-1.0)
_NEVER = np.float32(-1e30)
# Bits of a node's record, above the two that name its best bead.
_ENDS_SRC_GAP, _ENDS_TGT_GAP, _SRC_GAP_GOES_ON, _TGT_GAP_GOES_ON = 4, 8, 16, 32


class _Document(NamedTuple):
    src_bins: np.ndarray  # by (one sentence or two, node)
    tgt_bins: np.ndarray
    word_starts: np.ndarray  # by source node
    words: np.ndarray
    first_column: int  # where its target sentences start among those of all documents


def rough_path(src: Side, tgt: Side, corners: np.ndarray) -> Path:
    """Each document takes the best of a few guesses at its length ratio.

    The ratio of total lengths is right if nothing is missing, that of mean lengths if nothing is merged.
    """
    src_bins, tgt_bins = (length_bins(span_sums(side.lengths)[:, 1:3].T) for side in (src, tgt))
    by_sentence = LengthModel.guess(src_bins[0, 1:], tgt_bins[0, 1:]).shift
    running = [np.concatenate([[0], np.cumsum(side.lengths + 1)]) for side in (src, tgt)]
    totals = np.stack([np.diff(running[side][corners[:, side]]) for side in (0, 1)], axis=1)
    overall = totals.sum(axis=0)
    padded = totals + 1000 * overall / overall.sum()  # a short document says little of its own ratio
    shared = _rare_shared_words(src, tgt)

    @cache
    def table(step: int) -> np.ndarray:
        return LengthModel(step * _RATIO_STEP, _SPREAD).log_ratios(src_bins[0, 1:], tgt_bins[0, 1:])

    nodes = [corners[:1]]
    for (first, last), own in zip(pairwise(corners), padded, strict=True):
        steps = [round(np.log(own[1] / own[0]) / _RATIO_STEP)]
        for shift in (np.log(overall[1] / overall[0]), by_sentence):
            if all(abs(shift / _RATIO_STEP - step) > 2 for step in steps):
                steps.append(round(shift / _RATIO_STEP))
        rows, columns = (slice(first[side], last[side] + 1) for side in (0, 1))
        bins = src_bins[:, rows].copy(), tgt_bins[:, columns].copy()
        document = _Document(*bins, src.starts[rows], src.words, first[1])
        results = [_widening_search(document, table(step), shared) for step in steps]
        nodes.append(first + max(results, key=lambda result: result[0])[1][1:])
    return Path.through(np.concatenate(nodes), np.ones(sum(map(len, nodes)) - 1))


def _widening_search(
    document: _Document, table: np.ndarray, shared: tuple[np.ndarray, ...]
) -> tuple[float, np.ndarray]:
    """The score and the nodes of one document's best path."""
    height, width = document.src_bins.shape[1] - 1, document.tgt_bins.shape[1] - 1
    half_width = _HALF_WIDTH
    while True:
        band = Band.through(np.array([(0, 0), (height, width)]), half_width)
        rows, records = np.full((5, width + 3), _NEVER), np.empty(band.cells, np.uint8)
        rows[4] = 0
        score = _fill(band, document, table, shared, rows, records)
        nodes = np.zeros((height + width + 1, 2), np.int64)
        nodes = nodes[: _trace(band.origin, records, height, width, nodes) + 1][::-1]
        straying = np.abs(nodes[:, 1] - nodes[:, 0] * width / max(height, 1)).max()
        if straying < 0.75 * half_width or half_width >= min(_MOST_HALF_WIDTH, width):
            return score, nodes
        half_width *= 3


def _rare_shared_words(src: Side, tgt: Side) -> tuple[np.ndarray, ...]:
    """By word: where its target sentences start in a list, that list, and the score of a match."""
    most, alike = np.maximum(np.maximum(src.word_counts, tgt.word_counts), 1), src.likeness(tgt)
    rare = (alike >= 0.5) & (most <= min(_RARE, len(tgt) / 10))
    sentences = np.repeat(np.arange(len(tgt)), np.diff(tgt.starts))[rare[tgt.words]]
    starts = np.concatenate([[0], np.cumsum(tgt.word_counts * rare)])
    scores = 0.5 * alike * np.log1p(np.minimum(len(tgt) / most, 200))
    return starts, sentences[np.argsort(tgt.words[rare[tgt.words]], kind="stable")], scores.astype(np.float32)


@kernel
def _fill(
    band: Band,
    document: _Document,
    table: np.ndarray,
    shared: tuple[np.ndarray, ...],
    rows: np.ndarray,
    records: np.ndarray,
) -> float:
    """Viterbi over 1-1, 1-2, 2-1 and gaps. Node j of a row is kept at index j + 2."""
    (low, high, origin), (match_starts, matches, match_scores) = band, shared
    src_bins, tgt_bins, word_starts, words, first_column = document
    in_src_gap, bonus = rows[3], rows[4]
    for i in range(len(low)):
        now, last, before_last = rows[i % 3], rows[(i + 2) % 3], rows[(i + 1) % 3]
        for stale in range(low[max(i - 3, 0)], low[i]):
            now[stale + 2] = _NEVER
        for at in range(word_starts[max(i - 1, 0)], word_starts[i]):
            for match in range(match_starts[words[at]], match_starts[words[at] + 1]):
                if low[i] <= matches[match] + 1 - first_column < high[i]:
                    bonus[matches[match] + 1 - first_column] += match_scores[words[at]]
        one, two, record = table[src_bins[0, i]], table[src_bins[1, i]], records[origin[i] + low[i] :]
        left = in_tgt_gap = _NEVER
        for step in range(high[i] - low[i]):
            j = np.uint64(low[i] + step)  # unsigned, which spares the test for a negative index
            next_j, here = j + np.uint64(1), j + np.uint64(2)
            single, double = np.uint32(tgt_bins[0, j]), np.uint32(tgt_bins[1, j])
            one_one = last[next_j] + one[single]
            one_two, two_one = last[j] + one[double] + _MERGE, before_last[next_j] + two[single] + _MERGE
            merged = max(one_two, two_one)
            flags = (merged > one_one) * (1 + (two_one > one_two))
            best = max(one_one, merged) + bonus[j] if i or j else np.float32(0)
            bonus[j] = 0
            flags += _SRC_GAP_GOES_ON * (in_src_gap[j] + _EXTEND > last[here] + _OPEN)
            in_src_gap[j] = max(in_src_gap[j] + _EXTEND, last[here] + _OPEN)
            flags += _ENDS_SRC_GAP * (in_src_gap[j] > best)
            best = max(best, in_src_gap[j])
            flags += _TGT_GAP_GOES_ON * (in_tgt_gap + _EXTEND > left + _OPEN)
            in_tgt_gap = max(in_tgt_gap + _EXTEND, left + _OPEN)
            record[step] = flags + _ENDS_TGT_GAP * (in_tgt_gap > best)
            left, now[here] = best, max(best, in_tgt_gap)
    return now[len(now) - 1]


@kernel
def _trace(origin: np.ndarray, records: np.ndarray, i: int, j: int, nodes: np.ndarray) -> int:
    count = gap = 0
    while i or j:
        nodes[count, 0], nodes[count, 1] = i, j
        count += 1
        record = records[origin[i] + j]
        gap = gap or record & _ENDS_TGT_GAP or record & _ENDS_SRC_GAP
        if gap == _ENDS_TGT_GAP:
            gap, j = gap * (record & _TGT_GAP_GOES_ON > 0), j - 1
        elif gap == _ENDS_SRC_GAP:
            gap, i = gap * (record & _SRC_GAP_GOES_ON > 0), i - 1
        else:
            i, j = i - 1 - (record & 3 == 2), j - 1 - (record & 3 == 1)
    return count
