"""`lingo-dm convert`: write a corpus in another format."""

import argparse
import sys
import warnings

from lingo_dm.cli.arguments import add_corpus_arguments, corpus_from
from lingo_dm.core.errors import LingoWarning
from lingo_dm.sources import save_data


def run(command: str, argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog=f"lingo-dm {command}",
        description="Write a corpus in another format, as it is stored, uncleaned.",
    )
    add_corpus_arguments(parser)
    parser.add_argument(
        "output",
        metavar="OUTPUT",
        help="a .tsv, .csv, .jsonl, .json, .parquet, .arrow, .tmx or .xlsx file, or a path with {lang} for "
        "line-parallel text; add .gz, .bz2, .xz or .zst to compress it",
    )
    args = parser.parse_intermixed_args(argv)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LingoWarning)
        saved = save_data(corpus_from(args), args.output)
    for warning in caught:
        print(f"lingo-dm {command}: {warning.message}", file=sys.stderr)
    print(f"Wrote {saved.pairs:,} pairs to {' and '.join(saved.paths)}")
    return 0
