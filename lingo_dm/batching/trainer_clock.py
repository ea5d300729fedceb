"""Keeping the training sampler and Lightning's own batch counters in step."""

from typing import Any

from lightning.pytorch import Trainer

from lingo_dm.batching.sampler import BucketBatchSampler


def batches_trained(trainer: Trainer) -> int:
    return trainer.fit_loop.epoch_loop.batch_progress.total.processed


class TrainerSampler(BucketBatchSampler):
    """Takes its place from the number of batches that the Trainer has trained on.

    Batches that are peeked at or fetched ahead therefore move nothing. A pass runs on into the next
    epoch's batches, because Lightning ends its epochs by its own count.
    """

    trainer: Trainer

    def _next_pass(self) -> tuple[int, int]:
        return 0 if self.trainer.overfit_batches else batches_trained(self.trainer), len(self)

    def state_dict(self) -> dict[str, Any]:
        return self.course.place(batches_trained(self.trainer))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state != self._place:  # a checkpoint holds it twice: for the DataModule and for the loader
            super().load_state_dict(state)

    def align_trainer(self) -> None:
        """After a resume with another plan, have Lightning end its epoch when the data's ends."""
        progress = self.trainer.fit_loop.epoch_loop.batch_progress
        whole_epochs = (
            isinstance(self.trainer.limit_train_batches, float) and self.trainer.limit_train_batches == 1
        )
        if not (self.course.replanned and whole_epochs and progress.current.processed):
            return
        left = 0 if progress.is_last_batch else self.course.locate(batches_trained(self.trainer))[2]
        shift = len(self) - left - progress.current.processed
        progress.current.ready += shift
        progress.current.started += shift
        progress.current.processed += shift
        progress.current.completed += shift
