"""What a line shows without a dictionary: its consonants, its marks and case, and how it repeats the last.

Names and loanwords keep their consonants in any alphabet: "Jamaica", "Ямайка" and "ジャマイカ" share m and k.
Placeholders, digits and a final colon are carried over. And where two neighbouring sources are alike, as in
any sorted list, so are their translations.
"""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.features.characters import (
    CAPITAL,
    DIGIT,
    FOLDED,
    IGNORED,
    KIND,
    MARK,
    PUNCTUATION,
    SPACE,
    character_table,
    read_character,
)
from lingo_dm.alignment.features.sampling import take
from lingo_dm.core.arrays import kernel, text_buffers

TRAITS = 64
_CONSONANTS = ("bp", "fvw", "cgkq", "jsxz", "dt", "lr", "m", "n")  # those that borrowing tends to confuse
_ALPHABETS = 0x3100  # the code points below it hold the alphabets and the kana
_MOST_BYTES = 300  # of a line; only short ones are judged by their surface
# Bits of a line's traits. Those below _ENDING say which digits and marks it holds.
_ENDING, _OPENS_CAPITAL, _OPENS_MARK, _LATER_CAPITAL, _ACRONYM, _SEVERAL_WORDS = 46, 59, 60, 61, 62, 63


class Surface(NamedTuple):
    """By line."""

    sounds: np.ndarray  # a set of pairs of consonants, as 64 bits
    traits: np.ndarray  # likewise
    endings: np.ndarray  # its last letters, 16 bits each
    like_last: np.ndarray  # Dice's coefficient of its pairs of letters and those of the line before
    like_next: np.ndarray


def read_surface(column: pa.ChunkedArray, rows: np.ndarray) -> Surface:
    """Of these rows of a column."""
    around = np.clip(rows + np.array([[-1], [0], [1]]), 0, len(column) - 1)
    near, places = np.unique(around, return_inverse=True)
    texts = take(column[near[0] : near[-1] + 1], near - near[0])  # a repaired table has many chunks
    (sounds, traits), likeness = np.zeros((2, len(near)), np.uint64), np.zeros(len(near), np.float32)
    endings = np.zeros(len(near), np.int64)
    tables = character_table(), _consonant_classes(), np.full(1 << 16, -2, np.int32)
    _read(*text_buffers(texts), *tables, sounds, traits, endings, likeness)
    _, own, following = places
    like_next = likeness[following] * (following != own)
    return Surface(sounds[own], traits[own], endings[own], likeness[own], like_next)


@cache
def _consonant_classes() -> np.ndarray:
    """By code point, from 1. Unicode's names spell each letter's sound: "CYRILLIC SMALL LETTER EM"."""
    classes = {letter: number for number, group in enumerate(_CONSONANTS, 1) for letter in group.upper()}
    table = np.zeros(1 << 16, np.uint8)
    for code in range(_ALPHABETS):
        if chr(code).isalpha():
            name = unicodedata.name(chr(code)).partition(" WITH ")[0].split()[-1]
            table[code] = classes.get(name[0]) or classes.get(name[1:], 0)
    return table


@kernel
def _read(
    data: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    consonants: np.ndarray,
    last_row: np.ndarray,
    sounds: np.ndarray,
    traits: np.ndarray,
    endings: np.ndarray,
    likeness: np.ndarray,
) -> None:
    size = 0
    for row in range(len(sounds)):
        at, stop = offsets[row], min(offsets[row + 1], offsets[row] + _MOST_BYTES)
        last_size, size, shared, sound, trait, ending = size, 0, 0, 0, 0, 0
        letter, consonant, previous = ord(" "), 0, SPACE
        while at < stop:
            code, at = read_character(data, at)
            kind, folded = table[code, KIND], table[code, FOLDED]
            if kind == IGNORED or kind == previous == SPACE:
                continue
            if kind in (DIGIT, PUNCTUATION):
                trait |= 1 << folded % _ENDING | int(not size) << _OPENS_MARK
            elif kind == CAPITAL:
                trait |= 1 << (
                    _ACRONYM if previous == CAPITAL else _LATER_CAPITAL if size else _OPENS_CAPITAL
                )
            if kind == SPACE:
                consonant = 0
            else:
                ending, endings[row] = table[code, MARK], endings[row] << 16 | folded
                trait |= int(previous == SPACE and size > 0) << _SEVERAL_WORDS
            if consonants[folded] not in (0, consonant):
                sound |= 1 << (8 * consonant + consonants[folded] - 1) % 64
                consonant = consonants[folded]
            pair = (letter * 251 + folded) & 0xFFFF
            shared, size = shared + (last_row[pair] == row - 1), size + (last_row[pair] != row)
            last_row[pair], letter, previous = row, folded, kind
        sounds[row], traits[row] = sound, trait | int(ending > 0) << _ENDING + ending
        likeness[row] = 2 * shared / max(size + last_size, 1)
