"""`save_data`: any source, streamed into any format that can be written."""

import bz2
import gzip
import lzma
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa

from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.files.atomic import atomic_write, refuse_to_overwrite
from lingo_dm.files.locations import local_path, split_suffixes, without_credentials
from lingo_dm.formats import writers
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.registry import format_of, require_plain_text
from lingo_dm.sources.frames import pair_tables, source_with, warn_of_skipped

_WRITERS: dict[str, Callable[[writers.Tables, IO[bytes], ReadOptions], int]] = {
    "tsv": writers.write_tsv,
    "csv": writers.write_csv,
    "jsonl": writers.write_jsonl,
    "json": writers.write_json,
    "parquet": writers.write_parquet,
    "arrow": writers.write_arrow,
    "tmx": writers.write_tmx,
    "xlsx": writers.write_xlsx,
}


@dataclass(frozen=True)
class Saved:
    """What `save_data` wrote."""

    paths: list[str]
    pairs: int
    changed: int  # texts in which a space replaced a character that the format cannot hold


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
        options: Those of `Corpus`, to say how `frame` is read: `src_col`, `doc_col` and so on.
    """
    source = source_with(frame, options)
    languages = source.src_lang or src_lang, source.tgt_lang or tgt_lang
    settings = ReadOptions(*languages)
    path = os.fspath(path)
    paths = [path.replace("{lang}", language) for language in languages] if "{lang}" in path else [path]
    if len(set(paths)) < len(paths):
        raise LingoError(f"Both sides would be written to {paths[0]}. Give two different languages.")
    if len(paths) == 2:
        require_plain_text(path, format)
    refuse_to_overwrite(paths, source.paths(*languages))
    skipped: list[dict[str, Any]] = []
    try:
        saved = _write(pair_tables(source, *languages, skipped), paths, format, settings)
    except writers.NeedsQuotedHeader:
        skipped.clear()
        saved = _write(pair_tables(source, *languages, skipped), paths, format, ReadOptions(quoting=True))
    if skipped:
        warn_of_skipped(skipped)
    if saved.changed:
        warnings.warn(
            f"{without_credentials(path)}: in {saved.changed} text(s), a space replaced a line break or "
            "control character that this format cannot hold. TSV and JSON Lines hold every character.",
            LingoWarning,
            stacklevel=2,
        )
    return saved


def _write(tables: writers.Tables, paths: list[str], format: str | None, options: ReadOptions) -> Saved:
    kind = "text" if len(paths) == 2 else format_of(paths[0], format)
    if kind != "text" and kind not in _WRITERS:
        raise LingoError(f"{kind} is read but not written. Choose one of {', '.join(_WRITERS)}.")
    pairs = 0

    def counted() -> Iterator[pa.Table]:
        nonlocal pairs
        for table in tables:
            pairs += len(table)
            yield table

    with ExitStack() as files:
        raw = [files.enter_context(atomic_write(path)) for path in paths]
        with ExitStack() as codecs:
            streams = [codecs.enter_context(_compressing(*each)) for each in zip(raw, paths, strict=True)]
            if kind == "text":
                changed = writers.write_lines(counted(), streams[0], streams[1])
            else:
                changed = _WRITERS[kind](counted(), streams[0], options)
        for stream in raw:
            stream.flush()  # a full disk shows before either file is put in place
        if kind == "text" and (earlier := local_path(paths[0])) and os.path.isfile(earlier):
            os.unlink(os.path.realpath(earlier))  # a kill between the renames must not pair old with new
    return Saved(paths, pairs, changed)


@contextmanager
def _compressing(stream: IO[bytes], path: str) -> Iterator[Any]:
    compress = _COMPRESSORS.get(split_suffixes(path)[1] or "")
    if compress is None:
        yield stream
        return
    with compress(stream) as compressed:
        yield compressed


_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gzip": lambda stream: gzip.GzipFile("", "wb", 6, stream, mtime=0),
    "bz2": lambda stream: bz2.open(stream, "wb"),  # noqa: SIM115
    "xz": lambda stream: lzma.open(stream, "wb"),  # noqa: SIM115
    # Arrow closes what it is given, so it gets a second handle.
    "zstd": lambda stream: pa.CompressedOutputStream(open(stream.fileno(), "wb", closefd=False), "zstd"),  # noqa: SIM115
}
