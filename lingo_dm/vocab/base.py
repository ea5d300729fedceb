"""What every vocabulary does."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any, overload

import fsspec
import numpy as np
import pyarrow as pa
import xxhash

from lingo_dm.core.arrays import number_array
from lingo_dm.core.errors import LingoError
from lingo_dm.core.text import Units, split_units, squeeze_spaces
from lingo_dm.sources import atomic_write

FORMAT_VERSION = 1
SPECIALS = ("<pad>", "<unk>", "<s>", "</s>")

_MANY_TEXTS = 5000  # from here on, encoding each distinct word once repays its overhead


def language_tag(language: str) -> str:
    return f"<2{language}>"


class Vocab(ABC):
    """Maps text to ids and back. Tags are reserved tokens at the end, which no text can produce."""

    kind: str
    lowercase: bool
    tags: tuple[str, ...]
    pad_id, unk_id, bos_id, eos_id = range(4)

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def tokens(self) -> list[str]:
        """The piece or word of each id."""

    @abstractmethod
    def to_bytes(self) -> bytes:
        """The content of a vocabulary file."""

    @abstractmethod
    def encode_column(self, texts: pa.Array | pa.ChunkedArray) -> pa.LargeListArray:
        """The ids of many texts whose white space is already squeezed."""

    @abstractmethod
    def _encode(self, texts: list[str]) -> list[list[int]]: ...

    @abstractmethod
    def _decode(self, rows: list[list[int]]) -> list[str]: ...

    @overload
    def encode(self, text: str) -> list[int]: ...  # type: ignore[overload-overlap]
    @overload
    def encode(self, text: Iterable[str]) -> list[list[int]]: ...
    def encode(self, text: str | Iterable[str]) -> list[int] | list[list[int]]:
        """Ids without BOS and EOS, for one text or a list of them."""
        if isinstance(text, str):
            return self._encode([" ".join(text.split())])[0]
        texts = list(text)
        if len(texts) < _MANY_TEXTS:
            return self._encode([" ".join(one.split()) for one in texts])
        lists = self.encode_column(squeeze_spaces(pa.array(texts, pa.large_string()))[0])
        ids, offsets = lists.values.to_numpy().tolist(), lists.offsets.to_numpy().tolist()
        return list(map(ids.__getitem__, map(slice, offsets, offsets[1:])))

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
            texts = self._decode(rows)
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

    @property
    def languages(self) -> list[str]:
        """The target languages that it has a tag for; none where there is only one."""
        return [tag[2:-1] for tag in self.tags if tag.startswith("<2")]

    def prefix(self, tgt_lang: str | None, tag: str | None = None) -> list[int]:
        """The ids that open a source sentence: BOS, then any tags."""
        if self.languages and tgt_lang not in self.languages:
            raise LingoError(
                f"This vocabulary serves the target languages {', '.join(self.languages)}. "
                f"Set tgt_lang to one of them (it is {tgt_lang!r})."
            )
        if tag is not None and tag not in self.tags:
            raise LingoError(
                f"The vocabulary was made without the tag {tag}. Remove the tag from the corpus."
            )
        wanted = [language_tag(str(tgt_lang))] * bool(self.languages) + [tag] * (tag is not None)
        return [self.bos_id, *(len(self) - len(self.tags) + self.tags.index(one) for one in wanted)]

    def _encode_by_unit(self, texts: pa.Array | pa.ChunkedArray) -> tuple[Units, pa.Array, pa.Array]:
        """Encode each distinct word or character once: the units, their ids, and the texts' ids."""
        units = split_units(texts, by_character=self.kind == "char")
        unit_ids = self._encode_units(units.distinct)
        spread = unit_ids.take(number_array(units.indices))
        offsets = spread.offsets.to_numpy()[units.offsets]
        return units, unit_ids, pa.LargeListArray.from_arrays(number_array(offsets), spread.values)

    @abstractmethod
    def _encode_units(self, units: pa.Array) -> pa.LargeListArray: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file. That of a SentencePiece vocabulary is also a SentencePiece model."""
        with atomic_write(os.fspath(path)) as file:
            file.write(self.to_bytes())

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Vocab":
        """Read a file written by `save`, or any SentencePiece model."""
        try:
            with fsspec.open(os.fspath(path), "rb", expand=False) as file:
                return Vocab.from_bytes(file.read())
        except OSError as error:
            raise LingoError(f"Cannot read the vocabulary {path}: {error}. Check the path.") from error
        except LingoError as error:
            raise LingoError(f"{path}: {error}") from error

    @staticmethod
    def from_bytes(content: bytes) -> "Vocab":
        try:
            kind = next(kind for kind in Vocab.__subclasses__() if kind._recognizes(content))
            return kind._parse(content)
        except (StopIteration, RuntimeError, OSError, ValueError, KeyError, TypeError) as error:
            raise LingoError(
                "This is not a whole vocabulary. Give a SentencePiece .model file, or one from Vocab.save."
            ) from error

    @staticmethod
    @abstractmethod
    def _recognizes(content: bytes) -> bool: ...

    @staticmethod
    @abstractmethod
    def _parse(content: bytes) -> "Vocab": ...

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.to_bytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocab) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocab.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<{self.kind} vocabulary of {len(self):,}>"


def require_known_format(header: dict[str, Any]) -> None:
    if header["format"] > FORMAT_VERSION:
        raise LingoError(f"This vocabulary has format {header['format']}. Upgrade lingo_dm to read it.")
