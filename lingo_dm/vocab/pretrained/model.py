"""Loading a tokenizer, and choosing the framing that its model needs. No repository's code is ever run."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from lingo_dm.core.errors import LingoError, import_extra
from lingo_dm.core.languages import UNNAMED, belongs_to, is_well_known
from lingo_dm.sources.class_path import IN_MEMORY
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
        codes = language_tokens(tokenizer) if sets_languages(tokenizer) else {}
        if is_ours:  # ready for the user's own calls
            tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
            with suppress(LingoError):  # the corpora may name their languages themselves
                if codes:
                    tokenizer.src_lang, tokenizer.tgt_lang = (model_code(one, codes) for one in usual[:2])
        src = PretrainedVocab(tokenizer, is_target=False)
        # Only Marian's tokenizer cuts the two sides differently.
        tgt = PretrainedVocab(tokenizer, is_target=True) if hasattr(tokenizer, "spm_target") else src
        self.vocabs = Vocabs(src, tgt)
        self.framing = self._framing(src, list(codes)[:2])
        frames = own_frames(tokenizer, *list(codes)[:2])
        for vocab in [src] if src is tgt else [src, tgt]:
            vocab.cache_version = vocab.content_digest(), frames
        self.vocabs.pretrained = {
            "tokenizer": self.name,
            "prompt": self.framing.prompt,
            "decoder_only": isinstance(self.framing, DecoderOnlyFraming),
            "chat": getattr(self.framing, "chat", False),
        }

    def _framing(
        self, vocab: PretrainedVocab, some_codes: list[str]
    ) -> EncoderDecoderFraming | DecoderOnlyFraming:
        options, tokenizer, config = self.options, self.tokenizer, _config(self.options.name)
        decoder_only = options.decoder_only
        if decoder_only is None:
            if config is None:
                raise LingoError(
                    f"There is no model config beside {self.name} to say what kind of model it is. Give "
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
        position = (0 if own_frames(tokenizer, *some_codes)[1].before else -1) if some_codes else None
        return EncoderDecoderFraming(options.prompt or (TRANSLATE if is_t5 else "{src}"), position)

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
