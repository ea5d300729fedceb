"""What a column's name says: a language ("English words"), a role ("src"), or both ("igbo_source")."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from lingo_dm.core.languages import (
    UNNAMED,
    closeness,
    is_code,
    is_well_known,
    languages_mentioned,
    standard_code,
)

Languages = tuple[str, str]
Sides = tuple[int, int]  # the positions of the source and the target

# "Source" and "target" or "translation" in some other languages; "Zieltext" loses its "text" as a filler.
_IN_OTHER_LANGUAGES = (
    "original ausgangs quell quelle ausgangssprache quellsprache origen origem origine originale fuente bron "
    "оригинал источник исходный 原文 源文 源语言 원문",
    "ziel zielsprache übersetzung cible traduction destino traducción tradução traduzione doel vertaling "
    "перевод 译文 譯文 訳文 翻译 翻譯 翻訳 目标语言 번역 번역문",
)
# Names for the source and for the target that go together, the surest first.
_ROLES = (
    (("src", "source"), ("tgt", "target", "trg")),
    (("input", "inputs"), ("output", "outputs", "targets", "target")),
    (("original", "text", "source", "src"), ("translation", "translated", "reference", "ref")),
    (("user", "human"), ("assistant", "gpt", "model")),
    (("prompt", "question"), ("completion", "response", "answer")),
    tuple(tuple(words.split()) for words in _IN_OTHER_LANGUAGES),
)
_SIDE_OF_ROLE = {role: side for roles in _ROLES for side in (0, 1) for role in roles[side]}
ROLES = tuple(_SIDE_OF_ROLE)
_FILLER = "(?:text|sentence|sent|segment|string|word|phrase|content|version|utterance|caption)s?"
_ROLE = re.compile(rf"(?<![^\W\d_])({'|'.join(_SIDE_OF_ROLE.keys() - {'text'})})(?![^\W\d_])")
_WORD = re.compile(r"[^\s_.,/:()\[\]-]+")
_LABEL = re.compile(r"\s*(\S{1,40}\s+){0,3}\S{0,80}[^\s.!?。！？]\s*")  # no sentence


class Label(NamedTuple):
    role: str
    rest: str  # without the role and words such as "text"; perhaps a language


def is_label(name: str) -> bool:
    return _LABEL.fullmatch(name) is not None


@lru_cache(maxsize=4096)
def read_label(name: str) -> Label:
    if not _LABEL.fullmatch(name):
        return Label("", "")
    whole = name.strip().casefold().removeprefix("translation.")
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name.strip()).casefold().removeprefix("translation.")
    bare = re.sub(rf"(?<![^\W_])(?:{_FILLER}|in(?= ))(?![^\W_])|{_FILLER}$", " ", spaced)
    role = next(iter(_ROLE.findall(bare)), "")
    rest = _ROLE.sub(" ", bare).strip(" _-./:,")
    if rest == spaced:
        return Label("", whole)  # isiZulu stays one word
    rest = re.sub(r"^[(\[](.*)[)\]]$", r"\1", re.sub(" +", " ", rest))
    return Label(role or ("" if rest else "text"), rest)


def sides_by_name(names: Sequence[str], languages: Languages, given: Sequence[int | None]) -> Sides | None:
    """The two columns that are named for the languages, or else for their roles."""
    for spellings in (names, [name.rpartition(".")[2] for name in names]):  # "data.en" is nested
        labels = list(map(read_label, spellings))
        by_language = [_by_language(labels, language, names) for language in languages]
        by_role = [[_by_role(labels, roles[side], languages[side]) for side in (0, 1)] for roles in _ROLES]
        mixed = [[by_role[0][0], by_language[1]], *([by_language[0], tgt] for _, tgt in by_role[:3])]
        for found in (by_language, *by_role, *mixed):
            src, tgt = (at if at is not None else guess for at, guess in zip(given, found, strict=True))
            if src is not None and tgt is not None and src != tgt:
                return src, tgt
    return None


def source_by_name(names: Sequence[str], language: str) -> int | None:
    """For a table that need not have a target."""
    for spellings in (names, [name.rpartition(".")[2] for name in names]):
        labels = list(map(read_label, spellings))
        by_role = (_by_role(labels, roles, language) for roles, _ in _ROLES)
        for at in (_by_language(labels, language, names), *by_role):
            if at is not None:
                return at
    return None


def _by_language(labels: Sequence[Label], language: str, names: Sequence[str]) -> int | None:
    if language in ROLES and language not in UNNAMED and names.count(language) == 1:
        return names.index(language)  # src_lang="question": as a label, that names no language
    # Among equals, "translation.id" comes before "id", and "en" before "en_reference".
    return best(
        [
            (score := label.rest and closeness(language, label.rest))
            and 100 * score + 2 * name.startswith("translation.") + (not label.role)
            for label, name in zip(labels, names, strict=True)
        ]
    )


def _by_role(labels: Sequence[Label], synonyms: Sequence[str], language: str) -> int | None:
    def score(label: Label) -> int:
        if label.role not in synonyms or names_another(label.rest, language):
            return 0
        if label.rest and (label.rest == "id" or not is_well_known(label.rest)):
            return 0  # source_url, target_id
        return len(synonyms) - synonyms.index(label.role) + 10 * (not label.rest)

    return best(list(map(score, labels)))


def names_another(spelling: str, language: str) -> bool:
    """Whether `spelling` is surely not the language that was asked for."""
    if not spelling or not standard_code(language) or closeness(language, spelling):
        return False
    return is_well_known(spelling) and standard_code(spelling) != standard_code(language)


def order_of_two(names: Sequence[str], languages: Languages) -> int:
    """Of the only two columns of text, one that is known settles both. 1 or -1, or 0 if neither is."""
    by_language = {
        1 if at == side else -1 for at in (0, 1) for side in (0, 1) if mentions(names[at], languages[side])
    }
    by_role = {
        1 if at == _SIDE_OF_ROLE[role] else -1
        for at in (0, 1)
        for role in _ROLE.findall(names[at].casefold())
    }
    orders = by_language or by_role
    if len(orders) != 1:
        return 0
    order = orders.pop()
    rests = [read_label(name).rest for name in names[::order]]
    return 0 if any(map(names_another, rests, languages, strict=False)) else order


def mentions(name: str, language: str) -> bool:
    """Among other words, a code counts only in an identifier (en_clean) or in brackets."""
    if not _LABEL.fullmatch(name):
        return False
    words = [word for word in _WORD.findall(name) if re.search("[_(]", name) or not is_code(word)]
    spellings = filter(None, [read_label(name).rest, *words])
    return language not in ("src", "tgt") and any(closeness(language, each) for each in spellings)


def could_be_header(names: Sequence[str], languages: Languages) -> bool:
    """Whether two cells that do not name both sides are still more likely labels than a pair."""
    if not all(map(_LABEL.fullmatch, names)):
        return False
    first, second = rests = [read_label(name).rest for name in names]
    if all(re.fullmatch(r"(?a)\s*[A-Za-z]+(_\w+)+\s*", name) for name in names):
        return names[0] != names[1]
    if _are_numbered(names) or any(name.strip().casefold() in ("src", "tgt", "trg") for name in names):
        return names[0] != names[1]
    if {_SIDE_OF_ROLE.get(read_label(name).role) for name in names} == {0, 1} and first == second:
        return True  # Source Language, Target Language
    if all(map(is_code, rests)) and all(map(is_well_known, rests)):
        return not closeness(first, second) >= 3
    if languages_mentioned(names[0]) & languages_mentioned(names[1]):
        return False  # English, Englisch
    if any(all(map(mentions, names, order, strict=False)) for order in (languages, languages[::-1])):
        return True
    return any(_is_language(name, rest, languages) for name, rest in zip(names, rests, strict=True))


def has_bare_role(names: Sequence[str]) -> bool:
    """Whether both are short, and one is a word such as "source"."""
    return all(map(_LABEL.fullmatch, names)) and any(_ROLE.fullmatch(n.strip().casefold()) for n in names)


def _are_numbered(names: Sequence[str]) -> bool:
    """Such as sentence1 and sentence2, or Column A and Column B."""
    stems = [re.fullmatch(r"\s*([a-z]{3,})(?: ?[012]| [ab])\s*", name.casefold()) for name in names]
    return stems[0] is not None and stems[1] is not None and stems[0][1] == stems[1][1]


def _is_language(name: str, rest: str, languages: Languages) -> bool:
    is_asked_for = any(language not in ("src", "tgt") and closeness(language, rest) for language in languages)
    if is_code(rest):
        return is_asked_for and not (name.strip().istitle() and len(rest) == 2)  # "Hi" and "No" are words
    return is_asked_for or (len(rest) > 4 and rest.isascii() and is_well_known(rest))


def could_be_pair(names: Sequence[str]) -> bool:
    """Whether a row with one known label may be a dictionary's entry, such as "en, in" or "Thai, ไทยแท้"."""
    labels = list(map(read_label, names))
    unknown = [
        name for name, (role, rest) in zip(names, labels, strict=True) if not role and not standard_code(rest)
    ]
    unknown += [name for name in names if is_code(name) and not is_well_known(name)]
    if not unknown or "_" in unknown[0]:
        return False
    return not unknown[0].isascii() or any(is_code(name) and is_well_known(name) for name in names)


def best(scores: Sequence[object]) -> int | None:
    """The one position with the top score. A tie is no answer."""
    numbers = [score if isinstance(score, int | float) else 0 for score in scores]
    top = max(numbers, default=0)
    return numbers.index(top) if top and numbers.count(top) == 1 else None
