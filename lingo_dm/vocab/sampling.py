"""The ways to cut a word into a model's pieces: BPE's own, how close the runner-up is, and a random one.

The last two start from ids, whose pieces spell the text as the model normalized it.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import GOLDEN_RATIO, kernel, number_array, text_buffers
from lingo_dm.core.text import SPACE_MARK

_ROOT = 0
_LOW = (1 << 32) - 1
_NO_MERGE = 1 << 62  # ranks after every merge
_LONGEST_MERGED = 1024  # bytes; merging is quadratic here, so a longer word is left to SentencePiece
_TRIES = 8  # samples drawn before a sentence that keeps coming out too long is left as it is


class _Pieces(NamedTuple):
    spellings: np.ndarray  # empty for a piece that must stay as it is
    offsets: np.ndarray
    starts_word: np.ndarray
    scores: np.ndarray
    edges: np.ndarray  # a trie in a hash table: slot n is node n, and holds 256 * parent + byte
    piece_at: np.ndarray  # the piece that ends at each node, or -1
    merges: np.ndarray  # a hash table of BPE's: two pieces, then the rank and the id of what they make


class Lattice:
    def __init__(
        self, spellings: list[str], starts_word: np.ndarray, scores: np.ndarray, is_bpe: bool
    ) -> None:
        data, offsets = text_buffers(pa.array(spellings, pa.large_string()))
        nodes, no_merges = len(data) + 1, np.zeros((0, 2), np.int64)
        for _ in range(2):  # the first build counts the nodes, so that the second is small enough to cache
            edges, piece_at = np.full((2, 1 << (2 * nodes).bit_length()), -1, np.int32)
            edges[_ROOT] = -2
            self._pieces = _Pieces(data, offsets, starts_word, scores, edges, piece_at, no_merges)
            _build_trie(self._pieces)
            nodes = int(np.count_nonzero(edges != -1))
        if is_bpe:
            ranks = np.unique(-scores, return_inverse=True)[1]
            merges = np.full((2 << _list_merges(self._pieces, ranks).bit_length(), 2), _NO_MERGE)
            self._pieces = self._pieces._replace(merges=merges)
            _list_merges(self._pieces, ranks)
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
        scratch = text, np.empty((5, len(text)), np.int64)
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
        scratch = np.empty(room, np.uint8), np.empty(room), np.empty((5, room), np.int64)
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
def _piece_of(pieces: _Pieces, text: np.ndarray, start: int, stop: int) -> Any:
    """-1 if no piece is spelt so."""
    node = _ROOT
    for at in range(start, stop):
        node = _slot(pieces.edges, node, text[at])
        if pieces.edges[node] == -1:
            break
    return np.int64(pieces.piece_at[node])


@kernel
def _merges_until_drop(state: np.uint64, dropout: float) -> tuple[np.uint64, int]:
    state, chance = _uniform(state)
    return state, int(min(np.log1p(-chance) / np.log1p(-dropout), 1e9))


@kernel
def _pair_slot(merges: np.ndarray, left: Any, right: Any) -> np.uint64:
    """Where the pair is, or the free slot where it would be."""
    key, mask = left << 32 | right & _LOW, np.uint64(len(merges) - 1)
    slot = np.uint64(key) * np.uint64(GOLDEN_RATIO) >> np.uint64(32) & mask
    while (merges[slot, 0] != key) & (merges[slot, 1] != _NO_MERGE):
        slot = slot + np.uint64(1) & mask
    return slot


@kernel
def _list_merges(pieces: _Pieces, ranks: np.ndarray) -> int:
    """Enter each way to make a piece of two others, as far as there is room. Returns their number."""
    count, text = 0, pieces.spellings
    for piece in range(len(ranks)):
        start, stop, node = pieces.offsets[piece], pieces.offsets[piece + 1], _ROOT
        for cut in range(start + 1, stop):
            node = _slot(pieces.edges, node, text[cut - 1])
            left = np.int64(pieces.piece_at[node])
            right = _piece_of(pieces, text, cut, stop) if left >= 0 else -1
            if right >= 0:
                count += 1
                if count < len(pieces.merges):
                    slot = pieces.merges[_pair_slot(pieces.merges, left, right)]
                    slot[0], slot[1] = left << 32 | right, ranks[piece] << 32 | piece
    return count


@kernel
def _draw_bpe(
    pieces: _Pieces,
    dropout: float,
    countdown: int,
    text: np.ndarray,
    size: int,
    state: np.uint64,
    links: np.ndarray,
) -> tuple[np.uint64, int, Any]:
    """Merge the best pair again and again, passing over one whenever the countdown ends.

    Output as above, but by character: their number is returned last. A symbol's key is the rank of its merge
    with the next and then its position, so the smallest key is the leftmost of the best.
    """
    merges, symbols, after, before, keys, results = (
        pieces.merges,
        links[0],
        links[1],
        links[2],
        links[3],
        links[4],
    )
    start, count, one = 0, np.uint64(0), np.uint64(1)
    while start < size:
        end = start + 1
        while end < size and text[end] & 0xC0 == 0x80:
            end += 1
        symbols[count], after[count], before[count] = (
            _piece_of(pieces, text, start, end),
            count + one,
            count - one,
        )
        start, count = end, count + one
    symbols[count], before[0] = -1, count  # a symbol beyond both ends, which merges with none
    for each in range(count):
        results[each] = merges[_pair_slot(merges, symbols[each], symbols[each + one]), 1]
        keys[each] = results[each] & ~_LOW | np.int64(each)
    while True:
        best = _NO_MERGE
        for each in range(count):
            best = min(best, keys[each])
        if best == _NO_MERGE:
            return state, countdown, np.int64(count)
        at = np.uint64(best & _LOW)
        if not countdown:
            keys[at] = _NO_MERGE
            state, countdown = _merges_until_drop(state, dropout)
            continue
        countdown -= 1
        left, gone = np.uint64(before[at]), np.uint64(after[at])
        right, symbol = np.uint64(after[gone]), results[at] & _LOW
        symbols[at], after[at], before[right], keys[gone] = symbol, right, at, _NO_MERGE
        results[left] = merges[_pair_slot(merges, symbols[left], symbol), 1]
        results[at] = merges[_pair_slot(merges, symbol, symbols[right]), 1]
        keys[left], keys[at] = results[left] & ~_LOW | np.int64(left), results[at] & ~_LOW | np.int64(at)


@kernel
def _merge(
    pieces: _Pieces,
    data: np.ndarray,
    offsets: np.ndarray,
    mark: int,
    ids: np.ndarray,
    counts: np.ndarray,
    text: np.ndarray,
    links: np.ndarray,
) -> None:
    """`text` begins with a space mark of `mark` bytes."""
    end = 0
    for word in range(len(counts)):
        size = mark + offsets[word + 1] - offsets[word]
        if size >= len(text):
            continue
        for place in range(mark, size):
            text[place] = data[offsets[word] + place - mark]
        size = _draw_bpe(pieces, 0.0, size, text, size, np.uint64(0), links)[2]  # no word has `size` merges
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
                    state, countdown, size = _draw_bpe(pieces, rate, countdown, text, size, state, links)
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
