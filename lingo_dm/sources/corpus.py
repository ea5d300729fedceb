"""`Corpus`, the source for files and tables, and the short ways of naming a source."""

import dataclasses
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, takewhile
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import xxhash

from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk, RowNumbering
from lingo_dm.core.validation import Location, build, optional_path, require_flag, require_type
from lingo_dm.files.locations import explaining, stored_files, without_credentials
from lingo_dm.files.stamps import Folder, digest, stamp_paths
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.parallel import require_equal_lengths
from lingo_dm.formats.records import read_records
from lingo_dm.formats.registry import read_files, uses_registered_format
from lingo_dm.formats.tables import is_table, read_in_memory
from lingo_dm.sources.base import DataSource
from lingo_dm.sources.class_path import from_config
from lingo_dm.sources.local_files import LocalFiles
from lingo_dm.sources.where import Where, parse_where, read_where


class Corpus(DataSource):
    """Pairs in files, or in a table in memory.

    Args:
        path: A path, glob or fsspec URL, in which `{lang}` stands for each of two line-parallel files.
            Or a DataFrame, Arrow table, Hugging Face dataset, or list of (source, target) pairs or dicts.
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
        columns: Further columns to carry, into `batch.columns`, `to_pandas` and `export`.
        where: Keeps only the rows that meet these conditions, such as [("score", ">", 0.7)].
        cleaning: Overrides those of the DataModule's cleaning options that it names.
        hold_out: Whether val and test may be drawn from it; by default, if it has no tag and a weight.
        split_sentences: Rows or files are running text: split it into sentences, and align those.
    """

    _languages = "src", "tgt"  # of the reading under way, for a subclass's call to `pairs`

    def __init__(
        self,
        path: Location,  # or a table; with Any here, a config could build any class
        tgt_path: Location | None = None,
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
        columns: list[str] | None = None,
        where: list[Any] | None = None,
        cleaning: dict[str, Any] | None = None,
        hold_out: bool | None = None,
        split_sentences: bool = False,
    ) -> None:
        if isinstance(path, Iterator):  # which could be read only once
            path = path.read_all() if isinstance(path, pa.RecordBatchReader) else list(path)  # type: ignore[assignment]
        are_records = isinstance(path, list | tuple) and bool(path) and isinstance(path[0], Mapping)
        if not (isinstance(path, str | os.PathLike) or is_table(path) or are_records or are_pairs(path)):
            raise LingoError(
                "A corpus is a path, a URL, a table, a list of (source, target) pairs or a DataSource, not "
                f"{type(path).__name__}. Of a DatasetDict, give one split; for line-parallel files, "
                "Corpus(src_path, tgt_path)."
            )
        if (
            isinstance(weight, bool)
            or not isinstance(weight, int | float | np.number)
            or not 0 <= float(weight) < math.inf
        ):
            raise LingoError(f"weight is {weight!r}, but must be a number that is not negative.")
        self.path: Any = os.fspath(path) if isinstance(path, os.PathLike) else path
        self.tgt_path: str | None = optional_path("tgt_path", tgt_path)
        self.src_lang, self.tgt_lang = src_lang, tgt_lang
        self.src_col, self.tgt_col, self.doc_col = src_col, tgt_col, doc_col
        self.format: str | None = format
        self.encoding, self.on_malformed = encoding, on_malformed
        self.delimiter, self.quoting, self.header, self.sheet = delimiter, quoting, header, sheet
        self.weight, self.tag = float(weight), tag
        self.both_directions = require_flag("both_directions", both_directions)
        self.hold_out = None if hold_out is None else require_flag("hold_out", hold_out)
        # Private, since a subclass may have attributes of these common names.
        self._carried: tuple[str, ...] = tuple([columns] if isinstance(columns, str) else columns or ())
        for column in self._carried:
            require_type("Each of columns", column, str, "a column's name")
        self._where: Where = parse_where(where)
        self._cleaning = cleaning
        self._is_running_text = require_flag("split_sentences", split_sentences)
        self._skipped: list[pa.Table] = []
        self.name = require_type("name", name, str | None, "text") or _label(self.path)
        self._options("src", "tgt")  # a bad option fails here, not at the first read

    def __repr__(self) -> str:
        return f"Corpus({without_credentials(self.path) if isinstance(self.path, str) else self.name!r})"

    def pairs(self) -> Iterator[tuple[str, str]]:
        """The pairs as stored. A subclass may override this, and call it."""
        for chunk in require_equal_lengths(self._stored_chunks(*self._languages)):
            if chunk.skipped is not None:
                self._skipped.append(chunk.skipped)
            chunk = chunk if chunk.excluded is None else chunk.take(~chunk.excluded)
            yield from zip(chunk.src.to_pylist(), chunk.tgt.to_pylist(), strict=True)

    def chunks(self, src_lang: str = "src", tgt_lang: str = "tgt") -> Iterator[Chunk]:
        if type(self).pairs is Corpus.pairs:
            yield from self._stored_chunks(src_lang, tgt_lang)
            return
        self._languages, self._skipped = (src_lang, tgt_lang), []
        options, records = self._options(src_lang, tgt_lang), enumerate(self._guarded_pairs(), 1)
        first = list(islice(records, 1))
        if not (first and isinstance(first[0][1], Mapping)):  # the columns were those of the file
            options = ReadOptions(options.src_lang, options.tgt_lang, on_malformed=options.on_malformed)
        for chunk in read_records(chain(first, records), self.name, options, self._as_text):
            yield chunk
        for skipped in self._skipped if first else ():
            yield dataclasses.replace(chunk.take(slice(0)), skipped=skipped)

    def _stored_chunks(self, src_lang: str, tgt_lang: str) -> Iterator[Chunk]:
        return read_where(self._read, self._options(src_lang, tgt_lang), self._where)

    def _local_files(self, src_lang: str, tgt_lang: str) -> LocalFiles | None:
        options = self._options(src_lang, tgt_lang)
        locations = self._locations(options)
        if self.is_user_code or not locations or uses_registered_format(locations, self.format):
            return None
        return LocalFiles.at(locations, self.format, options, self._where)

    def _read(self, options: ReadOptions) -> Iterator[Chunk]:
        if locations := self._locations(options):
            yield from read_files(locations, self.format, options)
        elif is_table(self.path):
            with explaining(self.name):
                yield from read_in_memory(self.path, self.name, options)
        else:
            yield from read_records(enumerate(self.path, 1), self.name, options, self._as_text)

    def paths(self, src_lang: str = "src", tgt_lang: str = "tgt") -> list[str]:
        files = chain.from_iterable(map(stored_files, self._locations(self._options(src_lang, tgt_lang))))
        stored = [file.location if file.filesystem else file.path for file in files]
        return list(dict.fromkeys(stored + (super().paths(src_lang, tgt_lang) if self.is_user_code else [])))

    @property
    def is_user_code(self) -> bool:
        return type(self).pairs is not Corpus.pairs or type(self).chunks is not Corpus.chunks

    def fingerprint(self, src_lang: str = "src", tgt_lang: str = "tgt", memory: Folder = None) -> str | None:
        if self.is_user_code:
            return super().fingerprint(src_lang, tgt_lang, memory)
        options = self._options(src_lang, tgt_lang)
        if locations := self._locations(options):
            if uses_registered_format(locations, self.format):  # whose reader is users' code
                return None
            return digest(options, self.format, self._where, locations, stamp_paths(locations, memory))
        numbering, content = RowNumbering(), xxhash.xxh3_128()
        for table in chain(numbering.tables(self.chunks(src_lang, tgt_lang)), numbering.skipped):
            for batch in table.to_batches():
                content.update(batch.serialize())
        return digest(options, self.name, numbering.notes, content.hexdigest())

    def _options(self, src_lang: str, tgt_lang: str) -> ReadOptions:
        names = "encoding", "delimiter", "quoting", "header", "sheet"
        of_files = {name: getattr(self, name) for name in names}
        return dataclasses.replace(super()._options(src_lang, tgt_lang), columns=self._carried, **of_files)

    def _locations(self, options: ReadOptions) -> list[str]:
        if not isinstance(self.path, str):
            return []
        if self.tgt_path is None and "{lang}" not in self.path:
            return [self.path]
        tgt_path = self.path if self.tgt_path is None else self.tgt_path
        return [self.path.replace("{lang}", options.src_lang), tgt_path.replace("{lang}", options.tgt_lang)]


