"""The built-in cleaning rules."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.alignment.scoring import find_non_translations
from lingo_dm.cleaning.options import CleaningOptions
from lingo_dm.cleaning.pair_filter import PairFilter
from lingo_dm.core.arrays import text_buffers, whole
from lingo_dm.core.errors import LingoError, import_extra
from lingo_dm.core.languages import closeness, standard_code
from lingo_dm.core.rows import SIDES
from lingo_dm.core.workers import open_executor
from lingo_dm.files.stamps import digest
from lingo_dm.sources.user_code import arguments_of
from lingo_dm.vocab import Direction

_RATIO_SLACK = 8  # characters added to both sides, since short sentences vary most
# Spaces, control and format characters (zero-width ones among them), variation selectors and fillers.
_INVISIBLE = (
    r"^[\pZ\p{Cc}\p{Cf}\x{FE00}-\x{FE0F}\x{E0100}-\x{E01EF}\x{180B}-\x{180F}"
    r"\x{34F}\x{115F}\x{1160}\x{17B4}\x{17B5}\x{2800}\x{3164}\x{FFA0}]*$"
)
_LANGUAGE_ODDS = 50  # how many times likelier another language must be; close ones are easily confused


def rules_for(
    options: CleaningOptions, filters: Sequence[PairFilter], direction: Direction
) -> list[list[PairFilter]]:
    """The rules that are switched on, in the order of their reasons. Each inner list is one cached step."""
    quick: list[PairFilter] = [Empty()] * options.drop_empty + [Copy()] * options.drop_copies  # type: ignore[assignment]
    if options.max_ratio is not None:
        quick.append(LengthRatio(options.max_ratio))
    slow: list[PairFilter] = [NonTranslation()] * options.drop_non_translations
    if options.drop_wrong_language:
        slow.append(WrongLanguage(direction.src_lang, direction.tgt_lang))
    return [rules for rules in (quick, *([rule] for rule in (*slow, *filters))) if rules]


class _BuiltIn(PairFilter):
    def fingerprint(self, *_: Any, **__: Any) -> str:
        return digest(self.reason, arguments_of(self))


def _filled(rows: pa.Table) -> np.ndarray:
    src, tgt = (pc.binary_length(rows[side]).to_numpy() for side in SIDES)
    return (src > 0) & (tgt > 0)


def _copies(rows: pa.Table) -> np.ndarray:
    return pc.equal(rows["src"], rows["tgt"]).to_numpy() & _filled(rows)


class Empty(_BuiltIn):
    reason = "empty"

    def keep_rows(self, rows: pa.Table) -> np.ndarray:
        return is_visible(whole(rows["src"])) & is_visible(whole(rows["tgt"]))


def is_visible(texts: pa.Array) -> np.ndarray:
    data, offsets = text_buffers(texts)
    visible = np.diff(offsets) > 0
    first_bytes = data[offsets[:-1][visible]]
    doubtful = np.flatnonzero(visible)[(first_bytes <= 32) | (first_bytes >= 127)]
    if len(doubtful):
        invisible = pc.match_substring_regex(texts.take(doubtful), _INVISIBLE)
        visible[doubtful] = ~invisible.to_numpy(zero_copy_only=False)
    return visible


class Copy(_BuiltIn):
    reason = "copy"

    def keep_rows(self, rows: pa.Table) -> np.ndarray:
        return ~_copies(rows)


class LengthRatio(_BuiltIn):
    """One side is too long for the other, against the corpus's own median ratio of characters."""

    reason, whole_corpus = "length_ratio", True

    def __init__(self, max_ratio: float) -> None:
        self.max_ratio = max_ratio

    def keep_rows(self, rows: pa.Table) -> np.ndarray:
        filled = _filled(rows)
        typical = filled & ~_copies(rows)
        if not typical.any():
            return np.ones(len(rows), np.bool_)
        with open_executor(None) as threads:
            lengths = list(threads.map(pc.utf8_length, rows.select(SIDES).columns))
        src, tgt = (own.to_numpy().astype(np.float32) for own in lengths)
        usual = np.median(tgt[typical] / src[typical])
        # Count both sides in the characters of the one that needs more of them.
        src, tgt = src * max(usual, 1) + _RATIO_SLACK, tgt / min(usual, 1) + _RATIO_SLACK
        return ~filled | ((src <= tgt * self.max_ratio) & (tgt <= src * self.max_ratio))


class NonTranslation(_BuiltIn):
    reason, whole_corpus = "non_translation", True

    def keep_rows(self, rows: pa.Table) -> np.ndarray:
        return ~find_non_translations(rows)


@cache
def _identifier() -> Any:
    langid = import_extra("py3langid.langid", "langid")
    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)


class WrongLanguage(_BuiltIn):
    reason = "wrong_language"

    def __init__(self, src_lang: str, tgt_lang: str) -> None:
        self.languages = src_lang, tgt_lang

    def keep_rows(self, rows: pa.Table) -> np.ndarray:
        codes = list(map(_known_code, self.languages))
        pairs = zip(*(rows[side].to_pylist() for side in SIDES), strict=True)
        return np.array([all(map(_could_be, pair, codes, strict=True)) for pair in pairs])


def _known_code(language: str) -> str:
    code, labels = standard_code(language) or language, _identifier().labels
    if code not in labels:  # py3langid has "no" for nb, and "kik" for ki
        code = next((label for label in labels if closeness(code, label)), code)
    if code not in labels:
        raise LingoError(
            f"cleaning.drop_wrong_language does not know the language {language!r}. Set src_lang "
            f"and tgt_lang to codes from: {' '.join(sorted(_identifier().labels))}."
        )
    return code


def _could_be(text: str, code: str) -> bool:
    likeliest, chance = _identifier().classify(text)
    return likeliest == code or chance < _LANGUAGE_ODDS * dict(_identifier().rank(text))[code]
