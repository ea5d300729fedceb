import shutil

import pandas as pd
import pytest
import torch
from own_filters import Without
from support import Recorder, module_of, pairs_of, quiet_trainer, tiny_translator

from examples.own_model import GRUTranslator
from examples.toy_corpus import toy_pairs
from lingo_dm import CleaningOptions, Corpus, LingoError, LingoWarning, NMTDataModule, VocabOptions
from lingo_dm.model import Translator

OTHER = [(en.upper(), de.upper()) for en, de in toy_pairs(100, 3)]


def trained(folder, model, dm):
    trainer = quiet_trainer(folder, max_steps=3, limit_val_batches=0)
    trainer.fit(model, dm)
    trainer.save_checkpoint(folder / "model.ckpt")
    return folder / "model.ckpt"


def test_the_datamodule_loads_from_plain_values(tmp_path):
    options = {"vocab": VocabOptions(size=400), "cleaning": CleaningOptions(filters=[Without("Anna")])}
    dm = module_of(
        tmp_path,
        train=[Corpus(tmp_path / "train.{lang}", weight=2)],
        val={"a": tmp_path / "v.tsv"},
        cache_dir=tmp_path / "c",
        **options,
    )
    (tmp_path / "v.tsv").write_text("en\tde\ndog\tHund\n")
    path = trained(tmp_path, Recorder(), dm)
    assert torch.load(path, weights_only=True)["datamodule_hyper_parameters"]["vocab"]["size"] == 400
    loaded = NMTDataModule.load_from_checkpoint(path)
    assert pairs_of(loaded.train_dataset) == pairs_of(dm.train_dataset) and loaded.vocabs == dm.vocabs
    assert pairs_of(loaded.val_dataset) == [("dog", "Hund")]


def test_predicting_needs_only_the_checkpoint(tmp_path):
    model = tiny_translator()
    path = trained(tmp_path, model, module_of(tmp_path / "data"))
    sentences = ["Anna sees 3 hats.", "", "Boris buys 4 red books in Oslo."]
    expected = model.translate(sentences)
    (tmp_path / "new.en").write_text("\n".join(sentences))
    shutil.rmtree(tmp_path / "data"), shutil.rmtree(tmp_path / "cache")
    assert Translator.load_from_checkpoint(path).translate(sentences) == expected and expected[1] == ""
    for dm in (
        NMTDataModule.load_from_checkpoint(path, predict=tmp_path / "new.en"),
        NMTDataModule(predict=tmp_path / "new.en"),
    ):
        assert quiet_trainer(tmp_path).predict(tiny_translator(), dm, ckpt_path=path) == [expected]
    assert not (tmp_path / "cache").exists()


def test_other_data_is_encoded_with_the_checkpoints_vocabulary(tmp_path):
    first = module_of(tmp_path)
    path = trained(tmp_path, tiny_translator(), first)
    settings = {"vocab": {"kind": "word"}, "test": 3, "max_length": 256}
    losses = []
    for model, ckpt_path in ((tiny_translator(), path), (Translator.load_from_checkpoint(path), None)):
        dm = module_of(tmp_path / "other", OTHER, **settings)
        losses.append(
            quiet_trainer(tmp_path).test(model, dm, ckpt_path=ckpt_path, verbose=False)[0]["test_loss"]
        )
        assert dm.test_dataset.src_vocab == first.src_vocab
    assert losses[0] == losses[1]
    dm = module_of(tmp_path / "other", OTHER, **settings)
    quiet_trainer(tmp_path, max_steps=1, limit_val_batches=0).fit(Translator.load_from_checkpoint(path), dm)
    assert dm.train_dataset.tgt_vocab == first.tgt_vocab
    only_test = NMTDataModule(
        test=tmp_path / "other/train.{lang}", src_lang="en", tgt_lang="de", batch_size=4
    )
    assert (
        quiet_trainer(tmp_path, limit_test_batches=1).test(
            tiny_translator(), only_test, ckpt_path=path, verbose=False
        )[0]["test_loss"]
        > 0
    )


