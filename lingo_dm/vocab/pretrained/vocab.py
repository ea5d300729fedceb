"""A transformers tokenizer as a Vocab, and the small record of it that checkpoints hold."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import pyarrow as pa
import xxhash

from lingo_dm.core.arrays import whole
from lingo_dm.core.errors import LingoError
from lingo_dm.core.text import SPACE_MARK
from lingo_dm.vocab.base import FORMAT_VERSION, Vocab, require_known_format
from lingo_dm.vocab.pretrained.encoding import (
    Encoder,
    describe_backend,
    own_call,
    sentencepiece_model,
)
from lingo_dm.vocab.pretrained.languages import language_tokens
from lingo_dm.vocab.pretrained.special_tokens import special_tokens

_MAGIC = b'{"pretrained": '
# Its ids tell apart tokenizers that have the same tokens but normalize or merge otherwise. Stored
# checkpoints hold their digest, so it can never change.
_PROBE = "The Quick brown fox's 1234.5 ﬁne cafés, (e\u0301) “Größe” Привет 你好 مرحبا नमस्ते 🙂"


class TokenizerRecord(Vocab):
    """Says which tokenizer it was, in 100 bytes. The tokenizer itself belongs with its model."""

    kind = "pretrained"

    def __init__(self, identity: str, size: int) -> None:
        self._identity, self._size = identity, size

    def __len__(self) -> int:
        return self._size

    def to_bytes(self) -> bytes:
        return json.dumps(
            {"pretrained": self._identity, "format": FORMAT_VERSION, "size": self._size}
        ).encode()

    @classmethod
    def parse(cls, content: bytes) -> TokenizerRecord | None:
        if not content.startswith(_MAGIC):
            return None
        require_known_format(record := json.loads(content))
        return TokenizerRecord(record["pretrained"], record["size"])

    @staticmethod
    def _absent() -> NoReturn:
        raise LingoError(
            "This is only the record of a pretrained tokenizer. Give the tokenizer as `pretrained`."
        )

    @property
    def tokens(self) -> list[str]:
        self._absent()

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        self._absent()

    def decode_rows(self, rows: list[list[int]]) -> list[str]:
        self._absent()


class PretrainedVocab(TokenizerRecord):
    """One side of a tokenizer. An id that it lacks is -1, except that the end token stands in for padding.

    It equals its record, which rests on its tokens and not on a name, a file format or a library's version.
    """

    def __init__(self, tokenizer: Any, is_target: bool) -> None:
        self.tokenizer, self.is_target = tokenizer, is_target
        self.special = special_tokens(tokenizer, language_tokens(tokenizer).values())
        own = tokenizer.pad_token_id, tokenizer.unk_token_id, tokenizer.bos_token_id, tokenizer.eos_token_id
        self.pad_id, self.unk_id, self.bos_id, self.eos_id = (-1 if one is None else one for one in own)
        self.pad_id = self.eos_id if self.pad_id < 0 else self.pad_id
        # Some of Marian's models number the target's tokens apart.
        has_own_ids = is_target and getattr(tokenizer, "separate_vocabs", False)
        ids = {**(tokenizer.target_encoder if has_own_ids else tokenizer.get_vocab()), **self.special}
        self._tokens = [""] * (max(ids.values()) + 1)
        for token, number in ids.items():
            self._tokens[number] = max(token, self._tokens[number])  # the order of `ids` varies
        self.encoder = Encoder(tokenizer, is_target, self.special, self._tokens)
        identity = json.dumps([self._tokens, own_call(tokenizer, [_PROBE], is_target)])
        super().__init__(xxhash.xxh3_128_hexdigest(identity.encode()), len(self._tokens))

    @property
    def tokens(self) -> list[str]:
        return self._tokens

    def content_digest(self) -> str:
        """Of all that decides the ids of a text."""
        tokenizer = self.tokenizer
        digest = xxhash.xxh3_128(sentencepiece_model(tokenizer, self.is_target) or b"")
        added = [repr(token) for token in tokenizer.added_tokens_decoder.values()]
        facts = type(tokenizer).__qualname__, tokenizer.chat_template, tokenizer.special_tokens_map, added
        digest.update(
            json.dumps([self.digest, facts, sorted(self.special), describe_backend(tokenizer)]).encode()
        )
        return digest.hexdigest()

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        return self.encoder.encode(texts)

    def encode_column(self, texts: pa.Array | pa.ChunkedArray) -> pa.LargeListArray:
        return self.encoder.encode_column(whole(texts))

    def decode_rows(self, rows: list[list[int]]) -> list[str]:
        # A model may write ids that no token has: T5 has 32,128 embeddings for its 32,100 tokens.
        rows = [[number for number in row if number < len(self)] for row in self._without_silent(rows)]
        if any(number < 0 for row in rows for number in row):
            raise IndexError
        if hasattr(self.tokenizer, "spm_source"):  # Marian's own `decode` knows only the target's ids
            return ["".join(self._tokens[n] for n in row).replace(SPACE_MARK, " ").strip() for row in rows]
        return [self.tokenizer.decode(row).strip() for row in rows]

    @cached_property
    def silent_ids(self) -> frozenset[int]:
        return frozenset(self.special.values()) | {-100}  # so that labels decode too

    def with_tags(self, tags: Sequence[str], lowercase: bool = False) -> PretrainedVocab:
        return self  # its framing says how the model is told a language or a tag

    def __reduce__(self) -> tuple[Any, ...]:
        return PretrainedVocab, (self.tokenizer, self.is_target), {"cache_version": self.cache_version}
