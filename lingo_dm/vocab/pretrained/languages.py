"""Our language codes as a model's: de is deu_Latn to NLLB, de_DE to mBART, and >>deu<< to Marian."""

import difflib
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import UNNAMED, belongs_to, closeness, english_name, standard_code

_NLLB_CODE, _MBART_CODE = re.compile("[a-z]{3}_[A-Z][a-z]{3}"), re.compile("[a-z]{2}_[A-Z]{2}")
_M2M100_CODES = {"ns": "nso"}  # its one code that is not ISO's
_MOST_LISTED = 8


def sets_languages(tokenizer: Any) -> bool:
    """Whether it writes the codes itself, going by its `src_lang` and `tgt_lang`."""
    return hasattr(tokenizer, "set_src_lang_special_tokens")


def language_tokens(tokenizer: Any) -> dict[str, str]:
    """Each of the model's codes with its token, those that the user has added included."""
    if hasattr(tokenizer, "lang_code_to_token"):  # M2M100
        return dict(tokenizer.lang_code_to_token)
    if not sets_languages(tokenizer):  # Marian has codes if it writes several languages
        return {token[2:-2]: token for token in getattr(tokenizer, "supported_language_codes", ())}
    tokens = [*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()]
    return {token: token for token in tokens if _NLLB_CODE.fullmatch(token) or _MBART_CODE.fullmatch(token)}


@contextmanager
def languages_set(tokenizer: Any, src_code: str, tgt_code: str) -> Iterator[None]:
    before = tokenizer.src_lang, tokenizer.tgt_lang
    tokenizer.src_lang, tokenizer.tgt_lang = src_code, tgt_code
    try:
        yield
    finally:
        tokenizer.src_lang, tokenizer.tgt_lang = before


def model_code(language: str, codes: Collection[str]) -> str:
    """The one of the model's codes that means this language."""
    if language in codes:
        return language
    if language in UNNAMED:
        raise LingoError(
            f"This model must be told the languages. Set src_lang and tgt_lang: {_listed(codes)}."
        )
    wanted = standard_code(language)
    meant = {code: _meaning(code) for code in codes}
    same = [code for code in codes if wanted and closeness(wanted, standard_code(meant[code]) or "")]
    members = [code for code in codes if wanted and belongs_to(meant[code], wanted)]
    fits = {code: fit for code in same or members if (fit := _fit(language, meant[code]))}
    best = [code for code in fits if fits[code] == max(fits.values())]
    if len(best) == 1:
        return best[0]
    problem = "has several codes for" if best else "has no code for"
    near = best or same or members or _near(language, meant)
    raise LingoError(
        f"This model {problem} the language {language!r}. The nearest that it has: {_listed(near)}. "
        "Give one of those as the language, or use another model."
    )


def _meaning(code: str) -> str:
    """mBART's regions mean nothing: en_XX, ar_AR."""
    return code[:2] if _MBART_CODE.fullmatch(code) and code[3:] == "XX" else _M2M100_CODES.get(code, code)


def _fit(language: str, code: str) -> tuple[bool, ...]:
    """Higher the better a code of the same language serves; () if it is for another script."""
    from langcodes import Language, tag_is_valid

    wanted, offered = (
        Language.get(one if tag_is_valid(one) else standard_code(one) or "und") for one in (language, code)
    )
    script = wanted.maximize().script
    if offered.script and offered.script != script and (wanted.script or script in ("Hans", "Hant")):
        return ()
    return (
        offered.script in (None, script),
        offered.territory in (None, wanted.territory),
        offered.territory == wanted.territory,
        offered.language == wanted.language,
        offered.script == wanted.script,
    )


def _near(language: str, meant: dict[str, str]) -> list[str]:
    """Related languages first, such as German for Swiss German, and then those that are spelt alike."""
    from langcodes import tag_distance

    wanted = standard_code(language)
    spellings = language.lower(), (english_name(language) or language).lower()

    def distance(code: str) -> tuple[int, float]:
        other = standard_code(meant[code])
        # CLDR's distances below 25 are between languages whose readers understand each other.
        kinship = min(tag_distance(wanted, other), 25) if wanted and other else 25
        theirs = re.split("[-_]", code)[0], other or "", (english_name(meant[code]) or "").lower()
        return kinship, -max(difflib.SequenceMatcher(None, a, b).ratio() for a in spellings for b in theirs)

    return sorted(meant, key=distance)


def _listed(codes: Collection[str]) -> str:
    return ", ".join(
        f"{code} ({english_name(_meaning(code)) or 'unknown'})" for code in list(codes)[:_MOST_LISTED]
    )
