"""Which pretrained tokenizer to use, and how its model is prompted."""

import os
from dataclasses import dataclass
from typing import Any

from lingo_dm.core.errors import LingoError
from lingo_dm.core.validation import as_options, require_flag, require_type
from lingo_dm.vocab.pretrained.prompts import parse_prompt


@dataclass(frozen=True)
class PretrainedOptions:
    """A pretrained model's tokenizer, in place of a vocabulary.

    Args:
        tokenizer: A name on the Hugging Face hub, a folder, or a transformers tokenizer.
        prompt: The model's input. It may use {src}, {src_lang}, {tgt_lang}, {src_name}, {tgt_name} and
            carried columns. By default T5 and decoder-only models are asked to translate, and the others
            get the source alone.
        decoder_only: Prompt and answer form one sequence. By default the model's config says.
        chat: Use the tokenizer's chat template. By default, if a decoder-only model has one.
    """

    tokenizer: str  # or a tokenizer, which the command line must not offer to build
    prompt: str | None = None
    decoder_only: bool | None = None
    chat: bool | None = None

    def __post_init__(self) -> None:
        if isinstance(self.tokenizer, os.PathLike):
            object.__setattr__(self, "tokenizer", os.fspath(self.tokenizer))
        if not (_is_tokenizer(self.tokenizer) or (isinstance(self.tokenizer, str) and self.tokenizer)):
            raise LingoError(
                "pretrained.tokenizer must be a hub name, a folder or a transformers tokenizer, not "
                f"{self.tokenizer!r:.80}."
            )
        if self.prompt is not None:
            parse_prompt(require_type("pretrained.prompt", self.prompt, str, "text"))
        for name in ("decoder_only", "chat"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, require_flag(f"pretrained.{name}", value))

    @classmethod
    def of(cls, value: Any) -> PretrainedOptions | None:
        """A tokenizer or its name is short for the group."""
        if value is None:
            return None
        return as_options(cls, value, "pretrained") if isinstance(value, cls | dict) else cls(value)

    @property
    def name(self) -> str:
        """The hub name or folder: "" for a tokenizer that was built in memory."""
        return self.tokenizer if isinstance(self.tokenizer, str) else str(self.tokenizer.name_or_path)


def _is_tokenizer(value: object) -> bool:
    # By name, since importing transformers takes seconds.
    return any(kind.__name__ == "PreTrainedTokenizerBase" for kind in type(value).__mro__)
