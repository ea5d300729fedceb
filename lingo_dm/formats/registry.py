"""Which reader a file's name or the `format` option stands for."""

from collections.abc import Iterator, Sequence
from importlib import import_module

import numpy as np

from lingo_dm.core.arrays import strings
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File, find_files, split_suffixes, without_credentials
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.parallel import pair_files, read_parallel

# A reader's module loads on first use, so that plain text waits for no compiler or parser.
_MODULES = {
    "tsv": "delimited",
    "csv": "delimited",
    "jsonl": "json_files",
    "json": "json_files",
    "parquet": "tables",
    "arrow": "tables",
    "xlsx": "xlsx",
    "tmx": "tmx",
    "xliff": "xliff",
}
_SYNONYMS = {
    "tab": "tsv",
    "txt": "tsv",
    "ndjson": "jsonl",
    "pq": "parquet",
    "feather": "arrow",
    "ipc": "arrow",
    "xlsm": "xlsx",
    "xlf": "xliff",
    "sdlxliff": "xliff",
    "mqxliff": "xliff",
}


def format_of(path: str, given: str | None) -> str:
    name = split_suffixes(path)[0] if given is None else str(given).lower()
    name = _SYNONYMS.get(name, name)
    if name not in _MODULES:
        cause = (
            "its name does not say its format" if given is None else f"one file cannot be read as {given!r}"
        )
        raise LingoError(
            f"{without_credentials(path)}: {cause}. Set `format` to one of {', '.join(_MODULES)}; "
            "for line-parallel text, name both files with {lang}, as in train.{lang}."
        )
    return name


def require_plain_text(path: str, given: str | None) -> None:
    name = split_suffixes(path)[0] if given is None else given
    if _MODULES.get(_SYNONYMS.get(name, name), "delimited") != "delimited":
        raise LingoError(
            f"{without_credentials(path)}: a file for each language is plain text, not {name}. "
            "Name one file for both languages, or set format='text'."
        )


def read_file(file: File, given_format: str | None, options: ReadOptions) -> Iterator[Chunk]:
    name = format_of(file.path, given_format)
    return getattr(import_module(f"lingo_dm.formats.{_MODULES[name]}"), f"read_{name}")(file, options)


def read_files(locations: Sequence[str], given_format: str | None, options: ReadOptions) -> Iterator[Chunk]:
    """The pairs at one location, or at two that hold a language each."""
    if len(locations) == 1:
        for file in find_files(locations[0]):
            yield from _noting_none(read_file(file, given_format, options), file, file)
        return
    for src_file, tgt_file in pair_files(*locations):
        require_plain_text(src_file.name, given_format)
        yield from _noting_none(read_parallel(src_file, tgt_file, options), src_file, tgt_file)


def _noting_none(chunks: Iterator[Chunk], src_file: File, tgt_file: File) -> Iterator[Chunk]:
    """An empty shard, as a failed export leaves, gets its line in the report."""
    has_rows = False
    for chunk in chunks:
        has_rows |= len(chunk.line) > 0
        yield chunk
    if not has_rows:
        nothing = strings([])
        yield Chunk(
            nothing, nothing, np.zeros(0, np.int64), src_file.name, tgt_file.name, note="holds no pairs"
        )
