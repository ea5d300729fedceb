"""What the ranks of a distributed run tell each other in `setup`."""

from collections.abc import Callable
from typing import Any

import torch.distributed as dist
from lightning.pytorch import Trainer

from lingo_dm.core.errors import LingoError


def _gathered(trainer: Trainer | None, value: Callable[[], Any]) -> list[Any]:
    """Every rank's value; none in a run of one process."""
    if not (trainer and trainer.world_size > 1 and dist.is_initialized()):
        return []
    everyone: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(everyone, value())
    return everyone


def from_preparing_rank(trainer: Trainer | None, folder: str | None) -> str | None:
    """The folder that this node's first rank has just prepared. Only such ranks give one."""
    folders = _gathered(trainer, lambda: folder)
    return next(filter(None, folders[dist.get_rank() :: -1]), None) if folders else None


def require_agreement(trainer: Trainer | None, facts: Callable[[], object]) -> None:
    everyone = _gathered(trainer, lambda: repr(facts()))
    if others := [rank for rank, theirs in enumerate(everyone) if theirs != everyone[0]]:
        raise LingoError(
            f"Rank {others[0]} holds different data from rank 0. Give every node the same files, the same "
            "data settings and the same versions of lingo_dm and SentencePiece."
        )


def data_parallel_ranks(trainer: Trainer | None) -> dict[str, int]:
    """The ranks of a tensor-parallel group hold one model between them, and take the same batches."""
    if trainer is None:
        return {}
    shares = trainer.distributed_sampler_kwargs or {"rank": 0, "num_replicas": 1}
    return {"rank": shares["rank"], "world_size": shares["num_replicas"]}
