"""Further formats, columns, cleaning, scoring and running text, through each interface, on one corpus."""

import html
import json
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.sax.saxutils import escape

import pandas as pd
import polib
from lxml import etree

import lingo_dm
from benchmarks import recipe
from benchmarks.common import seconds
from benchmarks.interfaces import LANGUAGES, Row, command, first_batch, recipe_first_batch
from lingo_dm import Corpus, NMTDataModule, load_data, save_data

_MOST_ROWS = 30_000  # of the formats that hold one translation job
_PARAGRAPH = 5  # sentences
_NORMALIZE = ["nfkc", "html_entities"]


def _by_lxml(path: Path, unit: str, *sides: str) -> list[list[str]]:
    rows = []
    for _, element in etree.iterparse(path, tag=unit):
        rows.append(["".join(side.itertext()) for side in element.iter(*sides)])
        element.clear()
    return rows


def formats(prefix: str, folder: Path) -> Iterator[Row]:
    frame = load_data(f"{prefix}.{{lang}}", *LANGUAGES)
    few = frame[:_MOST_ROWS]
    for suffix, rows in {"csv": frame, "parquet": frame, "xlsx": few, "tmx": few}.items():
        save_data(rows, folder / f"pairs.{suffix}", *LANGUAGES)
    pairs = list(zip(few.src, few.tgt, strict=True))
    units = "".join(
        f"<trans-unit><source>{escape(src)}</source><target>{escape(tgt)}</target></trans-unit>\n"
        for src, tgt in pairs
    )
    languages = 'source-language="en" target-language="de"'
    (folder / "pairs.xlf").write_text(
        f"<xliff><file {languages}><body>{units}</body></file></xliff>", "utf-8"
    )
    entries = (f'msgid "{polib.escape(src)}"\nmsgstr "{polib.escape(tgt)}"\n\n' for src, tgt in pairs)
    (folder / "pairs.po").write_text("".join(entries), "utf-8")
    peers = {
        ("CSV", "csv", "pandas"): pd.read_csv,
        ("Parquet", "parquet", "pandas"): pd.read_parquet,
        ("xlsx", "xlsx", "pandas, calamine"): partial(pd.read_excel, engine="calamine"),
        ("TMX", "tmx", "an lxml loop"): lambda path: _by_lxml(path, "tu", "seg"),
        ("XLIFF", "xlf", "an lxml loop"): lambda path: _by_lxml(path, "trans-unit", "source", "target"),
        ("PO", "po", "polib"): lambda path: polib.pofile(str(path)),
    }
    for (name, suffix, peer), read in peers.items():
        path = folder / f"pairs.{suffix}"
        ours = seconds(partial(load_data, path, *LANGUAGES), 2)
        yield f"`load_data`, {name}", ours, peer, seconds(partial(read, path), 2)
    yield "`lingo-dm convert`, TMX", command("convert", "pairs.tmx", "from_tmx.tsv", cwd=folder), "", None


def columns(prefix: str, folder: Path) -> Iterator[Row]:
    frame, path = load_data(f"{prefix}.{{lang}}", *LANGUAGES), folder / "scored.tsv"
    frame.assign(score=frame.index % 10 / 10, domain="news").to_csv(path, sep="\t", index=False)
    chosen = {"columns": ["score", "domain"], "where": [("score", ">", 0)]}
    yield (
        "`load_data`, `columns` and `where`",
        seconds(lambda: load_data(path, **chosen), 2),
        "pandas",
        seconds(lambda: pd.read_table(path).query("score > 0"), 2),
    )
    ours = first_batch(Corpus(path, **chosen))
    yield "first batch, `columns` and `where`", ours, "recipe", recipe_first_batch(prefix, folder)


def cleaning(prefix: str, folder: Path) -> Iterator[Row]:
    location = f"{prefix}.{{lang}}"

    def by_hand() -> None:
        for language in LANGUAGES:
            lines = recipe.read_lines(f"{prefix}.{language}")
            text = "".join(html.unescape(unicodedata.normalize("NFKC", line)) + "\n" for line in lines)
            (folder / f"normalized.{language}").write_text(text, "utf-8")

    theirs = seconds(by_hand) + recipe_first_batch(str(folder / "normalized"), folder)
    yield (
        "first batch, `normalize`",
        first_batch(location, normalize=_NORMALIZE),
        "a loop, then the recipe",
        theirs,
    )
    ours = first_batch(location, vocab={"kind": "unigram"})
    yield "first batch, unigram", ours, "recipe", recipe_first_batch(prefix, folder, "unigram")
    frame, scoring = load_data(location, *LANGUAGES), {"drop_non_translations": True}
    yield "`score_pairs`", seconds(lambda: lingo_dm.score_pairs(frame)), "", None
    yield "first batch, `drop_non_translations`", first_batch(location, cleaning=scoring), "", None
    data = {"train": location, "src_lang": "en", "tgt_lang": "de", "cache_dir": "with_both"}
    data |= {"normalize": _NORMALIZE, "cleaning": scoring}
    yield (
        "`lingo-dm prepare`, with both",
        command("prepare", f"--data={json.dumps(data)}", cwd=folder),
        "",
        None,
    )
    dm = NMTDataModule(location, *LANGUAGES, cache_dir=folder)
    yield "`report.to_html`", seconds(dm.report.to_html), "", None
    yield "`export`, a folder", seconds(lambda: dm.export(folder / "exported")), "", None


def running_text(prefix: str, folder: Path) -> Iterator[Row]:
    frame, path = load_data(f"{prefix}.{{lang}}", *LANGUAGES)[:_MOST_ROWS], folder / "paragraphs.tsv"
    save_data(frame.groupby(frame.index // _PARAGRAPH).agg(" ".join), path)
    yield "first batch, `split_sentences`", first_batch(Corpus(path, split_sentences=True)), "", None
    languages = "--src_lang=en", "--tgt_lang=de"
    yield "`lingo-dm align --split`", command("align", path, "--split", *languages, cwd=folder), "", None
