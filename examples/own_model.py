"""The DataModule with a LightningModule and a LightningCLI of your own: a GRU encoder and decoder.

python -m examples.own_model fit --data.train data/train.tsv --data.src_lang en --data.tgt_lang de
"""

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.cli import LightningCLI
from torch import nn

from lingo_dm import Batch, CarriesVocabs, NMTDataModule


class GRUTranslator(CarriesVocabs, LightningModule):
    """The sizes are known only once the data is prepared, so the layers are built late.

    With `CarriesVocabs`, any DataModule encodes with the vocabularies that the weights were trained with.
    """

    def __init__(self, width: int = 128, src_size: int | None = None, tgt_size: int | None = None) -> None:
        super().__init__()
        self.save_hyperparameters()

    def setup(self, stage: str) -> None:
        if self.hparams.src_size is None:
            data = self.trainer.datamodule
            self.hparams.update(src_size=len(data.src_vocab), tgt_size=len(data.tgt_vocab))

    def configure_model(self) -> None:
        if not hasattr(self, "output"):
            width, src_size, tgt_size = self.hparams.width, self.hparams.src_size, self.hparams.tgt_size
            self.encoder = nn.Sequential(
                nn.Embedding(src_size, width), nn.GRU(width, width, batch_first=True)
            )
            self.embedding, self.decoder = (
                nn.Embedding(tgt_size, width),
                nn.GRU(width, width, batch_first=True),
            )
            self.output = nn.Linear(width, tgt_size)

    def _loss(self, batch: Batch) -> torch.Tensor:
        encoded, _ = self.encoder(batch.src)
        at_eos = encoded[torch.arange(len(encoded)), (~batch.src_padding_mask).sum(1) - 1]
        decoded, _ = self.decoder(self.embedding(batch.decoder_input), at_eos[None])
        logits = self.output(decoded).transpose(1, 2)
        return nn.functional.cross_entropy(logits, batch.labels, ignore_index=batch.tgt_pad_id)

    def training_step(self, batch: Batch) -> torch.Tensor:
        return self._loss(batch)

    def validation_step(self, batch: Batch) -> None:
        tokens = int((batch.labels != batch.tgt_pad_id).sum())
        self.log("val_loss", self._loss(batch).nan_to_num(), prog_bar=True, batch_size=tokens, sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 3e-3)


if __name__ == "__main__":
    LightningCLI(GRUTranslator, NMTDataModule)
