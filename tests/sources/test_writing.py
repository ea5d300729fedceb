import os
import re
import warnings
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from lingo_dm import DataSource, LingoError, LingoWarning, load_data, save_data
from lingo_dm.cli import main
from lingo_dm.files.atomic import atomic_write

AWKWARD = [
    '"',
    "\t",
    "\n",
    "\r",
    ",",
    ";",
    "|",
    " ",
    "\\",
    "\ufeff",
    "\0",
    "\u2028",
    "<",
    "&",
    "=",
    "src",
    "tgt",
    "en",
    "null",
]
TEXT = st.lists(
    st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), max_size=40), max_size=5
).map("".join)
ROWS = st.lists(st.tuples(TEXT, TEXT), max_size=8)
reusing_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
DOG = pd.DataFrame({"src": ["dog"], "tgt": ["Hund"]})


def frame_of(rows):
    return pd.DataFrame(rows, columns=["src", "tgt"])


@pytest.mark.filterwarnings("ignore:.*(holds no pairs|as formulas)")
@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.jsonl", "a.json", "a.parquet", "a.arrow"])
@reusing_folder
@given(rows=ROWS)
@example(rows=[("a", "b\nc\td")])
@example(rows=[("", ""), (" ", ""), ("src", "tgt"), ('"a"', "b\r")])
def test_exact_round_trip(name, rows, write, pairs):
    saved = save_data(frame_of(rows), name)
    assert (pairs(name), saved.pairs, saved.changed) == (rows, len(rows), 0)


@pytest.mark.parametrize(
    ("name", "unfit"),
    [("a.{lang}", r"\r?\n|\r\Z"), ("a.tmx", "[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")],
    ids=["text", "tmx"],
)
@pytest.mark.filterwarnings("ignore:.*holds no pairs")
@reusing_folder
@given(rows=ROWS)
@example(rows=[("\ufeffa", "b\r\r"), ("", "")])
def test_changes_are_counted(name, unfit, rows, write, pairs):
    with warnings.catch_warnings(record=True, action="always") as caught:
        saved = save_data(frame_of(rows), name, "en", "de")
    assert pairs(name, "en", "de") == [tuple(re.sub(unfit, " ", text) for text in row) for row in rows]
    assert saved.changed == sum(bool(re.search(unfit, text)) for row in rows for text in row)
    assert any(warning.category is LingoWarning for warning in caught) == bool(saved.changed)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
@pytest.mark.parametrize(
    "name", ["a.tsv", "a.csv", "a.jsonl", "a.json", "a.tmx", "a.{lang}", "a.parquet", "memory://a.tsv"]
)
def test_compression(name, suffix, write):
    save_data(DOG, f"{name}.{suffix}")
    assert load_data(f"{name}.{suffix}").equals(DOG)


def test_pandas_reads_what_is_written(write):
    frame = frame_of([('a "b"', "c\nd"), ("e,f", "ü\\")])
    for name in ("a.tsv", "a.csv", "a.jsonl"):
        save_data(frame, name)
    assert pd.read_csv("a.tsv", sep="\t").equals(frame) and pd.read_csv("a.csv").equals(frame)
    assert pd.read_json("a.jsonl", lines=True).equals(frame)


def test_a_workbook_keeps_text_as_text(write, pairs):
    pytest.importorskip("python_calamine"), pytest.importorskip("xlsxwriter")
    rows = [("=1+1", "007"), (" a\r\nb ", "_x0041_"), ("", "<r>1.10</r>")]
    save_data(frame_of(rows), "a.xlsx")
    assert pairs("a.xlsx") == rows
    with pytest.warns(LingoWarning, match="1 text.*formulas"):
        save_data(frame_of(rows), "a.csv")


def test_a_failure_leaves_what_was_there(write):
    class Failing(DataSource):
        def pairs(self):
            yield from [("a", "b")] * 70_000
            raise OSError("gone")

    names = [write(name, "old") for name in ("a.src", "a.tgt", "a.tsv")]
    for path in ("a.tsv", "a.{lang}", "new.parquet"):
        with pytest.raises(LingoError, match="gone"):
            save_data(Failing(), path)
    with pytest.raises(LingoError, match="1 MiB"):
        save_data(frame_of([("a" * (2 << 20), "b")]), "a.tsv")
    with pytest.raises(LingoError, match="free space"), atomic_write("a.tsv") as stream:
        stream.write(b"half")
        raise OSError(28, "No space left on device")
    assert sorted(os.listdir()) == names and {Path(name).read_text() for name in names} == {"old"}


def test_convert(write, pairs, capsys):
    write("a.en", "dog\n"), write("a.de", "Hund\n"), write("b.csv", "x,y,d\n1,2,3\nbad\n")
    assert main(["convert", "a.en", "a.de", "--src-lang", "en", "--tgt_lang=de", "out/a.tmx"]) == 0
    assert pairs("out/a.tmx", "de", "en") == [("Hund", "dog")]
    assert (
        main(
            [
                "convert",
                "b.csv",
                "b.jsonl",
                "--src_col=y",
                "--tgt_col=0",
                "--doc_col=d",
                "--on_malformed=skip",
            ]
        )
        == 0
    )
    assert pairs("b.jsonl", doc_col="doc") == [("2", "1", "3")]
    assert "b.csv, line 3" in capsys.readouterr().err


def test_convert_never_overwrites_an_input(write, capsys):
    (
        write("a.tsv", "dog\tHund\n"),
        write("b.tsv", "cat\tKatze\n"),
        write("a.src", "dog\n"),
        write("a.tgt", "Hund\n"),
    )
    os.symlink("a.tsv", "link.csv")
    for arguments in (["a.tsv", "./a.tsv"], ["*.tsv", "link.csv"], ["a.tgt", "a.src", "a.{lang}"]):
        assert main(["convert", *arguments]) == 2
        assert "is an input" in capsys.readouterr().err
    assert main(["convert", "a.tsv", "b.tsv", "c.csv"]) == 2  # an unquoted glob
    assert Path("a.tsv").read_text() == "dog\tHund\n"
