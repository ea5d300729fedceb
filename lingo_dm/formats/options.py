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
    columns: tuple[str, ...] = ()  # further columns to carry, which fill `Chunk.columns`
    source_only: bool = False  # to translate: no target is needed, and `Chunk.tgt` means nothing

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
        is_separator = (
            self.delimiter in (None, "\t", "|||", " ||| ", *map(chr, range(32, 127)))
            and self.delimiter != '"'
        )
        _require(self, "delimiter", is_separator, "one ASCII character, such as ';', or '|||'")
        _require(self, "encoding", _is_text_encoding(self.encoding), "an encoding such as 'cp1252'")
        are_names = isinstance(self.columns, tuple | list) and all(isinstance(c, str) for c in self.columns)
        _require(self, "columns", are_names, "a list of column names, such as ['score']")
        object.__setattr__(self, "columns", tuple(dict.fromkeys(self.columns)))

    @property
    def languages(self) -> tuple[str, str]:
        return self.src_lang, self.tgt_lang

    @property
    def further(self) -> tuple[int | str, ...]:
        """The columns to read beside the two sides."""
        return self.columns if self.doc_col is None else (self.doc_col, *self.columns)

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")


def too_long(file: str, line: int, limit: int = MAX_ROW_BYTES) -> LingoError:
    return LingoError(
        f"{file}, line {line}: a row is longer than the limit of {limit >> 20} MiB. "
        "Split the text into sentences or paragraphs, or check that this is the right file and format."
    )


def _is_text_encoding(encoding: str) -> bool:
    try:
        "a".encode(encoding)
    except LookupError, TypeError, ValueError:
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
