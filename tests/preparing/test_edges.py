"""The edges of the split, the rules and the notices: each test fails if one threshold or condition moves."""

import unicodedata
from collections import Counter

import pandas as pd
import pytest
from support import pairs_of, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, NMTDataModule

pytestmark = pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
PAIRS = toy_pairs(100)


def module(train, val=0, **settings):
    return NMTDataModule(train, "en", "de", val, vocab={"kind": "word"}, on_misaligned="ignore", **settings)


def reasons(train, **settings):
    return dict(Counter(module(train, **settings).report.dropped.reason))


def notices(word, train, **settings):
    return [notice for notice in module(train, **settings).report.warnings if word in notice]


def test_the_default_val_stops_growing():
    assert len(module([(f"a {n}", f"b {n}") for n in range(41_000)], None).val_dataset) == 2000


def test_twenty_documents_are_enough_and_a_corpus_may_keep_the_rest_of_one():
    frame = pd.DataFrame(PAIRS, columns=["en", "de"]).assign(doc=[n // 5 for n in range(100)])
    assert not notices("documents", Corpus(frame, doc_col="doc"), val=7)
    assert reasons(Corpus(frame, doc_col="doc"), val=7) == {"leakage": 3}
    assert reasons(Corpus(frame, doc_col="doc", cleaning={"drop_leakage": False}), val=7) == {}


def test_the_order_of_rows_does_not_choose_among_translations_of_one_source():
    pairs = [(en, f"{de} {n}") for en, de in PAIRS[:10] for n in range(4)]
    assert pairs_of(module(pairs, 1).val_dataset) == pairs_of(module(pairs[::-1], 1).val_dataset)


def test_a_held_out_source_may_be_a_target_in_its_own_direction():
    assert reasons([*PAIRS, ("Poison", "Gift")], val=[("Gift", "Geschenk")]) == {}


def test_a_reference_in_another_unicode_form_is_leakage():
    train = [*PAIRS, ("It is in room twelve, sir.", "Das ist im Zimmer １２ oben.")]
    assert reasons(train, val=[("Room 12 it is.", "Das ist im Zimmer 12 oben.")]) == {"leakage": 1}


def test_targets_that_differ_in_case_or_punctuation_are_no_duplicates():
    twins = [("Over.", unicodedata.normalize("NFD", text)) for text in ("Über.", "über.", "Über!", "Über.")]
    assert reasons([*PAIRS, *twins]) == {"duplicate": 1}


def test_the_length_ratio_spares_short_pairs_and_looks_both_ways():
    long = "word " * 20
    dropped = module([*PAIRS, ("Hi", "Guten Tag"), ("Yes.", long), (long, "Ja.")]).report.dropped
    assert list(zip(dropped.line, dropped.reason, strict=True)) == [
        (102, "length_ratio"),
        (103, "length_ratio"),
    ]


def test_the_usual_ratio_may_be_far_below_one_and_copies_have_no_say_in_it():
    dense = [(f"Sentence {n} says a few things at length. " * 2, f"句子{n}说了一些事情") for n in range(30)]
    dropped = module(dense + [(en, en) for en, _ in PAIRS], cleaning={"drop_copies": False}).report.dropped
    assert not set(dropped.line) & set(range(1, 31))


def test_empty_references_in_val_are_noticed():
    assert notices("references in val are empty", PAIRS, val=[("A dog.", "")])


def test_what_only_looks_like_an_entity_gets_no_notice():
    assert not notices("entities", [(f"{en} AT&Tx;", de) for en, de in PAIRS])


def test_classes_are_no_placeholders():
    assert not notices("same target", [(en, f"Klasse {n % 3}") for n, (en, _) in enumerate(PAIRS)])


def test_a_notice_names_the_file_of_the_side_that_it_quotes(tmp_path):
    train = write_pairs(tmp_path / "a", [(en, f"{de} &amp;") for en, de in PAIRS])
    assert "a.de, line 1" in notices("entities", train)[0]


def test_a_quarter_is_a_heavy_loss():
    assert notices("25 of 100", PAIRS[:75] + PAIRS[:25]) and not notices("dropped", PAIRS[:76] + PAIRS[:24])
