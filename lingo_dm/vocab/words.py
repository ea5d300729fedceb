"""Vocabularies of whole words or single characters."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.units import split_units
from lingo_dm.vocab.base import FORMAT_VERSION, SPECIALS, Vocab, require_known_format
from lingo_dm.vocab.counting import Counts, lowered
from lingo_dm.vocab.options import VocabOptions


class WordVocab(Vocab):
    """Ids 0 to 3 are special; the words follow, the commonest first.

    Attributes:
        counts: How often each known word or character stands in the training text.
        num_sentences: The number of sentences in that text.
        longest_sentence: The most words or characters in one of them.
    """

    def __init__(
        self,
        kind: str,
        counts: Mapping[str, int],
        num_sentences: int,
        longest_sentence: int,
        lowercase: bool = False,
        tags: Sequence[str] = (),
    ) -> None:
        self.kind, self.lowercase, self.tags = kind, lowercase, tuple(tags)
        self.counts = dict(counts)
        self.num_sentences, self.longest_sentence = num_sentences, longest_sentence

    @classmethod
    def train(
        cls, counted: Counts, options: VocabOptions, tags: Sequence[str] = (), ranking: Counts | None = None
    ) -> WordVocab:
        """Keep the units that come first in `ranking`, which by default is by their own counts."""
        units, counts = counted.units, counted.counts
        if ranking is not None:
            units, counts = ranking.units, counts[pc.index_in(ranking.units, units).to_numpy()]
        kept = np.flatnonzero(counts >= options.min_freq)[
            : max(0, options.max_size - len(SPECIALS) - len(tags))
        ]
        known = dict(zip(units.take(kept).to_pylist(), counts[kept].tolist(), strict=True))
        return cls(options.kind, known, counted.sentences, counted.longest, options.lowercase, tags)

    def __len__(self) -> int:
        return len(SPECIALS) + len(self.counts) + len(self.tags)

    @cached_property
    def tokens(self) -> list[str]:
        return [*SPECIALS, *self.counts, *self.tags]

    @cached_property
    def _text_ids(self) -> dict[str, int]:
        """Without the special tokens, so that a literal "<pad>" is a word like any other."""
        return {word: number for number, word in enumerate(self.counts, len(SPECIALS))}

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        find, unknown = self._text_ids.get, self.unk_id
        sentences = (text if self.kind == "char" else text.split() for text in texts)
        return [
            [find(unit, unknown) for unit in (map(str.lower, units) if self.lowercase else units)]
            for units in sentences
        ]

    def encode_column(self, texts: pa.Array | pa.ChunkedArray) -> pa.LargeListArray:
        units = split_units(texts, by_character=self.kind == "char")
        known = pa.array(self.counts.keys(), pa.large_string())
        places = pc.index_in(lowered(units.distinct) if self.lowercase else units.distinct, known)
        ids = places.fill_null(self.unk_id - len(SPECIALS)).to_numpy() + len(SPECIALS)
        return pa.LargeListArray.from_arrays(units.offsets, ids[units.indices])

    def decode_rows(self, rows: list[list[int]]) -> list[str]:
        if min((min(row, default=0) for row in rows), default=0) < 0:
            raise IndexError("negative id")
        glue = "" if self.kind == "char" else " "
        return [glue.join(map(self.tokens.__getitem__, row)) for row in self._without_silent(rows)]

    def to_bytes(self) -> bytes:
        content = {
            "format": FORMAT_VERSION,
            "kind": self.kind,
            "lowercase": self.lowercase,
            "tags": self.tags,
            "num_sentences": self.num_sentences,
            "longest_sentence": self.longest_sentence,
            "counts": self.counts,
        }
        return json.dumps(content, ensure_ascii=False).encode()

    def with_tags(self, tags: Sequence[str], lowercase: bool = False) -> WordVocab:
        """Its words were counted with their case or without, so `lowercase` cannot change."""
        tags = list(dict.fromkeys([*self.tags, *tags]))
        return WordVocab(
            self.kind, self.counts, self.num_sentences, self.longest_sentence, self.lowercase, tags
        )

    @classmethod
    def parse(cls, content: bytes) -> WordVocab | None:
        stored = json.loads(content)
        require_known_format(stored)
        del stored["format"]
        return WordVocab(**stored)
