import re

import pytest
import torch
from lightning.pytorch import Trainer
from support import ROOT, python, write_pairs

from examples import back_translation, weighted_loss
from examples.own_model import GRUTranslator
from examples.toy_corpus import toy_pairs
from lingo_dm import LingoWarning

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if "```python" in page.read_text()
]


def test_the_demo_mends_its_slip_and_translates(tmp_path):
    output = python(
        "-m",
        "examples.demo",
        "--trainer.max_steps=3",
        "--data.test=4",
        "--trainer.num_sanity_val_steps=0",
        cwd=tmp_path,
    ).stdout
    assert (
        re.search(r"lines 30\d\d to 4[45]\d\d, offset -1", output)
        and "now aligned" in output
        and "BLEU" in output
    )


def test_a_model_and_a_cli_of_ones_own(tmp_path):
    (tmp_path / "train.tsv").write_text("".join(f"{en}\t{de}\n" for en, de in toy_pairs(200)), "utf-8")
    data = ["--data.train=train.tsv", "--data.src_lang=en", "--data.tgt_lang=de"]
    python("-m", "examples.own_model", "fit", *data, "--trainer.max_epochs=2", cwd=tmp_path)
    assert GRUTranslator.load_from_checkpoint(next(tmp_path.rglob("*.ckpt"))).output.out_features > 260


def test_atis_intents(tmp_path, public_data):
    output = python("-m", "examples.atis", public_data / "atis", cwd=tmp_path).stdout
    assert "train 3,734, val 1,244, test 893" in output
    assert float(re.search(r"accuracy ([\d.]+)% on 893", output)[1]) >= 90


@pytest.mark.filterwarnings(f"ignore::{LingoWarning.__module__}.LingoWarning")
def test_back_translations_are_tagged_and_never_held_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, data = back_translation.main(steps=30, size=100)
    train = data.train_dataset.to_pandas()
    synthetic = train[train.tag == "bt"]
    assert len(synthetic) and set(synthetic.tgt) <= {de for _, de in toy_pairs(200)[100:]}
    assert data.train_dataset[synthetic.index[0]][0][1] == model.vocabs.src.tag_id("<bt>")
    assert set(data.val_dataset.to_pandas().corpus) == {"parallel"}


@pytest.mark.filterwarnings(f"ignore::{LingoWarning.__module__}.LingoWarning")
def test_the_loss_is_weighted_by_the_carried_score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, data = weighted_loss.main(steps=2)
    dataset, rows = data.train_dataset, data.train_dataset.to_pandas()
    for row in (0, len(rows) - 1):  # one of gold, and one of the crawl
        batch = dataset.batch([row])
        weighted = model.eval().training_step(batch, 0)
        batch.columns["score"] = torch.ones(1)
        share = (weighted / model.training_step(batch, 0)).item()
        assert share == pytest.approx(rows.score[row] if row else 1) and (share < 1) == bool(row)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.filterwarnings(f"ignore::{LingoWarning.__module__}.LingoWarning")
def test_the_examples_in_the_docs_run(tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    pairs = toy_pairs(300)
    write_pairs(tmp_path / "data/train", pairs)
    write_pairs(tmp_path / "data/crawl", toy_pairs(600, 1))
    write_pairs(tmp_path / "data/news", toy_pairs(10, 2))
    write_pairs(tmp_path / "data/french", toy_pairs(100, 3), ("en", "fr"))
    (tmp_path / "data/train.tsv").write_text(
        "en\tde\n" + "".join(f"{en}\t{de}\n" for en, de in pairs), "utf-8"
    )
    brief = {"max_steps": 1, "limit_val_batches": 0, "limit_test_batches": 1, "accelerator": "cpu"}
    full = Trainer.__init__
    monkeypatch.setattr(Trainer, "__init__", lambda self, **settings: full(self, **{**settings, **brief}))
    namespace = {"__name__": "docs_page"}
    text = page.read_text()
    if "google-t5/t5-small" in "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)):
        pytest.importorskip("transformers")
        from tiny_models import save_tiny

        text = text.replace("google-t5/t5-small", save_tiny("t5", tmp_path / "t5"))  # no download
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 2
