"""Val and test say how the model does on real text that it has not seen."""

import unicodedata
from collections import Counter

import pandas as pd
import pytest
from support import module_of, pairs_of, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoError, LingoWarning

PAIRS = toy_pairs(1000)
REAL, SYNTHETIC = PAIRS[:200], PAIRS[200:]


@pytest.mark.parametrize("options", [{"tag": "bt"}, {"weight": 0}, {"hold_out": False}])
def test_only_real_corpora_are_held_out_and_a_fraction_counts_only_them(tmp_path, options):
    dm = module_of(tmp_path, train=[Corpus(SYNTHETIC, **options), REAL], test=0.1)
    assert (len(dm.val_dataset), len(dm.test_dataset)) == (10, 20)
    assert set(pairs_of(dm.val_dataset) + pairs_of(dm.test_dataset)) <= set(REAL)


def test_all_real_pairs_may_be_held_out_where_others_are_left(tmp_path):
    assert len(module_of(tmp_path, train=[Corpus(SYNTHETIC, tag="bt"), REAL], val=200).val_dataset) == 200
    with pytest.raises(LingoError, match="all 200 pairs"):
        module_of(tmp_path, train=[Corpus(SYNTHETIC, tag="bt"), REAL], val=201).prepare_data()


def test_with_nothing_eligible_the_default_is_empty_and_a_request_is_an_error(tmp_path):
    with pytest.warns(LingoWarning, match="no validation data"):
        assert len(module_of(tmp_path, train=Corpus(REAL, tag="bt")).val_dataset) == 0
    for asked in ({"val": 5}, {"val": 0, "test": 0.1}):
        with pytest.raises(LingoError, match="hold_out=True"):
            module_of(tmp_path, train=Corpus(REAL, tag="bt"), **asked).prepare_data()
    assert len(module_of(tmp_path, train=Corpus(REAL, tag="bt", hold_out=True)).val_dataset) == 10


def test_a_back_translation_of_a_reference_is_leakage(tmp_path):
    back = [(f"Well, {en}", de) for en, de in REAL]
    dm = module_of(tmp_path, train=[REAL, Corpus(back, tag="bt")], val=0, test=50)
    references = {de for de in dm.test_dataset.tgt_sentences if len(de.split()) > 4}
    assert len(references) > 40 and not references & set(dm.train_dataset.tgt_sentences)


@pytest.mark.parametrize(
    ("target", "leaks"),
    [
        ("Vielen herzlichen Dank dafür.", False),
        ("Merci beaucoup à vous !", False),
        ("Vielen Dank für die Blumen.", True),
        ("非常感谢" * 5, False),
        ("非常感谢" * 5 + "。", True),
        ("ขอบคุณมาก", False),
        ("ขอบคุณมากสำหรับความช่วยเหลือ", True),
    ],
)
def test_stock_phrases_may_repeat(tmp_path, target, leaks):
    dm = module_of(tmp_path, [*REAL, ("One way to put it.", target)], val=[("Another way.", target)])
    assert list(dm.report.dropped.reason) == ["leakage"] * leaks


@pytest.mark.parametrize(
    ("held", "trained"),
    [
        ("q\u0307\u0323 x", "q\u0323\u0307 x"),
        ("\u00ea\u0323", "\u1ec7"),
        ("Room 12", "Room １２"),
        ("I ❤ it", "I ❤\ufe0f it"),
        ("❤", "❤\ufe0f"),
        ("한국", unicodedata.normalize("NFD", "한국")),
    ],
)
def test_other_unicode_forms_of_a_source_are_leakage(tmp_path, held, trained):
    dm = module_of(tmp_path, [*REAL, (trained, "Ziel")], val=[(held, "Anders")])
    assert list(dm.report.dropped.reason) == ["leakage"]


def test_twins_in_nfc_and_nfd_are_duplicates_and_invisible_sides_are_empty(tmp_path):
    twins = [("The size.", unicodedata.normalize(form, "Die Größe ệ.")) for form in ("NFD", "NFC")]
    invisible = [
        ("\u200b", "leer"),
        ("empty", "\ufeff \u200d\u2060"),
        ("\u200bseen", "gesehen"),
        ("x2", "x²"),
        ("x²", "x²!"),
    ]
    dm = module_of(tmp_path, [*REAL, *twins, *invisible], val=0)
    assert list(dm.report.dropped.reason) == ["duplicate", "empty", "empty"]
    assert twins[0] in pairs_of(dm.train_dataset)


def with_documents(size):
    return pd.DataFrame(PAIRS, columns=["src", "tgt"]).assign(doc=[f"d{row // size}" for row in range(1000)])


@pytest.mark.parametrize("shuffled", [False, True])
def test_whole_documents_are_held_out_to_the_exact_count(tmp_path, shuffled):
    frame = with_documents(20).sample(frac=1, random_state=0) if shuffled else with_documents(20)
    dm = module_of(tmp_path, train=Corpus(frame, doc_col="doc"), val=45, test=30)
    train, val, test = (one.to_pandas() for one in (dm.train_dataset, dm.val_dataset, dm.test_dataset))
    assert (len(val), len(test), val.doc.nunique(), test.doc.nunique()) == (45, 30, 3, 2)
    assert len({*train.doc, *val.doc, *test.doc}) == 50 == train.doc.nunique() + 5
    assert Counter(dm.report.dropped.reason) == {"leakage": 25}


