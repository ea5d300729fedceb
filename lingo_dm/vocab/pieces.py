"""Vocabularies backed by a SentencePiece model, ours or anyone's."""

import json
import os
from collections.abc import Callable, Sequence, Sized
from functools import cached_property, lru_cache
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sentencepiece as spm

from lingo_dm.core.arrays import strings, text_buffers
from lingo_dm.core.text import SPACE_MARK, has_space_mark
from lingo_dm.core.units import Units, UnitTable, ids_by_word
from lingo_dm.vocab.base import FORMAT_VERSION, SPECIALS, Vocab, require_known_format
from lingo_dm.vocab.bpe import merge_words
from lingo_dm.vocab.counting import lowered
from lingo_dm.vocab.model_file import has_normalization_rules
from lingo_dm.vocab.sampling import Lattice

# Our settings follow the model as protobuf field 200, in the range that SentencePiece keeps for
# extensions, so the file is still a SentencePiece model. Its length is a varint padded to 4 bytes.
_FIELD = b"\xc2\x0c"
_LENGTH_BYTES = 4
_MAGIC = b'{"lingo_dm": '

_RUN_BYTES = 512  # of words that go to SentencePiece in one call
_REMEMBERED = 1 << 20  # words, which take about 60 MB. Most of a shard's words stood in an earlier one
_WORTH_MERGING = (
    100_000  # bytes of distinct words; for fewer, building the lattice takes longer than it saves
)


class _Words(NamedTuple):
    """The words that have been encoded so far, by their numbers in the table."""

    table: UnitTable
    ids: pa.LargeListArray
    margins: np.ndarray


