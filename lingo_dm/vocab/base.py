"""What every vocabulary does."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, overload

import fsspec
import numpy as np
import pyarrow as pa
import xxhash

from lingo_dm.core.errors import LingoError
from lingo_dm.core.text import squeeze_spaces
from lingo_dm.files.atomic import atomic_write
from lingo_dm.vocab.tags import require_tags

FORMAT_VERSION = 1
SPECIALS = ("<pad>", "<unk>", "<s>", "</s>")

_MANY_TEXTS = 5000  # from here on, encoding each distinct word once repays its overhead
_KINDS: list[type[Vocab]] = []


class Vocab(ABC):
    """Maps text to ids and back. A tokenizer of your own defines the five abstract members.

    Attributes:
        kind: Its name in the report.
        tags: Reserved tokens, which have the last ids.
        cache_version: As for a DataSource: without it, a subclass encodes at each preparation.
    """

    kind = "custom"
    lowercase = False
    tags: tuple[str, ...] = ()
    pad_id, unk_id, bos_id, eos_id = range(4)
    cache_version: Any = None

    @property
    @abstractmethod
    def tokens(self) -> list[str]:
        """The piece or word of each id."""

    @abstractmethod
    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        """The ids of texts whose white space is already squeezed, without special tokens."""

    @abstractmethod
    def decode_rows(self, rows: list[list[int]]) -> list[str]:
        """The inverse, leaving out `silent_ids`."""

    @abstractmethod
    def to_bytes(self) -> bytes:
        """The content of a vocabulary file, which checkpoints carry too."""

    @classmethod
    @abstractmethod
    def parse(cls, content: bytes) -> Vocab | None:
        """The inverse of `to_bytes`; None for a file of another class."""

    def encode_column(self, texts: pa.Array | pa.ChunkedArray) -> pa.LargeListArray:
        """`encode_texts` for a whole shard. Override it where there is a faster way."""
        return pa.array(self.encode_texts(texts.to_pylist()), pa.large_list(pa.int32()))

    def with_tags(self, tags: Sequence[str], lowercase: bool = False) -> Vocab:
        """This vocabulary with those of the tags that it lacks, and lower-casing if that is asked for."""
        require_tags(tags, self.tags)
        return self

    def __len__(self) -> int:
        return len(self.tokens)

    @overload
    def encode(self, text: str) -> list[int]: ...  # type: ignore[overload-overlap]
    @overload
    def encode(self, text: Iterable[str]) -> list[list[int]]: ...
    def encode(self, text: str | Iterable[str]) -> list[int] | list[list[int]]:
        """Ids without BOS and EOS, for one text or a list of them."""
        if isinstance(text, str):
            return self.encode_texts([" ".join(text.split())])[0]
        texts = list(text)
        if len(texts) < _MANY_TEXTS:
            return self.encode_texts([" ".join(one.split()) for one in texts])
        lists = self.encode_column(squeeze_spaces(pa.array(texts, pa.large_string()))[0])
        ids, offsets = lists.values.to_numpy().tolist(), lists.offsets.to_numpy().tolist()
        return list(map(ids.__getitem__, map(slice, offsets, offsets[1:], strict=False)))

    def decode(self, ids: Any) -> Any:
        """The text of a list, array or tensor of ids, or the texts of several. Pad, BOS, EOS and tags go."""
        ids = ids.tolist() if hasattr(ids, "tolist") else list(ids)
        if isinstance(ids, int):
            ids = [ids]
        several = bool(ids) and np.ndim(ids[0]) > 0
        rows = (
            [
                row if type(row) is list else np.asarray(row.cpu() if hasattr(row, "cpu") else row).tolist()
                for row in ids
            ]
            if several
            else [list(map(int, ids))]
        )
        try:
            texts = self.decode_rows(rows)
        except IndexError as error:
            raise LingoError(
                f"Ids must lie in 0..{len(self) - 1}: these come from another vocabulary."
            ) from error
        return texts if several else texts[0]

    def _without_silent(self, rows: list[list[int]]) -> list[list[int]]:
        silent = self.silent_ids
        return [[number for number in row if number not in silent] for row in rows]

    def id_to_token(self, number: int) -> str:
        return self.tokens[number]

    def token_to_id(self, token: str) -> int:
        return self._ids.get(token, self.unk_id)

    def __contains__(self, token: str) -> bool:
        return token in self._ids

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.tokens)}

    @cached_property
    def silent_ids(self) -> frozenset[int]:
        """The ids that stand for no text."""
        tags = range(len(self) - len(self.tags), len(self))
        return frozenset((self.pad_id, self.bos_id, self.eos_id, *tags))

    def tag_id(self, tag: str) -> int:
        return len(self) - len(self.tags) + self.tags.index(tag)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file. That of a SentencePiece vocabulary is also a SentencePiece model."""
        with atomic_write(os.fspath(path)) as file:
            file.write(self.to_bytes())

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Vocab:
        """Read a file written by `save`, or any SentencePiece model."""
        try:
            with fsspec.open(os.fspath(path), "rb", expand=False) as file:
                return Vocab.from_bytes(file.read())
        except OSError as error:
            raise LingoError(f"Cannot read the vocabulary {path}: {error}. Check the path.") from error
        except LingoError as error:
            raise LingoError(f"{path}: {error}") from error

    @staticmethod
    def from_bytes(content: bytes) -> Vocab:
        """Asks each subclass that has been imported, the newest first. No file can name code to run."""
        for kind in reversed(_KINDS):
            with suppress(RuntimeError, OSError, ValueError, KeyError, TypeError):
                if (vocab := kind.parse(content)) is not None:
                    return vocab
        raise LingoError(
            "This is not a whole vocabulary. Give a SentencePiece .model file, or one from Vocab.save; "
            "for a tokenizer of your own, import its class first."
        )

    def __init_subclass__(cls) -> None:
        if "parse" in vars(cls):
            _KINDS.append(cls)

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.to_bytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocab) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).parse, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<{self.kind} vocabulary of {len(self):,}>"


def require_known_format(header: dict[str, Any]) -> None:
    if header["format"] > FORMAT_VERSION:
        raise LingoError(f"This vocabulary has format {header['format']}. Upgrade lingo_dm to read it.")
