"""The ways to cut a word into a model's pieces: BPE's own, how close the runner-up is, and a random one.

The last two start from ids, whose pieces spell the text as the model normalized it.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import kernel, number_array, text_buffers
from lingo_dm.core.text import SPACE_MARK

_ROOT = 0
_LONGEST_MERGED = 1024  # bytes; merging is quadratic here, so a longer word is left to SentencePiece
_TRIES = 8  # samples drawn before a sentence that keeps coming out too long is left as it is


class _Pieces(NamedTuple):
    spellings: np.ndarray  # empty for a piece that must stay as it is
    offsets: np.ndarray
    starts_word: np.ndarray
    scores: np.ndarray
    edges: np.ndarray  # a trie in a hash table: slot n is node n, and holds 256 * parent + byte
    piece_at: np.ndarray  # the piece that ends at each node, or -1


class Lattice:
    def __init__(
        self, spellings: list[str], starts_word: np.ndarray, scores: np.ndarray, is_bpe: bool
    ) -> None:
        data, offsets = text_buffers(pa.array(spellings, pa.large_string()))
        nodes = len(data) + 1
        for _ in range(2):  # the first build counts the nodes, so that the second is small enough to cache
            edges, piece_at = np.full((2, 1 << (2 * nodes).bit_length()), -1, np.int32)
            edges[_ROOT] = -2
            self._pieces = _Pieces(data, offsets, starts_word, scores, edges, piece_at)
            _build_trie(self._pieces)
            nodes = int(np.count_nonzero(edges != -1))
        self._is_bpe = is_bpe
        self._longest = int(np.diff(offsets).max())
        self._weights: dict[float, np.ndarray] = {}

    def merge(self, words: pa.Array) -> tuple[pa.LargeListArray, np.ndarray]:
        """BPE without dropout: the ids of normalized words, and a mask of those that pieces could spell."""
        data, offsets = text_buffers(words)
        ids, counts = (
            np.empty(offsets[-1] - offsets[0] + len(words), np.int32),
            np.zeros(len(words), np.int64),
        )
        text = np.frombuffer(SPACE_MARK.encode().ljust(_LONGEST_MERGED), np.uint8).copy()
        scratch = text, np.empty(len(text)), np.empty((4, len(text)), np.int64)
        _merge(self._pieces, data, offsets, len(SPACE_MARK.encode()), ids, counts, *scratch)
        edges = np.concatenate([np.zeros(1, np.int64), counts[counts > 0].cumsum()])
        return pa.LargeListArray.from_arrays(number_array(edges), number_array(ids[: edges[-1]])), counts > 0

    def margins(self, word_ids: pa.LargeListArray) -> np.ndarray:
        """For each word, by how much the closest choice on the way to its best cut was won."""
        offsets = word_ids.offsets.to_numpy()
        room = int(np.diff(offsets).max(initial=0)) * self._longest + 1
        margins = np.full(len(word_ids), np.inf)
        scratch = np.empty(room, np.uint8), np.empty(room), np.empty(room)
        _margins(self._pieces, word_ids.values.to_numpy(), offsets, margins, *scratch)
        return margins

    def sample(
        self, ids: np.ndarray, lengths: np.ndarray, limits: np.ndarray, seeds: np.ndarray, rate: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Cut each row of `ids` anew, into at most its limit. Returns new rows and their lengths."""
        if rate not in self._weights:
            self._weights[rate] = np.exp(rate * self._pieces.scores)
        room = ids.shape[1] * max(1, self._longest) + 1
        out, out_lengths = np.empty((len(ids), limits.max(initial=0)), np.int64), np.empty(len(ids), np.int64)
        scratch = np.empty(room, np.uint8), np.empty(room), np.empty((4, room), np.int64)
        rule = self._is_bpe, rate, self._weights[rate]
        _sample(self._pieces, *rule, ids, lengths, limits, seeds.copy(), out, out_lengths, *scratch)
        return out, out_lengths


@kernel
def _slot(edges: np.ndarray, node: int, byte: int) -> int:
    """Where the edge is, or the free slot where it would be."""
    key = node * 256 + byte
    slot = (key * 0x2545F4914F6CDD1D >> 32) & (len(edges) - 1)
    while edges[slot] != key and edges[slot] != -1:
        slot = (slot + 1) & (len(edges) - 1)
    return slot


