"""The arguments of NMTDataModule, apart from Lightning, so that `lingo-dm prepare` needs no torch."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, Literal

import numpy as np

from lingo_dm.batching.cutting import Budget
from lingo_dm.batching.encoded import EncodedPairs
from lingo_dm.batching.mixing import Mix
from lingo_dm.batching.subwords import SubwordSampling
from lingo_dm.cleaning.normalize import Normalizer, as_normalizers, saved_normalizers
from lingo_dm.cleaning.options import CleaningOptions
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk, listed_sentences
from lingo_dm.core.validation import (
    Location,
    as_options,
    optional_path,
    require_choice,
    require_count,
    require_flag,
    require_type,
)
from lingo_dm.formats.registry import source_chunks
from lingo_dm.sources import DataSource
from lingo_dm.sources.arguments import HeldOut, Sources, as_held_out, as_sources, sentences_or_path
from lingo_dm.sources.class_path import IN_MEMORY, plain, withheld_in
from lingo_dm.sources.corpus import are_pairs, distinct_names
from lingo_dm.sources.user_code import UserCode, paths_of
from lingo_dm.store.folder import Prepared
from lingo_dm.store.parts import Handling, Part
from lingo_dm.store.recipe import Recipe
from lingo_dm.store.token_ids import PackedPairs
from lingo_dm.vocab import Direction, Framing, PretrainedOptions, Vocab, VocabOptions, Vocabs
from lingo_dm.vocab.framing import round_up
from lingo_dm.vocab.pretrained import PretrainedModel
from lingo_dm.vocab.tags import corpus_tag

Number = int | float | np.number
# YAML reads Norwegian's `no` as false. Letting that through the parser allows an error that says so.
Language = str | bool


class DataSettings:
    """Parallel text in, padded batches out.

    Args:
        train: A path, glob or URL, a table, pairs, a DataSource, or a list of them. {lang} stands for
            each language in turn, to name two line-parallel files.
        src_lang: Fills {lang}, and names the source column, key or TMX language.
        tgt_lang: The same for the target. In YAML, write Norwegian in quotes, as "no".
        val: A count or a fraction held out of train, data of its own, or a dict of named sets. By
            default 5%, at most 2,000.
        test: Like val. By default there is none.
        predict: The sentences to translate: a list, a file with one a line, or a table's source side.
        vocab: The vocabulary to train, or an existing one.
        cleaning: What to drop from the training data.
        on_misaligned: What to do with a corpus whose sides are out of step.
        max_length: The most tokens on a side of a training pair, BOS and EOS included.
        max_tokens: The most that rows times the longer side's width may come to, on each device. It is
            4096 unless this or batch_size is given.
        batch_size: Pairs in a batch, on each device, instead of max_tokens.
        bucketing: Put training pairs of like length together.
        temperature: Above 1, flattens the mix of several corpora.
        seed: Decides the split, the batches and sampled subwords.
        num_workers: DataLoader workers. Only subword sampling gains from any.
        persistent_workers: Keep the workers from one epoch to the next.
        pin_memory: By default, when training on CUDA.
        cache_dir: Where prepared data goes. By default LINGO_DM_CACHE, else the user's cache folder.
        scheduler: The address of a Dask scheduler whose workers share cache_dir, to prepare on.
        normalize: Changes to make to all text, in order: nfc, nfkc, html_entities, mojibake, or a function.
        predict_tag: A corpus's tag, to translate with.
        pretrained: In place of vocab, a pretrained model's tokenizer: a hub name, a folder or its options.
        pad_to_multiple_of: Each batch's widths are rounded up to this, within the budget.
    """

    framing: Framing = Framing()  # a subclass may have another
    _loaded: PretrainedModel | None = None

    def __init__(
        self,
        train: Sources | None = None,
        src_lang: Language = "src",
        tgt_lang: Language = "tgt",
        val: HeldOut = None,
        test: HeldOut = None,
        predict: Location | list[str] | None = None,
        vocab: VocabOptions = VocabOptions(),  # noqa: B008
        cleaning: CleaningOptions = CleaningOptions(),  # noqa: B008
        on_misaligned: Literal["repair", "raise", "warn", "ignore"] = "repair",
        max_length: int = 256,
        max_tokens: int | None = None,
        batch_size: int | None = None,
        bucketing: bool = True,
        temperature: float = 1.0,
        seed: int = 0,
        num_workers: int = 0,
        persistent_workers: bool = True,
        pin_memory: bool | None = None,
        cache_dir: Location | None = None,
        scheduler: str | None = None,
        normalize: list[Literal["nfc", "nfkc", "html_entities", "mojibake"] | Callable[[str], str]]
        | None = None,
        predict_tag: str | None = None,
        pretrained: PretrainedOptions | str | None = None,
        pad_to_multiple_of: int = 1,
    ) -> None:
        super().__init__()
        # What a checkpoint or a saved config could not hold is set aside, and asked for when it is needed.
        given: dict[str, Any] = {
            "train": train,
            "val": val,
            "test": test,
            "cleaning": cleaning,
            "normalize": normalize,
        }
        self._incomplete = {name: value for name, value in given.items() if _withheld(name, value)}
        given |= dict.fromkeys(self._incomplete)
        self.src_lang, self.tgt_lang = _language("src_lang", src_lang), _language("tgt_lang", tgt_lang)
        require_choice("on_misaligned", on_misaligned, ("repair", "raise", "warn", "ignore"))
        if not (isinstance(temperature, Number) and 0 < temperature < math.inf):
            raise LingoError(f"temperature must be above 0, not {temperature!r}.")
        self.train = [] if given["train"] is None else as_sources(train)
        self.val, self.test = as_held_out("val", given["val"]), as_held_out("test", given["test"])
        self.predict, self.predict_tag = sentences_or_path(predict), predict_tag and corpus_tag(predict_tag)
        self.normalize = as_normalizers(given["normalize"])
        self.vocab = VocabOptions.of(vocab, self.src_lang, self.tgt_lang)
        self.pretrained = PretrainedOptions.of(pretrained)
        self.pad_to_multiple_of = require_count("pad_to_multiple_of", pad_to_multiple_of, 1)
        self.cleaning = as_options(CleaningOptions, given["cleaning"], "cleaning")
        self.on_misaligned = on_misaligned
        self.max_length = require_count("max_length", max_length, 3)
        # The one not in use is 0: Lightning's Tuner cannot start from None.
        budget = Budget.of(max_tokens, batch_size, require_flag("bucketing", bucketing))
        self.max_tokens, self.batch_size = budget.max_tokens, budget.batch_size
        self.bucketing, self.temperature = budget.bucketing, float(temperature)
        self.seed = require_count("seed", seed, 0)
        self.num_workers = require_count("num_workers", num_workers, 0)
        self.persistent_workers = require_flag("persistent_workers", persistent_workers)
        self.pin_memory = None if pin_memory is None else require_flag("pin_memory", pin_memory)
        self.cache_dir = optional_path("cache_dir", cache_dir)
        self.scheduler = require_type("scheduler", scheduler, str | None, "an address")
        self._check()
        list(self.sources())  # so that a bad tag or cleaning option fails here
        self._configured()

    def _configured(self) -> None:
        """For a subclass that needs more set-up but should keep this signature."""

    def _check(self) -> None:
        if 0 < self.budget.max_tokens < self.max_length:
            raise LingoError(
                f"max_tokens ({self.budget.max_tokens}) is below max_length ({self.max_length}), so the "
                "longest pairs would fit no batch. Raise max_tokens or lower max_length."
            )
        if 0 < self.budget.max_tokens < (widest := round_up(self.max_length, self.pad_to_multiple_of)):
            raise LingoError(
                f"pad_to_multiple_of rounds max_length up to {widest}, which is over max_tokens "
                f"({self.budget.max_tokens}). Raise max_tokens, or lower one of the others."
            )
        usual = vars(VocabOptions())
        if self.pretrained and (
            own := [f"vocab.{key}" for key, one in vars(self.vocab).items() if one != usual[key]]
        ):
            raise LingoError(f"A pretrained tokenizer is used as it is. Leave out {', '.join(own)}.")
        weights = [source.weight for source in self.train]
        if weights and not (
            all(isinstance(weight, Number) and 0 <= weight < math.inf for weight in weights) and any(weights)
        ):
            raise LingoError(
                f"The corpora's weights are {weights}: none may be negative, and one must be above 0."
            )

    @property
    def budget(self) -> Budget:
        # Lightning's Tuner sets batch_size later, whatever was given.
        budget = Budget.of(
            None if self.batch_size else self.max_tokens, self.batch_size or None, self.bucketing
        )
        return replace(budget, multiple=self.pad_to_multiple_of)

    @property
    def pretrained_model(self) -> PretrainedModel | None:
        """Loaded on first use."""
        if self.pretrained and not (self._loaded and self._loaded.options is self.pretrained):
            self._loaded = PretrainedModel(self.pretrained, Direction(self.src_lang, self.tgt_lang))
        return self._loaded if self.pretrained else None

    def sources(self) -> Iterator[tuple[DataSource, Part]]:
        """Every source, training data first, each with a Part that has been through no step."""
        listed: list[tuple[str, int | str, DataSource]] = [("train", *one) for one in enumerate(self.train)]
        for role, sets in (("val", self.val), ("test", self.test)):
            if isinstance(sets, dict):
                listed += [(role, name, source) for name, sources in sets.items() for source in sources]
        for (role, group, source), name in zip(
            listed, distinct_names([one[2] for one in listed]), strict=True
        ):
            languages = source.src_lang or self.src_lang, source.tgt_lang or self.tgt_lang
            tag, cleaning = corpus_tag(source.tag) if source.tag else None, self.cleaning_of(source)
            is_trained_on = bool(source.weight > 0)
            may_hold_out = is_trained_on and not tag if source.hold_out is None else bool(source.hold_out)
            dropping = cleaning.drop_duplicates, cleaning.drop_leakage
            handling = Handling(*dropping, cleaning.too_long == "cut", may_hold_out, is_trained_on)
            yield source, Part(name, role, group, Direction(*languages, tag), handling)

    def cleaning_of(self, source: DataSource) -> CleaningOptions:
        own = source._cleaning
        if isinstance(own, Mapping):
            own = {**vars(self.cleaning), **own}
        return self.cleaning if own is None else as_options(CleaningOptions, own, f"{source.name}'s cleaning")

    def normalizers(self, vocabs: Vocabs | None) -> tuple[Normalizer, ...]:
        """Those that were given, or else those that the model was trained with."""
        return self.normalize or saved_normalizers(vocabs.normalize if vocabs else ())

    def require_complete(self, but_for_tables: bool = False) -> None:
        for name, value in self._incomplete.items():
            for missing, marker in _withheld(name, value).items():
                if marker != IN_MEMORY:
                    raise LingoError(
                        f"{missing} is {marker}: secrets, functions and other objects are not saved. "
                        f"Give `{name}` again in full, or None if it is not needed."
                    )
                if not but_for_tables:
                    lack = "There is no training data: " * (name == "train")
                    raise LingoError(f"{lack}{missing} was in memory, and is not saved. Give `{name}` again.")

    def require_data(self, has_vocabs: bool) -> None:
        self.require_complete()
        if not (self.train or ((has_vocabs or self.pretrained) and any(self.sources()))):
            raise LingoError(
                "There is no data: give `train`. To use a checkpoint's vocabularies instead, make the "
                "DataModule with NMTDataModule.load_from_checkpoint, and give val, test or predict files."
            )
        if model := self.pretrained_model:  # a language that it lacks is found before any file is read
            list(model.doubts(part.direction for _, part in self.sources()))
        elif not has_vocabs:
            self._refuse_bare_models()

    def _refuse_bare_models(self) -> None:
        self.vocab.refuse_bare_models()

    @property
    def runs_user_code(self) -> bool:
        """Whether each preparation has to run some, for want of a `cache_version`."""
        functions = [one for one in self.normalize if callable(one)]
        code = [*functions, *(one for one in self._sources_and_filters() if one.is_user_code)]
        return any(getattr(one, "cache_version", None) is None for one in code)

    def _sources_and_filters(self) -> list[UserCode]:
        return [one for source, _ in self.sources() for one in (source, *self.cleaning_of(source).filters)]

    def recipe(self, vocabs: Vocabs | None = None) -> Recipe:
        val, test = (0 if isinstance(amount, dict) else amount for amount in (self.val, self.test))
        model = self.pretrained_model
        framing, vocabs = (model.framing, model.vocabs) if model else (self.framing, vocabs)
        return Recipe(val, test, self.seed, self.max_length, framing, self.vocab, vocabs, model)

    def mix(self, sizes: list[int]) -> Mix:
        """What an epoch draws, given the number of training pairs from each source."""
        mix = Mix.weighted(sizes, [source.weight for source in self.train], self.temperature)
        if not any(mix.draws):
            raise LingoError(
                "No corpus with a weight above 0 has any pair left. See the report, or raise a weight."
            )
        return mix

    def encoded_pairs(self, prepared: Prepared, packed: PackedPairs) -> EncodedPairs:
        recipe = self.recipe(prepared.vocabs)  # a folder holds only the record of a pretrained tokenizer
        return EncodedPairs(
            packed, recipe.fixed or prepared.vocabs, recipe.framing, multiple=self.pad_to_multiple_of
        )

    def training_pairs(self, prepared: Prepared) -> EncodedPairs:
        packed, rate = prepared.split("train")[""], self.vocab.sampling
        sampling = (
            SubwordSampling(packed, prepared.vocabs, rate, self.max_length, self.seed) if rate else None
        )
        return replace(
            self.encoded_pairs(prepared, packed), mix=self.mix(packed.sizes_by_source()), sampling=sampling
        )

    def to_translate(self) -> list[Chunk]:
        if self.predict is None:
            raise LingoError("There is nothing to translate. Give `predict`: a file, or a list of sentences.")
        if isinstance(self.predict, str):
            return list(source_chunks(self.predict, self.src_lang, self.tgt_lang))
        return [listed_sentences(self.predict)]

    def input_locations(self) -> list[str]:
        """Every input that the settings name, so that no output takes the place of one."""
        locations = [one for one in (self.predict, *self.vocab.models) if isinstance(one, str)]
        for code in self._sources_and_filters():
            with suppress(LingoError):
                locations += paths_of(code, self.src_lang, self.tgt_lang)
        return locations

    def arguments(self) -> dict[str, Any]:
        names = list(inspect.signature(DataSettings.__init__).parameters)[1:]
        values = {name: getattr(self, name) for name in names if name not in ("max_tokens", "batch_size")}
        return {**values, **self.budget.arguments()}

    def to_config(self) -> dict[str, Any]:
        """The arguments in plain types, with a marker for each secret, function and table in memory."""
        config = self.arguments()
        for name in ("vocab", "cleaning"):
            options = {field.name: getattr(config[name], field.name) for field in fields(config[name])}
            # A checkpoint carries the vocabularies themselves.
            config[name] = {key: None if isinstance(one, Vocab) else one for key, one in options.items()}
        if self.pretrained:
            config["pretrained"] = {**vars(self.pretrained), "tokenizer": self.pretrained.name or IN_MEMORY}
        config["predict"] = None if isinstance(self.predict, list) else self.predict
        return plain({**config, **self._incomplete})


def _language(name: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        raise LingoError(f'{name} is {value!r}, but must be text. In YAML, write "no" in quotes.')
    return value


def _withheld(name: str, value: Any) -> dict[str, str]:
    value = vars(value) if isinstance(value, CleaningOptions) else value
    return {} if are_pairs(value) else withheld_in(value, name)
