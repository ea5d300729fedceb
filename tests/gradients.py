"""Compares each optimizer step's gradient with that of one big batch of the same pairs."""

import copy

import torch
import torch.distributed as dist
from lightning.pytorch import Callback

from lingo_dm import collate_fn


class GradientCheck(Callback):
    def __init__(self):
        self.rows, self.errors = [], []

    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        self.rows += batch.index.tolist()

    def on_before_optimizer_step(self, trainer, module, optimizer):
        shares = [self.rows] * trainer.world_size
        if trainer.world_size > 1:
            dist.all_gather_object(shares, self.rows)
        batch = collate_fn([trainer.datamodule.train_dataset[row] for rows in shares for row in rows]).to(
            module.device
        )
        twin = copy.deepcopy(module.network)
        twin.zero_grad()
        logits = twin(batch.src, batch.decoder_input).transpose(1, 2)
        torch.nn.functional.cross_entropy(
            logits, batch.labels, ignore_index=0, label_smoothing=0.1
        ).backward()
        pairs = zip(twin.parameters(), module.network.parameters(), strict=True)
        self.errors.append(max((expected.grad - found.grad).abs().max().item() for expected, found in pairs))
        self.rows = []
