"""What kind of vocabulary to train, or which existing one to use."""

import os
from dataclasses import dataclass
from typing import Literal

from lingo_dm.core.errors import LingoError
from lingo_dm.core.validation import require_choice, require_count


@dataclass(frozen=True)
class VocabOptions:
    """The vocabulary.

    Args:
        kind: SentencePiece's bpe or unigram, or word, or char.
        size: The most entries that it may have, special ones included.
        shared: One vocabulary for both sides.
        min_freq: A word or character seen less often is unknown (word and char only).
        lowercase: Lower-case the text before encoding it.
        sampling: Segment training text anew in each epoch. The dropout rate for bpe, the smoothing
            exponent (alpha) for unigram; 0 is off.
        src_model: An existing SentencePiece model or saved vocabulary for the source, or with
            `shared` for both sides.
        tgt_model: The same for the target.
    """

    kind: Literal["bpe", "unigram", "word", "char"] = "bpe"
    size: int = 32000
    shared: bool = False
    min_freq: int = 1
    lowercase: bool = False
    sampling: float = 0.0
    src_model: str | None = None
    tgt_model: str | None = None

    def __post_init__(self) -> None:
        require_choice("vocab.kind", self.kind, ("bpe", "unigram", "word", "char"))
        object.__setattr__(self, "size", require_count("vocab.size", self.size, 5))
        object.__setattr__(self, "min_freq", require_count("vocab.min_freq", self.min_freq, 1))
        if not isinstance(self.sampling, int | float) or not 0 <= self.sampling <= 1:
            raise LingoError(f"vocab.sampling must lie between 0 and 1, not {self.sampling!r}.")
        object.__setattr__(self, "sampling", float(self.sampling))
        if self.sampling and not self.has_pieces:
            raise LingoError(f"vocab.sampling needs kind bpe or unigram, not {self.kind}.")
        for name in ("src_model", "tgt_model"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, os.fspath(getattr(self, name)))
        if self.shared and self.src_model and self.tgt_model and self.src_model != self.tgt_model:
            raise LingoError("vocab.shared means one model for both sides: give src_model alone.")

    @property
    def has_pieces(self) -> bool:
        return self.kind in ("bpe", "unigram")

    @property
    def models(self) -> tuple[str | None, str | None]:
        if self.shared:
            return (self.src_model or self.tgt_model,) * 2
        return self.src_model, self.tgt_model
