"""Streams tables of pairs into a file of any format that has a writer."""

import bz2
import gzip
import lzma
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa

from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.files.atomic import atomic_write
from lingo_dm.files.locations import local_path, split_suffixes, without_credentials
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.parallel import write_parallel
from lingo_dm.formats.registry import FORMATS, format_of, require_plain_text

_COMPRESSORS: dict[str | None, Callable[[IO[bytes]], Any]] = {
    None: nullcontext,
    "gzip": lambda stream: gzip.GzipFile("", "wb", 6, stream, mtime=0),
    "bz2": lambda stream: bz2.BZ2File(stream, "wb"),
    "xz": lambda stream: lzma.LZMAFile(stream, "wb"),  # noqa: SIM115
    # Arrow closes what it is given, so it gets a second handle.
    "zstd": lambda stream: pa.CompressedOutputStream(open(stream.fileno(), "wb", closefd=False), "zstd"),  # noqa: SIM115
}


@dataclass(frozen=True)
class Saved:
    """What `save_data` wrote."""

    paths: list[str]
    pairs: int
    changed: int  # texts in which a space replaced a character that the format cannot hold


def output_paths(path: str, src_lang: str, tgt_lang: str) -> list[str]:
    paths = [path.replace("{lang}", language) for language in (src_lang, tgt_lang)]
    if "{lang}" in path and src_lang == tgt_lang:
        raise LingoError(f"Both sides would be written to {paths[0]}. Give two different languages.")
    return list(dict.fromkeys(paths))


def write_tables(
    tables: Iterable[pa.Table], path: str, src_lang: str, tgt_lang: str, format: str | None = None
) -> Saved:
    """`tables` are at least one, with `src` and `tgt` first. The file appears whole or not at all."""
    paths, options, pairs = output_paths(path, src_lang, tgt_lang), ReadOptions(src_lang, tgt_lang), 0
    if len(paths) == 2:
        require_plain_text(paths[0], format, src_lang)
    elif (write := format_of(path, format).write) is None:
        writable = ", ".join(name for name, known in FORMATS.items() if known.write)
        raise LingoError(f"{without_credentials(path)}: this format is not written. Choose from {writable}.")

    def counted() -> Iterator[pa.Table]:
        nonlocal pairs
        for table in tables:
            pairs += len(table)
            yield table

    with ExitStack() as files:
        raw = [files.enter_context(atomic_write(path)) for path in paths]
        with ExitStack() as codecs:
            streams = [codecs.enter_context(_COMPRESSORS[split_suffixes(path)[1]](each)) for each in raw]
            if len(paths) == 2:
                changed = write_parallel(counted(), streams)
            elif write:
                changed = write(counted(), streams[0], options) or 0
        for stream in raw:
            stream.flush()  # a full disk shows before either file is put in place
        if len(paths) == 2 and (earlier := local_path(paths[0])) and os.path.isfile(earlier):
            os.unlink(os.path.realpath(earlier))  # a kill between the renames must not pair old with new
    if changed:
        warnings.warn(
            f"{without_credentials(path)}: in {changed} text(s), a space replaced a line break or "
            "control character that this format cannot hold. TSV and JSON Lines hold every character.",
            LingoWarning,
            stacklevel=3,
        )
    return Saved(paths, pairs, changed)
