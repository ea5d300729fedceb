"""The example LightningModule."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.nn.functional import cross_entropy

from lingo_dm.batching.batch import Batch
from lingo_dm.batching.cutting import Budget, cut_in_order
from lingo_dm.batching.dataset import NMTDataset
from lingo_dm.cleaning.normalize import as_normalizers
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import listed_sentences
from lingo_dm.datamodule.checkpoints import vocabs_from_state, vocabs_to_state
from lingo_dm.model.decoding import search
from lingo_dm.model.long_rows import parts, refuse_long_rows
from lingo_dm.model.metrics import Scoreboard
from lingo_dm.model.network import Network
from lingo_dm.vocab import Direction, Vocabs

SHAPE = ("width", "layers", "heads", "feedforward")  # the arguments that the weights depend on
_BETAS = 0.9, 0.98  # Adam's, as in Vaswani et al. (2017)


class Translator(LightningModule):
    """A small Transformer. Its vocabularies come from the DataModule, and are saved with its weights.

    Args:
        width: The size of embeddings and states.
        layers: Layers in the encoder, and in the decoder.
        heads: Attention heads.
        feedforward: The inner size of the feed-forward layers.
        dropout: On embeddings and on each sublayer's output.
        label_smoothing: For training; the loss of val and test is unsmoothed.
        learning_rate: Adam's rate at the end of the warm-up.
        warmup_steps: The rate rises over these steps, then falls with the inverse square root.
        decay_steps: If set, the rate instead falls in a straight line, to zero at this step.
        beam_size: For test, predict and `translate`; validation is greedy.
    """

    def __init__(
        self,
        width: int = 256,
        layers: int = 3,
        heads: int = 4,
        feedforward: int = 1024,
        dropout: float = 0.1,
        label_smoothing: float = 0.1,
        learning_rate: float = 1e-3,
        warmup_steps: int = 400,
        decay_steps: int | None = None,
        beam_size: int = 4,
    ) -> None:
        super().__init__()
        if beam_size < 1:
            raise LingoError(f"beam_size must be at least 1, not {beam_size}.")
        if width % 2 or width % heads:
            raise LingoError(f"width ({width}) must be even and a multiple of heads ({heads}).")
        self.save_hyperparameters()
        self.vocabs: Vocabs | None = None  # an NMTDataModule sees these, and encodes with them
        self._tokens_since_step: Tensor | None = None

    def configure_model(self) -> None:
        # A checkpoint is loaded after this hook, and to predict from one needs no training data.
        if self.vocabs is None and self._trainer is not None and self.trainer.state.fn != "predict":
            data = self.trainer.datamodule  # type: ignore[attr-defined]
            if getattr(data, "train", self.trainer.state.fn == "fit"):
                self._build(self._vocabs_of_data())

    def _vocabs_of_data(self) -> Vocabs:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if data is None:
            data = getattr(self.trainer.fit_loop._data_source.instance, "dataset", None)
        if not hasattr(data, "src_vocab"):
            raise LingoError("Translator needs vocabularies: pass an NMTDataModule, or load a checkpoint.")
        return getattr(data, "vocabs", None) or Vocabs(data.src_vocab, data.tgt_vocab)

    def _build(self, vocabs: Vocabs) -> None:
        shape = (self.hparams[name] for name in (*SHAPE, "dropout"))
        self.vocabs = vocabs
        self.network = Network(vocabs, *shape).to(self.device).type(self.dtype).train(self.training)

    def get_extra_state(self) -> Tensor:
        return vocabs_to_state(self._known_vocabs())

    def set_extra_state(self, state: Tensor) -> None:
        # PyTorch calls this before it loads the children, so the layers can still be made to fit.
        vocabs = vocabs_from_state(state)
        if vocabs != self.vocabs:
            self._build(vocabs)
        self.vocabs = vocabs  # equal vocabularies may have been trained on other directions

    def _known_vocabs(self) -> Vocabs:
        if self.vocabs is None:
            raise LingoError("This Translator has no weights yet. Fit it, or give a checkpoint (ckpt_path).")
        return self.vocabs

    def forward(self, src: Tensor, decoder_input: Tensor) -> Tensor:
        return self.network(src, decoder_input)

    def _losses(self, batch: Batch, smoothing: float) -> tuple[Tensor, Tensor]:
        """Each row's summed loss and number of target tokens."""
        labels, logits = batch.labels, self(batch.src, batch.decoder_input).flatten(0, 1).float()
        losses = cross_entropy(
            logits,
            labels.flatten(),
            ignore_index=batch.tgt_pad_id,
            reduction="none",
            label_smoothing=smoothing,
        )
        return losses.view_as(labels).sum(1), (labels != batch.tgt_pad_id).sum(1)

    def on_train_start(self) -> None:
        vocabs = self._known_vocabs()
        for dataset in self._datasets(self.trainer.train_dataloader).values():
            if isinstance(dataset, NMTDataset):  # a loader that came without its DataModule, too
                directions = [(segment.src_lang, segment.tgt_lang) for segment in dataset.packed.segments]
                self.vocabs = vocabs = vocabs.trained_on(directions, vocabs.normalize)
        self._scored_datasets("val", self.trainer.val_dataloaders or [])  # now, not after an epoch of work
        self._tokens_since_step = None

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        losses, tokens = self._losses(batch, self.hparams["label_smoothing"])
        loss = losses.sum()
        sums = self.trainer.strategy.reduce(torch.stack([loss.detach(), tokens.sum()]), reduce_op="sum")
        self.log("train_loss", sums[0] / sums[1], prog_bar=True, batch_size=len(losses))
        # The gradient stays the mean over all tokens since the last step, on all ranks. DDP and
        # accumulation each divide by a fixed number, which is undone here.
        total = sums[1]
        if self._tokens_since_step is not None:
            total = total + self._tokens_since_step
            for parameter in self.parameters():
                if parameter.grad is not None:
                    parameter.grad *= self._tokens_since_step / total
        self._tokens_since_step = total
        return loss * self.trainer.world_size * self.trainer.accumulate_grad_batches / total

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        self._tokens_since_step = None

    def configure_optimizers(self) -> Any:
        warmup, decay = max(1, self.hparams["warmup_steps"]), self.hparams["decay_steps"]

        def factor(done: int) -> float:
            falling = max(0, decay - done) / max(1, decay - warmup) if decay else (warmup / (done + 1)) ** 0.5
            return min((done + 1) / warmup, falling)

        optimizer = torch.optim.Adam(self.parameters(), self.hparams["learning_rate"], betas=_BETAS)
        schedule = {"scheduler": torch.optim.lr_scheduler.LambdaLR(optimizer, factor), "interval": "step"}
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def _datasets(self, loaders: Any) -> dict[str, NMTDataset]:
        """The loaders' datasets by name, once it is sure that they speak this model's vocabularies."""
        if not isinstance(loaders, Mapping):
            loaders = dict(enumerate(loaders)) if isinstance(loaders, list | tuple) else {"": loaders}
        datasets = {str(name): loader.dataset for name, loader in loaders.items()}
        for dataset in datasets.values():
            if (
                isinstance(dataset, NMTDataset)
                and (dataset.src_vocab, dataset.tgt_vocab) != self._known_vocabs()
            ):
                raise LingoError(
                    "The data is encoded with other vocabularies than this model's. Pass the NMTDataModule "
                    "itself to the Trainer, or make the NMTDataset with the two in `model.vocabs`."
                )
        return datasets

    def _scored_datasets(self, split: str, loaders: Any) -> dict[str, NMTDataset]:
        datasets = self._datasets(loaders)
        for name, dataset in datasets.items():
            refuse_long_rows(f"The {split} set {name}".strip(), dataset)
        return datasets

    def _evaluate(self, batch: Batch, loader: int, beam_size: int) -> None:
        for part in parts(batch):
            hypotheses = self._generate(part, beam_size)
            self._scores.update(loader, part.index.tolist(), *self._losses(part, 0.0), hypotheses)

    def _log_scores(self, stage: str) -> None:
        for name, value in self._scores.compute(stage).items():
            # Already the same on every rank; the maximum passes it through untouched.
            self.log(name, value, prog_bar=name == "val_bleu", sync_dist=True, reduce_fx="max")
        del self._scores

    def on_validation_epoch_start(self) -> None:
        self._scores = Scoreboard(self._scored_datasets("val", self.trainer.val_dataloaders), self.device)

    def validation_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._evaluate(batch, dataloader_idx, 1)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_start(self) -> None:
        self._scores = Scoreboard(self._scored_datasets("test", self.trainer.test_dataloaders), self.device)

    def test_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._evaluate(batch, dataloader_idx, self.hparams["beam_size"])

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def on_predict_start(self) -> None:
        if self.vocabs is None:
            with torch.inference_mode(False):
                self._build(self._vocabs_of_data())
        self._datasets(self.trainer.predict_dataloaders)

    def predict_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> list[str]:
        return [text for part in parts(batch) for text in self._generate(part, self.hparams["beam_size"])]

    def _generate(self, batch: Batch, beam_size: int) -> list[str]:
        """A blank source gives a blank translation, and no translation holds a line break."""
        vocabs, src = self._known_vocabs(), batch.src
        filled = ~torch.isin(src, src.new_tensor(sorted(vocabs.src.silent_ids))).all(1)
        found = iter(search(self.network, src[filled], vocabs.tgt, beam_size))
        return [" ".join(vocabs.tgt.decode(next(found)).split()) if real else "" for real in filled.tolist()]

    def translate(
        self,
        sentences: Iterable[str],
        tgt_lang: str | None = None,
        beam_size: int | None = None,
        tag: str | None = None,
        normalize: Sequence[str | Callable[[str], str]] | None = None,
    ) -> list[str]:
        """One translation for each sentence.

        Args:
            sentences: Each of at most 4,096 tokens.
            tgt_lang: One that the model was trained to write. Needed if there are several.
            beam_size: In place of the model's own.
            tag: A corpus's tag, to translate as if the sentences came from that corpus.
            normalize: As in training. Needed only if that had a function, which no checkpoint holds.
        """
        listed = list(sentences)  # an iterator can be read only once
        if isinstance(sentences, str) or not all(isinstance(one, str) for one in listed):
            raise LingoError("translate takes a list of sentences, each of them a string.")
        if beam_size is not None and beam_size < 1:
            raise LingoError(f"beam_size must be at least 1, not {beam_size}.")
        vocabs = self._known_vocabs()
        if normalize is not None:
            vocabs = vocabs.trained_on((), as_normalizers(normalize))
        direction = Direction("src", tgt_lang or "tgt", tag)  # src and tgt stand for any language
        dataset = NMTDataset.from_sentences([listed_sentences(listed)], vocabs, direction)
        lengths = dataset.encoded.lengths()[0]
        order = lengths.argsort(kind="stable")
        translations: dict[int, str] = {}
        stops = cut_in_order(lengths[order], Budget.of(None, None), 1).cumsum().tolist()
        was_training = self.training
        self.eval()
        try:
            for start, stop in zip([0, *stops], stops, strict=False):
                batch = dataset.batch(order[start:stop]).to(self.device)
                texts = self._generate(batch, beam_size or self.hparams["beam_size"])
                translations.update(zip(order[start:stop].tolist(), texts, strict=True))
        finally:
            self.train(was_training)
        return [translations[row] for row in range(len(dataset))]
