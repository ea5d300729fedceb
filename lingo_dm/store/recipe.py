"""What a prepared folder is made with, beyond its corpora."""

from dataclasses import dataclass, replace
from functools import cached_property

from lingo_dm.sources.user_code import is_built_in
from lingo_dm.vocab import Framing, PieceVocab, Vocab, VocabOptions, Vocabs
from lingo_dm.vocab.pretrained import PretrainedModel


@dataclass(frozen=True)
class Recipe:
    val: int | float | None  # how much of train is held out: a count, a fraction or the default
    test: int | float | None
    seed: int
    max_length: int
    framing: Framing
    vocab: VocabOptions
    fixed: Vocabs | None  # a checkpoint's, which take the place of `vocab`, and get no new tags
    pretrained: PretrainedModel | None = None  # whose vocabularies are then the fixed ones

    @cached_property
    def existing(self) -> tuple[Vocab | None, ...]:
        """For each side, the vocabulary that need not be trained."""
        return self.fixed or self.vocab.existing()

    @property
    def uses_pieces(self) -> bool:
        return any(isinstance(one, PieceVocab) if one else self.vocab.has_pieces for one in self.existing)

    def fingerprint(self) -> tuple[object, ...] | None:
        """Only what changes the result. None if that rests on users' code without a `cache_version`."""
        return (encoding := self.encoding_fingerprint()) and (
            (self.val, self.test, self.seed if self.val != 0 or self.test else None),
            self.max_length,
            None if self.fixed else replace(self.vocab, sampling=0, src_model=None, tgt_model=None),
            encoding,
        )

    def encoding_fingerprint(self) -> tuple[object, ...] | None:
        """The part of it that turns text into ids."""
        code: list[Framing | Vocab] = [self.framing, *filter(None, self.existing)]
        if not all(is_built_in(one) or one.cache_version is not None for one in code):
            return None
        return (
            [one and one.digest for one in self.existing],
            [(type(one).__qualname__, one.cache_version) for one in code],
            sorted(vars(self.framing).items()),
        )
