"""Lightning's hooks."""

import warnings
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa
from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.trainer.states import TrainerFn, TrainerStatus
from torch.utils.data import DataLoader

from lingo_dm.batching.dataset import NMTDataset
from lingo_dm.batching.encoded import EncodedPairs
from lingo_dm.batching.loader import ResumableLoader, ShardedLoader, make_loader
from lingo_dm.batching.sampler import BucketBatchSampler
from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.core.text import profile
from lingo_dm.datamodule.checkpoints import (
    data_state,
    find_data_state,
    remember_vocabs,
    vocabs_in,
    vocabs_of_module,
)
from lingo_dm.datamodule.ranks import from_preparing_rank, require_agreement
from lingo_dm.datamodule.trainer_clock import TrainerSampler
from lingo_dm.formats.lines import read_lines
from lingo_dm.prepare.cache_key import find_published, publish
from lingo_dm.prepare.pipeline import prepare
from lingo_dm.report import Report
from lingo_dm.settings import DataSettings
from lingo_dm.store.folder import Prepared
from lingo_dm.vocab import Direction, Vocab, Vocabs


class NMTDataModule(DataSettings, LightningDataModule):
    __doc__ = DataSettings.__doc__

    _prepared: Prepared | None = None
    _just_prepared = False
    _restored: Vocabs | None = None  # from a checkpoint
    _restored_from: str | None = None
    _position: dict[str, Any] | None = None  # from a checkpoint, until a loader takes it up
    _sampler: BucketBatchSampler | None = None  # of the latest training loader

    def _configured(self) -> None:
        self._datasets: dict[str, dict[str, NMTDataset]] = {}
        self._save_arguments()

    def _save_arguments(self) -> None:
        # A subclass with arguments of its own saves those, as any Lightning class does.
        if type(self).__init__ is DataSettings.__init__:
            self.hparams.clear()
            self._set_hparams(self.to_config())
            self._log_hyperparams = False

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **kwargs: Any) -> Self:  # type: ignore[override]
        """Keywords override the saved arguments; one kind of budget also takes the other's place."""
        if kwargs.keys() & {"max_tokens", "batch_size"}:
            kwargs = {"max_tokens": None, "batch_size": None, **kwargs}
        return super().load_from_checkpoint(*args, **kwargs)

    def prepare_data(self) -> None:
        """Check, repair, clean, split and encode the data, unless the cache has it."""
        if not self._awaits_checkpoint(None):
            self._prepare()
            self._just_prepared = True

    def setup(self, stage: str | None = None) -> None:
        """Open what `prepare_data` published, and make sure that every rank has the same."""
        awaiting, own = self._awaits_checkpoint(stage), self._prepared.folder.name if self._prepared else None
        name = from_preparing_rank(self._running, own if self._just_prepared else None) or own
        if not (awaiting or self._just_prepared):
            self._use(find_published(self, name) or self._prepare())
        self._just_prepared, self._restored_from = False, None
        require_agreement(self._running, self._predict_facts if awaiting else self._data_facts)

    def _data_facts(self) -> object:
        weights = [source.weight for source in self.train]
        return self._data.digest, self.seed, self.budget, weights, self.temperature, self.vocab.sampling

    def _predict_facts(self) -> object:
        return self.predict and sum(
            profile(lines)["exact"].sum().item() for lines in read_lines(self.predict)
        )

    def _awaits_checkpoint(self, stage: str | None) -> bool:
        """Lightning loads a checkpoint after these hooks, and its vocabularies may be all that is needed."""
        predicting = (self._running.state.fn if self._running else stage) == TrainerFn.PREDICTING
        return predicting or (not self.train and (self._running or self._restored) is not None)

    @property
    def _running(self) -> Trainer | None:
        return self.trainer if self.trainer and self.trainer.state.status == TrainerStatus.RUNNING else None

    def _required_vocabs(self) -> Vocabs | None:
        """Those that the weights in use were trained with."""
        return (self._running and vocabs_of_module(self._running.lightning_module)) or self._restored

    def _prepare(self) -> Prepared:
        prepared = self._use(prepare(self, self._required_vocabs()))
        publish(self, prepared)
        return prepared

    def _use(self, prepared: Prepared) -> Prepared:
        if self._prepared is None or self._prepared.step.identity != prepared.step.identity:
            if self.trainer is None or self.trainer.is_global_zero:
                for warning in Report(prepared, self).warnings:
                    warnings.warn(warning, LingoWarning, stacklevel=4)
            self._datasets = {}
        self._prepared = prepared
        return prepared

    @property
    def _data(self) -> Prepared:
        prepared, required = self._prepared or self._prepare(), self._required_vocabs()
        return (
            self._use(prepare(self, required, prepared))
            if required and required != prepared.vocabs
            else prepared
        )

    @property
    def vocabs(self) -> Vocabs:
        return self._required_vocabs() or self._data.vocabs

    @property
    def src_vocab(self) -> Vocab:
        return self.vocabs.src

    @property
    def tgt_vocab(self) -> Vocab:
        return self.vocabs.tgt

    @property
    def report(self) -> Report:
        return Report(self._data, self)

    def datasets(self, split: str) -> dict[str, NMTDataset]:
        """The sets of train, val or test by name. The name of a lone set is ""."""
        data = self._data
        if split not in self._datasets:
            sets = {
                name: EncodedPairs(one, data.vocabs, self.framing) for name, one in data.split(split).items()
            }
            sets = {"": self.training_pairs(data)} if split == "train" and sets else sets
            self._datasets[split] = {name: NMTDataset.of(encoded) for name, encoded in sets.items()}
        return self._datasets[split]

    @property
    def train_dataset(self) -> NMTDataset:
        if not self.train:
            raise LingoError("There is no training data: give `train`.")
        dataset = self.datasets("train")[""]
        # Weights and temperature may be changed between epochs.
        dataset.encoded = replace(dataset.encoded, mix=self.mix(dataset.packed.sizes_by_source()))
        return dataset

    @property
    def val_dataset(self) -> NMTDataset:
        """Of several named sets, the first."""
        return next(iter(self.datasets("val").values()))

    @property
    def test_dataset(self) -> NMTDataset:
        """Of several named sets, the first."""
        return next(iter(self.datasets("test").values()))

    def train_dataloader(self) -> DataLoader:
        self._restore_across_classes()
        self._save_arguments()  # the Tuner may have changed the budget
        trainer = self._running
        if trainer and trainer.state.fn == TrainerFn.FITTING:
            remember_vocabs(trainer.lightning_module, self.vocabs)
            sampler = self._new_sampler(TrainerSampler, self.train_dataset)
            sampler.trainer = trainer
        else:
            sampler = self._new_sampler(BucketBatchSampler, self.train_dataset)
        self._sampler, self._position = sampler.continuing(self._sampler, self._position), None
        return self._loader(ResumableLoader, self._sampler)

    def val_dataloader(self) -> DataLoader | dict[str, DataLoader] | list[DataLoader]:
        if not (loaders := self._evaluation_loaders("val")):  # val=0 is meant
            warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")
        return loaders or []

    def test_dataloader(self) -> DataLoader | dict[str, DataLoader]:
        if not (loaders := self._evaluation_loaders("test")):
            raise LingoError("There is no test data. Give `test`: a count, a fraction or files.")
        return loaders

    def _evaluation_loaders(self, split: str) -> DataLoader | dict[str, DataLoader]:
        self._restore_across_classes()
        loaders = {
            name: self._loader(ResumableLoader, self._new_sampler(BucketBatchSampler, dataset, shuffle=False))
            for name, dataset in self.datasets(split).items()
            if len(dataset)
        }
        return loaders[""] if list(loaders) == [""] else loaders

    def predict_dataloader(self) -> DataLoader:
        if self.predict is None:
            raise LingoError("There is nothing to translate. Give `predict`: a file with a sentence a line.")
        self._restore_across_classes()
        lines = pa.chunked_array(list(read_lines(self.predict)), pa.large_string())
        dataset = NMTDataset.from_sentences(
            lines, self.vocabs, Direction(self.src_lang, self.tgt_lang), self.framing
        )
        return self._loader(ShardedLoader, self._new_sampler(BucketBatchSampler, dataset, shuffle=False))

    def _new_sampler(self, kind: Any, dataset: NMTDataset, shuffle: bool = True) -> Any:
        self._check()
        budget, trainer = self.budget.arguments(), self._running
        ranks = {"rank": trainer.global_rank, "world_size": trainer.world_size} if trainer else {}
        return kind(dataset, shuffle=shuffle, seed=self.seed, **budget, **ranks)

    def _loader(self, kind: type[ShardedLoader], sampler: BucketBatchSampler) -> DataLoader:
        on_cuda = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        pinned = on_cuda if self.pin_memory is None else self.pin_memory
        if self._running and not self.vocab.sampling:  # the advice is wrong here: workers are slower
            warnings.filterwarnings("ignore", "The '.*_dataloader' does not have many workers")
        return make_loader(kind, sampler, self.num_workers, self.persistent_workers, pinned)

    def state_dict(self) -> dict[str, Any]:
        return data_state(
            self.vocabs, self._position or (self._sampler.state_dict() if self._sampler is not None else None)
        )

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._restored, self._position = vocabs_in(state_dict), state_dict["place"]
        if self._running:
            self._restored_from = str(self._running.ckpt_path)
            remember_vocabs(self._running.lightning_module, self._restored)

    def _restore_across_classes(self) -> None:
        """Lightning files the state under the class's name, and passes over that of a subclass or parent."""
        trainer = self._running
        if trainer and trainer.ckpt_path and str(trainer.ckpt_path) != self._restored_from:
            self._restored_from = str(trainer.ckpt_path)
            if state := find_data_state(trainer.strategy.checkpoint_io.load_checkpoint(trainer.ckpt_path)):
                self.load_state_dict(state)
