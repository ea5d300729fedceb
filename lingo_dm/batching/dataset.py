"""Encoded pairs by row, and the collation of rows into a Batch."""

import operator
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from lingo_dm.batching.batch import Batch
from lingo_dm.batching.encoded import EncodedPairs
from lingo_dm.cleaning.normalize import normalized, saved_normalizers
from lingo_dm.core.arrays import strings, whole
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import ROWS, Chunk, RowNumbering
from lingo_dm.formats.carried import is_exact_as_float, to_frame
from lingo_dm.formats.parallel import require_equal_lengths
from lingo_dm.sources import as_source
from lingo_dm.store.labels import labelled
from lingo_dm.store.shards import concat_unlike
from lingo_dm.store.token_ids import PackedPairs
from lingo_dm.vocab import Direction, Framing, Vocab, Vocabs

if TYPE_CHECKING:
    import pandas as pd

# Several pages of text. The memory of attention grows with the square of it.
MAX_TOKENS = 4096
_SENTENCES_AT_ONCE = 10_000


class NMTDataset(Dataset):
    """`dataset[i]` is `(src, tgt)`: two int64 tensors with BOS and EOS.

    A DataModule's datasets are memory-mapped. Made directly from a location or a `DataSource`, it holds
    every row of it in memory, uncleaned, and builds a word vocabulary for each side that is given none.
    """

    def __init__(
        self,
        path: Any,
        src_vocab: Vocab | None = None,
        tgt_vocab: Vocab | None = None,
        src_lang: str = "src",
        tgt_lang: str = "tgt",
    ) -> None:
        source = as_source(path)
        chunks = require_equal_lengths(source.chunks(src_lang, tgt_lang))
        if source._is_running_text:
            raise LingoError("split_sentences needs the DataModule, or `lingo-dm align --split`.")
        numbering = RowNumbering()
        rows = concat_unlike([ROWS.empty_table(), *numbering.tables(chunks)])
        direction = Direction(source.src_lang or src_lang, source.tgt_lang or tgt_lang, source.tag)
        text = labelled(rows, source.name, numbering.files, direction)
        self.encoded = EncodedPairs.from_text(text, (src_vocab, tgt_vocab), direction, Framing())

    @classmethod
    def of(cls, encoded: EncodedPairs) -> Self:
        dataset = cls.__new__(cls)
        dataset.encoded = encoded
        return dataset

    @classmethod
    def from_sentences(
        cls,
        chunks: Sequence[Chunk],
        vocabs: Vocabs,
        direction: Direction,
        framing: Framing | None = None,
        multiple: int = 1,
    ) -> Self:
        """Sources to translate, normalized as the training text was. Their targets are empty."""
        vocabs.require_direction(*direction[:2])
        numbering = RowNumbering()
        rows = concat_unlike([ROWS.empty_table(), *numbering.tables(chunks)])
        rows = rows.set_column(1, "tgt", pa.repeat(strings([""])[0], len(rows)))
        for normalizer in saved_normalizers(vocabs.normalize):
            rows = rows.set_column(0, "src", normalized(normalizer, whole(rows["src"]))[0])
        text = labelled(rows, "predict", numbering.files, direction)
        encoded = EncodedPairs.from_text(
            text, vocabs, direction, (framing or Framing()).without_targets(), multiple
        )
        lengths = encoded.packed.pairs["src"]
        for row in np.flatnonzero(lengths > MAX_TOKENS)[:1]:
            raise LingoError(
                f"{text['file'][row]}, line {text['line'][row]} has {lengths[row]:,} tokens, and the limit "
                f"for one source is {MAX_TOKENS:,}. Give each sentence or paragraph a line of its own."
            )
        return cls.of(encoded)

    def to_pandas(self) -> "pd.DataFrame":
        """Each pair's text, corpus, file, line, languages, tag, document and carried columns."""
        return to_frame(self.packed.labelled())

    @cached_property
    def _columns(self) -> dict[str, Any]:
        """Numbers as arrays, in which a missing one is NaN."""
        numeric = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
        columns = {}
        for name, column in self.packed.carried().items():
            if any(is_kind(column.type) for is_kind in numeric) and is_exact_as_float(column):
                columns[name] = (
                    column.cast(pa.float64(), safe=False) if column.null_count else column
                ).to_numpy()
            else:
                columns[name] = whole(column)
        return columns

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_columns"}

    @property
    def packed(self) -> PackedPairs:
        return self.encoded.packed

    @property
    def src_vocab(self) -> Vocab:
        return self.encoded.vocabs.src

    @property
    def tgt_vocab(self) -> Vocab:
        return self.encoded.vocabs.tgt

    def __len__(self) -> int:
        return len(self.packed.pairs)

    def __getitem__(self, index: int) -> "Pair":
        index = operator.index(index)
        packed, (src_vocab, tgt_vocab) = self.encoded.packed, self.encoded.vocabs
        start, src_length, tgt_length, _ = packed.pairs.item(index)
        ids = packed.ids[start : start + src_length + tgt_length].astype(np.int64)
        pair = Pair((torch.from_numpy(ids[:src_length]), torch.from_numpy(ids[src_length:])))
        pair.origin = (
            index % len(packed.pairs),
            src_vocab.pad_id,
            tgt_vocab.pad_id,
            self.encoded.framing,
            self.encoded.multiple,
        )
        return pair

    def __getitems__(self, rows: Sequence[int]) -> "Selection":
        return Selection(self, rows)

    @property
    def src_sentences(self) -> "Sentences":
        return Sentences(self.packed, "src")

    @property
    def tgt_sentences(self) -> "Sentences":
        return Sentences(self.packed, "tgt")

    def directions(self, rows: Sequence[int]) -> list[tuple[str, str]]:
        """The source and target language of each row."""
        segments = self.packed.segments
        owners = np.searchsorted(np.cumsum([segment.size for segment in segments]), rows, side="right")
        return [(segments[owner].src_lang, segments[owner].tgt_lang) for owner in owners]

    def batch(self, rows: Sequence[int] | np.ndarray, epoch: int | None = None) -> Batch:
        """Pad these rows. Subwords are sampled only for an epoch of training."""
        index, encoded = np.array(rows, np.int64), self.encoded
        src, tgt, lengths = encoded.padded(index, epoch)
        columns = {
            name: torch.from_numpy(own[index])
            if isinstance(own, np.ndarray)
            else own.take(index % len(own)).to_pylist()
            for name, own in self._columns.items()
        }
        pads = encoded.vocabs.src.pad_id, encoded.vocabs.tgt.pad_id
        return _as_batch(src, tgt, lengths, index, pads, encoded.framing, encoded.multiple, columns)


