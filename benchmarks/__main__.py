"""One table of every public function and command beside its peer: python -m benchmarks [INPUT ...]

Set PEERS_PYTHON to a Python that has `datasets` and `nltk` to fill in those two.
"""

import gzip
import logging
import random
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

from benchmarks import features, interfaces
from benchmarks.common import print_table, public_data
from benchmarks.interfaces import LANGUAGES, Row
from benchmarks.make_corpus import make_corpus
from lingo_dm import load_data

LARGE = 200_000


def _write(prefix: Path, pairs: list[tuple[str, str]]) -> str:
    for side, language in enumerate(LANGUAGES):
        Path(f"{prefix}.{language}").write_text("".join(pair[side] + "\n" for pair in pairs), "utf-8")
    return str(prefix)


def _public(location: str, *languages: str) -> list[tuple[str, str]]:
    frame = load_data(public_data() / location, *languages)
    return list(zip(frame.src, frame.tgt, strict=True))


def _joined(pairs: list[tuple[str, str]], rows: int, each: int, glue: str) -> list[tuple[str, str]]:
    """Synthetic rows, each made of several real ones."""
    rng = random.Random(0)
    groups = (rng.sample(pairs, each) for _ in range(rows))
    return [(" ".join(src for src, _ in group), glue.join(tgt for _, tgt in group)) for group in groups]


def _everything(prefix: str, folder: Path, repeats: int) -> Iterator[Row]:
    yield from interfaces.files(prefix, folder, repeats)
    for rows in (interfaces.preparing, interfaces.loading, interfaces.sampling, interfaces.commands):
        yield from rows(prefix, folder)
    for rows in (features.formats, features.columns, features.cleaning, features.running_text):
        yield from rows(prefix, folder)


def small(folder: Path) -> Iterator[Row]:
    prefix = _write(folder / "small", _public("multi30k/test_2016_flickr.{lang}.gz", *LANGUAGES))
    yield from _everything(prefix, folder, 9)
    yield from interfaces.aligning(prefix, folder)


def multi30k(folder: Path) -> Iterator[Row]:
    pairs = _public("multi30k/train.{lang}.gz", *LANGUAGES)
    prefix = _write(folder / "medium", pairs)
    yield from _everything(prefix, folder, 5)
    yield from interfaces.searching(prefix, folder)
    baseline = interfaces.recipe_first_batch(prefix, folder)
    for language in LANGUAGES:
        Path(f"{prefix}.{language}.gz").write_bytes(gzip.compress(Path(f"{prefix}.{language}").read_bytes()))
    yield (
        "first batch, gzip",
        interfaces.first_batch(f"{prefix}.{{lang}}.gz"),
        "recipe, on plain files",
        baseline,
    )
    (folder / "many").mkdir()
    for start in range(0, len(pairs), 10):
        _write(folder / f"many/{start:05}", pairs[start : start + 10])
    yield (
        "first batch, 5,800 files",
        interfaces.first_batch(f"{folder}/many/*.{{lang}}"),
        "recipe, on two files",
        baseline,
    )


def large(folder: Path) -> Iterator[Row]:
    make_corpus(LARGE, folder / "large", seed=1)
    yield from _everything(str(folder / "large"), folder, 2)


def unusual(folder: Path) -> Iterator[Row]:
    corpora = {
        "Chinese, 20,000 rows": _joined(_public("ntrex/{lang}.txt", "eng", "zho-CN"), 20_000, 2, ""),
        "Thai, 20,000 rows": _joined(_public("ntrex/{lang}.txt", "eng", "tha"), 20_000, 2, ""),
        "paragraphs, 10,000 rows": _joined(_public("ntrex/{lang}.txt", "eng", "deu"), 10_000, 20, " "),
    }
    for name, pairs in corpora.items():
        prefix = _write(folder / "unusual", pairs)
        ours = interfaces.first_batch(f"{prefix}.{{lang}}", max_length=2048)
        yield f"first batch, {name}", ours, "recipe", interfaces.recipe_first_batch(prefix, folder)


def _formatted(rows: Iterator[Row]) -> Iterator[tuple[str, ...]]:
    for what, ours, peer, theirs in rows:
        yield what, f"{ours:.3g}", peer, *((f"{theirs:.3g}", f"{theirs / ours:.1f}×") if theirs else ("", ""))


def main(*names: str) -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    with tempfile.TemporaryDirectory() as folder:  # so that no row pays for loading compiled code
        prefix = _write(Path(folder, "warm"), _public("multi30k/val.{lang}.gz", *LANGUAGES))
        interfaces.first_batch(f"{prefix}.{{lang}}")
    for rows in (small, multi30k, large, unusual):
        if rows.__name__ in names or not names:
            with tempfile.TemporaryDirectory() as folder:
                print_table(
                    (rows.__name__, "seconds", "peer", "seconds", "speed-up"), _formatted(rows(Path(folder)))
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
