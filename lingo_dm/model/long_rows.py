"""Keeping evaluation within memory. Val, test and predict drop no row for its length, as training does."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lingo_dm.batching.batch import Batch
from lingo_dm.batching.dataset import MAX_TOKENS, NMTDataset
from lingo_dm.core.errors import LingoError

# Rows times the width squared, which attention's memory grows with: 128 rows of the default max_length.
_MAX_AREA = 128 * 256**2


def refuse_long_rows(name: str, dataset: NMTDataset) -> None:
    """Before any work is done on the set."""
    lengths = np.maximum(*dataset.encoded.lengths())
    if len(long := np.flatnonzero(lengths > MAX_TOKENS)):
        row = dataset.packed.labelled().slice(long[0], 1).to_pylist()[0]
        raise LingoError(
            f"{name} ({row['file']}, line {row['line']}): {lengths[long[0]]:,} tokens are past this model's "
            f"limit of {MAX_TOKENS:,} for one side. Split the pair into sentences, or remove it."
        )


def parts(batch: Batch) -> Iterator[Batch]:
    """The rows in order, in smaller batches if a long row would make the whole too large."""
    size = max(1, _MAX_AREA // max(1, batch.src.size(1), batch.tgt.size(1)) ** 2)
    for start in range(0, len(batch.index), size):
        rows = slice(start, start + size)
        src, tgt = _trimmed(batch.src[rows], batch.src_pad_id), _trimmed(batch.tgt[rows], batch.tgt_pad_id)
        yield replace(batch, src=src, tgt=tgt, index=batch.index[rows])


def _trimmed(ids: Tensor, pad_id: int) -> Tensor:
    return ids[:, : int(torch.max((ids != pad_id).sum(1)))]
