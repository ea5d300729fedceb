"""A header below the first, as `cat a.tsv b.tsv` leaves it.

One that keeps the columns in their places is passed over. Any other is an error, since the rows below it
would be read backwards, or in another language.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import byte_lengths, number_array
from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import english_name, is_code, is_well_known, standard_code
from lingo_dm.formats.columns import Layout, find_sides, listed
from lingo_dm.formats.labels import ROLES, read_label
from lingo_dm.formats.lines import as_mask
from lingo_dm.formats.options import ReadOptions

PASSED_OVER = "header(s) of joined files passed over"
_LONGEST_NAME = 40  # bytes
_SURE_ROLES = ("src", "source", "tgt", "trg", "target")  # in a glossary, "question, answer" may be a pair


@lru_cache(maxsize=256)
def name_pattern(names: tuple[str, ...], languages: tuple[str, str]) -> str:
    """A quick test for a cell that may name a side."""
    words = {*ROLES, *(name.strip() for name in names), *languages, *_spellings(languages)} - {""}
    either = "|".join(re.sub(r"([\\^$.|?*+()\[\]{}])", r"\\\1", word) for word in sorted(words))
    return rf"(?i)^\s*(\w+[_.])?({either})([_-]\w+| ?(text|sentence|word)[\w/]*| \(.*\))?\s*$"


def _spellings(languages: Sequence[str]) -> Iterator[str]:
    for code in filter(None, map(standard_code, languages)):
        from langcodes import Language

        language = Language.get(code)
        yield from (code, language.to_alpha3(), language.to_alpha3("B"), language.language_name("en"))
        yield language.autonym()


def may_be_headers(src: pa.Array, tgt: pa.Array, layout: Layout, options: ReadOptions) -> list[int]:
    short = np.flatnonzero(np.maximum(byte_lengths(src), byte_lengths(tgt)) <= _LONGEST_NAME)
    if options.header is False or not len(short):
        return []
    pattern = name_pattern(layout.names, options.languages)
    found = (pc.match_substring_regex(side.take(number_array(short)), pattern) for side in (src, tgt))
    return short[as_mask(pc.or_(*found))].tolist()


def is_later_header(cells: Sequence[str], place: str, layout: Layout, options: ReadOptions) -> bool:
    first, names = ([name.strip().casefold() for name in row] for row in (layout.names, cells))
    if options.header is False or options.source_only or (layout.codes and not first):
        return False  # each text to translate keeps its place
    if names == first:
        return True
    if sorted(names) != sorted(first) and not _names_another_language(names, layout, options):
        by_name = ReadOptions(*options.languages)
        sides = find_sides(tuple(cells), by_name)
        roles = ("", *(ROLES if layout.has_sentences else _SURE_ROLES))
        if not sides or any(read_label(names[at]).role not in roles for at in sides):
            return False
        # "English, Deutsch" is also an entry in a menu.
        is_entry = all(_is_name(names[at]) for at in sides) and not all(_is_english(names[i]) for i in sides)
        if sides == (find_sides(layout.names, by_name) or (layout.src, layout.tgt)):
            if (
                is_entry
                or not first
                or all(names[at : at + 1] == first[at : at + 1] for at in layout.further)
            ):
                return not is_entry
        elif not first and None not in (options.src_col, options.tgt_col):
            return False
    raise LingoError(
        f"{place}: {listed(cells)} looks like the header of a second file, whose columns differ from those "
        "above it. Give the files one by one or as a glob, instead of joining them. If it is a pair, set "
        "header=False, src_col and tgt_col to read every row as it stands."
    )


def _names_another_language(names: Sequence[str], layout: Layout, options: ReadOptions) -> bool:
    """As "en, fr" does below "en, de". In a glossary, "es, is" below "es, en" is a pair."""
    if not layout.has_sentences or max(layout.src, layout.tgt) >= len(names):
        return False
    new = [names[layout.src], names[layout.tgt]]
    if all(map(_is_english, new)) and all(map(is_well_known, [*new, *options.languages])):
        found, wanted = (set(map(standard_code, two)) for two in (new, options.languages))
        return len(found) == 2 and len(found & wanted) == 1
    old = [layout.names[at].strip().casefold() for at in (layout.src, layout.tgt) if layout.names]
    if len(set(old) & set(new)) != 1 or not all(map(is_well_known, old + new)):
        return False
    is_same_form = all(map(_is_english, old + new)) or all(is_code(n) and len(n) == len(old[0]) for n in new)
    return is_same_form and len(set(map(standard_code, old + new))) == 3


def _is_name(name: str) -> bool:
    return bool(standard_code(name)) and not is_code(name)


def _is_english(name: str) -> bool:
    return name == (english_name(name) or "").casefold()
