"""What a checkpoint or a logger must not hold is hidden, and asked for on loading; nothing else is."""

import traceback
from pathlib import Path

import pytest
import torch
from lightning.pytorch.loggers import CSVLogger
from support import Recorder, module_of, quiet_trainer, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import DataSource, LingoError, NMTDataModule, PairFilter


class Service(DataSource):
    def __init__(self, url, accessToken="default", max_token_count=5, fails=False):
        self.url, self.token, self.max_token_count, self.fails = url, accessToken, max_token_count, fails

    def pairs(self):
        if self.fails:
            raise ConnectionError(f"{self.url} refused {self.token}")
        return toy_pairs(100)


class Short(PairFilter):
    def __init__(self, max_token_count=5, pad_token="x"):
        self.max_token_count, self.pad_token = max_token_count, pad_token

    def keep(self, src, tgt):
        return len(src.split()) <= self.max_token_count


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    for kind in (Service, Short):
        monkeypatch.setattr(kind, "__module__", "support")
        monkeypatch.setattr(f"support.{kind.__name__}", kind, raising=False)


def saved(folder, dm, model=None):
    trainer = quiet_trainer(folder, max_steps=1, logger=CSVLogger(folder, "", 0), log_every_n_steps=1)
    trainer.fit(model or Recorder(), dm)
    trainer.save_checkpoint(folder / "model.ckpt")
    return folder / "model.ckpt"


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"url": "https://example.invalid/a", "accessToken": "hunter2"}, "accessToken"),
        ({"url": "https://me:hunter2@example.invalid/a"}, "url"),
        ({"url": "https://example.invalid/a?anything=hunter2"}, "url"),
    ],
)
def test_a_secret_is_saved_nowhere_and_asked_for_by_name(tmp_path, arguments, name):
    path = saved(tmp_path, module_of(tmp_path, train=Service(**arguments)))
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]
    with pytest.raises(LingoError, match=rf"train\[0\]\.{name} .* Give `train` again"):
        NMTDataModule.load_from_checkpoint(path)
    assert len(NMTDataModule.load_from_checkpoint(path, train=Service(**arguments)).train_dataset) == 95
    assert len(NMTDataModule.load_from_checkpoint(path, predict=["Anna"]).predict_dataloader()) == 1
    with pytest.raises(LingoError) as error:
        module_of(tmp_path, train=Service(**arguments, fails=True)).prepare_data()
    assert "hunter2" not in "".join(traceback.format_exception(error.value)) and "refused" in str(error.value)


def test_settings_that_only_look_secret_are_kept(tmp_path):
    val = {"auth": write_pairs(tmp_path / "val", toy_pairs(5, 1))}
    dm = module_of(tmp_path, val=val, cleaning={"filters": [Short(9, pad_token="<pad>")]})
    loaded = NMTDataModule.load_from_checkpoint(saved(tmp_path, dm))
    (own,) = loaded.cleaning.filters
    assert (own.max_token_count, own.pad_token, list(loaded.datasets("val"))) == (9, "<pad>", ["auth"])


def test_a_function_or_a_table_is_asked_for_and_never_replaced_by_a_default(tmp_path):
    path = saved(tmp_path, module_of(tmp_path, cleaning={"filters": [lambda src, tgt: True]}))
    with pytest.raises(LingoError, match=r"cleaning\.filters\[0\]"):
        NMTDataModule.load_from_checkpoint(path)
    path = saved(tmp_path, module_of(tmp_path, val=toy_pairs(5, 1)))
    assert "Anna" not in str(torch.load(path)["datamodule_hyper_parameters"])
    with pytest.raises(LingoError, match="Give `val` again"):
        NMTDataModule.load_from_checkpoint(path).val_dataloader()


class Seeded(Recorder):
    def __init__(self, **settings):
        super().__init__()
        self.save_hyperparameters(settings)


def test_the_logger_gets_the_settings_under_one_key(tmp_path):
    saved(tmp_path, module_of(tmp_path, seed=3), Seeded(seed=7, batch_size=1))
    logged = Path(tmp_path, "version_0/hparams.yaml").read_text()
    assert "\nseed: 7" in logged and "\ndata:" in logged and "\n  seed: 3" in logged
    saved(tmp_path, module_of(tmp_path), Seeded(data="mine"))
    assert Path(tmp_path, "version_0/hparams.yaml").read_text() == "data: mine\n"
