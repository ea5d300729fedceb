"""Whole corpora: `load_data` gives one as a DataFrame, and `save_data` streams one into a file."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lingo_dm.core.arrays import strings
from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.core.rows import Chunk
from lingo_dm.files.atomic import refuse_to_overwrite
from lingo_dm.formats.carried import settle_types, to_frame
from lingo_dm.formats.parallel import require_equal_lengths
from lingo_dm.formats.writing import Saved, output_paths, write_tables
from lingo_dm.sources.base import DataSource
from lingo_dm.sources.corpus import as_source

if TYPE_CHECKING:
    import pandas as pd


def load_data(path: Any, src_lang: str = "src", tgt_lang: str = "tgt", **options: Any) -> "pd.DataFrame":
    """Read a corpus into the columns `src` and `tgt`: as stored, uncleaned.

    The frame also gets `doc` with `doc_col`, and the further `columns` that are asked for.
    `path` is a location, a table or a `DataSource`; `options` are those of `Corpus`. Malformed rows that
    are skipped by option raise a warning, and are listed in the frame's `attrs["skipped"]`.
    """
    skipped: list[dict[str, Any]] = []
    source = _source(path, options)
    frame = to_frame(pa.concat_tables(settle_types(list(_tables(source, src_lang, tgt_lang, skipped)))))
    if frame.empty:
        warnings.warn(f"{source.name} holds no pairs.", LingoWarning, stacklevel=2)
    if skipped:
        frame.attrs["skipped"] = skipped
    return frame


def parallel_txt_to_dataframe(
    src_path: str | os.PathLike[str], tgt_path: str | os.PathLike[str], **options: Any
) -> "pd.DataFrame":
    """`load_data` for two line-parallel files."""
    return load_data(src_path, tgt_path=tgt_path, **options)


def save_data(
    frame: Any,
    path: str | os.PathLike[str],
    src_lang: str = "src",
    tgt_lang: str = "tgt",
    *,
    format: str | None = None,
    **options: Any,
) -> Saved:
    """Write pairs so that `load_data` reads the same pairs back. The file appears whole or not at all.

    Args:
        frame: A DataFrame, an Arrow table, or anything else that `load_data` takes; it is streamed.
        path: Its suffixes give the format and the compression. With `{lang}`, two line-parallel files.
        src_lang: Fills `{lang}`, and names the source language in TMX.
        tgt_lang: The same for the target.
        format: tsv, csv, jsonl, json, parquet, arrow, tmx or xlsx, if the suffix does not say.
        options: Those of `Corpus`, to say how `frame` is read: `src_col`, `columns`, `where` and so on.
    """
    source, path = _source(frame, options), os.fspath(path)
    languages = source.src_lang or src_lang, source.tgt_lang or tgt_lang
    refuse_to_overwrite(output_paths(path, *languages), source.paths(*languages))
    return write_tables(_of_one_schema(_tables(source, *languages, [])), path, *languages, format)


def _of_one_schema(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """A carried column's type is known only after its last row. Until then the texts wait on disk."""
    first = next(tables)
    if first.num_columns == 2:
        yield from chain([first], tables)
        return
    carried = []
    with tempfile.TemporaryFile() as waiting:
        for table in chain([first], tables):
            with pa.ipc.new_stream(waiting, table.select([0, 1]).schema) as writer:
                writer.write_table(table.select([0, 1]))
            carried.append(table.drop_columns(["src", "tgt"]))
        waiting.seek(0)
        for further in settle_types(carried):
            texts = pa.ipc.open_stream(waiting).read_all()
            yield pa.Table.from_arrays(texts.columns + further.columns, first.column_names)


def _source(data: Any, options: dict[str, Any]) -> DataSource:
    if options and isinstance(data, DataSource):
        raise LingoError(f"Give {', '.join(options)} to {type(data).__name__} itself.")
    source = as_source({"path": data, **options} if options else data)
    if source._is_running_text:  # pairing sentences leaves some out, and only those two can say which
        raise LingoError("split_sentences needs the DataModule, or `lingo-dm align --split`.")
    return source


def _tables(source: DataSource, src_lang: str, tgt_lang: str, skipped: list[Any]) -> Iterator[pa.Table]:
    """At least one table, so that the columns are known. Skipped rows are added to `skipped`."""
    names = ["src", "tgt"] if source.doc_col is None else ["src", "tgt", "doc"]
    empty, has_rows = pa.Table.from_arrays([strings([])] * len(names), names), False
    for chunk in require_equal_lengths(source.chunks(src_lang, tgt_lang)):
        if chunk.skipped is not None:
            skipped += chunk.skipped.to_pylist()
        chunk = chunk if chunk.excluded is None else chunk.take(~chunk.excluded)
        if len(chunk.line):
            has_rows = True
            yield _as_table(chunk, names)
        elif chunk.columns is not None:
            empty = _as_table(chunk, names)
    if not has_rows:
        yield empty
    if skipped:
        places = "; ".join(f"{row['file']}, line {row['line']}" for row in skipped[:5])
        more = "; ..." if len(skipped) > 5 else ""
        warnings.warn(f"Skipped {len(skipped)} malformed row(s): {places}{more}", LingoWarning, stacklevel=3)


def _as_table(chunk: Chunk, names: list[str]) -> pa.Table:
    table = pa.Table.from_arrays([chunk.src, chunk.tgt, chunk.doc][: len(names)], names)
    if chunk.columns is None:
        return table
    if taken := set(names) & set(chunk.columns.column_names):
        raise LingoError(f"columns has {taken.pop()!r}, a name that the result needs itself. Leave it out.")
    return pa.Table.from_arrays(table.columns + chunk.columns.columns, names + chunk.columns.column_names)
