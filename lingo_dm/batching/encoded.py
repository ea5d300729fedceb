"""A set of encoded pairs, and how it is batched. The loader and the report both ask here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lingo_dm.batching.cutting import Budget
from lingo_dm.batching.mixing import Mix
from lingo_dm.batching.plan import Plan
from lingo_dm.batching.subwords import SubwordSampling
from lingo_dm.core.rows import SIDES
from lingo_dm.core.text import squeeze_spaces
from lingo_dm.store.token_ids import PackedPairs, Segment, pack, pad
from lingo_dm.vocab import Direction, Framing, Vocab, VocabOptions, Vocabs, WordVocab
from lingo_dm.vocab.counting import add_up, count_units
from lingo_dm.vocab.tags import needed_tags

_SAMPLED_BATCHES = 200  # from which the padding of sampled subwords is measured


@dataclass(frozen=True, eq=False)
class EncodedPairs:
    packed: PackedPairs
    vocabs: Vocabs
    framing: Framing
    mix: Mix | None = None  # what an epoch draws, where that is not each pair once
    sampling: SubwordSampling | None = None
    multiple: int = 1  # of each batch's widths

    @classmethod
    def from_text(
        cls,
        text: pa.Table,
        given: Sequence[Vocab | None],
        direction: Direction,
        framing: Framing,
        multiple: int = 1,
    ) -> EncodedPairs:
        """In memory and uncleaned. A side that is given no vocabulary gets one of all its words."""
        sides = [squeeze_spaces(text[name])[0] for name in SIDES]
        every_word = VocabOptions(kind="word", size=2**31 - 1)
        vocabs = Vocabs(
            *(
                vocab or WordVocab.train(add_up([count_units(side, False, False)]), every_word, tags)
                for vocab, side, tags in zip(given, sides, (needed_tags([direction]), []), strict=True)
            )
        )
        columns = framing.columns_from(text, "The text to translate")
        lists = [
            framing.encode(vocab, direction, name, side, columns)
            for vocab, name, side in zip(vocabs, SIDES, sides, strict=True)
        ]
        ids, pairs = pack(lists, framing.frames(vocabs, direction), framing, vocabs.id_type)
        packed = PackedPairs(ids, pairs, text, [Segment(len(text), 0, *direction[:2])])
        return cls(packed, vocabs, framing, multiple=multiple)

    @property
    def digest(self) -> str:
        """Names the pairs and their `lengths`: a saved position holds for no others."""
        return self.packed.digest + (self.sampling.digest if self.sampling else "")

    def lengths(self) -> tuple[np.ndarray, np.ndarray]:
        """The most tokens that each pair takes in a batch's two sequences."""
        src, tgt = self.packed.pairs["src"], self.packed.pairs["tgt"]
        if self.sampling:
            src, tgt = self.sampling.limits(0, src), self.sampling.limits(1, tgt)
        return self.framing.lengths(src, tgt)

    def plan(self, budget: Budget, seed: int, world_size: int = 1) -> Plan:
        size = (len(self.packed.pairs),)
        return Plan(*self.lengths(), self.mix or Mix(size, size), budget, seed, world_size)

    def padded(self, rows: np.ndarray, epoch: int | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The source and target matrices, and the rows' lengths. Subwords are sampled only for an epoch."""
        packed, vocabs = self.packed, self.vocabs
        src, tgt, lengths = pad(
            packed.ids, packed.pairs, rows, vocabs.src.pad_id, vocabs.tgt.pad_id, self.multiple
        )
        if self.sampling and epoch is not None:
            src = self.sampling.resample(0, src, lengths[:, 0], rows, epoch, self.multiple)
            tgt = self.sampling.resample(1, tgt, lengths[:, 1], rows, epoch, self.multiple)
            for side, ids in enumerate((src, tgt)):
                lengths[:, side] = np.count_nonzero(ids != vocabs[side].pad_id, axis=1)
        return src, tgt, lengths

    def padding(self, plan: Plan) -> float:
        """The share of the first epoch's tokens that are padding."""
        if not self.sampling:
            return plan.padding()
        epoch, pads, tokens = plan.epoch(0), 0, 0
        for step in range(min(len(epoch), _SAMPLED_BATCHES)):
            for ids, vocab in zip(
                self.padded(epoch.batch(step, 0).astype(np.int64), 0)[:2], self.vocabs, strict=True
            ):
                pads, tokens = pads + int(np.count_nonzero(ids == vocab.pad_id)), tokens + ids.size
        return pads / tokens
