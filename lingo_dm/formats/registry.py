"""The known formats, and which of them a file's name or the `format` option stands for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import IO, Any

import pyarrow as pa

from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File, find_files, split_suffixes, without_credentials
from lingo_dm.formats.collect import empty_chunk
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.parallel import pair_files, read_parallel

Reader = Callable[[File, ReadOptions], Iterator[Chunk]]
Writer = Callable[[Iterable[pa.Table], IO[bytes], ReadOptions], int | None]


@dataclass(frozen=True)
class Format:
    suffixes: Sequence[str]  # in lower case, without the dot
    read: Reader
    write: Writer | None = None


def _lazy(name: str) -> Callable[..., Any]:
    """A function whose module loads on first use, so that plain text waits for no parser."""
    return lambda *arguments: resolve_name(f"lingo_dm.formats.{name}")(*arguments)


FORMATS = {
    "tsv": Format(["tsv", "tab", "txt"], _lazy("delimited:read_tsv"), _lazy("delimited:write_tsv")),
    "csv": Format(["csv"], _lazy("delimited:read_csv"), _lazy("delimited:write_csv")),
    "jsonl": Format(["jsonl", "ndjson"], _lazy("json_files:read_jsonl"), _lazy("json_files:write_jsonl")),
    "json": Format(["json"], _lazy("json_files:read_json"), _lazy("json_files:write_json")),
    "parquet": Format(["parquet", "pq"], _lazy("tables:read_parquet"), _lazy("tables:write_parquet")),
    "arrow": Format(["arrow", "feather", "ipc"], _lazy("tables:read_arrow"), _lazy("tables:write_arrow")),
    "xlsx": Format(["xlsx", "xlsm"], _lazy("xlsx:read"), _lazy("xlsx:write")),
    "tmx": Format(["tmx"], _lazy("tmx:read"), _lazy("tmx:write")),
    "xliff": Format(["xliff", "xlf", "sdlxliff", "mqxliff"], _lazy("xliff:read")),
}


def register_format(name: str, suffixes: Sequence[str], read: Reader, write: Writer | None = None) -> None:
    """Make a format known to `Corpus`, `load_data` and `save_data`. The last to claim a suffix has it."""
    suffixes = [suffixes] if isinstance(suffixes, str) else suffixes
    FORMATS[name.lower()] = Format([suffix.lower().lstrip(".") for suffix in suffixes], read, write)


def find_format(path: str, given: str | None) -> Format | None:
    """`given` is a format's name or one of its suffixes."""
    wanted = split_suffixes(path)[0] if given is None else str(given).lower()
    by_suffix = {suffix: format for format in FORMATS.values() for suffix in format.suffixes}
    return (by_suffix if given is None else by_suffix | FORMATS).get(wanted)


def format_of(path: str, given: str | None) -> Format:
    if format := find_format(path, given):
        return format
    cause = "its name does not say its format" if given is None else f"one file cannot be read as {given!r}"
    raise LingoError(
        f"{without_credentials(path)}: {cause}. Set `format` to one of {', '.join(FORMATS)}; "
        "for line-parallel text, name both files with {lang}, as in train.{lang}."
    )


def require_plain_text(path: str, given: str | None) -> None:
    if find_format(path, given) not in (None, FORMATS["tsv"], FORMATS["csv"]):
        raise LingoError(
            f"{without_credentials(path)}: a file for each language is plain text, not "
            f"{given or split_suffixes(path)[0]}. Name one file for both languages, or set format='text'."
        )


def read_files(locations: Sequence[str], given_format: str | None, options: ReadOptions) -> Iterator[Chunk]:
    """The pairs at one location, or at two that hold a language each."""
    if len(locations) == 1:
        for file in find_files(locations[0]):
            yield from _noting_none(format_of(file.path, given_format).read(file, options), file, file)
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
        yield empty_chunk(src_file.name, tgt_file.name, "holds no pairs")
