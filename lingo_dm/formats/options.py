"""How to read a file, and the limits that hold for every format."""

import codecs
from dataclasses import dataclass
from typing import Literal

from lingo_dm.core.errors import LingoError

MAX_ROW_BYTES = 1 << 20
MAX_DEPTH = 100
CHUNK_BYTES = 8 << 20  # of one file
CHUNK_ROWS = 1 << 16


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `Corpus` that the readers need, with the languages settled."""

    src_lang: str = "src"
    tgt_lang: str = "tgt"
    src_col: int | str | None = None
    tgt_col: int | str | None = None
    doc_col: int | str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    quoting: bool | None = None
    header: bool | None = None
    sheet: str | None = None
    on_malformed: Literal["raise", "skip"] = "raise"

    def __post_init__(self) -> None:
        for name in ("src_lang", "tgt_lang"):
            _refuse_boolean(name, getattr(self, name))
            _require(self, name, isinstance(getattr(self, name), str), "a language code such as 'en'")
        for name in ("src_col", "tgt_col", "doc_col"):
            column = getattr(self, name)
            _refuse_boolean(name, column)
            is_valid = isinstance(column, str | None) or (isinstance(column, int) and column >= 0)
            _require(self, name, is_valid, "a column's name, or its position from 0")
        for name in ("quoting", "header"):
            _require(self, name, isinstance(getattr(self, name), bool | None), "True or False")
        _require(self, "on_malformed", self.on_malformed in ("raise", "skip"), "'raise' or 'skip'")
        is_separator = self.delimiter in (None, "\t", *map(chr, range(32, 127))) and self.delimiter != '"'
        _require(self, "delimiter", is_separator, "one ASCII character, such as ';'")
        _require(self, "encoding", _is_text_encoding(self.encoding), "an encoding such as 'cp1252'")

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")


def too_long(file: str, line: int) -> LingoError:
    return LingoError(
        f"{file}, line {line}: a row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB. "
        "Split the text into sentences or paragraphs, or check that this is the right file and format."
    )


def _is_text_encoding(encoding: str) -> bool:
    try:
        "a".encode(encoding)
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _require(options: ReadOptions, name: str, is_valid: bool, expected: str) -> None:
    if not is_valid:
        raise LingoError(f"{name} is {getattr(options, name)!r}, but must be {expected}.")


def _refuse_boolean(name: str, value: object) -> None:
    if isinstance(value, bool):
        raise LingoError(
            f'{name} is {value}. YAML reads a bare no (Norwegian) as False: write "no" in quotes.'
        )
