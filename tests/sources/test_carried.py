"""Further columns, and their types."""

import json
import math

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lingo_dm import Corpus, LingoError, LingoWarning, load_data, save_data
from lingo_dm.cli import main
from lingo_dm.formats.registry import is_writable

FRAME = pd.DataFrame(
    {
        "src": ["dog", "cat", "rat"],
        "tgt": ["Hund", "Katze", "Ratte"],
        "score": [0.5, None, 1.0],
        "votes": [3, -1, 0],
        "key": ["007", "12", "13"],
        "is gold": [True, False, True],
        "a, note": ['"x",\ty', None, "=1+1"],
    }
)
NAMES = list(FRAME.columns[2:])


@pytest.mark.filterwarnings("ignore:.*as formulas")
@pytest.mark.parametrize("suffix", ["tsv", "csv", "jsonl", "json", "parquet", "arrow", "xlsx", "tmx"])
def test_columns_are_written_and_read_with_their_types(suffix, write):
    if suffix == "xlsx":
        pytest.importorskip("python_calamine"), pytest.importorskip("xlsxwriter")
    save_data(FRAME, path := f"a.{suffix}", columns=NAMES)
    pd.testing.assert_frame_equal(load_data(path, columns=NAMES), FRAME)
    assert list(load_data(path, columns=["VOTES"], doc_col="key").iloc[0]) == ["dog", "Hund", "007", 3]
    assert all(chunk.columns is None for chunk in Corpus(path).chunks())
    with pytest.raises(LingoError, match=r"no column 'scores'.*score'"):
        load_data(path, columns=["scores"])
    assert is_writable(path + ".gz")


def test_what_is_not_writable():
    assert not any(map(is_writable, ["out", "out/", "a.po", "a.xliff", "v1.2"]))


def test_frames_tables_and_records_in_memory():
    records = FRAME.to_dict("records")

    categories = FRAME.astype({"key": "category"})
    mixed = FRAME.assign(unused=[1, "a", None])
    for data in (FRAME, categories, mixed, pa.Table.from_pandas(FRAME), records):
        pd.testing.assert_frame_equal(load_data(data, columns=NAMES), FRAME)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1", "-2", " 3 "], [1, -2, 3]),
        (["1", ".5", "1e-3", "+2.0"], [1.0, 0.5, 0.001, 2.0]),
        (["1", "NA", ""], [1, None, None]),
        (["NA", "EU", ""], ["NA", "EU", None]),
        (["1", "02"], ["1", "02"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["12345678901234567", "0.5"], ["12345678901234567", "0.5"]),
        (["0x1f", "1_000"], ["0x1f", "1_000"]),
        (["0,5", "1"], [0.5, 1.0]),
        (["1,234", "5"], ["1,234", "5"]),
        (["TRUE", "false"], [True, False]),
        (["", ""], [None, None]),
    ],
)
def test_which_texts_are_numbers(texts, expected, write):
    (chunk,) = Corpus(
        write("a.csv", "src;tgt;x\n" + "".join(f"a;b;{t}\n" for t in texts)), columns=["x"]
    ).chunks()
    assert list(map(repr, chunk.columns["x"].to_pylist())) == list(map(repr, expected))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("1", "0.5", [1.0, 0.5]),
        ("12", "007", ["12", "007"]),
        ("1", "NA", [1, None]),
        ("", "a", [None, "a"]),
        ("true", "2", ["true", "2"]),
    ],
)
def test_files_that_disagree_on_a_type(first, second, expected, write):
    write("1.csv", f"src,tgt,x\na,b,{first}\n"), write("2.csv", f"x,src,tgt\n{second},c,d\n")
    save_data("*.csv", "a.parquet", columns=["x"])
    assert pq.read_table("a.parquet").to_pydict() == {"src": ["a", "c"], "tgt": ["b", "d"], "x": expected}
    assert load_data("*.csv", columns=["x"]).equals(load_data("a.parquet", columns=["x"]))


def test_json_fields_that_come_late_are_nested_or_change_type(write):
    records = [{"src": "a", "tgt": "b", "meta": {"n": 1, "tags": ["x"]}} for _ in range(150)]
    records.append({"src": "c", "tgt": "d", "meta": {"n": 2.5}, "late": "2024-01-01"})
    write("a.jsonl", "\n".join(map(json.dumps, records)))
    for names in (["meta.n", "tags", "late"], ["meta.n", "tags"]):
        (chunk,) = Corpus("a.jsonl", columns=names).chunks()
        assert list(chunk.columns.to_pylist()[0].values()) == [1.0, ["x"], None][: len(names)]
        assert list(chunk.columns.to_pylist()[-1].values()) == [2.5, None, "2024-01-01"][: len(names)]


def test_columns_follow_their_rows_past_malformed_and_multiline_rows(write):
    write("a.csv", 'n,src,tgt\n1,a,b\n2,"c\n9,x,y\nd",e\nbad\n\n3,"f",g\n4,h,i\n')
    with pytest.warns(LingoWarning, match="line 6"):
        frame = load_data("a.csv", columns=["n"], on_malformed="skip")
    assert list(zip(frame.src, frame.n, strict=True)) == [("a", 1), ("c\n9,x,y\nd", 2), ("f", 3), ("h", 4)]


