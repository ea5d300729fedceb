"""Encoding each distinct word once, for the tokenizers that let no token cross a space."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import number_array, strings
from lingo_dm.core.text import SPACE_MARK
from lingo_dm.core.units import UnitTable, ids_by_word
from lingo_dm.vocab.pieces import PieceVocab
from lingo_dm.vocab.pretrained.special_tokens import ALIAS_START, alias
from lingo_dm.vocab.pretrained.unigram import UnigramSearch, is_plain_unigram

_RUN = 64  # words in one call: a call for each word costs as much again as encoding it
_RUNS_AT_ONCE = 500  # the library's result takes about 100 bytes a token
_REMEMBERED = 1 << 20  # words, which take about 80 MB. Most of a shard's words stood in an earlier one

# Steps of tokenizer.json that treat a word alike whatever its neighbours are, and those that cut at spaces.
_LOCAL = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Precompiled", "Nmt"}
_LOCAL |= {"Digits", "Punctuation", "Metaspace", "ByteLevel"}
_SPLITTING = {"WhitespaceSplit", "Whitespace", "BertPreTokenizer"}
_GPT_PATTERN_END = r"\s+(?!\S)|\s+"  # of GPT-2's pattern and its heirs: a space goes with the next word
_SPANS_A_SPACE = re.compile(f"[^ Ġ{SPACE_MARK}][ Ġ{SPACE_MARK}]")


def allows_words(description: dict[str, Any]) -> bool:
    """Whether a text's ids are those of its words, going by the content of tokenizer.json."""
    steps = [*_steps(description["normalizer"]), *_steps(description["pre_tokenizer"])]
    if not all(_is_local(step) or _splits(step) for step in steps):
        return False
    if any(re.search(r"\S ", token["content"]) for token in description["added_tokens"]):
        return False
    if any(map(_splits, steps)):
        return True
    model = description["model"]  # as Llama 2's: the whole text is merged, but no merge crosses a space
    is_plain_bpe = model["type"] == "BPE" and not model.get("ignore_merges")
    return is_plain_bpe and not any(map(_SPANS_A_SPACE.search, model["vocab"]))


