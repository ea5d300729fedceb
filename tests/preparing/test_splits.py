import random

import pytest
from support import module_of, pairs_of, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoError

PAIRS = toy_pairs(400)


def splits(dm):
    return [set(pairs_of(dataset)) for dataset in (dm.train_dataset, dm.val_dataset, dm.test_dataset)]


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [({}, [380, 20, 0]), ({"val": 37, "test": 0.25}, [263, 37, 100]), ({"val": 0}, [400, 0, 0])],
)
def test_sizes_are_exact(tmp_path, settings, sizes):
    assert list(map(len, splits(module_of(tmp_path, PAIRS, **settings)))) == sizes


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_the_order_of_rows_has_no_say_and_the_seed_has(tmp_path, kind):
    shuffled = random.Random(0).sample(PAIRS, len(PAIRS))
    settings = {"val": 30, "test": 30, "vocab": {"kind": kind, "size": 400}}
    first, second = (
        module_of(tmp_path / "a", PAIRS, **settings),
        module_of(tmp_path / "b", shuffled, **settings),
    )
    assert splits(first) == splits(second) and first.src_vocab == second.src_vocab
    assert splits(first) != splits(module_of(tmp_path / "a", PAIRS, seed=1, **settings))


def test_sizes_stay_exact_when_many_pairs_are_too_long(tmp_path):
    dm = module_of(tmp_path, PAIRS, val=60, max_length=20, vocab={"size": 450})
    assert len(dm.val_dataset) == 60 and len(dm.report.dropped) > 50
    assert (
        max(len(side) for dataset in (dm.train_dataset, dm.val_dataset) for pair in dataset for side in pair)
        <= 20
    )


def test_held_out_text_never_reaches_the_vocabulary(tmp_path):
    marked = [(f"{en} {chr(0x4E00 + row)}", de) for row, (en, de) in enumerate(PAIRS)]
    dm = module_of(tmp_path, marked, val=60, max_length=24, vocab={"size": 900})
    assert not any(text[-1] in dm.src_vocab for text in dm.val_dataset.src_sentences)
    assert any(text[-1] in dm.src_vocab for text in dm.train_dataset.src_sentences)


@pytest.mark.parametrize(
    ("held", "trained", "leaks"),
    [
        ("Hello, world!", "hello  WORLD", True),
        ("STRASSE", "Straße", True),
        ("café", "cafe\u0301", True),
        ("ice cream", "icecream", True),
        ("café", "cafe", False),
        ("काम", "कम", False),
        ("Room 1", "Room 2", False),
        ("?!", "...", False),
        ("❤\ufe0f", "☀\ufe0f", False),
        ("?!", "?!", True),
    ],
)
def test_what_counts_as_the_same_source(tmp_path, held, trained, leaks):
    dm = module_of(
        tmp_path, [*PAIRS, (trained, "Ziel")], val=0, test=write_pairs(tmp_path / "test", [(held, "Anders")])
    )
    assert list(dm.report.dropped.reason) == ["leakage"] * leaks


def test_other_translations_of_a_held_out_source_give_way(tmp_path):
    twice = PAIRS + [(en.upper(), f"{de} Ja.") for en, de in PAIRS]
    dm = module_of(tmp_path, twice, val=31, test=31)
    train, val, test = ({en.lower() for en, _ in split} for split in splits(dm))
    assert (len(dm.val_dataset), len(dm.test_dataset)) == (31, 31)
    assert not train & (val | test) and not val & test


def test_supplied_sets_stay_as_written(tmp_path):
    written = [
        ("  Two  spaces ", "Zwei\u00a0Leerzeichen "),
        ("", ""),
        ("same", "same"),
        ("same", "same"),
        ("long " * 600, "lang"),
    ]
    dm = module_of(tmp_path, val=write_pairs(tmp_path / "val", written))
    assert pairs_of(dm.val_dataset) == written
    assert len(dm.val_dataset[4][0]) > 600
    assert [batch.index.tolist() for batch in dm.val_dataloader()] == [[0, 1, 2, 3], [4]]


@pytest.mark.parametrize("settings", [{"val": 400}, {"val": 0.6, "test": 0.5}, {"val": 1.5}, {"test": -1}])
def test_impossible_amounts_are_errors(tmp_path, settings):
    with pytest.raises(LingoError, match=r"val|test"):
        module_of(tmp_path, PAIRS, **settings).prepare_data()


def test_no_leak_through_another_pair_or_direction(tmp_path):
    french = [(en, de.replace("und", "et") + " Oui.") for en, de in PAIRS]
    train = [
        Corpus(write_pairs(tmp_path / "a", PAIRS), both_directions=True),
        Corpus(write_pairs(tmp_path / "b", french, ("en", "fr")), tgt_lang="fr", both_directions=True),
    ]
    dm = module_of(tmp_path, train=train, val=40, vocab={"size": 500, "shared": True})
    held = {text for pair in pairs_of(dm.val_dataset) for text in pair}
    assert not held & {text for pair in pairs_of(dm.train_dataset) for text in pair}
    assert set(dm.report.dropped.reason) == {"leakage"}
