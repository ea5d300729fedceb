"""Keeping the training sampler and Lightning's own batch counters in step."""

from typing import Any

from lightning.pytorch import Trainer

from lingo_dm.batching.sampler import BucketBatchSampler


class TrainerSampler(BucketBatchSampler):
    """Takes its position from the number of batches that the Trainer has trained on.

    Batches that are peeked at or fetched ahead therefore move nothing. A pass runs on into the next
    epoch's batches, because Lightning ends its epochs by its own count.
    """

    trainer: Trainer

    @property
    def _progress(self) -> Any:
        return self.trainer.fit_loop.epoch_loop.batch_progress

    @property
    def _trained(self) -> int:
        return self._progress.total.processed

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
        # A position counts only if the Trainer was restored from the same checkpoint.
        if not (position and position["count"] == self._trained):
            return super().continuing(earlier, None)
        self.load_state_dict(position)
        self._align_trainer()
        return self

    def _succeeds(self, earlier: BucketBatchSampler) -> bool:
        return isinstance(earlier, TrainerSampler) and earlier.trainer is self.trainer and self._trained > 0

    def _align_trainer(self) -> None:
        """After a resume with another plan, have Lightning end its epoch when the data's ends."""
        current, limit = self._progress.current, self.trainer.limit_train_batches
        if self.schedule.replanned and current.processed and isinstance(limit, float) and limit == 1:
            left = 0 if self._progress.is_last_batch else self.schedule.locate(self._trained)[2]
            shift = len(self) - left - current.processed
            for counter in ("ready", "started", "processed", "completed"):
                setattr(current, counter, getattr(current, counter) + shift)
