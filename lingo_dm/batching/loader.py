"""DataLoaders that shard themselves and resume, in the shape that Lightning leaves alone."""

from collections.abc import Iterator
from itertools import starmap
from typing import Any

import torch
from torch.utils.data import DataLoader, DistributedSampler, SequentialSampler

from lingo_dm.batching.batch import Batch
from lingo_dm.batching.dataset import collate_fn
from lingo_dm.batching.sampler import BucketBatchSampler


class _AlreadySharded(DistributedSampler, SequentialSampler):  # type: ignore[misc]
    """Lightning swaps a loader's sampler unless it is the first for DDP and the second for overfitting."""

    def __init__(self, size: int) -> None:
        self.data_source, self.num_samples = range(size), size

    __iter__ = SequentialSampler.__iter__  # type: ignore[assignment]


class _Uncounted:
    """Workers fetch ahead, so they must not move the sampler on."""

    def __init__(self, sampler: BucketBatchSampler) -> None:
        self._sampler = sampler

    def __iter__(self) -> Iterator[list[int]]:
        return self._sampler.row_lists()

    def __len__(self) -> int:
        return len(self._sampler)


class ShardedLoader(DataLoader):
    """Its batch sampler gives this rank's share. Lightning rebuilds it around that sampler to predict."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        vars(self)["sampler"] = _AlreadySharded(len(self.dataset))  # type: ignore[arg-type]


class ResumableLoader(ShardedLoader):
    """Counts batches where they are handed over, in the main process."""

    batch_sampler: BucketBatchSampler

    @property
    def _index_sampler(self) -> _Uncounted:
        return _Uncounted(self.batch_sampler)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        # A generator, so that the position is read at the first batch: Lightning calls iter() earlier.
        sampler = self.batch_sampler
        if self.num_workers or self.collate_fn is not collate_fn:
            batches: Iterator[Batch] = super().__iter__()
        else:  # DataLoader's own bookkeeping would cost more than the batch does
            batches = starmap(sampler.dataset.batch, sampler.upcoming())
            if self.pin_memory and torch.cuda.is_available():
                batches = map(Batch.pin_memory, batches)
        yield from sampler.counted(batches)

    def state_dict(self) -> dict[str, Any]:
        return self.batch_sampler.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.batch_sampler.load_state_dict(state)


def make_loader(
    kind: type[ShardedLoader], sampler: BucketBatchSampler, num_workers: int, persistent: bool, pinned: bool
) -> ShardedLoader:
    return kind(
        sampler.dataset,
        batch_sampler=sampler,
        collate_fn=collate_fn,
        num_workers=num_workers,
        persistent_workers=persistent and num_workers > 0,
        pin_memory=pinned,
        generator=torch.Generator(),  # or each iter() would draw on the generator that dropout uses
    )
