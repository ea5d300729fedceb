"""From the ids of a pair to what a model takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import number_array
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import carried_columns
from lingo_dm.core.units import copy_runs
from lingo_dm.vocab.base import Vocab
from lingo_dm.vocab.tags import Direction, opening_tags
from lingo_dm.vocab.vocabs import Vocabs


class Frame(NamedTuple):
    """The ids that stand around one side's text. Cutting a long text keeps them."""

    before: list[int]
    after: list[int]

    @property
    def size(self) -> int:
        return len(self.before) + len(self.after)


class SideIds(NamedTuple):
    """One side of some rows, without its frame.

    Attributes:
        head: For each row, how many of its first ids are a prompt's and not its text. Cutting keeps them.
        tail: The same at its end. Both are None where there is only text.
    """

    ids: pa.LargeListArray
    head: np.ndarray | None = None
    tail: np.ndarray | None = None

    @classmethod
    def clipped(cls, ids: pa.LargeListArray, head: np.ndarray | int, tail: np.ndarray | int) -> SideIds:
        """From counts for each row or for all, which a token that spans an edge may have made too high."""
        lengths = np.diff(ids.offsets.to_numpy())
        first = np.clip(head, 0, lengths)
        return cls(ids, first.astype(np.int32), np.clip(tail, 0, lengths - first).astype(np.int32))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.ids.offsets.to_numpy())

    @property
    def prompt_lengths(self) -> np.ndarray:
        return np.zeros(len(self.ids), np.int32) if self.head is None else self.head + self.tail


def trimmed(ids: pa.LargeListArray, head: np.ndarray | int, tail: np.ndarray | int) -> pa.LargeListArray:
    """Each row without so many of its first and last ids."""
    offsets = ids.offsets.to_numpy()
    starts = offsets[:-1] + head
    edges = np.append(0, (offsets[1:] - tail - starts).cumsum())
    values = np.empty(edges[-1], np.int32)
    copy_runs(ids.values.to_numpy(), starts, values, edges[:-1], edges[1:])
    return pa.LargeListArray.from_arrays(number_array(edges), number_array(values))


def round_up(width: Any, multiple: int) -> Any:
    return width if multiple == 1 else -(-width // multiple) * multiple


class Framing:
    """For an encoder and a decoder: BOS, any tags, the source and EOS; then BOS, the target and EOS.

    Subclass it for a model that wants other special tokens or other inputs.

    Attributes:
        cache_version: As for a DataSource: without it, a subclass's data is encoded at each preparation.
        columns: The carried columns that `encode` gets.
        uses_lengths: Batches come from `arrange`, and their masks from lengths and not from the pad id.
        pads_source_left: `arrange` moves the source's padding to its start.
    """

    cache_version: Any = None
    columns: Sequence[str] = ()
    uses_lengths = False
    pads_source_left = False

    def frames(self, vocabs: Vocabs, direction: Direction) -> tuple[Frame, Frame]:
        """For the source and for the target."""
        src, tgt = vocabs
        if "pretrained" in (src.kind, tgt.kind):
            raise LingoError(
                "A pretrained tokenizer is no `vocab`. Give it to NMTDataModule as `pretrained`."
            )
        tags = [src.tag_id(tag) for tag in opening_tags(direction, src.tags)]
        return Frame([src.bos_id, *tags], [src.eos_id]), Frame([tgt.bos_id], [tgt.eos_id])

    def columns_from(self, rows: pa.Table, name: str) -> pa.Table:
        """Those of the rows' carried columns that `encode` needs."""
        carried = carried_columns(rows)
        for column in self.columns:
            if column not in carried:
                raise LingoError(
                    f"{name} carries no column {column!r}, which the prompt uses. Give a Corpus(..., "
                    f"columns=[{column!r}]) as train, val or test, or take it out of the prompt."
                )
        return pa.table({column: carried[column] for column in self.columns})

    def encode(
        self, vocab: Vocab, direction: Direction, side: str, text: pa.Array, columns: pa.Table
    ) -> SideIds:
        """The ids of one side, src or tgt, that stand inside its frame."""
        return SideIds(vocab.encode_column(text))

    def without_targets(self) -> Framing:
        """The framing of sentences to translate."""
        return self

    def lengths(self, src: np.ndarray, tgt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the framed sides' lengths, those of the two sequences that limits and budgets count."""
        return src, tgt

    def arrange(
        self, src: np.ndarray, tgt: np.ndarray, lengths: np.ndarray, pad_id: int, multiple: int
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """From both sides, padded on the right, and their lengths: `batch.src` and `batch.tensors`."""
        return src, {}

    def generation_inputs(self, batch: Any) -> dict[str, Any]:
        """The keyword arguments for `generate`, as transformers names them."""
        return {"input_ids": batch.src, "attention_mask": (~batch.src_padding_mask).long()}

    def model_inputs(self, batch: Any) -> dict[str, Any]:
        """The keyword arguments that `model(**batch)` gets."""
        return {"src": batch.src, "decoder_input": batch.decoder_input}
