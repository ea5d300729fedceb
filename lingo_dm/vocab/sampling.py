"""Other ways to cut a word into a model's pieces: how close the runner-up is, and a random one.

Both start from ids, whose pieces spell the text as the model normalized it.
"""

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import kernel, text_buffers
from lingo_dm.vocab.bpe import draw_bpe, merges_until_drop, uniform, with_merges
from lingo_dm.vocab.trie import ROOT, Pieces, build_trie, step

_TRIES = 8  # samples drawn before a sentence that keeps coming out too long is left as it is


class Lattice:
    def __init__(
        self, spellings: list[str], starts_word: np.ndarray, scores: np.ndarray, is_bpe: bool
    ) -> None:
        data, offsets = text_buffers(pa.array(spellings, pa.large_string()))
        self.pieces = Pieces(
            data, offsets, starts_word, scores, *build_trie(data, offsets), np.zeros((0, 2), np.int64)
        )
        self.pieces = with_merges(self.pieces) if is_bpe else self.pieces
        self._is_bpe = is_bpe
        self._longest = int(np.diff(offsets).max())
        self._weights: dict[float, np.ndarray] = {}

    def margins(self, word_ids: pa.LargeListArray) -> np.ndarray:
        """For each word, by how much the closest choice on the way to its best cut was won."""
        offsets = word_ids.offsets.to_numpy()
        room = int(np.diff(offsets).max(initial=0)) * self._longest + 1
        margins = np.full(len(word_ids), np.inf)
        scratch = np.empty(room, np.uint8), np.empty(room), np.empty(room)
        _margins(self.pieces, word_ids.values.to_numpy(), offsets, margins, *scratch)
        return margins

    def sample(
        self, ids: np.ndarray, lengths: np.ndarray, limits: np.ndarray, seeds: np.ndarray, rate: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Cut each row of `ids` anew, into at most its limit. Returns new rows and their lengths."""
        if rate not in self._weights:
            self._weights[rate] = np.exp(rate * self.pieces.scores)
        room = ids.shape[1] * max(1, self._longest) + 1
        out, out_lengths = np.empty((len(ids), limits.max(initial=0)), np.int64), np.empty(len(ids), np.int64)
        scratch = np.empty(room, np.uint8), np.empty(room), np.empty((5, room), np.int64)
        rule = self._is_bpe, rate, self._weights[rate]
        _sample(self.pieces, *rule, ids, lengths, limits, seeds.copy(), out, out_lengths, *scratch)
        return out, out_lengths


@kernel
def _spell_word(pieces: Pieces, ids: np.ndarray, at: int, stop: int, text: np.ndarray) -> tuple[int, int]:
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
    pieces: Pieces,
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
                node = ROOT
                for end in range(start + 1, size + 1):
                    node = step(edges, node, text[end - 1])
                    if edges[node] == -1:
                        break
                    if piece_at[node] >= 0:
                        score = best[start] + scores[piece_at[node]]
                        runner_up = max(second[start] + scores[piece_at[node]], min(score, best[end]))
                        best[end], second[end] = max(best[end], score), max(second[end], runner_up)
            margins[word] = min(margins[word], best[size] - second[size])


@kernel
def _draw_unigram(
    pieces: Pieces,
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
        node = ROOT
        for end in range(start + 1, size + 1):
            node = step(edges, node, text[end - 1])
            if edges[node] == -1:
                break
            if piece_at[node] >= 0:
                # Each position keeps one incoming piece, drawn as the pieces arrive.
                share = mass[start] * weights[piece_at[node]]
                mass[end] += share
                state, chance = uniform(state)
                if chance * mass[end] <= share:
                    links[2, end], links[3, end] = piece_at[node], start
    end = size
    while end:
        start = links[3, end]
        links[0, start], links[1, start] = links[2, end], end
        end = start
    return state


@kernel
def _sample(
    pieces: Pieces,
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
        state, countdown = merges_until_drop(states[row], rate)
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
                    state, countdown, size = draw_bpe(pieces, rate, countdown, text, size, state, links)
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
