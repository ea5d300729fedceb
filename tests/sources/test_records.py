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
        json.dumps({"version": 1, "data": RECORDS, "tags": ["a"]}),
        json.dumps({"data": RECORDS, "version": {"major": 1}}, indent=1),
        json.dumps({"name": "pets", "data": {"de": ["Hund", "Katze"], "en": ["dog", "cat"], "tags": ["a"]}}),
        json.dumps({"key.a": {"de": "Hund", "en": "dog"}, "key.b": {"de": "Katze", "en": "cat"}}),
        json.dumps({"de": {"b": "Hund", "a": "Katze"}, "en": {"a": "cat", "b": "dog"}}),
        json.dumps([{"de": {"text": tgt, "id": 1}, "en": {"text": src, "id": 2}} for src, tgt in PETS]),
        json.dumps([{"scores": {"en": 1, "de": 2}, "src": src, "tgt": tgt} for src, tgt in PETS]),
        *(
            pd.DataFrame(PETS, columns=["en", "de"])[["de", "en"]].to_json(orient=orient, indent=indent)
            for orient in ("columns", "index", "split", "table", "records")
            for indent in (0, 2)
        ),
        pd.DataFrame(PETS).to_json(),
    ],
)
def test_shapes_of_json(text, write, pairs):
    assert pairs(write("a.json", text), "en", "de") == PETS


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"en": ["dog", "cat"], "de": ["Hund"]}, "2 under 'en', but 1 under 'de'"),
        ({"train": RECORDS, "test": RECORDS}, "several lists of records .train, test"),
        ({"name": "pets", "train": RECORDS, "test": RECORDS}, "several lists of records .train, test"),
        ({"fr": ["chien"], "it": ["cane"]}, "'fr', 'it'"),
    ],
)
def test_one_object_that_cannot_be_read(document, message, write):
    with pytest.raises(LingoError, match=message):
        load_data(write("a.json", json.dumps(document)), "en", "de")


@pytest.mark.parametrize("indent", [0, 1])
def test_one_object_far_larger_than_a_row(indent, write):
    frame = pd.DataFrame({"src": [f"{n} {'ä' * 100}" for n in range(12_000)], "tgt": "b"})
    assert load_data(write("a.json", frame.to_json(indent=indent))).equals(frame)


def chat(*turns, role="role", content="content"):
    return [{role: speaker, content: text} for speaker, text in turns]


@pytest.mark.parametrize(
    "record",
    [
        lambda s, t: {"messages": chat(("system", "Translate."), ("user", s), ("assistant", t))},
        lambda s, t: {"id": 1, "conversations": chat(("human", s), ("gpt", t), role="from", content="value")},
        lambda s, t: {"prompt": chat(("user", s)), "completion": chat(("assistant", t))},
        lambda s, t: {
            "messages": chat(*((r, [{"type": "text", "text": x}]) for r, x in (("user", s), ("model", t))))
        },
    ],
)
def test_chats(record, write, pairs):
    records = [record(*pair) for pair in PETS]
    write("a.jsonl", "\n".join(map(json.dumps, records))), write("a.json", json.dumps(records, indent=1))
    pq.write_table(pa.Table.from_pylist(records), "a.parquet")
    for data in ("a.jsonl", "a.json", "a.parquet", pd.DataFrame(records)):
        assert pairs(data, "en", "de") == PETS


def test_a_chat_of_several_turns_is_no_pair(write):
    turns = [("user", "dog"), ("assistant", "Hund")]
    write("a.jsonl", "\n".join(json.dumps({"messages": chat(*turns * n)}) for n in (1, 2)))
    with pytest.raises(LingoError, match=r"line 2: .*several turns"):
        load_data("a.jsonl")


def test_row_ids_are_not_indonesian(write, pairs):
    records = [{"id": str(n), "translation": {"en": src, "id": tgt}} for n, (src, tgt) in enumerate(PETS)]
    write("a.jsonl", "\n".join(map(json.dumps, records)))
    (
        write("a.csv", "id,en,indonesian\n1,dog,Hund\n2,cat,Katze\n"),
        write("b.csv", "id,en\nHund,dog\nKatze,cat\n"),
    )
    for data in ("a.jsonl", pa.Table.from_pylist(records), "a.csv", "b.csv"):
        assert pairs(data, "en", "id") == PETS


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


def test_categories_as_polars_hands_them_over(pairs):
    sides = [pa.array(side[::-1], pa.string_view()) for side in zip(*PETS, strict=True)]
    columns = [pa.DictionaryArray.from_arrays(pa.array([1, 0, None], pa.uint32()), side) for side in sides]
    assert pairs(pa.table(columns, names=["src", "tgt"])) == [*PETS, ("", "")]


def test_hugging_face_datasets(pairs):
    datasets = pytest.importorskip("datasets")
    dataset = datasets.Dataset.from_list(RECORDS).select([1, 0])
    assert pairs(dataset, "en", "de") == pairs(dataset.to_iterable_dataset(), "en", "de") == PETS[::-1]
    shouting = dataset.with_transform(
        lambda batch: {side: [row[side].upper() for row in batch["translation"]] for side in ("en", "de")}
    )
    assert pairs(shouting, "en", "de") == [("CAT", "KATZE"), ("DOG", "HUND")]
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


def test_rows_of_a_table_are_numbered_across_its_chunks(monkeypatch):
    monkeypatch.setattr("lingo_dm.formats.tables.CHUNK_ROWS", 2)
    chunks = Corpus(pa.table({"src": list("abcde"), "tgt": list("vwxyz")})).chunks()
    assert [line for chunk in chunks for line in chunk.line] == [1, 2, 3, 4, 5]
