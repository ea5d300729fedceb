"""What the shape of the first rows says, where no name is known: a header in other words, a column of ids.

Each test needs sentences to stand out against, so a glossary never meets one.
"""

import re
import unicodedata
from collections.abc import Sequence
from statistics import mode

from lingo_dm.formats.columns import filled, holds_text
from lingo_dm.formats.labels import is_label, read_label

_FEWEST_ROWS = 3  # to show what is usual in a column
_NEARLY_ALL = 0.9
_LONG_WORDS = 5  # a sentence of this many is no translation of "GEN 1:1" or "menu_title"
# Words that head a column and say nothing of the direction.
_COLUMN_WORD = re.compile(
    r"id|label|class|category|intent|summary|title|data|value|key|name|before|after|left|right|query|reply"
    r"|satz|sätze|frage|antwort|texte|texto|testo|tekst|frase|oración|pregunta|respuesta|réponse|\w*sprache"
    r"|текст|предложение|вопрос|ответ|文本|句子|问题|答案"
)
_ID = re.compile(r"(?a)(?=.*\d)\S+( \S+)?|\w+([-_./:]+\w+)+")


def is_sentence(text: str) -> bool:
    is_unspaced = len(text.encode()) > 2 * len(text) > 10  # as Chinese and Thai are
    return len(text.split()) > 2 or text.rstrip().endswith(tuple(".!?。！？")) or is_unspaced


def hold_sentences(texts: Sequence[str]) -> bool:
    return 2 * sum(map(is_sentence, texts)) > len(texts)


def stands_out_as_header(names: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Whether two cells are unlike the pairs below them, as a title and its translation would not be."""
    names = [name.strip() for name in names]
    if not all(map(is_label, names)) or names[0].casefold() == names[1].casefold():
        return False
    if len(columns[0]) < 2 or not any(map(hold_sentences, columns)):
        return False
    roles = [read_label(name).role and not read_label(name).rest for name in names]
    words = [bool(_COLUMN_WORD.fullmatch(name.casefold())) for name in names]
    if any(words) and all(role or word for role, word in zip(roles, words, strict=True)):
        return True
    if len(columns[0]) < _FEWEST_ROWS or any(len(name.split()) > 1 for name in names):
        return False
    if all(len(name) == 1 and name.isascii() and name.isalpha() for name in names):
        return True
    scripts = [mode(map(_script, texts)) for texts in columns]
    if _script(names[0]) == _script(names[1]) != "" and "" not in scripts and len(set(scripts)) == 2:
        return not _are_one_name(*names)  # both in one language, above two
    return all(name.islower() for name in names) and all(map(_begin_with_capitals, columns))


def _script(text: str) -> str:
    """That of most letters. Japanese mixes three."""
    script = mode([unicodedata.name(one, "?").split()[0] for one in text[:60] if one.isalpha()] or [""])
    return "CJK" if script.startswith(("HIRAGANA", "KATAKANA")) else script


def _are_one_name(first: str, second: str) -> bool:
    """As "Wi-Fi" and "WiFi" are, or "iPhone" and "iPhone版"."""
    shorter, longer = sorted((re.sub(r"\W", "", name.casefold()) for name in (first, second)), key=len)
    return shorter in longer


def _begin_with_capitals(texts: Sequence[str]) -> bool:
    return sum(is_sentence(text) and not text[:1].islower() for text in texts) >= _NEARLY_ALL * len(texts)


def are_ids(values: Sequence[str], texts: Sequence[str]) -> bool:
    """Whether `values` only number or name the sentences `texts`. Classes, which repeat, may be targets."""
    if len(values) < 2 or not filled(values) or not holds_text(texts) or not hold_sentences(texts):
        return False
    if not holds_text(values):
        return True
    if len(set(values)) < max(len(values), _FEWEST_ROWS) or not all(map(_ID.fullmatch, values)):
        return False
    # "Room 12" beside "Das ist Zimmer 12" shares its number.
    unrelated = (
        len(text.split()) >= _LONG_WORDS
        and not set(re.findall(r"\d+", value)) & set(re.findall(r"\d+", text))
        for value, text in zip(values, texts, strict=True)
    )
    return 2 * sum(unrelated) > len(texts)
