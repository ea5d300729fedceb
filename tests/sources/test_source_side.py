"""The text that `predict` takes from a file."""

import json

import pandas as pd
import pytest

from lingo_dm import LingoError, save_data
from lingo_dm.formats.registry import source_chunks

TEXTS = ["Yes, please", "A dog"]


def sources(location, *languages):
    return [
        text
        for chunk in source_chunks(location, *languages or ("en", "de"))
        for text in chunk.src.to_pylist()
    ]


@pytest.mark.parametrize(
    "suffix", ["tsv", "csv", "jsonl", "json", "parquet", "arrow", "tmx", "xlsx", "tsv.gz"]
)
@pytest.mark.parametrize("targets", [["Ja, bitte", "Ein Hund"], ["", ""]])
def test_every_table_format(suffix, targets, write):
    if suffix == "xlsx":
        pytest.importorskip("python_calamine"), pytest.importorskip("xlsxwriter")
    save_data(pd.DataFrame({"src": TEXTS, "tgt": targets}), f"a.{suffix}", "en", "de")
    assert sources(f"a.{suffix}") == TEXTS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'src\n"Yes, please"\nA dog\n'),
        ("a.csv", 'id,English\n1,"Yes, please"\n2,A dog\n'),
        ("a.csv", '"Yes, please"\nA dog\n'),
        ("a.tsv", "Yes, please\nA dog\n"),
        ("a.tsv", "text\nYes, please\nA dog\n"),
        ("a.tsv", "1\tYes, please\n2\tA dog\n"),
        ("a.tsv", "Yes, please\tJa\nA dog\tEin Hund\n"),
        ("a.tsv", "de\ten\nJa\tYes, please\n\tA dog\n"),
        ("a.tsv", "src\ttgt\nYes, please\nA dog\t\n"),
        ("a.jsonl", "\n".join(json.dumps({"id": 1, "translation": {"en": text}}) for text in TEXTS)),
        ("a.jsonl", "\n".join(json.dumps({"anything": text}) for text in TEXTS)),
        ("a.jsonl", "\n".join(json.dumps({"messages": [{"role": "user", "content": t}]}) for t in TEXTS)),
        ("a.json", json.dumps(TEXTS)),
        ("a.json", json.dumps({"src": TEXTS})),
        (
            "a.tmx",
            "<tmx><body>"
            + "".join(f'<tu><tuv lang="en"><seg>{t}</seg></tuv></tu>' for t in TEXTS)
            + "</body></tmx>",
        ),
        ("a.po", "".join(f'msgid "{text}"\nmsgstr ""\n\n' for text in TEXTS)),
        (
            "a.xlf",
            "<xliff><file>"
            + "".join(f"<trans-unit><source>{t}</source></trans-unit>" for t in TEXTS)
            + "</file></xliff>",
        ),
        ("a.sgm", '<srcset>\n<doc docid="a">\n<seg id="1">Yes, please</seg>\n<seg id="2">A dog</seg>\n'),
        ("a.xml", '<mteval>\n<doc docid="a">\n<seg id="1">Yes, please</seg>\n<seg id="2">A dog</seg>\n'),
        (
            "a.xml",
            '<dataset><doc id="a"><src lang="en"><seg id="1">Yes, please</seg><seg id="2">A dog</seg></src></doc></dataset>',
        ),
    ],
)
def test_tables_without_targets(name, text, write):
    assert sources(write(name, text)) == TEXTS


@pytest.mark.parametrize("name", ["a.txt", "a.en", "a", "a.dat"])
def test_text_is_a_sentence_a_line(name, write):
    (chunk,) = source_chunks(write(name, 'src\n\n{"a": 1}\tb\n'), "en", "de")
    assert chunk.src.to_pylist() == ["src", "", '{"a": 1}\tb']
    assert (chunk.src_file, chunk.line.tolist()) == (name, [1, 2, 3])


def test_blank_rows_of_a_single_column_keep_their_place(write):
    assert sources(write("a.tsv", "One\n\nTwo\n")) == ["One", "", "Two"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"title": "A dog", "body": "It barks."}', "'title', 'body' is the source"),
        ("a.jsonl", '{"de": "Ein Hund"}', "is the source"),
        ("a.csv", "src\nYes, please\nNo, thanks\n", "line 2"),
        ("a.srt", "1\n", "subtitles"),
    ],
)
def test_what_is_not_clearly_the_source(name, text, message, write):
    with pytest.raises(LingoError, match=message):
        sources(write(name, text))
