"""Compiled passes over a column of sentences: white space and comparison keys."""

import re
import sys
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa

from lingo_dm.core.arrays import GOLDEN_RATIO, kernel, number_array, strings, text_array, text_buffers

SPACE_MARK = "\u2581"  # SentencePiece's own sign for a space

_WORD = (1 << 64) - 1
_LEARNT, _LETTER, _UNSPACED, _HAS_FORMS = 1, 2, 4, 8  # the bits of a character's kind
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")  # choose a glyph, as for an emoji
# "Thank you very much." has many sources; a longer text that comes twice is the same sentence.
_PHRASE_WORDS, _PHRASE_CHARACTERS = 4, 20
_ROWS_AHEAD = 16  # whose characters are learnt together

# What each character adds to a key, learnt when the character is first met: (factor, term, kind).
_FOLDING = np.zeros((sys.maxunicode + 1, 3), np.uint64)


def squeeze_spaces(texts: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """`" ".join(text.split())` for each text, and which texts that changed. Nulls become ""."""
    data, offsets = text_buffers(texts)
    out = np.empty(offsets[-1] - offsets[0] + 1, np.uint8)
    out_offsets, changed = np.zeros(len(offsets), np.int64), np.zeros(len(offsets) - 1, np.bool_)
    _squeeze(data, offsets, out, out_offsets, changed)
    return text_array(out[: out_offsets[-1]], out_offsets), changed


@kernel
def _may_change(data: np.ndarray, at: np.uint64, stop: np.uint64) -> bool:
    """Without a branch, so that the processor tests many bytes at once."""
    one = np.uint64(1)
    if at == stop or data[at] == 32 or data[stop - one] <= 32:
        return True
    found = False
    for position in range(at, stop - one):
        byte, following = data[position], data[position + one]
        found |= (byte < 32) | (byte == 0xC2) | (byte >= 0xE1) & (byte <= 0xE3) & (following <= 0x9A)
        found |= (byte == 32) & (following == 32)
    return found


@kernel
def _squeeze(
    data: np.ndarray, offsets: np.ndarray, out: np.ndarray, out_offsets: np.ndarray, changed: np.ndarray
) -> None:
    size, one = np.uint64(0), np.uint64(1)  # unsigned positions spare numba's checks for negative ones
    for row in range(len(changed)):
        at, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        after_space, first = True, size
        if not _may_change(data, at, stop):
            for position in range(stop - at):
                out[size + position] = data[at + position]
            size, at, after_space = size + (stop - at), stop, False
        while at < stop:
            byte = data[at]
            if byte < 32 or byte == 0xC2 or 0xE1 <= byte <= 0xE3:
                width, code = 1, np.int64(byte)
                if byte == 0xC2:
                    width, code = 2, np.int64(data[at + one])
                elif byte >= 0xE1:
                    width = 3
                    code = (code & 15) << 12 | (data[at + one] & 63) << 6 | data[at + one + one] & 63
                if (
                    9 <= code <= 13
                    or 28 <= code <= 31
                    or 0x2000 <= code <= 0x200A
                    or code in (0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)
                ):
                    byte, changed[row] = np.uint8(32), True
                    at += np.uint64(width - 1)
            out[size] = byte
            size += np.uint64((byte != 32) | (not after_space))
            after_space = byte == 32
            at += one
        if after_space and size > first:
            size -= one
        out_offsets[row + 1] = size
        changed[row] |= np.int64(size - first) != offsets[row + 1] - offsets[row]


def has_space_mark(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    found = np.zeros(len(texts), np.bool_)
    _find_space_marks(*text_buffers(texts), found)
    return found


@kernel
def _holds_space_mark(data: np.ndarray) -> bool:
    found, one, two = False, np.uint64(1), np.uint64(2)
    for at in range(np.uint64(max(len(data) - 2, 0))):
        found |= (data[at] == 0xE2) & (data[at + one] == 0x96) & (data[at + two] == 0x81)
    return found


@kernel
def _find_space_marks(data: np.ndarray, offsets: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(found) if _holds_space_mark(data[offsets[0] : offsets[-1]]) else 0):
        found[row] = _holds_space_mark(data[offsets[row] : offsets[row + 1]])


PROFILE = np.dtype(
    [
        ("exact", np.uint64),  # a hash of the text in NFC
        # A hash of its letters, marks and digits without case, or of the text if it has none.
        ("key", np.uint64),
        ("loose_key", np.uint64),  # the same in NFKC and without variation selectors
        ("bytes", np.int32),
        ("chars", np.int32),
        ("words", np.int32),
        ("is_phrase", np.bool_),  # as short as a stock phrase
        ("has_forms", np.bool_),  # Unicode may have other ways to write it
    ]
)


def profile(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """One PROFILE record for each squeezed text."""
    records = _as_written(texts)
    rows = np.flatnonzero(records["has_forms"])
    written = texts.take(number_array(rows)).to_pylist() if len(rows) else []
    composed = [unicodedata.normalize("NFC", text) for text in written]
    # Thai's AM is spelt out first, as NFKC would: most Thai then passes Python's quick check.
    plain = (_SELECTORS.sub("", text).replace("\u0e33", "\u0e4d\u0e32") for text in composed)
    loose = [unicodedata.normalize("NFKC", text) for text in plain]
    for field, source, forms in (("exact", "exact", composed), ("loose_key", "key", loose)):
        if differing := [at for at, form in enumerate(forms) if form != written[at]]:
            records[field][rows[differing]] = _as_written(strings([forms[at] for at in differing]))[source]
    return records


def _as_written(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    data, offsets = text_buffers(texts)
    records = np.empty(len(offsets) - 1, PROFILE)
    records["bytes"] = np.diff(offsets)
    done = 0
    while (done := _profile(data, offsets, _FOLDING, records, done)) < len(records):
        ahead = bytes(data[offsets[done] : offsets[min(done + _ROWS_AHEAD, len(records))]]).decode()
        for code in map(ord, set(ahead)):
            if not _FOLDING[code, 2]:
                _learn_folding(code)
    return records


def _key_characters(character: str, form: Any) -> str:
    folded = unicodedata.normalize(form, unicodedata.normalize(form, character).casefold())
    return "".join(one for one in folded if unicodedata.category(one)[0] in "LMN")


def _learn_folding(code: int) -> None:
    # The key is a polynomial, so a character can stand for several (ß for ss) or for none.
    character, factor, term, kind = chr(code), 1, 0, _LEARNT
    counted, name = _key_characters(character, "NFD"), unicodedata.name(character, "")
    for one in counted:
        factor = factor * GOLDEN_RATIO & _WORD
        term = (term * GOLDEN_RATIO + ord(one)) & _WORD
        kind |= _LETTER * (unicodedata.category(one)[0] != "M")
    kind |= _UNSPACED * name.startswith(_UNSPACED_SCRIPTS)
    combines = unicodedata.category(character)[0] == "M" or name.startswith(("HANGUL JU", "HANGUL JO"))
    is_variant = counted != _key_characters(character, "NFKD") or not unicodedata.is_normalized(
        "NFC", character
    )
    kind |= _HAS_FORMS * (combines or is_variant)
    _FOLDING[code, 0], _FOLDING[code, 1] = factor, term
    _FOLDING[code, 2] = kind  # last, since other threads are reading


@kernel
def _profile(
    data: np.ndarray, offsets: np.ndarray, folding: np.ndarray, records: np.ndarray, first: int
) -> int:
    """Goes on to the first row with a character that has not been learnt, and returns its number."""
    one, multiplier = np.uint64(1), np.uint64(GOLDEN_RATIO)
    for row in range(first, len(records)):
        at, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        exact, key, kinds = one, one, np.uint64(0)
        chars, words = 0, np.int64(at < stop)
        while at < stop:
            code = np.uint64(data[at])
            at += one
            if code >= 0xC0:
                code &= np.uint64(31 if code < 0xE0 else 15 if code < 0xF0 else 7)
                while at < stop and (data[at] & 0xC0) == 0x80:
                    code = code << np.uint64(6) | np.uint64(data[at] & 63)
                    at += one
            kind = folding[code, 2]
            if not kind:
                return row
            kinds |= kind
            key = key * folding[code, 0] + folding[code, 1]
            exact = ((exact << np.uint64(23) | exact >> np.uint64(41)) ^ code) * multiplier
            chars += 1
            words += code == 32
        record = records[row]
        record["exact"], record["key"] = exact, key if kinds & np.uint64(_LETTER) else exact
        record["loose_key"], record["chars"], record["words"] = record["key"], chars, words
        record["has_forms"] = kinds & np.uint64(_HAS_FORMS) > 0
        if kinds & np.uint64(_UNSPACED):
            record["is_phrase"] = chars - (words - 1) <= _PHRASE_CHARACTERS
        else:
            record["is_phrase"] = (
                words - _lone_marks(data, offsets[row], offsets[row + 1], words) <= _PHRASE_WORDS
            )
    return len(records)


@kernel
def _lone_marks(data: np.ndarray, start: int, stop: int, words: Any) -> int:
    """ASCII punctuation that stands as a word, as in tokenized or French text. A long text needs no count."""
    count = 0
    for at in range(start, stop if words <= 2 * _PHRASE_WORDS else start):
        is_alone = (at == start or data[at - 1] == 32) and (at + 1 == stop or data[at + 1] == 32)
        count += is_alone and (data[at] < 48 or 58 <= data[at] < 65)
    return count
