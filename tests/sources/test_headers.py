"""Which row is the header, and which columns are the two sides."""

import pytest

from lingo_dm import LingoError, LingoWarning, load_data
from lingo_dm.core.languages import english_name, standard_code

PETS = [("a dog", "ein Hund"), ("a cat", "eine Katze"), ("a rat", "eine Ratte")]


def rows(template, pairs=PETS):
    return "".join(template.format(n=n, src=src, tgt=tgt) + "\n" for n, (src, tgt) in enumerate(pairs))


@pytest.mark.parametrize(
    ("src_name", "tgt_name", "language"),
    [
        ("eng_translation", "igbo_source", "ig"),
        ("English sentence", "Bangla sentence", "bn"),
        ("EnglishText", "FarsiText", "fa"),
        ("English", "isiZulu", "zu"),
        ("Englisch", "Deutsch", "de"),
        ("英语", "中文", "zh"),
        ("en", "iw", "he"),
        ("eng", "ger", "de"),
        ("en_XX", "cmn_Hans", "zh-CN"),
        ("sentence_eng_Latn", "sentence_arb_Arab", "ar"),
        ("en", "nb", "no"),
        ("English", "Ga", "gaa"),
        ("English", "Ewe", "ee"),
        ("Text in English", "Text in Luganda", "lug"),
        ("english_clean", "yoruba_clean", "yo"),
        ("English (reviewed)", "Hausa (reviewed)", "ha"),
        ("English", "Our own tongue", "qaa"),
        ("English", "Runyakitara", "nyn"),
        ("en", "kik_v2", "ki"),
        ("sentence", "Twi", "tw"),
        ("src", "hypothesis", "de"),
        ("source_column", "target_column", "de"),
        ("English", "Translation", "de"),
        ("Ausgangstext", "Zieltext", "de"),
        ("Original", "Übersetzung", "de"),
        ("texte source", "texte cible", "de"),
        ("原文", "译文", "de"),
    ],
)
@pytest.mark.parametrize("header", [None, True])
def test_headers_settle_the_direction(src_name, tgt_name, language, header, write, pairs):
    write("a.csv", f"{src_name},{tgt_name}\n" + rows("{src},{tgt}"))
    write("b.csv", f"{tgt_name},{src_name}\n" + rows("{tgt},{src}"))
    write("c.csv", f"id,{tgt_name},{src_name},score\n" + rows("{n},{tgt},{src},0.5"))
    write("d.jsonl", rows(f'{{{{"{tgt_name}": "{{tgt}}", "{src_name}": "{{src}}", "n": {{n}}}}}}'))
    for name in ("a.csv", "b.csv", "c.csv", "d.jsonl"):
        assert pairs(name, "en", language, header=header) == PETS, name


@pytest.mark.parametrize(
    ("text", "languages"),
    [
        ("rakhine,english\n" + rows("{tgt},{src}"), ()),
        ("english,cebuano\n" + rows("{src},{tgt}"), ("en", "de")),
        ("src_en,tgt_fr\n" + rows("{src},{tgt}"), ("en", "de")),
        ("sentence1,sentence2\n" + rows("{src},{tgt}"), ("en", "de")),
        ("col_a,col_b\n" + rows("{src},{tgt}"), ("en", "de")),
        ("nr,Frage,Antwort\n" + rows("{n},{src},{tgt}"), ("en", "de")),
        (",Frage,Antwort\n" + rows("{n},{src},{tgt}"), ("en", "de")),
        ("en,in\n" + rows("{src},{tgt}"), ("fr", "en")),
        ("en,within\n" + rows("{src},{tgt}"), ("es", "en")),
        ("hi,नमस्ते\n" + rows("{src},{tgt}"), ("en", "hi")),
        ("Chinese text,中文文本\n" + rows("{src},{tgt}"), ("en", "zh")),
    ],
)
def test_a_first_row_that_leaves_the_direction_open_is_asked_about(text, languages, write):
    with pytest.raises(LingoError, match=r"line 1.*header=False"):
        load_data(write("a.csv", text), *languages)
    assert len(load_data("a.csv", *languages, header=False, src_col=0, tgt_col=1)) == 4


