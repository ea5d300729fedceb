"""What each character is, in a table that compiled loops can read."""

import unicodedata
from functools import cache

import numpy as np

from lingo_dm.core.arrays import kernel

# Columns of the table.
KIND, FOLDED, WIDTH, MARK = range(4)
# Kinds. An IDEOGRAPH is a word by itself; UNSPACED letters run on with no sign of where words end.
SPACE, IGNORED, LETTER, CAPITAL, DIGIT, IDEOGRAPH, UNSPACED, PUNCTUATION = range(8)

# Punctuation that tends to survive translation, in its forms across scripts. MARK counts from 1.
MARKS = ("?؟፧", "!", '"“”„«»「」『』', ":", "(", "%٪", ",、،", ";؛", ".。।۔።։။។", "-–—", "'‘’", ")")

_UNSPACED = ((0x0E00, 0x0EFF), (0x0F40, 0x0FBC), (0x1000, 0x109F), (0x1780, 0x17FF))
_SYLLABARIES = ((0x1200, 0x139F), (0x3041, 0x30FF))
_HIRAGANA = slice(0x3041, 0x3097)
_HANGUL = slice(0xAC00, 0xD7B0)
# Alphabets such as Adlam, and the ideographs of planes 2 and 3, take the surrogates' codes: UTF-8 has none.
_RARE_LETTERS, _RARE_IDEOGRAPHS, _RARE, _EMOJI = 0xD800, 0xDC00, 0x400, 0x1F000


@cache
def character_table() -> np.ndarray:
    """KIND, FOLDED (no case or accent), WIDTH (in Latin letters' worth) and MARK, by code point."""
    table = np.zeros((0x10000, 4), np.int32)
    table[:, KIND], table[:, FOLDED], table[:, WIDTH] = IDEOGRAPH, np.arange(0x10000), 3
    table[_HANGUL, KIND] = LETTER
    table[_RARE_LETTERS:_RARE_IDEOGRAPHS, [KIND, WIDTH]] = LETTER, 1
    described = [*range(0x3100), *range(0xFB00, 0x10000)]
    table[described] = [_describe(chr(code)) for code in described]
    for first, last in _UNSPACED:
        kinds = table[first : last + 1, KIND]
        kinds[kinds == LETTER] = UNSPACED
    for first, last in _SYLLABARIES:
        table[first : last + 1, WIDTH] = 2
    table[_HIRAGANA, KIND] = IDEOGRAPH
    for mark, forms in enumerate(MARKS, 1):
        members = np.isin(table[:, FOLDED], [ord(form) for form in forms])
        table[members, FOLDED], table[members, MARK] = ord(forms[0]), mark
    return table


def _describe(character: str) -> tuple[int, int, int, int]:
    category = unicodedata.category(character)
    if category[0] in "ZC":
        return (IGNORED if category == "Cf" and character != "\u200b" else SPACE), 32, 0, 0
    if category == "Nd":
        return DIGIT, ord("0") + unicodedata.digit(character), 1, 0
    if category == "Mn":
        return IGNORED, 0, 1, 0
    plain = ord(unicodedata.normalize("NFKD", character)[0].lower()[0])
    return (CAPITAL if category == "Lu" else LETTER if category[0] in "LM" else PUNCTUATION), plain, 1, 0


@kernel
def read_character(data: np.ndarray, at: int) -> tuple[int, int]:
    """The code point at a byte of UTF-8, and where the next starts. Those past 16 bits share codes."""
    lead = np.int64(data[at])
    if lead < 0x80:
        return lead, at + 1  # type: ignore[return-value]
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | data[at + 1] & 0x3F, at + 2
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F, at + 3
    code = (lead & 7) << 18 | (data[at + 1] & 0x3F) << 12 | (data[at + 2] & 0x3F) << 6 | data[at + 3] & 0x3F
    if code < _EMOJI:
        return _RARE_LETTERS + code % _RARE, at + 4
    return (_RARE_IDEOGRAPHS + code % _RARE if code >> 17 == 1 else 0xFFFD), at + 4