@kernel
def _build_trie(pieces: _Pieces) -> None:
    for piece in range(len(pieces.scores)):
        node = _ROOT
        for at in range(pieces.offsets[piece], pieces.offsets[piece + 1]):
            child = _slot(pieces.edges, node, pieces.spellings[at])
            pieces.edges[child] = node * 256 + pieces.spellings[at]
            node = child
        if node != _ROOT:
            pieces.piece_at[node] = piece


@kernel
def _spell_word(pieces: _Pieces, ids: np.ndarray, at: int, stop: int, text: np.ndarray) -> tuple[int, int]:
    """Write out the word that starts at `at`. Returns where it ends, and its size: 0 for a fixed piece."""
    size = 0
    while at < stop:
        first, last = pieces.offsets[ids[at]], pieces.offsets[ids[at] + 1]
        if first == last:
            return at + (size == 0), size
        if size and pieces.starts_word[ids[at]]:
            break
        for position in range(first, last):
            text[size] = pieces.spellings[position]
            size += 1
        at += 1
    return at, size


@kernel
def _margins(
    pieces: _Pieces,
    ids: np.ndarray,
    offsets: np.ndarray,
    margins: np.ndarray,
    text: np.ndarray,
    best: np.ndarray,
    second: np.ndarray,
) -> None:
    edges, piece_at, scores = pieces.edges, pieces.piece_at, pieces.scores
    for word in range(len(margins)):
        at = offsets[word]
        while at < offsets[word + 1]:
            at, size = _spell_word(pieces, ids, at, offsets[word + 1], text)
            for end in range(size + 1):
                best[end] = second[end] = -1e30
            best[0] = 0
            for start in range(size):
                node = _ROOT
                for end in range(start + 1, size + 1):
                    node = _slot(edges, node, text[end - 1])
                    if edges[node] == -1:
                        break
                    if piece_at[node] >= 0:
                        score = best[start] + scores[piece_at[node]]
                        runner_up = max(second[start] + scores[piece_at[node]], min(score, best[end]))
                        best[end], second[end] = max(best[end], score), max(second[end], runner_up)
            margins[word] = min(margins[word], best[size] - second[size])