@pytest.mark.parametrize(
    ("first", "language"),
    [
        (("German", "Deutscher"), "de"),
        (("French text", "Texte français"), "fr"),
        (("English", "英語"), "ja"),
        (("Hi", "नमस्ते"), "hi"),
        (("No", "Nei"), "no"),
        (("German cars", "Autos"), "de"),
        (("In German.", "Auf Deutsch."), "de"),
        (("male", "männlich"), "de"),
        (("Level 1", "Level 1"), "de"),
        (("file_name", "file_name"), "de"),
    ],
)
def test_a_pair_about_a_language_is_no_header(first, language, write, pairs):
    assert pairs(write("a.tsv", rows("{src}\t{tgt}", [first, *PETS])), "en", language) == [first, *PETS]


def test_a_header_is_seen_when_the_columns_are_given(write, pairs):
    write("a.csv", "rakhine,english\n" + rows("{tgt},{src}"))
    write("b.csv", "nr,Frage,Antwort,Thema\n" + rows("{n},{src},{tgt},Tiere {n}"))
    assert pairs("a.csv", src_col=1, tgt_col=0) == pairs("b.csv", src_col=1, tgt_col=2) == PETS


@pytest.mark.parametrize("count", [2, 20])
@pytest.mark.parametrize("gap", ["", "\n"])
def test_pairs_above_a_row_of_language_names(count, gap, write, pairs):
    above = (PETS * 7)[:count]
    write("a.tsv", rows("{src}\t{tgt}", above) + gap + "English\tDeutsch\n" + rows("{src}\t{tgt}"))
    assert pairs("a.tsv", "en", "de") == [*above, ("English", "Deutsch"), *PETS]


@pytest.mark.parametrize(
    ("count", "names"),
    [(20, "src\ttgt"), (2, "en\tde"), (20, "Deutsch\tEnglish"), (1, "English\tDeutsch"), (20, "1\ten\tde")],
)
def test_pairs_above_a_header_are_asked_about(count, names, write):
    write("a.tsv", rows("{src}\t{tgt}", (PETS * 7)[:count]) + f"\n{names}\n" + rows("{src}\t{tgt}"))
    with pytest.raises(LingoError, match=f"line {count + 2} looks like a header"):
        load_data("a.tsv", "en", "de")


def test_a_block_of_titles(write, pairs, note):
    table = "\nGerman,English\n" + rows("{tgt},{src}")
    assert pairs(write("a.csv", "Client:,ACME\nDate:,May\n" + table), "en", "de") == PETS
    assert pairs(write("b.csv", "Client,ACME\nDate,May\n" + table), "en", "de", header=True) == PETS
    assert "2 title row(s) passed over: 'Client: ACME'" in note("a.csv", "en", "de")


@pytest.mark.parametrize(
    "template",
    [
        "doc7_{n}\t{src}\t{tgt}",
        "https://example.org/en/{n}\thttps://example.org/de/{n}\t{src}\t{tgt}\t0.7{n}",
        "{src}\t{tgt}\t-1.5e-0{n}\t2024-01-0{n}",
        "news\t{src}\t{tgt}",
        "{n}\teng\t{src}\t1{n}\tdeu\t{tgt}",
        "deu_Latn\teng_Latn\t{tgt}\t{src}",
        "{src}|||{tgt}",
        "{src} ||| {tgt} ||| 0.5 0.{n} ||| 0-0 1-1",
    ],
)
def test_two_columns_of_text_among_others(template, write, pairs):
    assert pairs(write("a.txt", rows(template)), "en", "de") == PETS


def test_three_columns_of_text_are_asked_about(write):
    with pytest.raises(LingoError, match="src_col"):
        load_data(write("a.tsv", rows("{src}\t{tgt}\tnote on {src}")), "en", "de")


