import csv
import io
import random

import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from lingo_dm import Corpus, LingoError, LingoWarning, load_data

DOG = [("dog", "Hund")]
reusing_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize(
    "header",
    [
        "en\tde",
        "EN-us\tde_DE",
        "English\tGerman",
        "English\tDeutsch",
        "eng_Latn\tdeu_Latn",
        "text_en\ttext_de",
        " Source text \tTarget text",
        "Source (en)\tTarget (de)",
        '"src"\t"tgt"',
        "English (US)\tGerman (Germany)",
    ],
)
def test_headers(header, write, pairs):
    assert pairs(write("a.tsv", f"{header}\ndog\tHund\n"), "en", "de") == DOG


@pytest.mark.parametrize("header", ["en\tfr", "English\tFrench", "English\t中文", "spa\tfra", "pt-BR\tja"])
def test_a_header_of_other_languages_is_no_pair(header, write, pairs):
    write("a.tsv", f"{header}\ndog\tchien\n")
    with pytest.raises(LingoError, match="src_col"):
        load_data("a.tsv", "en", "de")
    assert pairs("a.tsv", src_col=1, tgt_col=0) == [("chien", "dog")]
    assert len(pairs("a.tsv", header=False)) == 2


@pytest.mark.parametrize(
    "first", ["no\tno", "cat\tchat", "Hi\tHallo", "English\tEnglisch", "source\tQuelle", "run\tlauf"]
)
def test_a_first_pair_is_no_header(first, write, pairs):
    assert pairs(write("a.tsv", f"{first}\ndog\tHund\n"), "en", "de") == [tuple(first.split("\t")), *DOG]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "sep=;\r\nsrc;tgt\r\ndog;Hund\r\n"),
        ("a.csv", "src|tgt\ndog|Hund"),
        ("a.csv", "src\ttgt\ndog\tHund\n"),
        ("a.csv", "dog;Hund\n"),
        ("a.csv", "src,tgt\rdog,Hund\r"),
        ("a.csv", ",src,tgt,,\n0,dog,Hund,,\n,,,,\n"),
        ("a.csv", '"src", "tgt"\n"dog", "Hund"\n'),
        ("a.csv", "Phrases, spring\n\nsrc,tgt\ndog,Hund\n  \n"),
        ("a.csv", "source,en,de\nweb,dog,Hund\n"),
        ("a.txt", "\ufeffdog\tHund\t\r\n"),
        ("A.TSV", "# exported\nsrc\ttgt\ndog\tHund\t\n"),
    ],
)
def test_ordinary_files(name, text, write, pairs):
    assert pairs(write(name, text), "en", "de") == DOG


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "Yes, please\nNo, thanks\n", "{lang}"),
        ("a.csv", "a;b,c\n", "delimiter"),
        ("a.csv", "dog,Hund\nsrc,tgt\ncat,Katze\n", "line 2 looks like a header"),
        ("a.csv", "src,tgt,note\ndog,Hund,\nYes, please,Ja,\n", "line 3"),
        ("a.csv", 'src,tgt\n"two\nlines",x\n"never closed,y\ndog,Hund\n', "line 4"),
        ("a.csv", 'src,tgt\n"Stop," she said,x\n', "quoting=False"),
        ("a.tsv", "dog\ncat\tKatze\nrat\tRatte\n", "line 1"),
        ("a.tsv", "en-US\ten-GB\tde\na\tb\tc\n", "src_col"),
        ("a.tsv", 'src\ttgt\na\t"b\nc\td"\n', "quoting=True"),
        ("a.dat", "dog\tHund\n", "format"),
    ],
)
def test_what_cannot_be_read_names_the_cause(name, text, message, write):
    with pytest.raises(LingoError, match=message):
        load_data(write(name, text), "en", "de")


def test_a_header_of_unknown_words(write, pairs):
    write("a.tsv", "Frage\tAntwort\ndog\tHund\n")
    assert pairs("a.tsv", header=True) == pairs("a.tsv", src_col="frage") == DOG
    assert "no header" in next(Corpus("a.tsv").chunks()).note