def test_a_file_without_a_header_has_numbered_columns(write):
    write("a.tsv", "1.05\ta dog\tein Hund\n1.01\ta cat\teine Katze\n")
    assert load_data("a.tsv", columns=["0"], where=[("0", ">", 1.02)]).values.tolist() == [
        ["a dog", "ein Hund", 1.05]
    ]
    with pytest.raises(LingoError, match=r"no column 'score'.*'0', '1', '2'"):
        load_data("a.tsv", columns=["score"])


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.tmx",
            '<tmx><body><tu tuid="7"><prop type="score-bicleaner">0.5</prop><tuv xml:lang="en"><prop type="url">e</prop>'
            '<seg>a</seg></tuv><tuv xml:lang="de" changeid="ann"><prop type="url">d</prop><seg>b</seg></tuv></tu></body></tmx>',
            {"tuid": 7, "score-bicleaner": 0.5, "src.url": "e", "tgt.url": "d", "changeid": "ann"},
        ),
        (
            "a.xlf",
            '<xliff><file original="x.html"><group id="g"><trans-unit id="07" maxwidth="9"><source>a</source>'
            '<target state="final">b</target><note>n</note></trans-unit></group></file></xliff>',
            {"original": "x.html", "id": "07", "maxwidth": 9, "state": "final", "note": "n"},
        ),
        (
            "a.po",
            '#. why\n#: a.c:3\n#, c-format\nmsgctxt "menu"\nmsgid "a"\nmsgstr "b"\n',
            {"msgctxt": "menu", "comment": "why", "references": "a.c:3", "flags": "c-format"},
        ),
        (
            "a.xml",
            '<dataset><doc id="d" domain="news"><src lang="en"><seg id="3">a</seg></src>'
            '<ref lang="de" translator="A"><seg id="3">b</seg></ref></doc></dataset>',
            {"doc": "d", "id": 3, "domain": "news", "translator": "A"},
        ),
        (
            "a.{lang}",
            '<srcset>\n<doc docid="d" origlang="cs">\n<seg id="3">a</seg>\n',
            {"origlang": "cs", "id": 3},
        ),
    ],
)
def test_attributes(name, text, expected, write):
    write(name.replace("{lang}", "en"), text), write(name.replace("{lang}", "de"), text)
    assert load_data(name, "en", "de", columns=list(expected)).iloc[0, 2:].to_dict() == expected
    with pytest.raises(LingoError, match=f"no column 'other'.*{next(iter(expected))}"):
        load_data(name, "en", "de", columns=["other"])


def test_where_leaves_rows_out_of_the_frame_and_the_file(write):
    assert save_data(FRAME, "a.tsv", where=[("votes", ">=", 0)]).pairs == 2
    assert load_data("a.tsv").equals(load_data(FRAME, where=[("votes", ">=", 0)]))
    with pytest.warns(LingoWarning, match="no pairs"):
        assert list(load_data(FRAME, columns=["key"], where=[("votes", ">", 9)])) == ["src", "tgt", "key"]


def test_columns_that_cannot_be_had(write):
    write("a.src", "a\n"), write("a.tgt", "b\n")
    with pytest.raises(LingoError, match="plain text, which has no column 'score'"):
        load_data("a.{lang}", columns=["score"])
    with pytest.raises(LingoError, match="columns has 'src'"):
        load_data(FRAME, columns=["src"])
    with pytest.warns(LingoWarning, match="leave out score"):
        save_data(FRAME, "b.{lang}", columns=["score"])


def test_convert_carries_columns(write):
    write("a.csv", "src,tgt,x,y,z\na,b,1,c,2\n")
    assert main(["convert", "a.csv", "a.parquet", "--columns", "y,x"]) == 0
    assert pq.read_table("a.parquet").to_pylist() == [{"src": "a", "tgt": "b", "y": "c", "x": 1}]


@pytest.mark.parametrize("name", ["a.tsv", "a.jsonl"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    st.lists(st.floats().filter(math.isfinite), min_size=1)
    | st.lists(st.integers(-(10**17), 10**17), min_size=1)
)
def test_numbers_come_back_exactly(name, write, numbers):
    frame = pd.DataFrame({"src": "a", "tgt": "b", "x": numbers})
    save_data(frame, name, columns=["x"])
    assert load_data(name, columns=["x"]).equals(frame)


def test_a_spreadsheets_decimal_comma_in_a_tsv(write):
    path = write("a.tsv", "src\ttgt\tscore\na\tb\t0,9\nc\td\t1\n")

    assert list(load_data(path, columns=["score"]).score) == [0.9, 1.0]


def test_a_comma_in_a_csv_is_no_decimal_mark(write):
    frame = load_data(write("a.csv", 'src,tgt,links\na dog,ein Hund,"0,1"\n'), columns=["links"])
    assert list(frame.links) == ["0,1"]
