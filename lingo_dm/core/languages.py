"""Language codes and names as files spell them: en, EN-us, eng_Latn, English, Englisch."""

import re
from functools import cache, lru_cache

_CODE = re.compile(r"[a-z]{2,3}(-([a-z]{4}|[a-z]{2}|\d{3}))*")
_OFTEN_NAMED_IN = ("de", "fr", "es", "pt", "it", "nl", "pl", "tr", "ru", "ar", "hi", "zh", "ja", "ko")


@lru_cache(maxsize=4096)
def closeness(wanted: str, found: str) -> int:
    """0 for another language or region, then higher the better `found` serves for `wanted`."""
    wanted, found = _normal(wanted), _normal(found)
    if wanted == found:
        return 4
    if wanted in ("src", "tgt"):
        return 0
    wanted_tags = _subtags(wanted, "en")
    found_tags = _subtags(found, "en") or (wanted_tags and _subtags(found, wanted_tags[0]))
    if not wanted_tags or not found_tags or wanted_tags[0] != found_tags[0]:
        return 0
    asked, offered = set(wanted_tags[1:]), set(found_tags[1:])
    return 3 if asked == offered else 2 if asked < offered else 1 if offered < asked else 0


def are_languages(cells: list[str]) -> bool:
    """Whether at least two of the cells are the names, or the codes, of different languages."""
    names = [_normal(cell) for cell in cells if 0 < len(cell) < 40]
    codes = {tags for name in names if _CODE.fullmatch(name) and (tags := _subtags(name, "en"))}
    if sum(tags[0] in _names("en").values() for tags in codes) >= 2:
        return True
    names = [name for name in names if not _CODE.fullmatch(name)]
    if not any(_subtags(name, "en") or _subtags(name, "de") for name in names):
        return False  # spares an ordinary first row the loading of every table of names
    named = {
        next(filter(None, (_subtags(name, by) for by in ("en", *_OFTEN_NAMED_IN))), ()) for name in names
    }
    return len(named - {()}) >= 2


def without_region(code: str) -> str:
    """Gives "zh" for "zh-CN" and for "ZH_Hans", in lower case."""
    return re.split("[-_]", code.lower())[0]


def _normal(name: str) -> str:
    return name.strip().casefold().replace("_", "-")


def _subtags(name: str, named_in: str) -> tuple[str, ...]:
    """("pt", "br") for "por-br" and for "portuguese (br)"; () for what is no language."""
    if _CODE.fullmatch(name):
        language, *rest = name.split("-")
        return (_two_letter_codes().get(language, language) if len(language) == 3 else language, *rest)
    plain, _, region = name.removesuffix(")").partition(" (")
    code = _names(named_in).get(plain)
    tags = code.split("-") if code else []
    return (*tags, region) if tags and region else tuple(tags)


@cache
def _two_letter_codes() -> dict[str, str]:
    from babel.core import get_global

    return {alias: code.partition("_")[0] for alias, code in get_global("language_aliases").items()}


@cache
def _names(named_in: str) -> dict[str, str]:
    from babel import Locale, localedata

    if not localedata.exists(named_in):
        return {}
    return {_normal(name): _normal(code) for code, name in Locale(named_in).languages.items()}
