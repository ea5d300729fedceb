"""Viterbi search for the ordinary words of a unigram tokenizer, such as T5's and mBART's.

The tokenizers library spends most of its time on a word in normalizing it and tracking offsets. A word
that the normalizer leaves alone needs neither. Any other word, and any near tie, is left to the library.
"""

import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import kernel, number_array, strings, text_buffers
from lingo_dm.core.text import SPACE_MARK
from lingo_dm.vocab.pieces import completed
from lingo_dm.vocab.pretrained.special_tokens import ALIAS, ALIAS_START
from lingo_dm.vocab.trie import ROOT, build_trie, step

_NEAR_TIE = 1e-6  # in log probability; far above the rounding of float64
_JAMO = range(0x1100, 0x1200)  # the letters that NFC joins, though they are no marks
_MARK_BYTES = np.frombuffer(SPACE_MARK.encode(), np.uint8)


def is_plain_unigram(description: dict[str, Any], pre_tokenizers: list[dict[str, Any]]) -> bool:
    """Whether each word is cut on its own, after a space mark, and no added token can stand in the text."""
    marking = {"type": "Metaspace", "replacement": SPACE_MARK, "prepend_scheme": "always", "split": True}
    return (
        description["model"]["type"] == "Unigram"
        and pre_tokenizers in ([marking], [{"type": "WhitespaceSplit"}, marking])
        and all(ALIAS.fullmatch(token["content"]) for token in description["added_tokens"])
    )


class UnigramSearch:
    def __init__(self, vocab: list[tuple[str, float]], normalizer: Any) -> None:
        letters = {piece for piece, _ in vocab if len(piece) == 1 and _is_ordinary(piece, normalizer)}
        # With these pieces alone, a word that has any other character has no path.
        usable = [piece * letters.issuperset(piece.removeprefix(SPACE_MARK)) for piece, _ in vocab]
        self._edges, self._pieces = build_trie(*text_buffers(strings(usable)))
        self._scores = np.array([score for _, score in vocab], np.float64)
        self._has_mark = any(piece == SPACE_MARK for piece, _ in vocab)  # or the mark may be unknown

    def __call__(self, words: pa.Array, otherwise: Callable[[pa.Array], pa.Array]) -> pa.LargeListArray:
        if not (self._has_mark and len(words)):
            return otherwise(words)
        data, offsets = text_buffers(words)
        done = ~pc.match_substring_regex(words, f"{SPACE_MARK}|{ALIAS_START}").to_numpy(zero_copy_only=False)
        ids, ends = _search(data, offsets, _MARK_BYTES, self._edges, self._pieces, self._scores, done)
        found = pa.LargeListArray.from_arrays(number_array(np.append(0, ends[done])), number_array(ids))
        return completed(found, done, words, otherwise)


def _is_ordinary(letter: str, normalizer: Any) -> bool:
    if unicodedata.category(letter)[0] in "MCZ" or letter == SPACE_MARK or ord(letter) in _JAMO:
        return False
    return normalizer is None or normalizer.normalize_str(letter) == letter


@kernel
def _search(
    data: np.ndarray,
    offsets: np.ndarray,
    mark: np.ndarray,
    edges: np.ndarray,
    pieces: np.ndarray,
    scores: np.ndarray,
    done: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the words that are `done`, and where each word's end. Clears `done` for the doubtful."""
    room = len(mark) + np.diff(offsets).max() + 1
    text, best, runner_up = np.empty(room, np.uint8), np.empty(room), np.empty(room)
    last, begins = np.empty(room, np.int32), np.empty(room, np.int64)
    ids, ends, count = (
        np.empty(offsets[-1] - offsets[0] + len(done), np.int32),
        np.empty(len(done), np.int64),
        0,
    )
    text[: len(mark)] = mark
    for word in range(len(done)):
        size = len(mark) + offsets[word + 1] - offsets[word]
        for at in range(len(mark), size):
            text[at] = data[offsets[word] + at - len(mark)]
        for at in range(size + 1):
            best[at] = runner_up[at] = -np.inf
        best[0] = 0
        for start in range(size):
            node = ROOT
            for at in range(start, size if best[start] > -np.inf else start):
                node = step(edges, node, text[at])
                if edges[node] == -1:
                    break
                if pieces[node] >= 0:
                    score, stop = best[start] + scores[pieces[node]], at + 1
                    runner_up[stop] = max(runner_up[stop], min(score, best[stop]))
                    if score > best[stop]:
                        best[stop], last[stop], begins[stop] = score, pieces[node], start
        is_sure, length, at = done[word] and size > len(mark) and best[size] > -np.inf, 0, size
        while is_sure and at:
            is_sure = best[at] - runner_up[at] > _NEAR_TIE
            length, at = length + 1, begins[at]
        if is_sure:
            count, at = count + length, size
            for place in range(length):
                ids[count - 1 - place], at = last[at], begins[at]
        done[word], ends[word] = is_sure, count
    return ids[:count], ends