def _steps(step: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if step and step["type"] == "Sequence":
        for inner in step.get("normalizers", step.get("pretokenizers", [])):
            yield from _steps(inner)
    elif step:
        yield step


def _is_local(step: dict[str, Any]) -> bool:
    if step["type"] == "Replace":
        return step["pattern"] == {"Regex": " {2,}"} or len(step["pattern"].get("String", "")) == 1
    return not step["strip_left"] if step["type"] == "Strip" else step["type"] in _LOCAL


def _splits(step: dict[str, Any]) -> bool:
    if step["type"] == "Split":
        return step["pattern"].get("Regex", "").endswith(_GPT_PATTERN_END)
    return step["type"] in _SPLITTING or bool(step.get("split") or step.get("use_regex"))


class _Words(NamedTuple):
    """The words that have been encoded so far, by their numbers in the table."""

    table: UnitTable
    spellings: pa.Array
    ids: pa.LargeListArray
    is_open_ended: np.ndarray


class WordEncoder:
    """For a `tokenizers.Tokenizer`. A word is encoded with the space before it, unless it opens the text."""

    def __init__(self, backend: Any, description: dict[str, Any]) -> None:
        self._backend = backend
        is_plain = is_plain_unigram(description, list(_steps(description["pre_tokenizer"])))
        self._unigram = UnigramSearch(description["model"]["vocab"], backend.normalizer) if is_plain else None
        added = backend.get_added_tokens_decoder()
        self._space_eaters = [number for number, token in added.items() if token.rstrip]
        self._separator = alias(2**32)
        backend.add_special_tokens([self._separator])
        self._idle: list[_Words] = []  # a thread takes one for itself

    def __call__(self, texts: pa.Array) -> tuple[pa.LargeListArray, np.ndarray]:
        """The ids, and the rows for which they may be wrong."""
        try:
            seen = self._idle.pop()
        except IndexError:
            seen = _Words(UnitTable(_REMEMBERED), strings([]), self._each(strings([])), np.zeros(0, np.bool_))
        new, indices, offsets = words = seen.table.split(texts)
        old, new_ids = seen.table.count - len(new), self._search(new, self._in_runs)
        spellings = pa.concat_arrays([seen.spellings[:old], new])
        is_open_ended = np.append(seen.is_open_ended[:old], self._open_ended(new, new_ids))

        rows = np.flatnonzero(np.diff(offsets))
        doubtful = pc.ends_with(texts, " ").to_numpy(zero_copy_only=False)
        if is_open_ended.any():
            places = is_open_ended[indices]
            places[offsets[rows + 1] - 1] = False  # no space follows a text's last word
            doubtful[np.searchsorted(offsets, np.flatnonzero(places), side="right") - 1] = True

        openers, numbers = np.unique(indices[offsets[rows]], return_inverse=True)
        indices[offsets[rows]] = len(spellings) + numbers
        ids = pa.concat_arrays([seen.ids[:old], new_ids, self._search(spellings.take(openers), self._each)])
        self._idle.append(_Words(seen.table, spellings, ids, is_open_ended))
        return ids_by_word(words, ids), doubtful

    def _search(self, words: pa.Array, otherwise: Callable[[pa.Array], pa.Array]) -> pa.LargeListArray:
        return self._unigram(words, otherwise) if self._unigram else otherwise(words)

    def _each(self, texts: pa.Array) -> pa.LargeListArray:
        encodings = self._backend.encode_batch_fast(texts.to_pylist(), add_special_tokens=False)
        return pa.array([one.ids for one in encodings], pa.large_list(pa.int32()))

    def _in_runs(self, words: pa.Array) -> pa.LargeListArray:
        """A special token follows each word, which keeps them apart and shows where their ids end."""
        separator, listed = self._separator, words.to_pylist()
        runs = [
            f" {f'{separator} '.join(listed[start : start + _RUN])}{separator}"
            for start in range(0, len(listed), _RUN)
        ]
        encodings = chain.from_iterable(
            self._backend.encode_batch_fast(runs[start : start + _RUNS_AT_ONCE], add_special_tokens=False)
            for start in range(0, len(runs), _RUNS_AT_ONCE)
        )
        flat = np.concatenate([np.zeros(0, np.int32), *(np.array(one.ids, np.int32) for one in encodings)])
        ends = flat == self._backend.token_to_id(separator)
        offsets = np.append(0, np.flatnonzero(ends) - np.arange(len(words)))
        return pa.LargeListArray.from_arrays(number_array(offsets), number_array(flat[~ends]))

    def _open_ended(self, words: pa.Array, word_ids: pa.LargeListArray) -> np.ndarray:
        """The words that may change how the following space is read."""
        endings = pc.utf8_slice_codeunits(words, -2).dictionary_encode()
        is_open = np.array(list(map(self._ends_in_space, endings.dictionary.to_pylist())), np.bool_)
        found = is_open[endings.indices.to_numpy()]
        if self._space_eaters and len(word_ids.values):
            found |= np.isin(
                word_ids.values.to_numpy()[word_ids.offsets.to_numpy()[1:] - 1], self._space_eaters
            )
        return found

    def _ends_in_space(self, ending: str) -> bool:
        """Also true if the normalizer makes a space of the end, or removes it."""
        normalizer = self._backend.normalizer
        forms = [normalizer.normalize_str(one) for one in (ending, ending[-1])] if normalizer else [ending]
        is_invisible = unicodedata.category(ending[-1]) in ("Cc", "Cf")
        return is_invisible or any(not form[-1:].strip().strip(SPACE_MARK) for form in forms)


class PieceEncoder:
    """For Marian and M2M100, which cut with SentencePiece and look each piece up in a table of their own."""

    def __init__(self, model: bytes, tokens: Sequence[str], added: Sequence[str]) -> None:
        self._pieces = PieceVocab(model)
        ids = {token: number for number, token in enumerate(tokens) if token not in added}
        self._ids = np.array([ids.get(piece, -1) for piece in self._pieces.tokens], np.int32)
        self._ids[self._pieces.unk_id] = -1  # the table may hold a character that SentencePiece lacks
        # Added tokens, Marian's >>de<<, aliases and loose white space are for the tokenizer itself.
        unusual = [*map(re.escape, added), "^>>", ALIAS_START, r"^ | $|  |[\n\t\r]"]
        self._unusual = "|".join(unusual)

    def __call__(self, texts: pa.Array) -> tuple[pa.LargeListArray, np.ndarray]:
        """The ids, and the rows for which they may be wrong."""
        pieces = self._pieces.encode_column(texts)
        ids = self._ids[pieces.values.to_numpy()]
        doubtful = pc.match_substring_regex(texts, self._unusual).to_numpy(zero_copy_only=False)
        doubtful[np.searchsorted(pieces.offsets.to_numpy(), np.flatnonzero(ids < 0), side="right") - 1] = True
        return pa.LargeListArray.from_arrays(pieces.offsets, number_array(ids)), doubtful
