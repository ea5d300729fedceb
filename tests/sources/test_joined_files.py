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
    "second",
    [
        "de\ten",
        "\ufeffde\ten",
        "Deutsch\tEnglish",
        "tgt\tsrc",
        "en\tfr",
        "id\tde\ten",
        "English\tFrench",
        "Zieltext\tAusgangstext",
        "output\tinput",
        "German words/sentences\tEnglish words/sentences",
    ],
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


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.xlsx"])
@pytest.mark.parametrize("pair", [("src", "tgt"), ("target", "source"), ("de", "en")])
def test_a_pair_that_looks_like_a_header_is_written_and_read_back(name, pair, tmp_path, pairs):
    save_data(pd.DataFrame([*PAIRS, pair], columns=["src", "tgt"]), tmp_path / name)
    assert pairs(tmp_path / name, "en", "de") == [*PAIRS, pair]


@pytest.mark.parametrize(
    "label",
    [
        "de-en",
        "DE-EN",
        "de2en",
        "deu_Latn-eng_Latn",
        "de => en",
        "de/en",
        "de_to_en",
        "German-English",
        "de-DE_en-US",
    ],
)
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


@pytest.mark.parametrize(
    "template",
    [
        "{n}\t{src}",
        "doc_{n}\t{src}",
        "{src}\t0.{n}",
        "{n}\teng\t{src}",
        "GEN 1{n}:99\t{src} It barks.",
        "{src} It barks.\t[9{n}]",
    ],
)
def test_one_text_beside_its_ids_is_refused(template, write):
    with pytest.raises(LingoError, match="line 1: only one column holds text"):
        load_data(write("a.tsv", rows(template)), "en", "de")
    assert len(load_data("a.tsv", src_col=0, tgt_col=1)) == 40


def test_numerals_and_their_words_are_pairs(write, pairs):
    assert pairs(write("a.tsv", "1\tone\n21\ttwenty one\n")) == [("1", "one"), ("21", "twenty one")]


@pytest.mark.parametrize("header", ["label\ttext", "Frage\tAntwort", "alpha\tbeta", "A\tB"])
@pytest.mark.parametrize("options", [{}, {"src_col": 0, "tgt_col": 1}])
def test_a_header_in_unknown_words_above_sentences_is_asked_about(header, options, write, pairs):
    with pytest.raises(LingoError, match=r"line 1: .* looks like a header.*header=True.*header=False"):
        load_data(write("a.tsv", header + "\n" + rows()), "en", "de", **options)
    assert pairs("a.tsv", "en", "de", header=True, **options) == PAIRS
    assert len(pairs("a.tsv", "en", "de", header=False, **options)) == 41


def test_a_header_in_one_script_above_two_is_asked_about(write, pairs):
    below = rows("{src}\tСобака {n} бежит.")
    with pytest.raises(LingoError, match="looks like a header"):
        load_data(write("a.tsv", "Pirmas\tAntras\n" + below), "en", "ru")
    for title in ("Introduction\tВведение", "Wi-Fi\tWiFi"):
        assert len(pairs(write("a.tsv", f"{title}\n{below}"), "en", "ru")) == 41


@pytest.mark.parametrize("first", [("Introduction", "Einleitung"), ("Hello", "Hallo"), ("Name", "Name")])
def test_a_title_above_sentences_is_a_pair(first, write, pairs):
    assert pairs(write("a.tsv", rows(pairs=[first, *PAIRS])), "en", "de") == [first, *PAIRS]


@pytest.mark.parametrize(
    "template",
    ["Room {n}\tDas ist das Zimmer {n} im Haus.", "{src} It barks.\tanimal_sound", "item {n}\tein Ding"],
)
def test_short_texts_and_classes_are_no_ids(template, write, pairs):
    assert len(pairs(write("a.tsv", rows(template)))) == 40


def test_a_sheet_with_a_second_table_pasted_below(tmp_path, pairs, note):
    def sheet(second):
        table = pd.DataFrame([("en", "de"), *PAIRS, second, *PAIRS])
        table.to_excel(tmp_path / "a.xlsx", header=False, index=False)
        return tmp_path / "a.xlsx"

    assert pairs(path := sheet(("en", "de")), "en", "de") == PAIRS * 2
    assert note(path, "en", "de").endswith("header on line 1; 1 header(s) of joined files passed over")
    with pytest.raises(LingoError, match=r"line 42: .* header of a second file"):
        load_data(sheet(("de", "en")), "en", "de")


@pytest.mark.parametrize("name", ["a.tsv", "a.jsonl", "a.parquet"])
def test_a_named_column_of_directions_is_checked(name, tmp_path, pairs):
    frame = pd.DataFrame(PAIRS, columns=["src", "tgt"]).assign(lp=["en-de"] * 39 + ["de-en"])
    save_data(frame, path := tmp_path / name, columns=["lp"])
    with pytest.raises(LingoError, match="this row is 'de' to 'en'"):
        load_data(path, "en", "de")
    assert pairs(path, "en", "de", where=[("lp", "==", "en-de")]) == PAIRS[:39]


def test_lower_case_words_above_lower_case_sentences_are_a_pair(write, pairs):
    assert len(pairs(write("a.tsv", "hello\thallo\n" + rows().lower()), "en", "de")) == 41


def test_a_hidden_sheet_is_not_joined_to_the_visible_one(tmp_path, pairs):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="xlsxwriter") as book:
        for name in ("new", "old"):
            pd.DataFrame(PAIRS, columns=["en", "de"]).to_excel(book, sheet_name=name, index=False)
        book.sheets["old"].hide()
    assert pairs(tmp_path / "a.xlsx", "en", "de") == PAIRS