@kernel
def _uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64: the next state and a number in [0, 1)."""
    state += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state, np.int64(mixed >> np.uint64(11)) * 2.0**-53


@kernel
def _draw_unigram(
    pieces: _Pieces,
    weights: np.ndarray,
    text: np.ndarray,
    size: int,
    state: np.uint64,
    mass: np.ndarray,
    links: np.ndarray,
) -> np.uint64:
    """Draw a cut in proportion to its weight. Leaves each piece in links[0] and its end in links[1]."""
    edges, piece_at = pieces.edges, pieces.piece_at
    for end in range(size + 1):
        mass[end] = end == 0
    for start in range(size):
        if not mass[start]:
            continue
        if not 1e-100 < mass[start] < 1e100:
            scale = 1 / mass[start]
            for end in range(start, size + 1):
                mass[end] *= scale
        node = _ROOT
        for end in range(start + 1, size + 1):
            node = _slot(edges, node, text[end - 1])
            if edges[node] == -1:
                break
            if piece_at[node] >= 0:
                # Each position keeps one incoming piece, drawn as the pieces arrive.
                share = mass[start] * weights[piece_at[node]]
                mass[end] += share
                state, chance = _uniform(state)
                if chance * mass[end] <= share:
                    links[2, end], links[3, end] = piece_at[node], start
    end = size
    while end:
        start = links[3, end]
        links[0, start], links[1, start] = links[2, end], end
        end = start
    return state


@kernel
def _walk(edges: np.ndarray, node: int, text: np.ndarray, start: int, stop: int) -> int:
    for at in range(start, stop):
        node = _slot(edges, node, text[at])
        if edges[node] == -1:
            break
    return node


@kernel
def _merges_until_drop(state: np.uint64, dropout: float) -> tuple[np.uint64, int]:
    state, chance = _uniform(state)
    return state, int(min(np.log1p(-chance) / np.log1p(-dropout), 1e9))


@kernel
def _draw_bpe(
    pieces: _Pieces,
    dropout: float,
    countdown: int,
    text: np.ndarray,
    size: int,
    state: np.uint64,
    gain: np.ndarray,
    links: np.ndarray,
) -> tuple[np.uint64, int]:
    """Merge the best pair again and again, passing over one whenever the countdown ends. Output as above.

    links[2] holds each symbol's node, links[3] that of it and the next together.
    """
    edges, piece_at, scores = pieces.edges, pieces.piece_at, pieces.scores
    start = 0
    while start < size:
        end = start + 1
        while end < size and text[end] & 0xC0 == 0x80:
            end += 1
        node = _walk(edges, _ROOT, text, start, end)
        links[0, start], links[1, start], links[2, start], gain[start] = piece_at[node], end, node, np.nan
        start = end
    while True:
        best = before_best = before = -1
        best_gain, start = -np.inf, 0
        while links[1, start] < size:
            following = links[1, start]
            if np.isnan(gain[start]):
                node = _walk(edges, links[2, start], text, following, links[1, following])
                links[3, start] = node
                gain[start] = scores[piece_at[node]] if piece_at[node] >= 0 else -np.inf
            if gain[start] > best_gain:
                best, before_best, best_gain = start, before, gain[start]
            before, start = start, following
        if best < 0:
            return state, countdown
        if not countdown:
            gain[best] = -np.inf
            state, countdown = _merges_until_drop(state, dropout)
            continue
        countdown -= 1
        links[0, best], links[2, best] = piece_at[links[3, best]], links[3, best]
        links[1, best], gain[best] = links[1, links[1, best]], np.nan
        if before_best >= 0:
            gain[before_best] = np.nan


@kernel
def _merge(
    pieces: _Pieces,
    data: np.ndarray,
    offsets: np.ndarray,
    mark: int,
    ids: np.ndarray,
    counts: np.ndarray,
    text: np.ndarray,
    gain: np.ndarray,
    links: np.ndarray,
) -> None:
    """`text` begins with a space mark of `mark` bytes."""
    end = 0
    for word in range(len(counts)):
        size = mark + offsets[word + 1] - offsets[word]
        if size > len(text):
            continue
        for place in range(mark, size):
            text[place] = data[offsets[word] + place - mark]
        _draw_bpe(pieces, 0.0, size, text, size, np.uint64(0), gain, links)  # no word has `size` merges
        start = count = 0
        while start < size and links[0, start] >= 0:
            ids[end + count] = links[0, start]
            count, start = count + 1, links[1, start]
        if start == size:
            counts[word], end = count, end + count


@kernel
def _sample(
    pieces: _Pieces,
    is_bpe: bool,
    rate: float,
    weights: np.ndarray,
    ids: np.ndarray,
    lengths: np.ndarray,
    limits: np.ndarray,
    states: np.ndarray,
    out: np.ndarray,
    out_lengths: np.ndarray,
    text: np.ndarray,
    numbers: np.ndarray,
    links: np.ndarray,
) -> None:
    for row in range(len(ids)):
        given = ids[row]
        state, countdown = _merges_until_drop(states[row], rate)
        for attempt in range(_TRIES + 1):
            at = count = 0
            while at < lengths[row] and count <= limits[row]:
                first = at
                at, size = _spell_word(pieces, given, at, lengths[row], text)
                merges = first - at
                for place in range(size if is_bpe else 0):
                    merges += text[place] & 0xC0 != 0x80
                untouched = is_bpe and 0 <= merges <= countdown  # as most words are, so they need no search
                if size == 0 or untouched or attempt == _TRIES:
                    countdown -= merges * untouched
                    size = at - first
                    for place in range(size):
                        links[0, place], links[1, place] = given[first + place], place + 1
                elif is_bpe:
                    state, countdown = _draw_bpe(pieces, rate, countdown, text, size, state, numbers, links)
                else:
                    state = _draw_unigram(pieces, weights, text, size, state, numbers, links)
                start = 0
                while start < size:
                    if links[0, start] < 0:  # a character with no piece of its own: draw again
                        count = limits[row]
                    if count < limits[row]:
                        out[row, count] = links[0, start]
                    count, start = count + 1, links[1, start]
            if count <= limits[row]:
                out_lengths[row] = count
                break
