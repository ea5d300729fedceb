"""Fine-tune a pretrained model of either kind, an encoder-decoder or a language model.

python -m examples.finetune fit --config configs/finetune_t5.yaml
python -m examples.finetune fit --config configs/finetune_llm.yaml
python -m examples.finetune predict --config CONFIG --ckpt_path CHECKPOINT --data.predict IN > OUT
"""

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.cli import LightningCLI
from torch.nn.functional import cross_entropy
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from lingo_dm import Batch, NMTDataModule
from lingo_dm.cli.trainer import TranslationWriter
from lingo_dm.model.metrics import Scoreboard


class FineTuner(LightningModule):
    """Trains on `**batch`, and scores its translations with BLEU and chrF for each set and direction.

    Args:
        name: The model's name on the Hugging Face hub, or its folder.
        learning_rate: AdamW's.
        beam_size: 1 is greedy search.
    """

    def __init__(self, name: str, learning_rate: float = 1e-4, beam_size: int = 1) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.decoder_only = not AutoConfig.from_pretrained(name, trust_remote_code=False).is_encoder_decoder
        kind = AutoModelForCausalLM if self.decoder_only else AutoModelForSeq2SeqLM
        # It is loaded in evaluation mode, and Lightning keeps the mode that it finds.
        self.model = kind.from_pretrained(name, dtype=torch.float32, trust_remote_code=False).train()

    def training_step(self, batch: Batch) -> torch.Tensor:
        loss = self.model(**batch).loss
        self.log("train_loss", loss, prog_bar=True, batch_size=len(batch.index))
        return loss

    def predict_step(self, batch: Batch, batch_idx: int = 0, dataloader_idx: int = 0) -> list[str]:
        if not len(batch.index):  # there are fewer pairs than ranks
            return []
        ids = self.model.generate(
            **batch.generation_inputs,
            max_new_tokens=2 * batch.src.size(1) + 10,
            num_beams=self.hparams.beam_size,
            do_sample=False,
            pad_token_id=batch.tgt_pad_id,
        )
        answers = ids[:, batch.src.size(1) :] if self.decoder_only else ids
        # A language model may write line breaks, and each translation must stay one line.
        return [" ".join(text.split()) for text in self.trainer.datamodule.tgt_vocab.decode(answers)]

    def validation_step(self, batch: Batch, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        if len(batch.index):
            logits, labels = self.model(**batch).logits, batch.labels
            if self.decoder_only:  # each position predicts the next one's label
                logits, labels = logits[:, :-1], labels[:, 1:]
            losses = cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none").view_as(labels)
            by_row = losses.sum(1), (labels != -100).sum(1), self.predict_step(batch)
            self.scores.update(dataloader_idx, batch.index.tolist(), *by_row)

    test_step = validation_step

    def on_validation_epoch_start(self, split: str = "val") -> None:
        datasets = self.trainer.datamodule.datasets(split)
        self.scores = Scoreboard({name: one for name, one in datasets.items() if len(one)}, self.device)

    def on_validation_epoch_end(self, split: str = "val") -> None:
        self.log_dict(self.scores.compute(split), prog_bar=True, sync_dist=True)

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start("test")

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end("test")

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), self.hparams.learning_rate)


class CLI(LightningCLI):
    """`predict` writes a line for each input line to standard output."""

    def before_instantiate_classes(self) -> None:
        if self.subcommand == "predict":  # the bar would go there too
            self.config.predict.trainer.enable_progress_bar = False

    def before_predict(self) -> None:
        self.trainer.callbacks.append(TranslationWriter(None))


if __name__ == "__main__":
    CLI(FineTuner, NMTDataModule)
    if torch.distributed.is_initialized():  # left to Python's exit, gloo can hang
        torch.distributed.destroy_process_group()