def test_every_rows_language_codes_are_checked(write, pairs):
    forwards = rows("eng\tcmn_Hans\t{src}\t{tgt}") * 20
    assert len(pairs(write("a.tsv", forwards + rows("eng\tyue\t{src}\t{tgt}")), "eng", "zho")) == 63
    write("b.tsv", forwards + rows("cmn_Hans\teng\t{tgt}\t{src}"))
    for languages in (("en", "zh"), ()):
        with pytest.raises(LingoError, match="line 61: this row is 'cmn_Hans' to 'eng'"):
            load_data("b.tsv", *languages)
    with pytest.raises(LingoError, match="line 1: this row is 'eng' to 'cmn_Hans'"):
        load_data("a.tsv", "en", "fr")
    assert pairs(write("one.tsv", "eng\tdeu\ta dog\tein Hund\n"), "en", "de") == PETS[:1]


def test_optional_columns_after_the_two_that_are_given(write, pairs, note):
    write("a.tsv", rows("{src}\t{tgt}") * 20 + "a\tb\tcomment\nlone\n")
    with pytest.warns(LingoWarning, match="line 62"):
        assert pairs("a.tsv", src_col=0, tgt_col=1, on_malformed="skip") == [*PETS * 20, ("a", "b")]
    assert "1 row(s) with further fields" in note("a.tsv", src_col=0, tgt_col=1, on_malformed="skip")
    with pytest.raises(LingoError, match="line 61"):
        load_data("a.tsv")


def test_bars(write, pairs):
    write("a.txt", '"a | b ||| c" d\n||| e\nf |||\n')
    assert pairs("a.txt") == pairs("a.txt", delimiter=" ||| ") == [('"a | b', 'c" d'), ("", "e"), ("f", "")]
    assert pairs(write("b.tsv", "a ||| b\tc\n")) == [("a ||| b", "c")]


@pytest.mark.parametrize(
    ("spellings", "code", "name"),
    [
        (["de", "deu_Latn", "ger", "German", "de-DE", "Deutsch", "DE", "German (Austria)"], "de", "German"),
        (["iw", "heb", "he_IL"], "he", "Hebrew"),
        (["zh-TW", "cmn_Hans", "zho", "Mandarin"], "zh", "Chinese"),
        (["tl", "tgl_Latn", "Tagalog"], "tl", "Filipino"),
        (["src", "tgt", "", "English is easy", "\udc00"], None, None),
    ],
)
def test_spellings_of_a_language(spellings, code, name):
    assert {(standard_code(spelling), english_name(spelling)) for spelling in spellings} == {(code, name)}


def test_roles_with_a_word_in_common_are_a_header(write):
    path = write("a.csv", "Target Language,Source Language\nHund,dog\n")

    assert load_data(path, "en", "de").values.tolist() == [["dog", "Hund"]]


def test_a_role_that_would_reverse_sentences_is_asked_about_but_not_in_a_glossary(write):
    path = write("a.csv", "Vertimas,Original\nEin Hund läuft.,A dog runs.\n")
    with pytest.raises(LingoError, match="puts the target first"):
        load_data(path, "en", "de")

    assert list(load_data(path, "en", "de", header=True).src) == ["A dog runs."]
    assert list(load_data(write("b.csv", "target,Ziel\ndog,Hund\n"), "en", "de").src) == ["target", "dog"]


def test_a_column_of_scores_does_not_stand_in_for_a_missing_side(write):
    with pytest.raises(LingoError, match="cannot tell which of the columns 'en', 'score'"):
        load_data(write("a.csv", "en,score\nA dog runs.,0.9\n"), "en", "de")


def test_a_language_may_be_called_as_a_role_is(write, pairs):
    write("a.csv", "sql,question,topic\n" + rows("{tgt},{src},on {src}"))
    assert pairs("a.csv", "question", "sql") == PETS
