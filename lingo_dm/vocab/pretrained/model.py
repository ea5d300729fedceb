"""Loading a tokenizer, and choosing the framing that its model needs. No repository's code is ever run."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import xxhash

from lingo_dm.core.errors import LingoError, import_extra
from lingo_dm.core.languages import UNNAMED, belongs_to, is_well_known
from lingo_dm.sources.class_path import IN_MEMORY
from lingo_dm.vocab.pretrained.encoding import TOKENIZER_LOCK
from lingo_dm.vocab.pretrained.framing import DecoderOnlyFraming, EncoderDecoderFraming, own_frames
from lingo_dm.vocab.pretrained.languages import language_tokens, model_code, sets_languages
from lingo_dm.vocab.pretrained.options import PretrainedOptions
from lingo_dm.vocab.pretrained.prompts import TRANSLATE, for_direction
from lingo_dm.vocab.pretrained.vocab import PretrainedVocab
from lingo_dm.vocab.tags import Direction
from lingo_dm.vocab.vocabs import Vocabs

_T5_MODELS = ("t5", "mt5", "umt5", "longt5")


class PretrainedModel:
    """The tokenizer, its two vocabularies and its framing. The model's weights are not touched."""

    def __init__(self, options: PretrainedOptions, usual: Direction) -> None:
        self.options, self.name = options, options.name or "the given tokenizer"
        is_ours = isinstance(options.tokenizer, str)
        tokenizer: Any = _load(options.tokenizer) if is_ours else options.tokenizer
        self.tokenizer = tokenizer
        if tokenizer.eos_token is None:
            raise LingoError(f"{self.name} has no end token, so its model cannot write a translation.")
        if is_ours:  # ready for the user's own calls
            tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
            with suppress(LingoError):  # the corpora may name their languages themselves
                if sets_languages(tokenizer):
                    codes = language_tokens(tokenizer)
                    tokenizer.src_lang, tokenizer.tgt_lang = (model_code(one, codes) for one in usual[:2])
        self._config = _config(options.name)
        self._state: object = None
        self._follow_tokenizer()

    @property
    def vocabs(self) -> Vocabs:
        self._follow_tokenizer()
        return self._vocabs

    @property
    def framing(self) -> EncoderDecoderFraming | DecoderOnlyFraming:
        self._follow_tokenizer()
        return self._framing

    def _follow_tokenizer(self) -> None:
        """Users add tokens, a pad token or a chat template to `dm.tokenizer` at any time."""
        tokenizer = self.tokenizer
        with TOKENIZER_LOCK:
            state = repr(
                [tokenizer.all_special_tokens, tokenizer.special_tokens_map, tokenizer.chat_template]
            )
            state += str(len(tokenizer.added_tokens_decoder))
        if state == self._state:
            return
        src = PretrainedVocab(tokenizer, is_target=False)
        # Only Marian's tokenizer cuts the two sides differently.
        tgt = PretrainedVocab(tokenizer, is_target=True) if hasattr(tokenizer, "spm_target") else src
        some_codes = sorted(language_tokens(tokenizer))[:2] if sets_languages(tokenizer) else []
        frames = own_frames(tokenizer, *some_codes)
        framing = self._new_framing(src, (0 if frames[1].before else -1) if some_codes else None)
        for vocab in [src] if src is tgt else [src, tgt]:
            vocab.cache_version = vocab.content_digest(), frames
        chat = isinstance(framing, DecoderOnlyFraming) and framing.chat
        self._vocabs, self._framing, self._state = Vocabs(src, tgt), framing, state
        self._vocabs.pretrained = {
            "tokenizer": self.name,
            "prompt": framing.prompt,
            "decoder_only": isinstance(framing, DecoderOnlyFraming),
            "chat": chat,
            "special_tokens": _digest([src.eos_id, frames]),
            "chat_template": _digest(tokenizer.chat_template) if chat else None,
        }

    def _new_framing(
        self, vocab: PretrainedVocab, code_position: int | None
    ) -> EncoderDecoderFraming | DecoderOnlyFraming:
        options, tokenizer, config = self.options, self.tokenizer, self._config
        decoder_only = options.decoder_only
        if decoder_only is None:
            if config is None or _is_encoder_only(config):
                problem = (
                    "There is no model config beside" if config is None else "Only an encoder comes with"
                )
                raise LingoError(
                    f"{problem} {self.name}, so the kind of model is not known. Give "
                    "PretrainedOptions(..., decoder_only=True) for a language model, or decoder_only=False."
                )
            decoder_only = not config.is_encoder_decoder
        if options.chat and not (decoder_only and tokenizer.chat_template):
            raise LingoError(
                f"pretrained.chat needs a decoder-only model with a chat template, which {self.name} is not. "
                "Leave it out."
            )
        if decoder_only:
            chat = bool(tokenizer.chat_template) if options.chat is None else options.chat
            return DecoderOnlyFraming.of(vocab, options.prompt or TRANSLATE + ("" if chat else "\n"), chat)
        is_t5 = "T5" in type(tokenizer).__name__ or getattr(config, "model_type", "") in _T5_MODELS
        return EncoderDecoderFraming(options.prompt or (TRANSLATE if is_t5 else "{src}"), code_position)

    def doubts(self, directions: Iterable[Direction]) -> Iterator[str]:
        """Warnings about training on these directions. Raises for one that the model cannot be told."""
        told: dict[str, Direction] = {}
        for direction in dict.fromkeys(directions):
            frames = self.framing.frames(self.vocabs, direction)
            cues = repr([direction.src_lang, frames, for_direction(self.framing.prompt, direction)])
            other = told.setdefault(cues, direction)
            if other.tgt_lang != direction.tgt_lang and not self.framing.columns:
                yield (
                    f"Nothing tells {self.name} whether to translate {other} or {direction}. Give "
                    "pretrained.prompt with {tgt_name} or {tgt_lang} in it."
                )
            for side, ours in zip(("source", "target"), direction[:2], strict=True):
                theirs = getattr(self.tokenizer, f"{side}_lang", None)  # Marian's; it may name a group
                if theirs and ours not in UNNAMED and is_well_known(theirs) and not belongs_to(ours, theirs):
                    yield f"The {side} language of {self.name} is {theirs}, but that of the data is {ours}."


