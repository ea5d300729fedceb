import html
import unicodedata

import pytest
from support import module_of, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoWarning, NMTDataModule, load_data

pytestmark = pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
PAIRS = toy_pairs(400)
NTREX = ["arb", "deu", "fin", "fra", "hin", "jpn", "rus", "spa", "swa", "tha", "tur", "zho-CN"]


def changed(change, every=1, pairs=PAIRS):
    return [(en, change(de) if row % every == 0 else de) for row, (en, de) in enumerate(pairs)]


ODD = {
    "too_long": (
        {"pairs": [*PAIRS[:55], *((f"{en} " * 50, f"{de} " * 50) for en, de in PAIRS[55:345])]},
        "290 of 345 rows are dropped as too_long",
        "max_length",
    ),
    "references": (
        {"test": changed(lambda _: "", 10, toy_pairs(30, 1))},
        "3 of 30 references in test are empty",
        "fill them in",
    ),
    "swapped": ({"pairs": [(de, en) for en, de in PAIRS]}, "swapped sides, against its languages", "src_col"),
    "form": (
        {"test": changed(lambda de: unicodedata.normalize("NFD", de), 1, toy_pairs(30, 1))},
        "Unicode form NFD, while train",
        '"nfc"',
    ),
    "mojibake": (
        {"pairs": changed(lambda de: f"{de} GrÃ¶ÃŸe", 20)},
        "20 of 400 rows hold mojibake",
        '"mojibake"',
    ),
    "entities": (
        {"pairs": changed(lambda de: html.escape(f'"{de}"'), 10)},
        "40 of 400 rows hold HTML entities",
        '"html_entities"',
    ),
    "marks": (
        {"pairs": changed(lambda de: "▁" + de.replace(" ", " ▁"))},
        "400 of 400 rows are already cut",
        "plain text",
    ),
    "joiners": (
        {"pairs": changed(lambda de: f"{de[:2]}@@ {de[2:]}")},
        "400 of 400 rows are already cut",
        "plain text",
    ),
    "placeholder": (
        {"pairs": changed(lambda _: "__NULL__", 25)},
        "16 of 400 rows have one and the same target",
        "__NULL__",
    ),
    "stand-in": (
        {"pairs": changed(lambda _: "Dieser Satz ist noch nicht übersetzt.", 8)},
        "50 of 400 rows have one and the same",
        "filter",
    ),
    "size": (
        {
            "pairs": [(f"{en} w{row}", f"{de} w{row}") for row, (en, de) in enumerate(PAIRS)],
            "vocab": {"kind": "word", "size": 32000},
            "val": 0,
        },
        "occur fewer than 5 times",
        "Lower vocab.size",
    ),
}


@pytest.mark.parametrize("kind", ODD)
def test_each_oddity_gets_one_notice_with_a_count_an_example_and_the_remedy(tmp_path, kind):
    settings, finding, remedy = ODD[kind]
    (notice,) = module_of(tmp_path, **{"pairs": PAIRS, "vocab": {}, **settings}).report.warnings
    assert finding in notice and remedy in notice and "such as" in notice and len(notice) < 500


def test_the_remedy_ends_the_notice(tmp_path):
    settings = {"pairs": ODD["entities"][0]["pairs"], **ODD["form"][0], "normalize": ["nfc", "html_entities"]}
    assert module_of(tmp_path, **settings).report.warnings == []


def test_sides_are_compared_with_the_other_corpora_where_no_language_is_named(tmp_path):
    train = [Corpus(PAIRS[:300], name="large"), Corpus([(de, en) for en, de in PAIRS[300:]], name="small")]
    (notice,) = NMTDataModule(train).report.warnings
    assert notice.startswith("small: ") and "against large" in notice


def test_a_large_corpus_is_judged_by_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr("lingo_dm.store.shards.SHARD_BYTES", 100_000)
    pairs = toy_pairs(6000)
    (notice,) = module_of(
        tmp_path, [*pairs[:5000], *changed(lambda de: f"{de} &amp;", 2, pairs[5000:])]
    ).report.warnings
    assert "sampled rows hold HTML entities" in notice


def test_corpora_of_one_file_name_get_distinct_names(tmp_path):
    train = [
        write_pairs(tmp_path / folder / "train", toy_pairs(50, seed)) for seed, folder in enumerate("ab")
    ]
    report = module_of(tmp_path, train=[*train, PAIRS[:9], PAIRS[9:18]]).report.to_dict()
    names = ["a/train", "b/train", "list", "list (2)"]
    assert (
        [one["name"] for one in report["sources"]] == [one["name"] for one in report["epoch"]["mix"]] == names
    )


@pytest.mark.parametrize("language", NTREX)
def test_real_text_is_silent_until_its_sides_are_swapped(public_data, language):
    frame = load_data(public_data / "ntrex/{lang}.txt", "eng", language)
    assert NMTDataModule(frame[:1700], "eng", language, test=frame[1700:]).report.warnings == []
    (notice,) = NMTDataModule(frame[:200], language, "eng", on_misaligned="ignore").report.warnings
    assert "swapped" in notice


@pytest.mark.parametrize("language", ["de", "fr"])
def test_captions_are_silent(public_data, language):
    sets = {
        name: public_data / f"multi30k/{stem}.{{lang}}.gz"
        for name, stem in (("train", "train"), ("val", "val"), ("test", "test_2016_flickr"))
    }
    assert NMTDataModule(src_lang="en", tgt_lang=language, **sets).report.warnings == []


@pytest.mark.parametrize("placeholder", ["NOT_TRANSLATED", "\\N"])
def test_a_placeholder_in_few_rows_is_known_by_its_form(tmp_path, placeholder):
    pairs = [(en, de if n % 40 else placeholder) for n, (en, de) in enumerate(toy_pairs(400))]
    with pytest.warns(LingoWarning, match="10 of 400 rows have one and the same target"):
        module_of(tmp_path, pairs).prepare_data()


def test_rows_left_out_on_purpose_and_a_stray_entity_get_no_notice(tmp_path):
    rows = [{"en": en, "de": de, "n": n} for n, (en, de) in enumerate(PAIRS)]
    rows[0]["de"] += " &amp;"
    dm = module_of(tmp_path, train=Corpus(rows, where=[("n", "<", 200)]), vocab={"size": 300})
    assert not [notice for notice in dm.report.warnings if "dropped as" in notice or "HTML" in notice]


def test_a_corpus_in_both_directions_gets_its_notice_once(tmp_path):
    dm = module_of(tmp_path, train=Corpus(changed(lambda de: de + " &amp;"), both_directions=True))
    assert sum("HTML entities" in notice for notice in dm.report.warnings) == 1


def test_a_heavy_loss_in_both_directions_is_told_once(tmp_path):
    dm = module_of(tmp_path, train=Corpus(PAIRS * 2, both_directions=True))
    assert sum("dropped as duplicate" in notice for notice in dm.report.warnings) == 1


@pytest.mark.parametrize(("word", "encoding"), [("Größe für Männer", "mac_roman"), ("размер дома", "cp1251")])
def test_mojibake_of_other_encodings(tmp_path, word, encoding):
    pairs = changed(lambda de: f"{de} {word}".encode().decode(encoding), 20)
    assert any("20 of 400 rows hold mojibake" in one for one in module_of(tmp_path, pairs).report.warnings)
