"""JSON, typed tables and workbooks."""

import datetime
import json

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from lingo_dm import Corpus, LingoError, LingoWarning, load_data

PETS = [("dog", "Hund"), ("cat", "Katze")]
RECORDS = [{"id": n, "translation": {"de": tgt, "en": src}} for n, (src, tgt) in enumerate(PETS)]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps({"data": RECORDS}, indent=2),
        "\n".join(map(json.dumps, RECORDS)),
        "\ufeff" + "\r\n\r\n".join(json.dumps(record, indent=1) for record in RECORDS),
        json.dumps(PETS),
        "\n".join(map(json.dumps, PETS)),
    ],
)
def test_shapes_of_json(text, write, pairs):
    assert pairs(write("a.json", text), "en", "de") == PETS


def test_an_array_named_as_lines(write, pairs):
    assert pairs(write("a.jsonl", json.dumps(RECORDS, indent=1)), "en", "de") == PETS


def test_values_stay_as_written(write, pairs):
    lines = ['{"src": 1.10, "tgt": true}', '{"src": null, "tgt": NaN}', '{"src": "2024-01-01"}']
    assert pairs(write("a.jsonl", "\n".join(lines))) == [("1.10", "true"), ("", ""), ("2024-01-01", "")]


def test_nested_fields_and_documents(write, pairs):
    write("a.jsonl", "\n".join(map(json.dumps, RECORDS)))
    assert pairs("a.jsonl", src_col="de", tgt_col="translation.en", doc_col="id")[1] == ("Katze", "cat", "1")
    write("b.jsonl", '{"src": "dog", "text.de": "Hund"}')
    assert pairs("b.jsonl", tgt_col="text.de") == PETS[:1]


@pytest.mark.parametrize(
    "line",
    [
        '{"src": "a", "tgt": "b"',
        '{"src": "a", "tgt": "b"} {"src": "c", "tgt": "d"}',
        '{"src": "a", "tgt": ["b", "c"]}',
        '{"src": "a", "tgt": {"text": "b"}}',
        '{"src": "a", "src": "b", "tgt": "c"}',
        '{"src": "\\udc00", "tgt": "b"}',
        '{"other": "a"}',
        "null",
        pytest.param('{"src": ' + "[" * 300_000 + "]" * 300_000 + "}", id="deep"),
    ],
)
def test_a_malformed_line(line, write, pairs):
    write("a.jsonl", f'{{"src": "dog", "tgt": "Hund"}}\n\n{line}\n{{"src": "cat", "tgt": "Katze"}}\n')
    with pytest.raises(LingoError, match=r"a\.jsonl, line 3"):
        load_data("a.jsonl")
    with pytest.warns(LingoWarning, match="line 3"):
        assert pairs("a.jsonl", on_malformed="skip") == PETS


def test_a_long_array_streams_and_must_be_whole(write):
    text = json.dumps([{"src": "ä" * 300, "tgt": n} for n in range(20_000)], indent=1, ensure_ascii=False)
    *_, last = Corpus(write("a.json", text)).chunks()
    assert (last.tgt[-1].as_py(), last.line[-1]) == ("19999", 2 + 4 * 19_999)
    with pytest.raises(LingoError, match="line 80002"):
        load_data(write("a.json", text[:-1]))


def test_typed_tables(write, pairs):
    table = pa.Table.from_pylist(RECORDS)
    pq.write_table(table, "a.parquet")
    pyarrow.feather.write_feather(table, "a.feather")
    with pa.ipc.new_stream("a.arrow", table.schema) as writer:
        writer.write_table(table)
    for data in ("a.parquet", "a.feather", "a.arrow", table, table.to_pandas()):
        assert pairs(data, "en", "de") == PETS
    with pytest.raises(LingoError, match=r"translation\.de.*src_col"):
        load_data("a.parquet")
    with pytest.raises(LingoError, match=r"b\.parquet cannot be read"):
        load_data(write("b.parquet", "src,tgt\n"))


def test_frames_of_any_type(pairs):
    frame = pd.DataFrame({"src": ["a", None, 12], "tgt": pd.Categorical(["b", "c", None])}, index=[5, 3, 3])
    assert pairs(frame) == [("a", "b"), ("", "c"), ("12", "")]
    assert pairs(pd.DataFrame({"src": [1, 2], "tgt": [0.5, float("nan")]})) == [("1", "0.5"), ("2", "")]
    assert pairs(pd.DataFrame(PETS)) == PETS
    for bad in ([["a", "b"]], [b"\xff"], ["\udc00"]):
        with pytest.raises(LingoError):
            load_data(pd.DataFrame({"src": ["a"], "tgt": pd.Series(bad, dtype=object)}))


def test_hugging_face_datasets(pairs):
    datasets = pytest.importorskip("datasets")
    dataset = datasets.Dataset.from_list(RECORDS).select([1, 0])
    assert pairs(dataset, "en", "de") == pairs(dataset.to_iterable_dataset(), "en", "de") == PETS[::-1]
    with pytest.raises(LingoError, match="one split"):
        load_data(datasets.DatasetDict(train=dataset))


@pytest.fixture
def workbook(write):
    pytest.importorskip("python_calamine")
    xlsxwriter = pytest.importorskip("xlsxwriter")

    def workbook(**sheets):
        with xlsxwriter.Workbook("a.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for at, cells in rows.items():
                    sheet.write_row(at, cells)
        return "a.xlsx"

    return workbook


def test_a_workbook_with_a_cover_and_a_title(workbook, pairs):
    rows = {
        "B2": ["Phrases"],
        "B4": ["Target", "Source"],
        "B5": [12, "007"],
        "B7": [datetime.date(2024, 1, 2), True],
    }
    path = workbook(Cover={"A1": ["Read me"]}, Pairs=rows)
    assert pairs(path) == [("007", "12"), ("TRUE", "2024-01-02")]
    (chunk,) = Corpus(path).chunks()
    assert chunk.line.tolist() == [5, 7] and "Cover" in chunk.note


def test_sheets_that_cannot_be_told_apart(workbook, pairs):
    path = workbook(One={"A1": PETS[0]}, Two={"A1": PETS[1]})
    with pytest.raises(LingoError, match="sheet"):
        load_data(path)
    assert pairs(path, sheet="Two") == PETS[1:]


def test_a_far_cell_is_refused(workbook):
    with pytest.raises(LingoError, match="limit"):
        load_data(workbook(One={"A1": PETS[0], "XFD1048576": ["x"]}))
