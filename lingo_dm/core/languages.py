"""Language codes and names as files spell them: en, EN-us, eng_Latn, ger, iw, English, Englisch.

The facts come from langcodes and its data (IANA's registry, CLDR and Wiktionary), loaded on first use.
"""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langcodes import Language

UNNAMED = ("src", "tgt", "")  # what stands for a language that was not given
_CODE = re.compile(r"[a-z]{2,3}(-([a-z]{2}|\d{3}|[a-z\d]{4,8}))*")


def standard_code(spelling: str) -> str | None:
    """The short code, without script or region: "de" for deu_Latn, ger, German and de-DE. None if unknown.

    The main language of a macrolanguage gets that one's code: "zh" for cmn, and "ar" for arb.
    """
    for language in _readings(spelling):
        code = language.prefer_macrolanguage().language
        return "tl" if code == "fil" else code  # CLDR alone prefers the longer code
    return None


def english_name(spelling: str) -> str | None:
    """The name in English: "German" for every spelling that `standard_code` turns into "de". None if unknown."""
    code = standard_code(spelling)
    return code and _readings(code)[0].language_name("en")


@lru_cache(maxsize=4096)
def closeness(wanted: str, found: str) -> float:
    """0 for another language, script or region; then higher the better `found` serves for `wanted`.

    4 is the same spelling, 3 the same meaning, 2 a narrower one (en-US for en), and 1 a wider one.
    """
    if _normal(wanted) == _normal(found):
        return 4
    return max((_closeness(w, f) for w in _readings(wanted)[:1] for f in _readings(found)), default=0)


def _closeness(wanted: "Language", found: "Language") -> float:
    if len({_main_language(wanted), _main_language(found)}) > 1:
        return 0
    asked, offered = ({tag.script, tag.territory, *(tag.variants or ())} - {None} for tag in (wanted, found))
    if asked and offered and not asked <= offered and not offered <= asked:
        # zh-CN can be zh-Hans, but neither zh-Hant nor zh-SG.
        regions = {wanted.territory, found.territory} - {None}
        if len(regions) > 1 or wanted.maximize().script != found.maximize().script:
            return 0
    score = 3 if asked == offered else 2 if asked < offered else 1
    return score if wanted.language == found.language else score / 4


def _main_language(language: "Language") -> str | None:
    code = language.prefer_macrolanguage().language
    return "no" if code == "nb" else code  # Bokmål is what "Norwegian" data usually holds


def direction(wanted: tuple[str, str], offered: tuple[str, str]) -> int:
    """1 if a file's languages are the wanted ones, -1 if they are in the other order, and else 0."""

    def fit(side: int, found: str) -> float:
        return 1 if wanted[side] in UNNAMED or not found else closeness(wanted[side], found)

    forwards, backwards = (fit(0, first) * fit(1, second) for first, second in (offered, offered[::-1]))
    return -1 if backwards > forwards else 1 if forwards else 0


def belongs_to(member: str, group: str) -> bool:
    """Also true of a language within a macrolanguage, such as yue within zho."""
    from langcodes.data_dicts import MACROLANGUAGES

    code = standard_code(member) or member
    return (standard_code(group) or group) in (code, MACROLANGUAGES.get(code))


def is_code(spelling: str) -> bool:
    """By its form only."""
    return _CODE.fullmatch(_normal(spelling)) is not None


def is_well_known(spelling: str) -> bool:
    """Most short words are the code or the name of some language. CLDR counts the speakers of some 700."""
    from language_data.population_data import LANGUAGE_SPEAKING_POPULATION

    return standard_code(spelling) in {"tl", "no", "tw"} | LANGUAGE_SPEAKING_POPULATION.keys()


def languages_mentioned(text: str) -> set[str]:
    """The codes of the languages whose names begin a word of `text`: "de" for "ein Deutscher"."""
    names = _names("language", "und")
    words = [word for word in re.split(r"[\s_(),/-]+", text.casefold()) if word]
    found = {name for word in words for name in names.prefixes(word) if len(name) > 3 or name == word}
    return {code for name in found if (code := standard_code(names[name][0].decode()))}


def without_region(code: str) -> str:
    """Gives "zh" for "zh-CN" and for "ZH_Hans", in lower case."""
    return re.split("[-_]", code.lower())[0]


def _normal(name: str) -> str:
    return name.strip().casefold().replace("_", "-")


@lru_cache(maxsize=4096)
def _readings(spelling: str) -> tuple["Language", ...]:
    """As a code, as an English name and as a name in any language: "Ga" is Irish's code and Gã's name."""
    spelling = _normal(spelling)
    if spelling in UNNAMED or len(spelling) > 60:
        return ()
    from langcodes import Language, tag_is_valid

    tags: list[str | None] = [spelling] if _CODE.fullmatch(spelling) else []
    name, _, region = spelling.removesuffix(")").partition(" (")
    for named_in in ("en", "und") if len(spelling) > 2 or not spelling.isascii() else ("en",):
        tags.append(_look_up("language", spelling, named_in))
        if region and (code := name if is_code(name) else _look_up("language", name, named_in)):
            tags += [f"{code}-{_look_up('territory', region, named_in) or region}", code]
    return tuple(Language.get(tag) for tag in tags if tag and tag != "und" and tag_is_valid(tag))


def _look_up(category: str, name: str, named_in: str) -> str | None:
    """The whole name only: `langcodes.find` takes "English is easy" for English."""
    from language_data.names import normalize_name

    codes = _names(category, named_in).get(normalize_name(name).encode(errors="replace").decode())
    return codes[0].decode() if codes else None


@cache
def _names(category: str, named_in: str) -> Any:
    from language_data.names import load_trie
    from language_data.util import data_filename

    return load_trie(data_filename(f"trie/{named_in}/name_to_{category}.marisa"))