def test_with_few_documents_rows_are_held_out(tmp_path):
    with pytest.warns(LingoWarning, match="only 10 documents"):
        val = module_of(tmp_path, train=Corpus(with_documents(100), doc_col="doc")).val_dataset.to_pandas()
    assert len(val) == 50 and val.doc.nunique() > 5


@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_a_corpus_that_is_switched_off_takes_no_pair_from_a_live_one(tmp_path):
    dm = module_of(tmp_path, train=[Corpus(PAIRS[:300], weight=0), REAL], val=0)
    drawn = {dm.train_dataset.src_sentences[row] for batch in dm.train_dataloader() for row in batch.index}
    assert drawn == {en for en, _ in REAL}


def test_a_second_export_leaves_no_file_of_the_first_and_spares_the_users(tmp_path):
    out = tmp_path / "out"
    module_of(tmp_path, test=20).export(out)
    write_pairs(out / "test.mine.en-de", REAL)
    module_of(tmp_path, vocab={"kind": "word"}).export(out)
    assert {path.name for path in out.glob("[!.]*")} == {
        *(
            f"{split}.en-de.{language}"
            for split in ("train", "val", "test.mine")
            for language in ("en", "de")
        ),
        *("src.json", "tgt.json", "src.tokens", "tgt.tokens"),
    }
    with pytest.raises(LingoError, match="is an input"):
        module_of(tmp_path, val=0, test=out / "val.en-de.{lang}").export(out)
    next(out.glob(".lingo*")).unlink()
    with pytest.raises(LingoError, match=r"val\.en-de\.en of an earlier export"):
        module_of(tmp_path, val=0).export(out)


@pytest.mark.parametrize("seed", range(3))
def test_a_document_with_most_of_the_rows_is_not_spent_on_val(tmp_path, seed):
    names = [f"doc {n // 5}" if n < 100 else "unknown" for n in range(400)]
    frame = pd.DataFrame(PAIRS[:400], columns=["en", "de"]).assign(doc=names)
    dm = module_of(tmp_path, train=Corpus(frame, doc_col="doc"), val=40, seed=seed)
    assert len(dm.val_dataset) == 40 and "unknown" not in set(dm.val_dataset.to_pandas().doc)


def test_in_the_other_direction_either_side_is_leakage_even_a_stock_phrase(tmp_path):
    back = [("Guten Morgen.", "Morning to you."), ("Sehr gut, danke.", "Yes."), ("Nein.", "No.")]
    train = [REAL, Corpus(back, src_lang="de", tgt_lang="en")]
    dm = module_of(tmp_path, train=train, val=[("Good morning.", "Guten Morgen."), ("Okay.", "Yes.")])
    assert set(pairs_of(dm.train_dataset)) & set(back) == {back[2]}


def test_rows_with_no_document_are_not_one_document(tmp_path):
    names = [f"doc {n // 2}" if n < 40 else None for n in range(200)]
    frame = pd.DataFrame(REAL, columns=["en", "de"]).assign(doc=names)
    dm = module_of(tmp_path, train=Corpus(frame, doc_col="doc"), val=40)
    assert len(dm.val_dataset) == 40 and len(dm.train_dataset) > 140


def test_a_small_fraction_holds_out_a_pair(tmp_path):
    assert len(module_of(tmp_path, train=REAL, val=0.001).val_dataset) == 1


def test_duplicates_are_of_one_direction_and_a_corpus_may_keep_its_own(tmp_path):
    train = [REAL, Corpus(REAL[:7], tgt_lang="gsw"), Corpus(REAL[:5], cleaning={"drop_duplicates": False})]
    dropped = module_of(tmp_path, train=[*train, REAL[:3]], val=0).report.dropped
    assert Counter(dropped.reason)["duplicate"] == 3


@pytest.mark.parametrize("prefix", ["d", ""])
def test_a_held_out_document_leaves_the_corpora_that_are_not_held_out(tmp_path, prefix):
    frame = with_documents(20).assign(doc=[f"{prefix}{row // 20}" for row in range(1000)])
    train = [Corpus(frame[::2], doc_col="doc"), Corpus(frame[1::2], doc_col="doc", tag="bt")]
    dm = module_of(tmp_path, train=train, val=30)
    shared = set(dm.train_dataset.to_pandas().doc) & set(dm.val_dataset.to_pandas().doc)
    assert len(shared) == (0 if prefix else 3)  # bare numbers say nothing across corpora


def test_blank_glyphs_and_selectors_are_empty(tmp_path):
    blanks = [(blank, "leer") for blank in ("\u2800", "\U000e0100", "\u180b")]
    assert list(module_of(tmp_path, [*REAL, *blanks], val=0).report.dropped.reason) == ["empty"] * 3
