"""One rank's share of the batch plan, and how far it has come."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch.distributed as dist
from torch.utils.data import BatchSampler

from lingo_dm.batching.cutting import Budget, cut_in_order
from lingo_dm.batching.dataset import NMTDataset, Rows
from lingo_dm.batching.position import Schedule
from lingo_dm.core.errors import LingoError
from lingo_dm.vocab.framing import round_up


class BucketBatchSampler(BatchSampler):
    """Batches of like length within a budget, for `DataLoader(batch_sampler=...)`.

    Each complete pass is the next epoch; an abandoned pass does not count. Under torch.distributed it
    gives this rank's share.

    Args:
        dataset: The pairs.
        max_tokens: The most that rows × the longer side's width may come to; 4096 if no size is given.
        batch_size: Pairs a batch, instead of `max_tokens`.
        bucketing: Put pairs of like length together.
        shuffle: If false, every pass is the dataset in its own order, as for evaluation.
        seed: Decides the order of every epoch.
        rank: This process's rank; by default torch.distributed's.
        world_size: The number of ranks; likewise.
        sampler: Ignored. Lightning passes one when it rebuilds a loader.
        drop_last: Must be false. Lightning passes that too.
    """

    def __init__(
        self,
        dataset: NMTDataset,
        max_tokens: int | None = None,
        batch_size: int | None = None,
        bucketing: bool = True,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        sampler: Any = None,
        drop_last: bool = False,
    ) -> None:
        if drop_last:
            raise LingoError("BucketBatchSampler drops no pair: leave drop_last out.")
        if not isinstance(dataset, NMTDataset):
            raise LingoError(f"BucketBatchSampler needs an NMTDataset, not a {type(dataset).__name__}.")
        self.dataset, self.shuffle, self.seed = dataset, shuffle, seed
        self.budget = replace(Budget.of(max_tokens, batch_size, bucketing), multiple=dataset.encoded.multiple)
        self._rank, self._world_size = rank, world_size
        self._position: dict[str, Any] | None = None
        self._schedule: Schedule | None = None
        self._count = 0  # the step at which the next pass starts
        self._handed = 0  # the step that the latest pass has reached

    def _ranks(self) -> tuple[int, int]:
        """Looked up late: a loader is often made before the processes have joined."""
        joined = dist.is_available() and dist.is_initialized()
        rank, world_size = (dist.get_rank(), dist.get_world_size()) if joined else (0, 1)
        return rank if self._rank is None else self._rank, self._world_size or world_size

    @property
    def schedule(self) -> Schedule:
        world_size = self._ranks()[1]
        if self._schedule is None or self._schedule.plan.world_size != world_size:
            pairs = self.dataset.encoded
            self._schedule = Schedule(
                pairs.plan(self.budget, self.seed, world_size), pairs.digest, self._position
            )
        return self._schedule

    @cached_property
    def _ordered(self) -> list[range]:
        rank, world_size = self._ranks()
        widths = round_up(np.maximum(*self.dataset.encoded.lengths()), self.budget.multiple)
        sizes = cut_in_order(widths, self.budget, world_size)
        stops = sizes.cumsum()
        return list(map(range, (stops - sizes).tolist(), stops.tolist(), strict=True))[rank::world_size]

    def __len__(self) -> int:
        return self.schedule.plan.steps if self.shuffle else len(self._ordered)

    def __iter__(self) -> Iterator[list[int]]:
        return self.counted(self.row_lists())

    def upcoming(self) -> Iterator[tuple[np.ndarray, int | None]]:
        """The next pass as rows and epoch, without moving on."""
        if not self.shuffle:
            yield from ((np.arange(span.start, span.stop), None) for span in self._ordered)
            return
        count, steps = self._next_pass()
        yield from islice(self.schedule.batches(count, self._ranks()[0]), steps)

    def row_lists(self) -> Iterator[Rows]:
        for array, epoch in self.upcoming():
            rows = Rows(array.tolist())
            rows.epoch = epoch
            yield rows

    def _next_pass(self) -> tuple[int, int]:
        return self._count, self.schedule.locate(self._count)[2]

    def counted[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """Follow a pass as it is handed over, and move on when its last batch is."""
        if not self.shuffle:
            yield from items
            return
        count, steps = self._next_pass()
        for self._handed, item in enumerate(items, count + 1):
            if self._handed == count + steps:
                self._count = self._handed
            yield item

    def continuing(
        self, earlier: BucketBatchSampler | None, position: dict[str, Any] | None
    ) -> BucketBatchSampler:
        """The sampler for a new loader, which goes on from a saved position or from an earlier loader."""
        if position:
            self.load_state_dict(position)
        elif earlier is not None and self._succeeds(earlier):
            mine, theirs = (
                (one.dataset, one.budget, one.seed, one.schedule.plan.mix) for one in (self, earlier)
            )
            if mine == theirs:
                return earlier
            self.load_state_dict(earlier.schedule.position(earlier._next_pass()[0]))
        return self

    def _succeeds(self, earlier: BucketBatchSampler) -> bool:
        return type(earlier) is type(self)

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch."""
        self._position = self._schedule = None
        self._count = self._handed = epoch * len(self)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed over. It is the same on every rank."""
        return self.schedule.position(self._handed)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._position, self._schedule = state, None
        self._count = self._handed = state["count"]
