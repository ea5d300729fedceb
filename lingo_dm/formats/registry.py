"""Which reader a file's name or the `format` option stands for."""

from collections.abc import Iterator
from importlib import import_module

from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File, split_suffixes, without_credentials
from lingo_dm.formats.options import ReadOptions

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
