"""Delimited files that are not one table of pairs, though they look like one."""

import pandas as pd
import pytest

from lingo_dm import LingoError, load_data, save_data

PAIRS = [(f"The dog {n} runs.", f"Der Hund {n} läuft.") for n in range(40)]


def rows(template="{src}\t{tgt}", pairs=PAIRS):
    return "".join(template.format(n=n, src=src, tgt=tgt) + "\n" for n, (src, tgt) in enumerate(pairs))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("en\tde\n", "en\tde\r\n"),
        ("English\tDeutsch\n", "English\tDeutsch\n"),
        ("src\ttgt\n", "English\tGerman\n"),
        ("en\tde\n", "\ufeffsource\ttarget\n"),
        ('"en"\t"de"\n', '"en"\t"de"\n'),
        ("", "eng\tdeu\n"),
    ],
)
def test_a_second_header_that_agrees_is_passed_over(first, second, write, pairs, note):
    write("a.tsv", first + rows() + second + rows())
    assert pairs("a.tsv", "en", "de") == PAIRS * 2
    assert "1 header(s) of joined files" in note("a.tsv", "en", "de")


@pytest.mark.parametrize(
    "second", ["de\ten", "\ufeffde\ten", "Deutsch\tEnglish", "tgt\tsrc", "en\tfr", "id\tde\ten"]
)
@pytest.mark.parametrize("count", [2, 40])
def test_a_second_header_that_differs_is_refused(second, count, write):
    write("a.tsv", "en\tde\n" + rows(pairs=PAIRS[:count]) + second + "\n" + rows("{tgt}\t{src}"))
    with pytest.raises(LingoError, match=f"line {count + 2}: .* header of a second file"):
        load_data("a.tsv", "en", "de", on_malformed="skip")


def test_a_second_header_that_moves_a_carried_column_is_refused(write):
    write("a.csv", "en,de,a,b\n" + rows("{src},{tgt},1,2") + "en,de,b,a\n" + rows("{src},{tgt},2,1"))
    with pytest.raises(LingoError, match="line 42"):
        load_data("a.csv", "en", "de", columns=["a"])


def test_a_glossary_keeps_entries_that_look_like_names(write, pairs):
    entries = [("perro", "dog"), ("es", "is"), ("en", "in"), ("fuente", "source"), ("Español", "English")]
    assert pairs(write("a.tsv", "es\ten\n" + rows(pairs=entries)), "es", "en") == entries


@pytest.mark.parametrize("name", ["a.tsv", "a.csv"])
@pytest.mark.parametrize("pair", [("src", "tgt"), ("target", "source"), ("de", "en")])
def test_a_pair_that_looks_like_a_header_is_written_and_read_back(name, pair, tmp_path, pairs):
    save_data(pd.DataFrame([*PAIRS, pair], columns=["src", "tgt"]), tmp_path / name)
    assert pairs(tmp_path / name, "en", "de") == [*PAIRS, pair]


@pytest.mark.parametrize("label", ["de-en", "DE-EN", "de2en", "deu_Latn-eng_Latn"])
def test_a_column_of_directions_sets_and_checks_the_direction(label, write, pairs):
    write("a.tsv", text := rows(label + "\t{tgt}\t{src}"))
    assert pairs("a.tsv", "en", "de") == PAIRS
    assert pairs("a.tsv", "de", "en") == pairs("a.tsv") == [pair[::-1] for pair in PAIRS]
    with pytest.raises(LingoError, match="line 1: this row is"):
        load_data("a.tsv", "fr", "en")
    with pytest.raises(LingoError, match="line 41: this row is"):
        load_data(write("b.tsv", text + rows("en-de\t{src}\t{tgt}")), "en", "de")


@pytest.mark.parametrize("label", ["de-DE", "pt-BR", "pt-br", "it-news"])
def test_a_locale_is_no_direction(label, write, pairs):
    assert pairs(write("a.tsv", rows(label + "\t{src}\t{tgt}")), "en", "de") == PAIRS


@pytest.mark.parametrize("template", ["{n}\t{src}", "doc_{n}\t{src}", "{src}\t0.{n}", "{n}\teng\t{src}"])
def test_one_text_beside_its_ids_is_refused(template, write):
    with pytest.raises(LingoError, match="line 1: only one column holds text"):
        load_data(write("a.tsv", rows(template)), "en", "de")
    assert len(load_data("a.tsv", src_col=0, tgt_col=1)) == 40


def test_numerals_and_their_words_are_pairs(write, pairs):
    assert pairs(write("a.tsv", "1\tone\n21\ttwenty one\n")) == [("1", "one"), ("21", "twenty one")]
