"""The arguments that name a corpus, for every command that reads one."""

import argparse
from typing import Any

from lingo_dm.core.errors import LingoError
from lingo_dm.files.locations import split_suffixes
from lingo_dm.sources import Corpus


def _column(text: str) -> int | str:
    return int(text) if text.isascii() and text.isdigit() else text


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError("must be true or false")
    return text.lower() == "true"


_OPTIONS: dict[str, dict[str, Any]] = {
    "src_lang": {"default": "src", "help": "fills {lang}, and names the source column or TMX language"},
    "tgt_lang": {"default": "tgt", "help": "the same for the target"},
    "src_col": {"type": _column, "help": "the source column, by name or by position from 0"},
    "tgt_col": {"type": _column, "help": "the target column"},
    "doc_col": {"type": _column, "help": "the column that names each pair's document"},
    "columns": {"type": lambda text: text.split(","), "help": "further columns to carry, as in score,domain"},
    "format": {"help": "the format of the corpus, if its suffix does not say"},
    "encoding": {"default": "utf-8", "help": "of the text files that are not UTF-8"},
    "delimiter": {"type": lambda text: text.replace("\\t", "\t"), "help": "of TSV and CSV"},
    "quoting": {"type": _boolean, "metavar": "{true,false}", "help": "whether quotes enclose fields"},
    "header": {"type": _boolean, "metavar": "{true,false}", "help": "whether a row names the columns"},
    "sheet": {"help": "the one sheet of a workbook to read"},
    "on_malformed": {"choices": ("raise", "skip"), "default": "raise", "help": "what a malformed row does"},
}


def add_corpus_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "corpus",
        nargs="+",
        metavar="CORPUS",
        help="a path, glob or URL, with {lang} for line-parallel files; or those two files",
    )
    group = parser.add_argument_group("reading the corpus")
    for name, settings in _OPTIONS.items():
        group.add_argument(*dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"]), **settings)


def corpus_from(args: argparse.Namespace) -> Corpus:
    # Two tables are what a shell makes of an unquoted glob. Pairing their lines would be nonsense.
    are_tables = all(split_suffixes(location)[0] in ("tsv", "csv") for location in args.corpus)
    if len(args.corpus) > 2 or (len(args.corpus) == 2 and are_tables and args.format != "text"):
        raise LingoError(
            f"Give one location or two line-parallel text files, not {' '.join(args.corpus[:3])}. "
            "Put a glob in quotes, so that the shell leaves it alone."
        )
    return Corpus(*args.corpus, **{name: getattr(args, name) for name in _OPTIONS})
