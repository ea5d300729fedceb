"""Text to ids: by the tokenizer's own call, or by a faster way that is checked against it."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from lingo_dm.vocab.pieces import completed
from lingo_dm.vocab.pretrained.by_word import PieceEncoder, WordEncoder, allows_words
from lingo_dm.vocab.pretrained.special_tokens import ALIAS, aliased_description

# A transformers tokenizer keeps its side and language as state, so one thread at a time may call it.
TOKENIZER_LOCK = threading.RLock()

_FEW_TEXTS = 500  # fewer do not repay the set-up of the fast way
_CHECKED_TEXTS = 100  # of each shard
_TEXTS_AT_ONCE = 2000  # the tokenizer's result takes about 100 bytes a token

FastWay = Callable[[pa.Array], tuple[pa.LargeListArray, np.ndarray]]


def own_call(tokenizer: Any, texts: list[str], is_target: bool, **options: Any) -> list[list[int]]:
    options = {"add_special_tokens": False, "split_special_tokens": False, "verbose": False, **options}
    with TOKENIZER_LOCK:
        if is_target:
            return tokenizer(text_target=texts, return_attention_mask=False, **options)["input_ids"]
        return tokenizer(texts, return_attention_mask=False, **options)["input_ids"]


def describe_backend(tokenizer: Any) -> dict[str, Any] | None:
    """The content of tokenizer.json, less what changes from call to call. None for one written in Python."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        return None
    with TOKENIZER_LOCK:
        description = json.loads(tokenizer.backend_tokenizer.to_str())
    return {**description, "post_processor": None, "padding": None, "truncation": None}


def sentencepiece_model(tokenizer: Any, is_target: bool) -> bytes | None:
    names = "spm_target" if is_target else "spm_source", "sp_model"
    processors = (getattr(tokenizer, name, None) for name in names)
    return next((one.serialized_model_proto() for one in processors if one is not None), None)


class Encoder:
    """Encodes texts in which the special tokens that are meant stand as their aliases."""

    def __init__(
        self, tokenizer: Any, is_target: bool, special: Mapping[str, int], tokens: Sequence[str]
    ) -> None:
        self._tokenizer, self._is_target, self._special, self._tokens = tokenizer, is_target, special, tokens
        self._spellings = {number: token for token, number in special.items()}
        self._control_ids = self._spellings.keys() - {tokenizer.unk_token_id}
        self._is_set_up = False
        self._backend: Any = None
        self._fast: FastWay | None = None

    def _set_up(self) -> None:
        with TOKENIZER_LOCK:
            if self._is_set_up:
                return
            if description := describe_backend(self._tokenizer):
                from tokenizers import Tokenizer

                aliased = aliased_description(description, self._special)
                self._backend = Tokenizer.from_str(json.dumps(aliased))
                self._fast = WordEncoder(self._backend, aliased) if allows_words(description) else None
            elif model := sentencepiece_model(self._tokenizer, self._is_target):
                self._fast = PieceEncoder(model, self._tokens, list(self._tokenizer.get_added_vocab()))
            self._is_set_up = True

    def encode_column(self, texts: pa.Array) -> pa.LargeListArray:
        if len(texts) >= _FEW_TEXTS:
            self._set_up()
            if fast := self._fast:
                ids, doubtful = fast(texts)
                sure = np.flatnonzero(~doubtful)
                sample = sure[:: max(1, len(sure) // _CHECKED_TEXTS)]
                if ids.take(sample).to_pylist() == self.encode(texts.take(sample).to_pylist()):
                    ids = ids.filter(~doubtful) if doubtful.any() else ids
                    return completed(ids, ~doubtful, texts, self._slowly)
                self._fast = None
        return self._slowly(texts)

    def _slowly(self, texts: pa.Array) -> pa.LargeListArray:
        batches = (
            texts[start : start + _TEXTS_AT_ONCE] for start in range(0, len(texts) or 1, _TEXTS_AT_ONCE)
        )
        return pa.concat_arrays(
            [pa.array(self.encode(batch.to_pylist()), pa.large_list(pa.int32())) for batch in batches]
        )

    def encode(self, texts: list[str]) -> list[list[int]]:
        """The tokenizer's own ids, except for the texts in which it takes data for a special token."""
        if not texts:
            return []
        spelt_out = [ALIAS.sub(lambda found: self._spellings[int(found[1])], text) for text in texts]
        rows = own_call(self._tokenizer, spelt_out, self._is_target)
        control, unknown = self._control_ids, self._tokenizer.unk_token
        for row, (text, ids) in enumerate(zip(texts, rows, strict=True)):
            meant = [number for number in map(int, ALIAS.findall(text)) if number in control]
            # Marian takes whatever opens a text as >>this<< for a language code.
            if (
                (unknown and unknown in text)
                or text.startswith(">>")
                or meant != [n for n in ids if n in control]
            ):
                rows[row] = self._as_text(text)
        return rows

    def _as_text(self, text: str) -> list[int]:
        self._set_up()
        if self._backend:
            return self._backend.encode_batch_fast([text], add_special_tokens=False)[0].ids
        ids: list[int] = []
        for place, part in enumerate(ALIAS.split(text)):
            if place % 2:
                ids.append(int(part))
            elif part:
                part = f" {part}" if part.startswith(">>") else part
                found = own_call(self._tokenizer, [part], self._is_target, split_special_tokens=True)[0]
                ids += [self._tokenizer.unk_token_id if one in self._control_ids else one for one in found]
        return ids