def _as_batch(
    src: np.ndarray,
    tgt: np.ndarray,
    lengths: np.ndarray,
    index: np.ndarray,
    pads: tuple[int, int],
    framing: Framing,
    multiple: int,
    columns: dict[str, Any],
) -> Batch:
    tensor = torch.from_numpy
    if not framing.uses_lengths:
        return Batch(tensor(src), tensor(tgt), tensor(index), *pads, framing, columns)
    src, arrays = framing.arrange(src, tgt, lengths, pads[0], multiple)
    tensors = {name: tensor(one) for name, one in arrays.items()}
    return Batch(tensor(src), tensor(tgt), tensor(index), *pads, framing, columns, tensor(lengths), tensors)


class Pair(tuple[Tensor, Tensor]):
    """A plain `(src, tgt)` that remembers its row, pad ids, framing and multiple, for `collate_fn`."""

    origin: tuple[int, int, int, Framing, int] | None = None


class Rows(list[int]):
    """The rows of one training batch, carrying the epoch to whichever worker builds it."""

    epoch: int | None = None


class Selection(Sequence[Pair]):
    """A list of pairs to any collate function; `collate_fn` skips the pairs and pads the rows at once."""

    def __init__(self, dataset: NMTDataset, rows: Sequence[int]) -> None:
        self.dataset, self.rows = dataset, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self.dataset[row] for row in self.rows[index]]
        return self.dataset[self.rows[index]]

    def sort(self, key: Any, reverse: bool = False) -> None:
        self.rows = sorted(self.rows, key=lambda row: key(self.dataset[row]), reverse=reverse)


def collate_fn(pairs: Sequence[tuple[Tensor, Tensor]]) -> Batch:
    """Pad pairs into a Batch. Pairs that come from no NMTDataset are padded with 0 and numbered from 0."""
    if isinstance(pairs, Selection):
        return pairs.dataset.batch(pairs.rows, pairs.rows.epoch if isinstance(pairs.rows, Rows) else None)
    origins = [
        (isinstance(pair, Pair) and pair.origin) or (row, 0, 0, Framing(), 1)
        for row, pair in enumerate(pairs)
    ]
    _, src_pad, tgt_pad, framing, multiple = origins[0]
    src, tgt = (
        pad_sequence([torch.as_tensor(ids) for ids in side], batch_first=True, padding_value=pad_id)
        for side, pad_id in zip(zip(*pairs, strict=True), (src_pad, tgt_pad), strict=True)
    )
    index = np.array([origin[0] for origin in origins], np.int64)
    if multiple == 1 and not framing.uses_lengths:
        return Batch(src, tgt, torch.from_numpy(index), src_pad, tgt_pad, framing)
    wide_src, wide_tgt = (
        np.pad(ids.numpy(), ((0, 0), (0, -ids.size(1) % multiple)), constant_values=pad_id)
        for ids, pad_id in ((src, src_pad), (tgt, tgt_pad))
    )
    lengths = np.array([list(map(len, pair)) for pair in pairs], np.int64)
    return _as_batch(wide_src, wide_tgt, lengths, index, (src_pad, tgt_pad), framing, multiple, {})


class Sentences(Sequence[str]):
    """One side's text, read on demand."""

    def __init__(self, packed: PackedPairs, side: str) -> None:
        self._packed, self._side = packed, side

    def __len__(self) -> int:
        return len(self._packed.pairs)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        column, rows = self._packed.text[self._side], self._packed.pairs["row"]
        if not isinstance(index, slice):
            return column[int(rows[operator.index(index)])].as_py()
        rows = rows[index]
        if len(rows) and np.ptp(rows) < 4 * len(rows):
            return column[rows.min() : rows.max() + 1].take(rows - rows.min()).to_pylist()
        return [column[row].as_py() for row in rows.tolist()]  # `take` would copy all that lies between

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _SENTENCES_AT_ONCE):
            yield from self[start : start + _SENTENCES_AT_ONCE]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)
