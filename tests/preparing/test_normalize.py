import unicodedata
from collections import Counter

import pytest
from support import module_of, pairs_of, quiet_trainer, tiny_translator

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoError, NMTDataModule, NMTDataset
from lingo_dm.model import Translator

GOOD = toy_pairs(100)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("nfc", "Gro\u0308ße ﬁ", "Größe ﬁ"),
        ("nfkc", "ﬁve １２ ´", "five 12 \u0301"),
        ("html_entities", "a&nbsp;&amp; &#x42; ?x&copy=1 &notit;", "a & B ?x&copy=1 &notit;"),
        ("mojibake", "GrÃ¶ÃŸe", "Größe"),
    ],
)
def test_each_change_is_made_and_reported(tmp_path, name, text, expected):
    dm = module_of(
        tmp_path, [*GOOD, (text, "Ein Wort")], val=[("Other", f"{text} 2")], normalize=[name], predict=[text]
    )
    assert pairs_of(dm.train_dataset) == [*GOOD, (expected, "Ein Wort")]
    assert dm.val_dataset.tgt_sentences[0].split() == f"{expected} 2".split()
    assert dm.predict_dataloader().dataset[0][0].equal(dm.train_dataset[100][0])
    assert sorted(dm.report.changed.query(f"change == '{name}'").line) == [1, 101]


def test_functions_run_in_order_before_cleaning_and_are_never_stale(tmp_path):
    for word in ("Anna", "Boris"):
        steps = [lambda text, word=word: "" if word in text else text, str.upper]
        dm = module_of(tmp_path, GOOD, val=0, normalize=steps)
        assert pairs_of(dm.train_dataset) == [(en.upper(), de.upper()) for en, de in GOOD if word not in en]
        assert set(dm.report.dropped.reason) == {"empty"} and Counter(dm.report.changed.change).keys() == {
            "<lambda>",
            "upper",
        }


@pytest.mark.parametrize(("steps", "message"), [(["nfd"], "takes nfc, nfkc"), ([len], "must return text")])
def test_mistakes_are_named(tmp_path, steps, message):
    with pytest.raises(LingoError, match=message):
        module_of(tmp_path, normalize=steps).prepare_data()


def trained(folder, **settings):
    trainer = quiet_trainer(folder, max_steps=1, limit_val_batches=0)
    trainer.fit(tiny_translator(), module_of(folder, GOOD, **settings))
    trainer.save_checkpoint(folder / "a.ckpt")
    return folder / "a.ckpt"


def test_the_names_travel_with_the_weights(tmp_path):
    path, decomposed = trained(tmp_path, normalize=["nfc"]), unicodedata.normalize("NFD", "Äpfel")
    dm = NMTDataModule(predict=[decomposed], test=[(decomposed, decomposed)])
    trainer = quiet_trainer(tmp_path)
    trainer.predict(Translator.load_from_checkpoint(path), dm)
    assert trainer.predict_dataloaders.dataset.src_sentences == ["Äpfel"]
    trainer.test(tiny_translator(), dm, ckpt_path=path, verbose=False)
    assert pairs_of(trainer.test_dataloaders.dataset) == [("Äpfel", "Äpfel")]


def test_a_function_is_asked_for_again(tmp_path):
    path = trained(tmp_path, normalize=["nfc", str.lower])
    for attempt in (
        lambda: NMTDataModule.load_from_checkpoint(path),
        lambda: NMTDataModule.load_from_checkpoint(path, predict=["A"]).predict_dataloader(),
        lambda: Translator.load_from_checkpoint(path).translate(["A"]),
    ):
        with pytest.raises(LingoError, match="normalize"):
            attempt()
    dm = NMTDataModule.load_from_checkpoint(path, predict=["A"], normalize=["nfc", str.lower])
    assert dm.predict_dataloader().dataset.src_sentences == ["a"]


def test_a_reserved_tag_serves_fine_tuning_and_translating(tmp_path):
    path = trained(tmp_path, vocab={"size": 400, "extra_tags": ["bt"]})
    tagged = Corpus(toy_pairs(50, 1), tag="bt")
    dm = NMTDataModule.load_from_checkpoint(path, train=[GOOD, tagged], predict=["Anna"], predict_tag="bt")
    quiet_trainer(tmp_path, max_steps=1, limit_val_batches=0).fit(Translator.load_from_checkpoint(path), dm)
    for dataset in (
        dm.train_dataset,
        dm.predict_dataloader().dataset,
        NMTDataset(tagged, dm.src_vocab, dm.tgt_vocab),
    ):
        assert dm.src_vocab.id_to_token(dataset[-1][0][1]) == "<bt>"
    with pytest.raises(LingoError, match="extra_tags"):
        NMTDataModule.load_from_checkpoint(path, predict=["Anna"], predict_tag="web").predict_dataloader()