def _label(path: Any) -> str:
    if not isinstance(path, str):
        return type(path).__name__
    return os.path.basename(without_credentials(path).partition("::")[0]).replace(".{lang}", "")


def distinct_names(sources: Sequence[DataSource]) -> list[str]:
    """Corpora of one name are told apart by their folders, or else by a number."""
    names = [source.name for source in sources]
    for name in [name for name, count in Counter(names).items() if count > 1]:
        twins = [at for at, own in enumerate(names) if own == name]
        paths = [getattr(sources[at], "path", None) for at in twins]
        folders = [
            os.path.dirname(without_credentials(path)) if isinstance(path, str) else "" for path in paths
        ]
        levels = [folder.split("/") for folder in folders]
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*levels, strict=False))))
        labels = ["/".join([*own[shared:], name]).lstrip("/") for own in levels]
        for number, (at, label) in enumerate(zip(twins, labels, strict=True)):
            earlier = labels[:number].count(label)
            names[at] = f"{label} ({earlier + 1})" if earlier else label
    return names


def are_pairs(value: Any) -> bool:
    """Whether this is a list of (source, target) pairs, rather than of corpora."""
    first = value[0] if isinstance(value, list | tuple) and value else None
    if not isinstance(first, list | tuple) or not first or isinstance(first[0], list | tuple | DataSource):
        return False
    if all(isinstance(side, str | os.PathLike) and os.path.isfile(side) for side in first):
        raise LingoError(f"{first!r} names files. For line-parallel text, give Corpus(src_path, tgt_path).")
    return True


def as_source(value: Any) -> DataSource:
    """A source from a location, a table, pairs, `Corpus` arguments, or `class_path` and `init_args`."""
    if isinstance(value, DataSource):
        return value
    if not isinstance(value, Mapping) or hasattr(value, "with_format"):
        return build(Corpus, {"path": value})
    if "class_path" not in value:
        return build(Corpus, value)
    return from_config(value, DataSource)