def test_a_loader_of_another_vocabulary_stops_with_the_remedy(tmp_path):
    model = tiny_translator()
    trained(tmp_path, model, module_of(tmp_path))
    with pytest.raises(LingoError, match="Pass the NMTDataModule"):
        quiet_trainer(tmp_path).validate(model, module_of(tmp_path / "other", OTHER).val_dataloader())


def test_any_module_keeps_the_vocabulary_that_it_was_trained_with(tmp_path):
    model, first, second = (
        Recorder(),
        module_of(tmp_path),
        module_of(tmp_path / "other", OTHER, max_length=256),
    )
    trained(tmp_path, model, first)
    quiet_trainer(tmp_path).validate(model, second, verbose=False)
    assert second.val_dataset.src_vocab == first.src_vocab


class Subclass(NMTDataModule):
    def __init__(self, folder: str):
        super().__init__(f"{folder}/train.{{lang}}", "en", "de", vocab={"size": 350})
        self.save_hyperparameters()


def test_a_subclass_loads_and_its_checkpoint_serves_the_parent(tmp_path):
    parent, dm = module_of(tmp_path), Subclass(str(tmp_path))
    path = trained(tmp_path, Recorder(), dm)
    assert Subclass.load_from_checkpoint(path).vocabs == dm.vocabs != parent.vocabs
    quiet_trainer(tmp_path).validate(Recorder(), parent, ckpt_path=path, verbose=False)
    assert parent.vocabs == dm.vocabs


def test_data_in_memory_stays_out_of_the_checkpoint(tmp_path):
    dm = NMTDataModule(pd.DataFrame(toy_pairs(100), columns=["src", "tgt"]))
    loaded = NMTDataModule.load_from_checkpoint(trained(tmp_path, Recorder(), dm))
    assert loaded.vocabs == dm.vocabs
    with pytest.raises(LingoError, match="no training data"):
        loaded.train_dataloader()


@pytest.mark.parametrize("max_length", [18, 22, 26])
def test_a_checkpoints_vocabulary_gives_the_same_split_from_a_cold_cache(tmp_path, max_length):
    model, settings = (
        tiny_translator(),
        {"val": 40, "test": 40, "max_length": max_length, "vocab": {"size": 440}},
    )
    first = module_of(tmp_path, **settings)
    second = NMTDataModule.load_from_checkpoint(
        trained(tmp_path, model, first), cache_dir=tmp_path / "cold", batch_size=4
    )
    assert pairs_of(second.train_dataset) == pairs_of(first.train_dataset)
    assert len(next(iter(second.val_dataloader())).index) == 4


def test_languages_that_the_checkpoint_has_no_tag_for_are_an_error(tmp_path):
    path = trained(tmp_path, tiny_translator(), module_of(tmp_path))
    both = Corpus(tmp_path / "train.{lang}", both_directions=True)
    with pytest.raises(LingoError, match="<2de>, <2en>"):
        NMTDataModule.load_from_checkpoint(path, train=both).train_dataloader()


def test_a_model_of_ones_own_meets_new_data_through_the_checkpoints_datamodule(tmp_path):
    path = trained(tmp_path, GRUTranslator(8), module_of(tmp_path))
    module_of(tmp_path / "other", OTHER)
    other = NMTDataModule.load_from_checkpoint(path, train=tmp_path / "other/train.{lang}", max_length=512)
    assert (
        quiet_trainer(tmp_path).validate(GRUTranslator(8), other, ckpt_path=path, verbose=False)[0][
            "val_loss"
        ]
        > 0
    )


def test_a_model_of_ones_own_carries_its_vocabulary_past_a_grown_corpus(tmp_path):
    first = module_of(tmp_path)
    path = trained(tmp_path, GRUTranslator(8), first)
    grown = module_of(tmp_path, [*toy_pairs(400), *OTHER])
    assert grown.src_vocab != first.src_vocab and len(grown.src_vocab) == len(first.src_vocab)
    quiet_trainer(tmp_path).validate(GRUTranslator.load_from_checkpoint(path), grown, verbose=False)
    assert grown.val_dataset.src_vocab == first.src_vocab


