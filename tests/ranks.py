"""One distributed run, which leaves each rank's record in the current folder: ranks.py SETTINGS_AS_JSON"""

import json
import os
import signal
import sys
from pathlib import Path

import torch
from gradients import GradientCheck
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import ModelCheckpoint
from support import quiet_trainer, tiny_translator

from lingo_dm import NMTDataModule


class Record(Callback):
    def __init__(self, name, check, kill_at):
        self.name, self.check, self.kill_at = name, check, kill_at
        self.record = {"train": [], "test": [], "predict": []}

    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        step = {
            "epoch": trainer.current_epoch,
            "rows": batch.index.tolist(),
            "tokens": batch.src.numel() + batch.tgt.numel(),
        }
        self.record["train"].append(step)
        if trainer.global_step == self.kill_at:
            trainer.strategy.barrier()
            os.kill(os.getpid(), signal.SIGKILL)

    def on_test_batch_start(self, trainer, module, batch, *_):
        self.record["test"] += batch.index.tolist()

    def on_predict_batch_end(self, trainer, module, outputs, batch, *_):
        self.record["predict"] += zip(batch.index.tolist(), outputs, strict=True)

    def teardown(self, trainer, module, stage):
        scores = {name: value.item() for name, value in trainer.callback_metrics.items()}
        weights = sum(parameter.double().abs().sum().item() for parameter in module.parameters())
        found = {**self.record, "scores": scores, "weights": weights, "gradient_errors": self.check.errors}
        Path(f"{self.name}-{stage.value}-{trainer.global_rank}.json").write_text(json.dumps(found))


def main(name, data, trainer, stages=("fit", "test", "predict"), ckpt_path=None, kill_at=None):
    torch.manual_seed(0)
    check, model, dm = GradientCheck(), tiny_translator(learning_rate=0.01), NMTDataModule(**data)
    saving = ModelCheckpoint(
        name, "{step}", every_n_train_steps=1, save_top_k=-1, auto_insert_metric_name=False
    )
    trainer = quiet_trainer(Path.cwd(), callbacks=[Record(name, check, kill_at), check, saving], **trainer)
    for stage in stages:
        options = {"return_predictions": False} if stage == "predict" else {}
        getattr(trainer, stage)(model, datamodule=dm, ckpt_path=ckpt_path, **options)
    if trainer.is_global_zero:
        Path(f"{name}-translated.json").write_text(json.dumps(model.translate(["Anna sees 3 hats."])))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
