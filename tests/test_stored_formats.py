"""What each released format stored must still open. tests/stored/N is never rewritten; it is synthetic."""

import json
import re
import shutil

import pytest
from lightning.pytorch.callbacks import LambdaCallback
from support import ROOT, quiet_trainer, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import NMTDataModule, Vocab
from lingo_dm.cli import main
from lingo_dm.model import Translator


@pytest.fixture(params=sorted(path.name for path in (ROOT / "tests/stored").iterdir()))
def expected(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/stored" / request.param, tmp_path / "stored"))
    return json.loads((tmp_path / "stored/expected.json").read_text())


def test_vocabularies(expected):
    assert Vocab.load("prepared/src.vocab").encode(expected["sentence"]) == expected["piece_ids"]
    assert Vocab.load("words.json").encode(expected["sentence"]) == expected["word_ids"]


def test_a_prepared_folder_is_listed_and_cleared(expected, tmp_path, capsys):
    folder = shutil.copytree("prepared", tmp_path / "cache" / ("1" * 32))
    assert main(["cache", "list"]) == 0 and re.search(rf"{folder.name} .* MB  toy", capsys.readouterr().out)
    assert main(["cache", "clear"]) == 0 and not folder.exists()


def test_checkpoint(expected, tmp_path):
    write_pairs(tmp_path / "stored/toy", [*toy_pairs(40), ("", "leer")])
    model, seen = Translator.load_from_checkpoint("model.ckpt"), []
    assert model.vocabs.src.encode(expected["sentence"]) == expected["piece_ids"]
    watching = LambdaCallback(
        on_train_batch_start=lambda _, __, batch, ___: seen.append(batch.index.tolist())
    )
    trainer = quiet_trainer(
        tmp_path, max_epochs=1, limit_val_batches=0, callbacks=[watching], enable_checkpointing=False
    )
    trainer.fit(model, NMTDataModule.load_from_checkpoint("model.ckpt"), ckpt_path="model.ckpt")
    assert seen == expected["batches_left"]