def test_weights_of_unknown_vocabulary_are_warned_of(tmp_path, recwarn):
    path = trained(tmp_path, Recorder(), module_of(tmp_path))
    quiet_trainer(tmp_path).validate(Recorder(), module_of(tmp_path), ckpt_path=path, verbose=False)
    assert not [one for one in recwarn if one.category is LingoWarning]
    with pytest.warns(LingoWarning, match="CarriesVocabs"):
        quiet_trainer(tmp_path).validate(
            Recorder.load_from_checkpoint(path), module_of(tmp_path), verbose=False
        )


def test_another_direction_is_refused(tmp_path):
    path = trained(tmp_path, tiny_translator(), module_of(tmp_path))
    backwards = {"src_lang": "de", "tgt_lang": "en", "predict": ["Hund"]}
    for call in ("fit", "validate", "predict"):
        with pytest.raises(LingoError, match="trained on en-de, but the data is de-en"):
            getattr(quiet_trainer(tmp_path), call)(
                Translator.load_from_checkpoint(path), module_of(tmp_path, **backwards)
            )
    with pytest.raises(LingoError, match="trained on en-de"):
        Translator.load_from_checkpoint(path).translate(["Hund"], tgt_lang="en")
    spelt_otherwise = NMTDataModule(src_lang="eng_Latn", tgt_lang="de-DE", predict=["dog"])
    assert len(quiet_trainer(tmp_path).predict(tiny_translator(), spelt_otherwise, ckpt_path=path)) == 1


def test_a_checkpoint_is_loaded_once_and_as_the_trainer_is_told(tmp_path, monkeypatch):
    module_of(tmp_path)
    path = trained(tmp_path, Recorder(), dm := Subclass(str(tmp_path)))
    torch.save({**torch.load(path), "mine": tmp_path}, path)  # a Path, which weights_only refuses
    loads, load = [], torch.load
    monkeypatch.setattr(torch, "load", lambda *args, **kwargs: loads.append(1) or load(*args, **kwargs))
    parent = module_of(tmp_path)
    quiet_trainer(tmp_path).validate(Recorder(), parent, ckpt_path=path, weights_only=False, verbose=False)
    assert parent.vocabs == dm.vocabs and len(loads) == 1


@pytest.mark.parametrize(
    "mean",
    [
        lambda all: sum(all) / len(all),
        lambda all: torch.stack(all).mean(0),
        lambda all: sum(one / 7 for one in all),
    ],
)
def test_a_plain_mean_of_checkpoints_loads(tmp_path, mean):
    path = trained(tmp_path, model := tiny_translator(), module_of(tmp_path))
    checkpoint = torch.load(path)
    checkpoint["state_dict"] = {name: mean([value] * 7) for name, value in checkpoint["state_dict"].items()}
    torch.save(checkpoint, path)
    assert Translator.load_from_checkpoint(path).vocabs == model.vocabs


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"en": "Anna", "id": 1}\n{"en": "Boris"}\n'),
        ("a.csv", "de,en\nx,Anna\ny,Boris\n"),
        ("a.txt", "Anna\nBoris"),
    ],
)
def test_predict_takes_the_source_side_of_a_table_or_a_list(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    for predict in (tmp_path / name, ["Anna", "Boris"]):
        assert module_of(tmp_path, predict=predict).predict_dataloader().dataset.src_sentences == [
            "Anna",
            "Boris",
        ]


def test_a_huge_line_to_translate_is_refused_by_its_number(tmp_path):
    (tmp_path / "a.tsv").write_text("en\tde\nAnna\tx\n" + "Anna sees " * 19_000 + "\ty\n")
    with pytest.raises(LingoError, match=r"a\.tsv, line 3 has .* limit"):
        module_of(tmp_path, predict=tmp_path / "a.tsv").predict_dataloader()
