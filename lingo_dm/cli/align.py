"""`lingo-dm align`: align two texts sentence by sentence."""

import argparse
import json
import sys
from collections.abc import Iterator

import pyarrow as pa

from lingo_dm.alignment import Bead, align_documents
from lingo_dm.alignment.aligner.documents import CONFIDENT, DEFAULT_MODEL, METHODS
from lingo_dm.alignment.running_text import align_units, is_kept, split_sentences
from lingo_dm.cli.arguments import add_corpus_arguments, corpus_from
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import RowNumbering
from lingo_dm.files.atomic import atomic_write, refuse_to_overwrite
from lingo_dm.formats.writing import output_paths
from lingo_dm.sources import Corpus, save_data


def _parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"lingo-dm {command}",
        description="Align texts that hold one sentence a line, and write the confident pairs. "
        "Each pair of files, or each value of --doc_col, is a document.",
    )
    add_corpus_arguments(parser)
    parser.add_argument(
        "-o", "--output", help="any file that `convert` writes (default: TSV on standard output)"
    )
    parser.add_argument(
        "--beads", metavar="FILE", help="also write every bead, with its lines, as JSON Lines"
    )
    parser.add_argument(
        "--split",
        action="store_true",
        help="split running text into sentences first; each row of a table is then a document",
    )
    parser.add_argument("--method", choices=METHODS, default="lexical", help="default: lexical")
    parser.add_argument("--model", default=DEFAULT_MODEL, help=f"for embedding (default: {DEFAULT_MODEL})")
    parser.add_argument(
        "--min_confidence", "--min-confidence", type=float, default=CONFIDENT, help=f"default: {CONFIDENT}"
    )
    parser.add_argument(
        "--keep_merged", "--keep-merged", action="store_true", help="keep 2-1, 1-2 and larger beads too"
    )
    return parser


class _Document:
    """The lines of each side that hold text, and their numbers in the files."""

    def __init__(self, rows: pa.Table, files: list[tuple[str, str]]) -> None:
        self.files = files[rows["file"][0].as_py()]
        self.texts: tuple[list[str], list[str]] = [], []
        self.lines: tuple[list[int], list[int]] = [], []
        for side, name in enumerate(("src", "tgt")):
            for text, line in zip(rows[name].to_pylist(), rows[f"{name}_line"].to_pylist(), strict=True):
                if text and not text.isspace():
                    self.texts[side].append(" ".join(text.split()))
                    self.lines[side].append(line)

    def record(self, bead: Bead) -> dict:
        record: dict = {"confidence": bead.confidence}
        for side, (name, members) in enumerate((("src", bead.src), ("tgt", bead.tgt))):
            record[name] = " ".join(self.texts[side][member] for member in members)
            record[f"{name}_file"] = self.files[side]
            record[f"{name}_lines"] = [self.lines[side][member] for member in members]
        return record


def _documents(corpus: Corpus, languages: tuple[str, str], split: bool) -> Iterator[_Document]:
    numbering = RowNumbering()
    tables = list(numbering.tables(corpus.chunks()))
    if not tables:
        raise LingoError(f"{corpus.name} holds no text.")
    rows, start = pa.concat_tables(tables), 0
    if split:
        rows = split_sentences(rows, numbering.files, *languages)
    for size in rows["doc"].value_counts().field("counts").to_pylist():
        yield _Document(rows.slice(start, size), numbering.files)
        start += size


def run(command: str, argv: list[str]) -> int:
    parser = _parser(command)
    args = parser.parse_intermixed_args(argv)
    if not 0 <= args.min_confidence <= 1:
        parser.error("--min_confidence is a probability, from 0 to 1")
    corpus, languages = corpus_from(args), (args.src_lang, args.tgt_lang)
    outputs = output_paths(args.output, *languages) if args.output else []
    refuse_to_overwrite([*outputs, *filter(None, [args.beads])], corpus.paths())

    documents = list(_documents(corpus, languages, args.split))
    align = align_units if args.split else align_documents
    paths = align([document.texts for document in documents], args.method, args.model)
    records, kept = [], []
    for document, beads in zip(documents, paths, strict=True):
        for bead in beads:
            records.append(document.record(bead))
            if is_kept(bead, args.keep_merged, args.min_confidence, args.split and len(beads) == 1):
                kept.append(records[-1])
    if args.output:
        columns = {
            side: pa.array([record[side] for record in kept], pa.large_string()) for side in ("src", "tgt")
        }
        save_data(pa.table(columns), args.output, *languages)
    else:
        sys.stdout.writelines(f"{record['src']}\t{record['tgt']}\n" for record in kept)
    if args.beads:
        with atomic_write(args.beads) as file:
            file.writelines(f"{json.dumps(record, ensure_ascii=False)}\n".encode() for record in records)
    src_count, tgt_count = (sum(len(document.texts[side]) for document in documents) for side in (0, 1))
    print(
        f"Kept {len(kept):,} pairs from {src_count:,} source and {tgt_count:,} target sentences.",
        file=sys.stderr,
    )
    return 0
