"""Whole corpora as DataFrames."""

import os
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lingo_dm.core.arrays import strings
from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.formats.parallel import require_equal_lengths
from lingo_dm.sources.base import DataSource
from lingo_dm.sources.corpus import as_source

if TYPE_CHECKING:
    import pandas as pd


def load_data(path: Any, src_lang: str = "src", tgt_lang: str = "tgt", **options: Any) -> "pd.DataFrame":
    """Read a corpus into the columns `src` and `tgt` (and `doc`, with `doc_col`): as stored, uncleaned.

    `path` is a location, a table or a `DataSource`; `options` are those of `Corpus`. Malformed rows that
    are skipped by option raise a warning, and are listed in the frame's `attrs["skipped"]`.
    """
    skipped: list[dict[str, Any]] = []
    source = source_with(path, options)
    frame = pa.concat_tables(pair_tables(source, src_lang, tgt_lang, skipped)).to_pandas()
    if frame.empty:
        warnings.warn(f"{source.name} holds no pairs.", LingoWarning, stacklevel=2)
    if skipped:
        frame.attrs["skipped"] = skipped
        warn_of_skipped(skipped)
    return frame


def parallel_txt_to_dataframe(
    src_path: str | os.PathLike[str], tgt_path: str | os.PathLike[str], **options: Any
) -> "pd.DataFrame":
    """`load_data` for two line-parallel files."""
    return load_data(src_path, tgt_path=tgt_path, **options)


def source_with(data: Any, options: dict[str, Any]) -> DataSource:
    if options and isinstance(data, DataSource):
        raise LingoError(f"Give {', '.join(options)} to {type(data).__name__} itself.")
    return as_source({"path": data, **options} if options else data)


def pair_tables(
    source: DataSource, src_lang: str, tgt_lang: str, skipped: list[dict[str, Any]]
) -> Iterator[pa.Table]:
    """At least one table, so that the columns are known. Skipped rows are added to `skipped`."""
    names = ["src", "tgt"] if source.doc_col is None else ["src", "tgt", "doc"]
    yield pa.Table.from_arrays([strings([])] * len(names), names)
    for chunk in require_equal_lengths(source.chunks(src_lang, tgt_lang)):
        if chunk.skipped is not None:
            skipped += chunk.skipped.to_pylist()
        if len(chunk.line):
            yield pa.Table.from_arrays([chunk.src, chunk.tgt, chunk.doc][: len(names)], names)


def warn_of_skipped(skipped: list[dict[str, Any]]) -> None:
    places = "; ".join(f"{row['file']}, line {row['line']}" for row in skipped[:5])
    more = "; ..." if len(skipped) > 5 else ""
    warnings.warn(f"Skipped {len(skipped)} malformed row(s): {places}{more}", LingoWarning, stacklevel=3)
