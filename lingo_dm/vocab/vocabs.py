"""The vocabularies of a model, with what else its weights expect of text."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import UNNAMED, standard_code
from lingo_dm.vocab.base import Vocab
from lingo_dm.vocab.tags import target_languages


class _Sides(NamedTuple):
    src: Vocab
    tgt: Vocab


class Vocabs(_Sides):
    """Unpacks and compares as `src, tgt`.

    Attributes:
        directions: The source and target languages that were trained on; empty if they are not known.
        normalize: The `normalize` of the training text.
        pretrained: For a pretrained tokenizer, the PretrainedOptions in plain types, with defaults filled in,
            and digests of its special tokens and its chat template.
    """

    directions: tuple[tuple[str, str], ...] = ()
    normalize: tuple[Any, ...] = ()
    pretrained: dict[str, Any] | None = None

    def trained_on(self, directions: Iterable[Sequence[str]], normalize: Iterable[Any]) -> Vocabs:
        """A copy that has these directions too."""
        vocabs = Vocabs(*self)
        vocabs.directions = tuple(sorted({*self.directions, *((src, tgt) for src, tgt in directions)}))
        vocabs.normalize, vocabs.pretrained = tuple(normalize), self.pretrained
        return vocabs

    @property
    def id_type(self) -> str:
        return "<u2" if max(len(self.src), len(self.tgt)) <= 1 << 16 else "<i4"

    def require_direction(self, src_lang: str, tgt_lang: str, for_training: bool = False) -> None:
        """Any source that was trained on may go to any target, as in zero-shot translation.

        Training may bring new languages, but not a target language in the source's own vocabulary.
        """
        if not self.directions or self.pretrained:  # which knows more than it was fine-tuned on
            return
        sources = [src for src, _ in self.directions]
        targets = [tgt for _, tgt in self.directions] + target_languages(self.src.tags)
        is_known = _among(src_lang, sources) and _among(tgt_lang, targets)
        is_reversed = self.src != self.tgt and _among(src_lang, targets) and _among(tgt_lang, sources)
        if not is_known and (is_reversed or not for_training):
            trained = ", ".join(map("-".join, self.directions))
            raise LingoError(
                f"This model was trained on {trained}, but the data is {src_lang}-{tgt_lang}. Check "
                "src_lang and tgt_lang, or train a model for that direction. To try it on a related "
                "language, give that text the name of the one that it knows."
            )


def _among(language: str, known: list[str]) -> bool:
    """The names src and tgt stand for languages that nobody has named."""
    if {language, *known} & set(UNNAMED):
        return True
    return language in known or (standard_code(language) or language) in map(standard_code, known)
