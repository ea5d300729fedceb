"""Lightning's hooks."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.trainer.states import TrainerFn, TrainerStatus
from torch.utils.data import DataLoader

from lingo_dm.batching.dataset import NMTDataset
from lingo_dm.batching.loader import ResumableLoader, ShardedLoader, make_loader
from lingo_dm.batching.sampler import BucketBatchSampler
from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.core.text import profile
from lingo_dm.datamodule.checkpoints import (
    UNKNOWN_VOCABS,
    data_state,
    find_data_state,
    remember_vocabs,
    vocabs_in,
    vocabs_of_module,
    with_tokenizer,
)
from lingo_dm.datamodule.ranks import data_parallel_ranks, from_preparing_rank, require_agreement
from lingo_dm.datamodule.trainer_clock import TrainerSampler, on_restore
from lingo_dm.prepare.cache_key import find_published, publish
from lingo_dm.prepare.pipeline import prepare
from lingo_dm.report import Report
from lingo_dm.settings import DataSettings
from lingo_dm.sources.class_path import without_secret_texts
from lingo_dm.store.export import export
from lingo_dm.store.folder import Prepared
from lingo_dm.vocab import Direction, Vocab, Vocabs


class NoTokenizer(LingoError, AttributeError):
    """So that `hasattr(dm, "tokenizer")` answers."""


class NMTDataModule(DataSettings, LightningDataModule):
    __doc__ = DataSettings.__doc__

    _prepared: Prepared | None = None
    _prepared_with: tuple[object, ...] = ()  # the normalizers of its text
    _encoded_with: object = None  # the content of a pretrained tokenizer, which its user may change
    _just_prepared = False
    _restored: Vocabs | None = None  # from a checkpoint
    _position: dict[str, Any] | None = None  # from a checkpoint, until a loader takes it up
    _sampler: BucketBatchSampler | None = None  # of the latest training loader

    def _configured(self) -> None:
        self._datasets: dict[str, dict[str, NMTDataset]] = {}
        self._save_arguments()

    def _save_arguments(self) -> None:
        """Checkpoints get them as they are. Loggers get them under one key, which clashes with no other."""
        if type(self).__init__ is DataSettings.__init__:
            self.hparams.clear()
            self.hparams.update(self.to_config())
        else:  # a subclass saves its own arguments, as any Lightning class does
            self.hparams.update(without_secret_texts(self.hparams))
        self._hparams_initial = {"data": self.to_config()}
        self._log_hyperparams = not (
            self._running and "data" in self._running.lightning_module.hparams_initial
        )

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **kwargs: Any) -> Self:  # type: ignore[override]
        """Keywords override the saved arguments; one kind of budget also takes the other's place.

        A tokenizer that is given again as `pretrained` keeps the saved prompt.
        """
        if kwargs.keys() & {"max_tokens", "batch_size"}:
            kwargs = {"max_tokens": None, "batch_size": None, **kwargs}
        loaded = super().load_from_checkpoint(*args, **kwargs)
        if kwargs.get("pretrained") is not None and loaded.pretrained and loaded._restored:
            saved = loaded._restored.pretrained or {}
            unset = {name: saved.get(name) for name, one in vars(loaded.pretrained).items() if one is None}
            loaded.pretrained = replace(loaded.pretrained, **unset)  # type: ignore[arg-type]
            loaded._save_arguments()
        loaded._required_vocabs()  # refuses another tokenizer
        if kwargs.get("predict") is None:  # which needs none of the training data
            loaded.require_complete(but_for_tables=True)
        return loaded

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
        self._just_prepared = False
        self._save_arguments()
        if self._running:
            on_restore(self._running, self._restore)
        require_agreement(self._running, self._predict_facts if awaiting else self._data_facts)

    def _data_facts(self) -> object:
        weights = [source.weight for source in self.train]
        return self._data.digest, self.seed, self.budget, weights, self.temperature, self.vocab.sampling

    def _predict_facts(self) -> object:
        return self.predict and sum(profile(one.src)["exact"].sum().item() for one in self.to_translate())

    def _awaits_checkpoint(self, stage: str | None) -> bool:
        """Lightning loads a checkpoint after these hooks, and its vocabularies may be all that is needed."""
        predicting = (self._running.state.fn if self._running else stage) == TrainerFn.PREDICTING
        return predicting or (not self.train and (self._running or self._restored) is not None)

    @property
    def _running(self) -> Trainer | None:
        return self.trainer if self.trainer and self.trainer.state.status == TrainerStatus.RUNNING else None

    def _required_vocabs(self) -> Vocabs | None:
        """Those that the weights in use were trained with."""
        trained = (self._running and vocabs_of_module(self._running.lightning_module)) or self._restored
        return with_tokenizer(trained, self.pretrained_model) if trained else None

    def _refuse_bare_models(self) -> None:
        if not self._running:  # a Trainer may yet load a checkpoint, so there it waits for the loaders
            super()._refuse_bare_models()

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
        self._prepared, self._prepared_with = prepared, self.normalizers(self._required_vocabs())
        self._encoded_with = self._tokenizer_content()
        return prepared

    def _tokenizer_content(self) -> object:
        return (model := self.pretrained_model) and [vocab.cache_version for vocab in model.vocabs]

    @property
    def _data(self) -> Prepared:
        """Prepared on first use, and again if the tokenizer or a checkpoint wants it otherwise."""
        prepared, required = self._prepared or self._prepare(), self._required_vocabs()
        if self._encoded_with != self._tokenizer_content():
            return self._prepare()
        if required is None:
            return prepared
        had, wanted = (self.recipe(vocabs).uses_pieces for vocabs in (prepared.vocabs, required))
        if had != wanted or self._prepared_with != self.normalizers(required):
            return self._prepare()
        return prepared if required == prepared.vocabs else self._use(prepare(self, required, prepared.parts))

    @property
    def vocabs(self) -> Vocabs:
        if required := self._required_vocabs():
            return required.trained_on((), self.normalize or required.normalize)
        if model := self.pretrained_model:
            return model.vocabs.trained_on((), self.normalize)
        return self._data.vocabs.trained_on(self._data.directions, self.normalize)

    @property
    def tokenizer(self) -> Any:
        """The transformers tokenizer."""
        if not (model := self.pretrained_model):
            raise NoTokenizer(
                "For a transformers tokenizer, give `pretrained`; or use src_vocab and tgt_vocab."
            )
        return model.tokenizer

    @property
    def src_vocab(self) -> Vocab:
        return self.vocabs.src

    @property
    def tgt_vocab(self) -> Vocab:
        return self.vocabs.tgt

    @property
    def report(self) -> Report:
        return Report(self._data, self)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the cleaned splits: one table if the suffix names a format, else a folder of plain files."""
        export(self._data, os.fspath(path), self.input_locations())

    def datasets(self, split: str) -> dict[str, NMTDataset]:
        """The sets of train, val or test by name. The name of a lone set is ""."""
        data = self._data
        if split not in self._datasets:
            sets = {name: self.encoded_pairs(data, one) for name, one in data.split(split).items()}
            sets = {"": self.training_pairs(data)} if split == "train" and sets else sets
            self._datasets[split] = {name: NMTDataset.of(encoded) for name, encoded in sets.items()}
        return self._datasets[split]

    @property
    def train_dataset(self) -> NMTDataset:
        self.require_complete()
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
        self._save_arguments()  # the Tuner may have changed the budget
        return self._loader(ResumableLoader, self._training_sampler())

    def _training_sampler(self) -> Any:
        trainer = self._running
        if trainer and trainer.state.fn == TrainerFn.FITTING:
            sampler = self._new_sampler(TrainerSampler, self.train_dataset)
            sampler.trainer, vocabs = trainer, self.vocabs
            for direction in self._data.directions:
                vocabs.require_direction(*direction, for_training=True)
            remember_vocabs(
                trainer.lightning_module, vocabs.trained_on(self._data.directions, vocabs.normalize)
            )
        else:
            sampler = self._new_sampler(BucketBatchSampler, self.train_dataset)
        self._sampler, self._position = sampler.continuing(self._sampler, self._position), None
        return self._sampler

    def val_dataloader(self) -> DataLoader | dict[str, DataLoader] | list[DataLoader]:
        if not (loaders := self._evaluation_loaders("val")):  # val=0 is meant
            warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")
        return loaders or []

    def test_dataloader(self) -> DataLoader | dict[str, DataLoader]:
        if not (loaders := self._evaluation_loaders("test")):
            raise LingoError("There is no test data. Give `test`: a count, a fraction or files.")
        return loaders

    def _evaluation_loaders(self, split: str) -> DataLoader | dict[str, DataLoader]:
        datasets = {name: dataset for name, dataset in self.datasets(split).items() if len(dataset)}
        self._check_weights(
            one[2:] for dataset in datasets.values() for one in dataset.packed.segments if one.size
        )
        loaders = {
            name: self._loader(ResumableLoader, self._new_sampler(BucketBatchSampler, dataset, shuffle=False))
            for name, dataset in datasets.items()
        }
        return loaders[""] if list(loaders) == [""] else loaders

    def predict_dataloader(self) -> DataLoader:
        direction = Direction(self.src_lang, self.tgt_lang, self.predict_tag)
        framing, multiple = self.recipe().framing, self.pad_to_multiple_of
        dataset = NMTDataset.from_sentences(self.to_translate(), self.vocabs, direction, framing, multiple)
        self._check_weights([])
        return self._loader(ShardedLoader, self._new_sampler(BucketBatchSampler, dataset, shuffle=False))

    def _check_weights(self, directions: Iterable[tuple[str, str]]) -> None:
        """Outside `fit`: were the weights trained on these languages, and with these vocabularies?"""
        if not self._running or self._running.state.fn == TrainerFn.FITTING:
            return
        if not (required := self._required_vocabs()) and not self.pretrained:
            warnings.warn(UNKNOWN_VOCABS, LingoWarning, stacklevel=2)
        for direction in directions if required else ():
            required.require_direction(*direction)  # type: ignore[union-attr]

    def _new_sampler(self, kind: Any, dataset: NMTDataset, shuffle: bool = True) -> Any:
        self._check()
        if not self._required_vocabs():
            self.vocab.refuse_bare_models()
        ranks = data_parallel_ranks(self._running)
        return kind(dataset, shuffle=shuffle, seed=self.seed, **self.budget.arguments(), **ranks)

    def _loader(self, kind: type[ShardedLoader], sampler: BucketBatchSampler) -> DataLoader:
        on_cuda = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        pinned = on_cuda if self.pin_memory is None else self.pin_memory
        if self._running and not self.vocab.sampling:  # the advice is wrong here: workers are slower
            warnings.filterwarnings("ignore", "The '.*_dataloader' does not have many workers")
        return make_loader(kind, sampler, self.num_workers, self.persistent_workers, pinned)

    def state_dict(self) -> dict[str, Any]:
        position = self._position or (None if self._sampler is None else self._sampler.state_dict())
        trained = self.trainer and vocabs_of_module(self.trainer.lightning_module)  # also after a run's end
        return data_state(trained or self.vocabs, position)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._restored, self._position = vocabs_in(state_dict), state_dict["place"]
        if self._running:
            remember_vocabs(self._running.lightning_module, self._restored)
            self._required_vocabs()  # refuses another tokenizer

    def _restore(self, checkpoint: dict[str, Any]) -> None:
        if own := checkpoint.get(type(self).__qualname__):
            self.load_state_dict(own)
        elif other := find_data_state(checkpoint):  # without what a subclass may add to its state
            NMTDataModule.load_state_dict(self, other)
        trainer, position = self._running, self._position
        if position and self.train and trainer and trainer.state.fn == TrainerFn.FITTING:
            # Now, since `estimated_stepping_batches` asks for the loader before the loops are restored.
            self._training_sampler().resume(position, checkpoint)
