"""What kind of vocabulary to train, or which existing one to use."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from lingo_dm.core.errors import LingoError
from lingo_dm.core.validation import (
    as_options,
    optional_path,
    require_choice,
    require_count,
    require_flags,
    require_type,
)
from lingo_dm.vocab.base import Vocab
from lingo_dm.vocab.pieces import is_bare
from lingo_dm.vocab.tags import any_tag

DEFAULT_SIZE = 32000  # usual for WMT systems
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


@dataclass(frozen=True)
class VocabOptions:
    """The vocabulary.

    Args:
        kind: SentencePiece's bpe or unigram, or word, or char.
        size: The most entries that it may have, special ones included; by default 32,000.
        shared: One vocabulary for both sides.
        min_freq: A word or character seen less often is unknown (word and char only).
        lowercase: Lower-case the text before encoding it.
        sampling: Segment training text anew in each epoch. The dropout rate for bpe, the smoothing
            exponent (alpha) for unigram; 0 is off.
        src_model: An existing SentencePiece model or saved vocabulary for the source, or with
            `shared` for both sides.
        tgt_model: The same for the target.
        extra_tags: Tags to reserve for a later fine-tuning: a corpus's, such as bt, or a language's, <2fr>.
    """

    kind: Literal["bpe", "unigram", "word", "char"] = "bpe"
    size: int | None = None
    shared: bool = False
    min_freq: int = 1
    lowercase: bool = False
    sampling: float = 0.0
    src_model: str | None = None  # or a Vocab, which the command line must not offer to build
    tgt_model: str | None = None
    extra_tags: list[str] = field(default_factory=list, hash=False)

    def __post_init__(self) -> None:
        require_choice("vocab.kind", self.kind, ("bpe", "unigram", "word", "char"))
        require_flags("vocab", self)
        tags = require_type("vocab.extra_tags", self.extra_tags, list | tuple, "a list of tags")
        object.__setattr__(self, "extra_tags", list(map(any_tag, tags)))
        if self.size is not None:
            object.__setattr__(self, "size", require_count("vocab.size", self.size, 5))
        object.__setattr__(self, "min_freq", require_count("vocab.min_freq", self.min_freq, 1))
        if not isinstance(self.sampling, int | float) or not 0 <= self.sampling <= 1:
            raise LingoError(f"vocab.sampling must lie between 0 and 1, not {self.sampling!r}.")
        object.__setattr__(self, "sampling", float(self.sampling))
        if self.sampling and not self.has_pieces:
            raise LingoError(f"vocab.sampling needs kind bpe or unigram, not {self.kind}.")
        for name in ("src_model", "tgt_model"):
            if not isinstance(model := getattr(self, name), Vocab):
                object.__setattr__(self, name, optional_path(f"vocab.{name}", model))
        if self.shared and self.src_model and self.tgt_model and self.src_model != self.tgt_model:
            raise LingoError("vocab.shared means one model for both sides: give src_model alone.")

    @classmethod
    def of(cls, value: Any, *languages: str) -> VocabOptions:
        """A Vocab or a path, with {lang} or shared by both sides, and a pair of them are existing models."""
        if isinstance(value, str | os.PathLike):
            value = [os.fspath(value).replace("{lang}", language) for language in languages]
        if isinstance(value, Vocab):
            value = value, value
        if isinstance(value, list | tuple) and len(value) == 2:
            return cls(src_model=value[0], tgt_model=value[1], shared=value[0] == value[1])
        return as_options(cls, value, "vocab")

    def existing(self) -> tuple[Vocab | None, ...]:
        """For each side, the vocabulary that was given."""
        return tuple(Vocab.load(model) if isinstance(model, str) else model for model in self.models)

    def refuse_bare_models(self) -> None:
        """Marian, mBART, M2M100 and NLLB number the pieces of their SentencePiece models otherwise."""
        for path in (model for model in self.models if isinstance(model, str)):
            folder = os.path.dirname(path) or "."
            file = Path(path).expanduser()
            if (
                file.is_file()
                and any((file.parent / name).is_file() for name in _TOKENIZER_FILES)
                and is_bare(file.read_bytes())
            ):
                raise LingoError(
                    f"{path} belongs to a Hugging Face tokenizer, whose model often has other ids than "
                    f"this file. To fine-tune that model, give pretrained={folder!r} in place of vocab. "
                    f"For the file's own ids, give vocab=Vocab.load({path!r}), or a copy in another folder."
                )

    @property
    def max_size(self) -> int:
        return self.size or DEFAULT_SIZE

    @property
    def has_pieces(self) -> bool:
        return self.kind in ("bpe", "unigram")

    @property
    def models(self) -> tuple[Any, Any]:
        if self.shared:
            return (self.src_model or self.tgt_model,) * 2
        return self.src_model, self.tgt_model