def test_quoting_chooses_between_two_readings(write, pairs):
    write("a.tsv", 'src\ttgt\na\t"b\nc\td"\n')
    assert pairs("a.tsv", quoting=True) == [("a", "b\nc\td")]
    assert pairs("a.tsv", quoting=False) == [("a", '"b'), ("c", 'd"')]


def test_quotes_that_no_writer_would_add_are_text(write, pairs):
    assert pairs(write("a.tsv", 'Go\tGeh\n"Why?"\t"Warum?"\n'))[1] == ('"Why?"', '"Warum?"')
    assert pairs(write("excel.tsv", 'Go\tGeh\n"Yes, please"\tJa\n'))[1] == ("Yes, please", "Ja")


def test_skipped_rows_are_reported_and_the_rest_keep_their_lines(write):
    write("a.csv", 'Title\nsrc,tgt,doc\n"a\nb",c,1\nshort\n"open,x,1\ndog,Hund,2\n')
    chunks = list(Corpus("a.csv", doc_col="doc", on_malformed="skip").chunks())
    assert [line for chunk in chunks for line in chunk.line] == [3, 7]
    assert [doc for chunk in chunks for doc in chunk.doc.to_pylist()] == ["1", "2"]
    assert "Title" in chunks[-1].note
    with pytest.warns(LingoWarning, match="2 malformed"):
        skipped = load_data("a.csv", on_malformed="skip").attrs["skipped"]
    assert [(row["line"], row["src"]) for row in skipped] == [(5, "short"), (6, '"open,x,1')]


TEXT = st.text(
    st.sampled_from('ab ,;"\n\r\täß') | st.characters(codec="utf-8", min_codepoint=32), max_size=80
)


@pytest.mark.filterwarnings("ignore:.*holds no pairs")
@reusing_folder
@given(
    st.lists(st.tuples(TEXT, TEXT).filter(any)),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes(write, pairs, rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("src", "tgt"), *rows])
    try:
        assert pairs(write("a.csv", text.getvalue())) == rows
    except LingoError as error:
        assert delimiter == "\t" and "quoting=True" in str(error)


PASTED = st.text(st.sampled_from('abc ,"'), min_size=1, max_size=50)


@reusing_folder
@given(st.lists(st.tuples(PASTED, PASTED), min_size=1))
def test_pasted_text(write, pairs, rows):
    assume(not any('""' in src + tgt for src, tgt in rows))
    rows = [*rows, ('5" nail', "Nagel")]
    assert pairs(write("a.tsv", "".join(f"{src}\t{tgt}\n" for src, tgt in rows))) == rows


def test_rows_that_straddle_blocks(write):
    rng = random.Random(0)
    texts = ["größe\n" * rng.randrange(1, 400) + '"' for _ in range(8000)]
    frame = pd.DataFrame({"src": texts, "tgt": texts[::-1]})
    frame.to_csv(write("a.tsv", ""), sep="\t", index=False)
    assert load_data("a.tsv").equals(frame)
    *_, last = Corpus("a.tsv").chunks()
    assert last.line[-1] == 2 + sum(
        src.count("\n") + tgt.count("\n") + 1 for src, tgt in frame.to_numpy()[:-1]
    )


def test_a_quote_late_in_a_large_file(write, pairs):
    plain = ("x" * 500 + "\ty\n") * 20_000
    assert pairs(write("a.tsv", plain + '"a ""b"""\tc\n'))[-1] == ('a "b"', "c")
    assert pairs(write("b.tsv", '"a"\tb\n' + plain + '"c\td\n'))[0] == ('"a"', "b")


def test_pasted_ntrex(public_data, write, pairs):
    sides = [
        (public_data / f"ntrex/{name}.txt").read_bytes().decode().split("\n")[:-1] for name in ("eng", "deu")
    ]
    write("a.tsv", "".join(f"{src}\t{tgt}\n" for src, tgt in zip(*sides, strict=True)))
    assert pairs("a.tsv") == [(src.rstrip("\r"), tgt.rstrip("\r")) for src, tgt in zip(*sides, strict=True)]