def _threads_for(items: Sized) -> int:
    return min(1 + len(items) // 200, os.process_cpu_count() or 1, 8)


def completed(
    ids: pa.Array, done: np.ndarray, texts: pa.Array, encode: Callable[[pa.Array], pa.Array]
) -> pa.LargeListArray:
    """The ids of all texts, given those of the masked ones and a way to encode the rest."""
    if done.all():
        return ids
    places = np.where(done, done.cumsum(), len(ids) + (~done).cumsum()) - 1
    return pa.concat_arrays([ids, encode(texts.filter(~done)).cast(ids.type)]).take(places)


def is_bare(content: bytes) -> bool:
    """Whether it is a SentencePiece model that `Vocab.save` has not written."""
    return content.startswith(b"\n") and _MAGIC not in content


class PieceVocab(Vocab):
    """Keeps the model's own ids. Special tokens that it lacks, then tags, get the ids after its last."""

    def __init__(self, model: bytes, lowercase: bool = False, tags: Sequence[str] = ()) -> None:
        self.model, self.lowercase, self.tags = model, lowercase, tuple(tags)
        self.processor = spm.SentencePieceProcessor(model_proto=model)
        self._idle: list[_Words] = []  # a thread takes one while it encodes
        self._pieces = self.processor.get_piece_size()
        own = (
            self.processor.pad_id(),
            self.processor.unk_id(),
            self.processor.bos_id(),
            self.processor.eos_id(),
        )
        self._added = [name for name, number in zip(SPECIALS, own, strict=True) if number < 0]
        self.pad_id, self.unk_id, self.bos_id, self.eos_id = (
            number if number >= 0 else self._pieces + self._added.index(name)
            for name, number in zip(SPECIALS, own, strict=True)
        )

    def __len__(self) -> int:
        return self._pieces + len(self._added) + len(self.tags)

    @cached_property
    def tokens(self) -> list[str]:
        return [*self.processor.id_to_piece(list(range(self._pieces))), *self._added, *self.tags]

    @cached_property
    def _scores(self) -> np.ndarray:
        return np.array(self.processor.get_score(list(range(self._pieces))))

    @cached_property
    def kind(self) -> str:  # type: ignore[override]
        # BPE scores are the ranks of its merges.
        return "bpe" if np.array_equal(self._scores, self._scores.round()) else "unigram"

    @cached_property
    def byte_ids(self) -> np.ndarray:
        """The pieces that spell, byte by byte, a character that has no piece of its own."""
        return np.flatnonzero(self.processor.is_byte(list(range(self._pieces))))

    @cached_property
    def lattice(self) -> Lattice:
        # Control, byte and user-defined pieces score +0, and are never split or joined.
        ordinary = (self._scores != 0) | np.signbit(self._scores)
        spellings = [piece if keep else "" for piece, keep in zip(self.tokens, ordinary, strict=False)]
        padding = len(self) - self._pieces
        scores = np.pad(self._scores, (0, padding))
        return Lattice(spellings + [""] * padding, self.starts_word, scores, self.kind == "bpe")

    @cached_property
    def _token_array(self) -> pa.Array:
        return pa.array(self.tokens)

    @cached_property
    def starts_word(self) -> np.ndarray:
        """For each id, whether its piece begins with a space."""
        return pc.starts_with(self._token_array, SPACE_MARK).to_numpy(zero_copy_only=False)

    @cached_property
    def _encodes_word_by_word(self) -> bool:
        marks = pc.count_substring(self._token_array, SPACE_MARK).to_numpy()
        if (marks != self.starts_word).any() or self.processor.piece_to_id(SPACE_MARK) == self.unk_id:
            return False
        return self.processor.normalize("a b") == f"{SPACE_MARK}a{SPACE_MARK}b" and not self.processor.encode(
            " "
        )

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        if self.lowercase:
            texts = list(map(str.lower, texts))
        if len(texts) == 1:
            return [self.processor.encode(texts[0])]
        return self.processor.encode(texts, num_threads=_threads_for(texts))

    def _encode_words(self, units: pa.Array) -> pa.LargeListArray:
        """A call for each word costs more than encoding it, so words go in runs, cut apart at space marks."""
        if not len(units):
            return super().encode_column(units)
        words = lowered(units) if self.lowercase else units
        _, offsets = text_buffers(words)
        edges = np.append(np.flatnonzero(np.diff(offsets[:-1] // _RUN_BYTES, prepend=-1)), len(words))
        merges_here = self._is_plain_bpe and offsets[-1] - offsets[0] >= _WORTH_MERGING
        if merges_here and not self._rewrites_text:
            done = ~has_space_mark(words)
        else:
            runs = pc.binary_join(pa.LargeListArray.from_arrays(edges, words), strings([" "])[0]).to_pylist()
            regular = list(
                map(self._is_normalized, runs)
            )  # the model's normalization may add or remove words
            done = np.repeat(regular, np.diff(edges))
        if merges_here:
            by_word, merged = merge_words(self.lattice.pieces, words if done.all() else words.filter(done))
            done[done] = merged
        else:
            ids = [self.processor.encode(run, out_type="numpy") for run in compress(runs, regular)]
            flat = np.concatenate([np.zeros(0, np.int32), *ids])
            cuts = np.append(np.flatnonzero(self.starts_word[flat]), len(flat))
            by_word = pa.LargeListArray.from_arrays(cuts, flat)
        return completed(by_word, done, units, super().encode_column)

    @cached_property
    def _rewrites_text(self) -> bool:
        return has_normalization_rules(self.model)

    def _is_normalized(self, text: str) -> bool:
        marked = SPACE_MARK + text.replace(" ", SPACE_MARK)
        return SPACE_MARK not in text and self.processor.normalize(text) == marked

    @cached_property
    def _is_plain_bpe(self) -> bool:
        """Whether the merges alone decide the ids: user-defined and unused pieces have rules of their own."""
        own = self.processor
        if self.kind != "bpe" or any(own.is_unused(list(range(self._pieces)))):
            return False
        fixed = np.flatnonzero((self._scores == 0) & ~np.signbit(self._scores)).tolist()
        if not all(own.is_control(one) or own.is_unknown(one) or own.is_byte(one) for one in fixed):
            return False
        # `kind` is told from the scores alone, so SentencePiece has to bear it out, on pieces joined in twos.
        pieces = [token.strip(SPACE_MARK) for token in self.tokens[: self._pieces : 1 + self._pieces // 500]]
        words = [word for word in map("".join, pairwise(pieces)) if self._is_normalized(word)]
        ids, merged = merge_words(self.lattice.pieces, strings(words))
        return bool(merged.any()) and ids.to_pylist() == own.encode(list(compress(words, merged)))

    def encode_column(self, texts: pa.Array | pa.ChunkedArray) -> pa.LargeListArray:
        if not self._encodes_word_by_word:
            return super().encode_column(texts)
        try:
            seen = self._idle.pop()
        except IndexError:
            id_type = pa.uint16() if len(self) <= 1 << 16 else pa.int32()
            seen = _Words(UnitTable(_REMEMBERED), pa.array([], pa.large_list(id_type)), np.zeros(0))
        words = seen.table.split(texts)
        old, new_ids = seen.table.count - len(words.distinct), self._encode_words(words.distinct)
        margins = np.concatenate([seen.margins[:old], self._margins(words.distinct, new_ids)])
        seen = _Words(seen.table, pa.concat_arrays([seen.ids[:old], new_ids.cast(seen.ids.type)]), margins)
        self._idle.append(seen)
        ids = ids_by_word(words, seen.ids)
        sure = np.ones(len(ids), np.bool_)
        sure[self._doubtful_rows(words, margins, ids)] = False
        return completed(ids if sure.all() else ids.filter(sure), sure, texts, super().encode_column)

    def _margins(self, words: pa.Array, word_ids: pa.Array) -> np.ndarray:
        """By how much each word's cut wins. A space mark in the text is a second kind of word boundary."""
        margins = np.full(len(word_ids), np.inf) if self.kind == "bpe" else self.lattice.margins(word_ids)
        margins[has_space_mark(words)] = 0
        return margins

    def _doubtful_rows(self, words: Units, margins: np.ndarray, ids: pa.Array) -> np.ndarray:
        """The sentences in which a word may not be cut as it is on its own.

        Unigram adds scores in float32 along the sentence, so rounding decides between near ties.
        """
        tokens = np.diff(ids.offsets.to_numpy()) + _RUN_BYTES // 2  # the most that stand before a word
        rounding = tokens * (10 - self._scores.min()) * 2.0**-21
        close = margins <= rounding.max(initial=0)
        places = np.flatnonzero(close[words.indices] if close.any() else [])
        rows = np.searchsorted(words.offsets, places, side="right") - 1
        return np.unique(rows[margins[words.indices[places]] <= rounding[rows]])

    def decode_rows(self, rows: list[list[int]]) -> list[str]:
        if len(self) > self._pieces:  # SentencePiece leaves out its own control ids, but knows no others
            rows = self._without_silent(rows)
        # It tells ids from pieces by the first item, so the first row must not be empty.
        return self.processor.decode([[self.unk_id], *rows], num_threads=_threads_for(rows))[1:]

    def to_bytes(self) -> bytes:
        settings = {"format": FORMAT_VERSION, "lowercase": self.lowercase, "tags": self.tags}
        field = json.dumps({"lingo_dm": settings}).encode()
        length = [len(field) >> 7 * place & 127 | 128 * (place < 3) for place in range(_LENGTH_BYTES)]
        return self.model + _FIELD + bytes(length) + field

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self), self.to_bytes())

    def with_tags(self, tags: Sequence[str], lowercase: bool = False) -> PieceVocab:
        return PieceVocab(self.model, self.lowercase or lowercase, list(dict.fromkeys([*self.tags, *tags])))

    @classmethod
    def parse(cls, content: bytes) -> PieceVocab | None:
        if not content.startswith(b"\n"):  # protobuf's tag for field 1, the pieces
            return None
        start = content.rfind(_MAGIC)
        if start < 0:
            return PieceVocab(content)
        field, size = json.JSONDecoder().raw_decode(content[start:].decode("latin-1"))
        settings = field["lingo_dm"]
        require_known_format(settings)
        # SentencePiece, saving the file again, writes the length in fewer bytes.
        model = content[: content.rindex(_FIELD, 0, start)]
        return PieceVocab(model + content[start + size :], settings["lowercase"], settings["tags"])


@lru_cache(maxsize=2)  # one for each side
def _unpickled(kind: type[PieceVocab], content: bytes) -> PieceVocab | None:
    """A Dask worker is sent the vocabulary with every shard, and so keeps the words that it has met."""
    return kind.parse(content)
