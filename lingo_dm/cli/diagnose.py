"""`lingo-dm diagnose`: say whether the two sides of a corpus are in step, and where not."""

import argparse
import json

import numpy as np
import pyarrow as pa

from lingo_dm.alignment import diagnose_rows, measure_rows
from lingo_dm.cli.arguments import add_corpus_arguments, corpus_from
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import RowNumbering


def run(command: str, argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog=f"lingo-dm {command}",
        description="Say whether the two sides of a corpus are in step, and where they are not.",
        epilog="Exit status: 0 if aligned, undecided or a dialogue; 1 if misaligned, noisy or copied; "
        "2 if it cannot be read.",
    )
    add_corpus_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the whole diagnosis as JSON")
    args = parser.parse_intermixed_args(argv)

    numbering = RowNumbering()
    tables = list(numbering.tables(corpus_from(args).chunks()))
    if not tables:
        raise LingoError(f"{' and '.join(args.corpus)} holds no pairs.")
    measures = np.concatenate([measure_rows(table) for table in tables])
    diagnosis = diagnose_rows(pa.concat_tables(tables), measures, numbering.files)
    print(json.dumps(diagnosis.to_dict(), indent=2) if args.json else diagnosis)
    return 0 if diagnosis.looks_aligned() else 1
