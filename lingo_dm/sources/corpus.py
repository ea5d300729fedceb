"""`Corpus`, the source for files and tables, and the short ways of naming a source."""

import dataclasses
import math
import numbers
import os
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import pyarrow as pa
import xxhash

from lingo_dm.core.arrays import byte_lengths, text_bytes
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import (
    File,
    explaining,
    stored_files,
    without_credentials,
)
from lingo_dm.files.stamps import digest, stamp_files
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.parallel import require_equal_lengths
from lingo_dm.formats.registry import read_files
from lingo_dm.formats.tables import is_table, read_in_memory
from lingo_dm.sources.base import DataSource
from lingo_dm.sources.class_path import build, from_config


class Corpus(DataSource):
    """Pairs in files, or in a table in memory.

    Args:
        path: A path, glob or fsspec URL, in which `{lang}` stands for each of two line-parallel files.
            Or a DataFrame, Arrow table or Hugging Face dataset.
        tgt_path: The target file, if `path` is the source file of line-parallel text.
        src_lang: The source language, if it is not the DataModule's.
        tgt_lang: The target language, if it is not the DataModule's.
        src_col: The source column, by name or by position from 0.
        tgt_col: The target column.
        doc_col: The column that names each pair's document.
        format: tsv, csv, jsonl, json, parquet, arrow, xlsx, tmx or xliff, if the suffix does not say.
        encoding: Of text files.
        delimiter: Of TSV and CSV, if the file does not show it.
        quoting: Whether quotes enclose fields (True) or are text (False), if the file does not show it.
        header: Whether a row names the columns, if the file does not show it.
        sheet: The name of the one sheet of a workbook to read.
        on_malformed: "skip" leaves out and reports malformed rows.
        weight: Multiplies this corpus's share of an epoch.
        tag: A reserved token to put before each source, as for back-translation.
        both_directions: Also train on each pair from target to source.
        name: The label in reports and logs; by default the file's name.
    """

    def __init__(
        self,
        path: str | os.PathLike,  # or a table; with Any here, a config could build any class
        tgt_path: str | os.PathLike | None = None,
        *,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        src_col: int | str | None = None,
        tgt_col: int | str | None = None,
        doc_col: int | str | None = None,
        format: str | None = None,
        encoding: str = "utf-8",
        delimiter: str | None = None,
        quoting: bool | None = None,
        header: bool | None = None,
        sheet: str | None = None,
        on_malformed: Literal["raise", "skip"] = "raise",
        weight: float = 1.0,
        tag: str | None = None,
        both_directions: bool = False,
        name: str | None = None,
    ) -> None:
        if not isinstance(path, str | os.PathLike) and not is_table(path):
            raise LingoError(
                f"A corpus is a path, a URL, a table or a DataSource, not {type(path).__name__}. "
                "Of a DatasetDict, give one split; for line-parallel files, Corpus(src_path, tgt_path)."
            )
        if (
            isinstance(weight, bool)
            or not isinstance(weight, numbers.Real)
            or not 0 <= float(weight) < math.inf
        ):
            raise LingoError(f"weight is {weight!r}, but must be a number that is not negative.")
        if isinstance(path, pa.RecordBatchReader):  # which could be read only once
            path = path.read_all()
        self.path: Any = os.fspath(path) if isinstance(path, os.PathLike) else path
        self.tgt_path: str | None = None if tgt_path is None else os.fspath(tgt_path)
        self.src_lang, self.tgt_lang = src_lang, tgt_lang
        self.src_col, self.tgt_col, self.doc_col = src_col, tgt_col, doc_col
        self.format: str | None = format
        self.encoding, self.on_malformed = encoding, on_malformed
        self.delimiter, self.quoting, self.header, self.sheet = delimiter, quoting, header, sheet
        self.weight, self.tag, self.both_directions = float(weight), tag, both_directions
        self.name = name or _label(self.path)
        self._options("src", "tgt")  # a bad option fails here, not at the first read

    def __repr__(self) -> str:
        return f"Corpus({without_credentials(self.path) if isinstance(self.path, str) else self.name!r})"

    def pairs(self) -> Iterator[tuple[str, str]]:
        for chunk in require_equal_lengths(self.chunks()):
            yield from zip(chunk.src.to_pylist(), chunk.tgt.to_pylist(), strict=True)

    def chunks(self, src_lang: str = "src", tgt_lang: str = "tgt") -> Iterator[Chunk]:
        options = self._options(src_lang, tgt_lang)
        if locations := self._locations(options):
            yield from read_files(locations, self.format, options)
        else:
            with explaining(self.name):
                yield from read_in_memory(self.path, self.name, options)

    def paths(self, src_lang: str = "src", tgt_lang: str = "tgt") -> list[str]:
        files = self._stored_files(self._options(src_lang, tgt_lang))
        return list(dict.fromkeys(file.location if file.filesystem else file.path for file in files))

    def fingerprint(self, src_lang: str = "src", tgt_lang: str = "tgt") -> str:
        options = self._options(src_lang, tgt_lang)
        if locations := [without_credentials(location) for location in self._locations(options)]:
            return digest(options, self.format, locations, stamp_files(self._stored_files(options)))
        states = [xxhash.xxh3_128() for _ in range(6)]  # apart, so that the size of chunks has no effect
        for chunk in self.chunks(src_lang, tgt_lang):
            for at, column in enumerate(c for c in (chunk.src, chunk.tgt, chunk.doc) if c is not None):
                states[at].update(text_bytes(column))
                states[at + 3].update(byte_lengths(column).data)
        return digest(options, self.name, [state.hexdigest() for state in states])

    def _options(self, src_lang: str, tgt_lang: str) -> ReadOptions:
        of_files = {
            name: getattr(self, name) for name in ("encoding", "delimiter", "quoting", "header", "sheet")
        }
        return dataclasses.replace(super()._options(src_lang, tgt_lang), **of_files)

    def _locations(self, options: ReadOptions) -> list[str]:
        if not isinstance(self.path, str):
            return []
        if self.tgt_path is None and "{lang}" not in self.path:
            return [self.path]
        tgt_path = self.path if self.tgt_path is None else self.tgt_path
        return [self.path.replace("{lang}", options.src_lang), tgt_path.replace("{lang}", options.tgt_lang)]

    def _stored_files(self, options: ReadOptions) -> list[File]:
        return [file for location in self._locations(options) for file in stored_files(location)]


def _label(path: Any) -> str:
    if not isinstance(path, str):
        return type(path).__name__
    return os.path.basename(without_credentials(path).partition("::")[0]).replace(".{lang}", "")


def as_source(value: Any) -> DataSource:
    """A source from a location, a table, `Corpus` arguments, or `class_path` and `init_args`."""
    if isinstance(value, DataSource):
        return value
    if not isinstance(value, Mapping) or hasattr(value, "with_format"):
        return build(Corpus, {"path": value})
    if "class_path" not in value:
        return build(Corpus, value)
    return from_config(value, DataSource)
