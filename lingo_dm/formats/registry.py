"""The known formats, and which of them a file's name or the `format` option stands for."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import IO, Any

import pyarrow as pa

from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import (
    File,
    find_files,
    find_side,
    split_suffixes,
    without_credentials,
    without_repeats,
)
from lingo_dm.formats.collect import empty_chunk
from lingo_dm.formats.markup import SUBTITLE_SUFFIXES, subtitle_error
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.parallel import pair_files, read_one_side, read_parallel

Group = tuple[File, ...]  # one file, or two that are line-parallel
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
    "xml": Format(["xml"], _lazy("wmt_xml:read")),
    "po": Format(["po"], _lazy("po:read")),
}
_BUILT_IN = list(FORMATS.values())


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
    if given is None and split_suffixes(path)[0] in SUBTITLE_SUFFIXES:
        raise subtitle_error(without_credentials(path))
    cause = "its name does not say its format" if given is None else f"one file cannot be read as {given!r}"
    raise LingoError(
        f"{without_credentials(path)}: {cause}. Set `format` to one of {', '.join(FORMATS)}; "
        "for line-parallel text, name both files with {lang}, as in train.{lang}."
    )


def is_writable(path: str) -> bool:
    """Whether the suffix, before any for compression, is that of a format with a writer."""
    format = find_format(path, None)
    return format is not None and format.write is not None


def uses_registered_format(locations: Sequence[str], given_format: str | None) -> bool:
    """Whether a user's own reader gets any of the files. No cache can tell when its code changes."""
    if len(locations) > 1 or all(format in _BUILT_IN for format in FORMATS.values()):
        return False
    return any(format_of(file.path, given_format) not in _BUILT_IN for file in find_files(locations[0]))


def require_plain_text(path: str, given: str | None, language: str = "") -> None:
    """For one of two files that hold a language each. Its suffix may be the language, whatever else it is."""
    suffix = split_suffixes(path)[0]
    if given is None and suffix == language.lower():
        return
    if given is None and suffix in SUBTITLE_SUFFIXES:
        raise subtitle_error(without_credentials(path))
    if find_format(path, given) not in (None, FORMATS["tsv"], FORMATS["csv"], FORMATS["xml"]):
        raise LingoError(
            f"{without_credentials(path)}: a file for each language is plain text, not {given or suffix}. "
            "Name one file for both languages, or set format='text'."
        )


def find_groups(locations: Sequence[str], options: ReadOptions) -> Sequence[Group]:
    """The files at one location, or the pairs of files at two that hold a language each."""
    if len(locations) == 1:
        return [(file,) for file in find_files(locations[0])]
    return pair_files(locations[0], locations[1], options)


def read_files(locations: Sequence[str], given_format: str | None, options: ReadOptions) -> Iterator[Chunk]:
    groups, empty = find_groups(locations, options), list[str]()
    yield from read_groups(groups, given_format, empty, options)
    warn_of_empty(empty, len(groups))


def read_groups(
    groups: Iterable[Group], given_format: str | None, empty: list[str], options: ReadOptions
) -> Iterator[Chunk]:
    """At least one chunk for each. The names of those without pairs are added to `empty`."""
    for files in groups:
        has_rows, note = False, ""
        for chunk in _read(files, given_format, options):
            has_rows, note = has_rows or len(chunk.line) > 0, chunk.note or note
            yield chunk
        if not has_rows:
            empty.append(files[0].name)
            yield empty_chunk(files[0].name, files[-1].name, f"holds no pairs; {note}".removesuffix("; "))


def warn_of_empty(empty: Sequence[str], total: int) -> None:
    if 0 < len(empty) < total:  # as a failed export or download leaves them
        named = ", ".join(empty[:5]) + (", ..." if len(empty) > 5 else "")
        warnings.warn(
            f"{len(empty)} of the {total} files are empty or hold no pairs: {named}. "
            "Fetch or export them again, or remove them.",
            LingoWarning,
            stacklevel=2,
        )


def _read(files: Group, given_format: str | None, options: ReadOptions) -> Iterator[Chunk]:
    if len(files) == 1:
        return format_of(files[0].path, given_format).read(files[0], options)
    for file, language in zip(files, options.languages, strict=True):
        require_plain_text(file.name, given_format, language)
    return read_parallel(files[0], files[1], options, is_plain=given_format == "text")


def source_chunks(location: str, src_lang: str = "src", tgt_lang: str = "tgt") -> Iterator[Chunk]:
    """Text to translate, in `Chunk.src`, with its file and lines.

    A table gives its source side, and needs no other. .txt and unknown suffixes are a sentence a line.
    """
    options = ReadOptions(src_lang, tgt_lang, source_only=True)
    sides = find_side(location.replace("{lang}", src_lang), src_lang)
    for (file,) in without_repeats([(file,) for file in sides]):
        suffix, format = split_suffixes(file.path)[0], find_format(file.path, None)
        if suffix == "xml" and _lazy("xml_units:root_name")(file, options) not in ("dataset", "tmx", "xliff"):
            format = None  # IWSLT's, with a file for each language
        if format is None or suffix in ("txt", src_lang.lower()):
            require_plain_text(file.name, None, src_lang)
            yield from read_one_side(file, options)
        else:
            yield from format.read(file, options)
