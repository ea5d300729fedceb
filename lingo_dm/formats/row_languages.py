"""Tables with columns such as src_lang and tgt_lang, whose "source" may be any language in any row."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import strings
from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import belongs_to, is_well_known, standard_code
from lingo_dm.formats.labels import mentions, names_another
from lingo_dm.formats.options import ReadOptions

_NAMES = [
    re.compile(rf"(?i)\s*(.*\.)?(({role})[ _-]?lang(uage)?([ _-]?code)?|lang(uage)?[ _-]?({role}))\s*")
    for role in ("src|source", "tgt|trg|target")
]
_DIRECTION_NAME = re.compile(r"(?i)\s*(.*\.)?(lp|langs|direction|(lang(uage)?[ _-]?)?pair)\s*")
_LANGUAGE = "([A-Za-z]{2,3}(?:[-_][A-Z][a-z]{3}|[-_][A-Z]{2})?|[A-Za-z][a-z]{3,12})"  # a code or a name
_DIRECTION = re.compile(rf"\s*{_LANGUAGE}(?: ?(?:[-_2>→/|]|[-=]>) ?|[-_ ]to[-_ ]){_LANGUAGE}\s*")
# Locales whose region is also the code of a language.
_LOCALES = re.compile(
    r"(?i)(pt.br|zh.tw|(en|fr).ca|es.(ar|bo|co)|(de|fr|nl).be|sv.se|en.(in|za)|ms.my|uk.ua)"
)


def split_direction(cell: str) -> tuple[str, str] | None:
    """The two languages of "de-en". None for a locale, such as de-AT or pt-br."""
    found = _DIRECTION.fullmatch(cell)
    if not found or _LOCALES.fullmatch(cell.strip()) or (found[1].islower() and found[2].isupper()):
        return None
    are_two = found[1].lower() != found[2].lower() and all(map(is_well_known, found.groups()))
    return (found[1], found[2]) if are_two else None


def languages_of_row(src: str, tgt: str, codes: Sequence[int], is_reversed: bool) -> tuple[str, str]:
    """From a row's cells in the columns `codes`."""
    if codes[0] != codes[1]:
        return src, tgt
    first, second = split_direction(src) or (src, src)
    return (second, first) if is_reversed else (first, second)


def language_columns(names: Sequence[str], sides: Sequence[int], options: ReadOptions) -> tuple[int, ...]:
    """The positions of the two to check. None if the user has chosen the sides, or reads these columns."""
    found = [[at for at, name in enumerate(names) if pattern.fullmatch(name)] for pattern in _NAMES]
    if not any(found):
        found = [[at for at, name in enumerate(names) if _DIRECTION_NAME.fullmatch(name)]] * 2
    if any(len(each) != 1 for each in found) or options.src_col is not None or options.tgt_col is not None:
        return ()
    is_read = any(
        pattern.fullmatch(column) for column in options.columns for pattern in (*_NAMES, _DIRECTION_NAME)
    )
    is_settled = any(mentions(names[at], wanted) for at, wanted in zip(sides, options.languages, strict=True))
    if is_read or is_settled or options.source_only or not any(map(standard_code, options.languages)):
        return ()
    return found[0][0], found[1][0]


def require_languages(found: Sequence[Any], file: str, line: int, options: ReadOptions) -> None:
    """Of one row. A value that is no known language says nothing."""
    src, tgt = map(str, found)
    src, tgt = (src == tgt and split_direction(src)) or (src, tgt)
    if _differs(src, options.src_lang) or _differs(tgt, options.tgt_lang):
        raise LingoError(
            f"{file}, line {line}: this row is {src!r} to {tgt!r}, not {options.src_lang!r} to "
            f"{options.tgt_lang!r}. Choose rows by their language columns with `where`, set src_lang and "
            "tgt_lang to match, or set src_col and tgt_col to read every row as it stands."
        )


def require_languages_of_all(found: Sequence[pa.Array], file: str, lines: Any, options: ReadOptions) -> None:
    pairs = pc.binary_join_element_wise(*found, strings(["\n"])[0])
    for pair in pc.unique(pairs):
        line = lines[pc.index(pairs, pair).as_py()]
        require_languages(pair.as_py().partition("\n")[::2], file, line, options)


@lru_cache(maxsize=4096)
def _differs(found: str, wanted: str) -> bool:
    return names_another(found, wanted) and not (belongs_to(found, wanted) or belongs_to(wanted, found))