def _load(name: str) -> Any:
    transformers = import_extra("transformers", "pretrained")
    if name == IN_MEMORY:
        raise LingoError(
            "The tokenizer was built in memory, and is not saved. Give it again as `pretrained`."
        )
    if os.path.isfile(name):
        raise LingoError(f"pretrained is the file {name}. Give the folder that holds the tokenizer's files.")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            os.path.expanduser(name), trust_remote_code=False
        )
    except Exception as error:  # the hub, the parsers and SentencePiece each have their own kinds
        if "trust_remote_code" in str(error):
            raise LingoError(
                f"The tokenizer {name} needs code from its repository, which lingo_dm never runs. If you "
                "trust it, load the tokenizer yourself and give that as `pretrained`."
            ) from error
        raise LingoError(
            f"Cannot load the tokenizer {name}: {str(error).strip().splitlines()[0]:.300} Give the name of a "
            "model on the Hugging Face hub, or a folder that save_pretrained has written."
        ) from error
    # From a model's config alone, transformers makes a tokenizer of a few special tokens and no others.
    if len(tokenizer) - len(tokenizer.get_added_vocab()) < 2:
        raise LingoError(f"{name} holds no tokenizer. Save one there with tokenizer.save_pretrained.")
    return tokenizer


def _config(name: str) -> Any:
    """None if there is none, or only one that needs its repository's code."""
    transformers = import_extra("transformers", "pretrained")
    with suppress(OSError, ValueError):
        if name:
            return transformers.AutoConfig.from_pretrained(os.path.expanduser(name), trust_remote_code=False)
    return None


def _is_encoder_only(config: Any) -> bool:
    """As RoBERTa is. Its tokenizer may serve a model of either kind."""
    if config.is_encoder_decoder or getattr(config, "is_decoder", False):
        return False
    return any(name.endswith("ForMaskedLM") for name in config.architectures or ())


def _digest(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())
