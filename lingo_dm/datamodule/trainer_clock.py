"""Keeping the training sampler and Lightning's own batch counters in step.

All use of Lightning's private parts is here, and tests/lightning_runs checks each.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from lightning.pytorch import Trainer

from lingo_dm.batching.sampler import BucketBatchSampler


def on_restore(trainer: Trainer, hook: Callable[[dict[str, Any]], None]) -> None:
    """Have `hook` see the checkpoint that the Trainer loads in this run, before its loops are restored.

    It takes the place of Lightning's call to the DataModule's `load_state_dict`.
    """
    trainer._checkpoint_connector.restore_datamodule = partial(_restore, trainer, hook)  # type: ignore[method-assign]


def _restore(trainer: Trainer, hook: Callable[[dict[str, Any]], None]) -> None:
    connector = trainer._checkpoint_connector
    del connector.restore_datamodule
    if connector._loaded_checkpoint and trainer.datamodule is hook.__self__:  # type: ignore[attr-defined]
        hook(connector._loaded_checkpoint)
    else:
        connector.restore_datamodule()


class TrainerSampler(BucketBatchSampler):
    """Takes its position from the number of batches that the Trainer has trained on.

    Batches that are peeked at or fetched ahead therefore move nothing. A pass runs on into the next
    epoch's batches, because Lightning ends its epochs by its own count.
    """

    trainer: Trainer

    @property
    def _trained(self) -> int:
        return self.trainer.fit_loop.epoch_loop.batch_progress.total.processed  # type: ignore[attr-defined]

    def _next_pass(self) -> tuple[int, int]:
        return 0 if self.trainer.overfit_batches else self._trained, len(self)  # type: ignore[attr-defined]

    def state_dict(self) -> dict[str, Any]:
        return self.schedule.position(self._trained)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state != self._position:  # a checkpoint holds it twice: for the DataModule and for the loader
            super().load_state_dict(state)

    def continuing(
        self, earlier: BucketBatchSampler | None, position: dict[str, Any] | None
    ) -> BucketBatchSampler:
        return super().continuing(earlier, None)  # a position counts only with the Trainer's own, by `resume`

    def _succeeds(self, earlier: BucketBatchSampler) -> bool:
        is_ours = isinstance(earlier, TrainerSampler) and earlier.trainer is self.trainer
        return is_ours  # whose count of batches is then the same

    def resume(self, position: dict[str, Any], checkpoint: dict[str, Any]) -> None:
        """Go on from the position, and mend the counters that the Trainer is about to read beside it."""
        progress = checkpoint.get("loops", {}).get("fit_loop", {}).get("epoch_loop.batch_progress")
        if not progress or progress["total"]["processed"] != position["count"]:
            return
        self.load_state_dict(position)
        current, limit = progress["current"], self.trainer.limit_train_batches
        # A requeue saves in mid-step. That batch comes again, and must not be counted twice.
        if current["ready"] > current["processed"]:
            progress["is_last_batch"] = False
        for counters in (current, progress["total"]):
            counters["ready"] = counters["started"] = counters["processed"]
        # With another plan, have Lightning end its epoch when the data's ends.
        if self.schedule.replanned and current["processed"] and isinstance(limit, float) and limit == 1:
            left = 0 if progress["is_last_batch"] else self.schedule.locate(position["count"])[2]
            shift = len(self) - left - current["processed"]
            current.update({name: count + shift for name, count in current.items()})
