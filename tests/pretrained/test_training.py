"""With real Trainers: the example, checkpoints, workers, ranks and the command line."""

import json
import pickle

import pytest
import torch
import transformers as hf
import yaml
from lightning.pytorch.callbacks import ModelCheckpoint
from support import ROOT, Recorder, module_of, python, quiet_trainer, tiny_translator, write_pairs
from tiny_models import data_of, unpadded_rows
from torch.utils.data import ConcatDataset, DataLoader

from examples.finetune import FineTuner
from examples.toy_corpus import toy_pairs
from lingo_dm import (
    BucketBatchSampler,
    LingoError,
    LingoWarning,
    NMTDataModule,
    PretrainedOptions,
    Vocab,
    collate_fn,
)

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")


def checkpoint_of(folder, dm, steps=2):
    trainer = quiet_trainer(folder, max_steps=steps)
    trainer.fit(Recorder(), dm)
    trainer.save_checkpoint(folder / "last.ckpt")
    return folder / "last.ckpt"


@pytest.mark.parametrize("kind", ["t5", "nllb", "gpt2", "qwen"])
def test_the_example_learns_to_translate(tmp_path, model_folder, kind):
    pairs = [
        ("Anna sees hats.", "Anna sieht Hüte."),
        ("Ben buys 12 red hats in Rome.", "Ben kauft in Rome 12 rote Hüte."),
    ]
    settings = {
        "test": {"seen": pairs},
        "predict": [src for src, _ in pairs],
        "cleaning": {"drop_leakage": False},
    }
    dm = data_of(tmp_path, model_folder(kind), pairs, **settings)
    model = FineTuner(model_folder(kind), learning_rate=0.02)
    model.model.eval()  # no dropout, to learn by heart
    trainer = quiet_trainer(tmp_path, max_steps=150, gradient_clip_val=1.0)
    trainer.fit(model, dm)
    scores = trainer.test(model, dm, verbose=False)[0]
    assert scores["test_bleu_seen"] == pytest.approx(100) and scores["test_chrf"] == pytest.approx(100)
    assert scores["test_loss"] == pytest.approx(
        model.model(**dm.test_dataset.batch([0, 1])).loss.item(), abs=1e-4
    )
    assert trainer.predict(model, dm) == [[tgt for _, tgt in pairs]]


@pytest.mark.parametrize(("kind", "workers"), [("qwen", 0), ("marian", 1)])
def test_resume_is_exact(tmp_path, model_folder, kind, workers):
    def run(steps, ckpt_path=None):
        dm = data_of(
            tmp_path,
            model_folder(kind),
            100,
            max_length=128,
            max_tokens=512,
            pad_to_multiple_of=8,
            num_workers=workers,
        )
        model, saving = (
            Recorder(),
            ModelCheckpoint(tmp_path / "runs", "{step}", every_n_train_steps=3, save_top_k=-1),
        )
        quiet_trainer(tmp_path, max_steps=steps, callbacks=[saving]).fit(model, dm, ckpt_path=ckpt_path)
        return model.seen

    assert run(25)[3:] == run(25, tmp_path / "runs/step=3.ckpt")


def test_a_checkpoint_is_small_and_brings_back_the_data(tmp_path, model_folder):
    dm = data_of(tmp_path, PretrainedOptions(model_folder("qwen"), "Say: {src}"), 30, pad_to_multiple_of=4)
    path = checkpoint_of(tmp_path, dm)
    assert path.stat().st_size < 8000
    loaded = NMTDataModule.load_from_checkpoint(path, weights_only=True)
    assert (
        loaded.pad_to_multiple_of == 4
        and loaded.tgt_vocab.decode(dm.train_dataset[0][1]) == toy_pairs(1)[0][1]
    )
    assert unpadded_rows(DataLoader(loaded.train_dataset, 9, collate_fn=collate_fn)) == unpadded_rows(
        dm.train_dataloader()
    )
    (batch,) = NMTDataModule.load_from_checkpoint(path, train=None, predict=["Anna"]).predict_dataloader()
    assert "Say: Anna<|im_end|>" in dm.tokenizer.decode(batch.src[0])


def test_another_tokenizer_is_refused(tmp_path, model_folder):
    tokenizer = hf.AutoTokenizer.from_pretrained(model_folder("gpt2"))
    tokenizer.add_tokens(["<new>"])
    path = checkpoint_of(tmp_path, data_of(tmp_path, PretrainedOptions(tokenizer, "Say: {src}\n"), 30))
    for other in (
        data_of(tmp_path, model_folder("gpt2"), 30),
        data_of(tmp_path, model_folder("t5"), 30),
        module_of(tmp_path, 30),
    ):
        with pytest.raises(LingoError, match=r"trained with .*pretrained tokenizer.*gpt2"):
            quiet_trainer(tmp_path, max_steps=3).fit(Recorder(), other, ckpt_path=path)
    with pytest.raises(LingoError, match="trained with another"):  # the folder lacks the added token
        NMTDataModule.load_from_checkpoint(path)
    tokenizer.save_pretrained(tmp_path / "moved")
    for same in (tokenizer, tmp_path / "moved"):
        loaded = NMTDataModule.load_from_checkpoint(path, pretrained=same)
        assert loaded.src_vocab.decode(loaded.train_dataset[0][0]).startswith("Say: ")
    with pytest.warns(LingoWarning, match="prompt"):
        quiet_trainer(tmp_path, max_steps=3).fit(Recorder(), data_of(tmp_path, tokenizer, 30), ckpt_path=path)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("eos_token", "<|endoftext|>"),
        ("chat_template", "{% for m in messages %}{{ m.content }}\n{% endfor %}"),
    ],
)
def test_the_same_tokens_put_together_otherwise_are_refused(tmp_path, model_folder, name, value):
    dm = data_of(tmp_path, model_folder("qwen"), 30)
    setattr(dm.tokenizer, name, value)
    path = checkpoint_of(tmp_path, dm)
    with pytest.raises(LingoError, match="differed in its"):
        NMTDataModule.load_from_checkpoint(path)
    assert NMTDataModule.load_from_checkpoint(path, pretrained=dm.tokenizer).vocabs == dm.vocabs


def test_weights_and_data_of_different_kinds_do_not_meet(tmp_path, model_folder):
    path = checkpoint_of(tmp_path, module_of(tmp_path, 30))
    with pytest.raises(LingoError, match="vocabulary of its own"):
        quiet_trainer(tmp_path, max_steps=3).fit(
            Recorder(), data_of(tmp_path, model_folder("t5"), 30), ckpt_path=path
        )
    with pytest.raises(LingoError, match="pretrained"):
        quiet_trainer(tmp_path, max_steps=1).fit(tiny_translator(), data_of(tmp_path, model_folder("t5"), 30))


def test_a_pretrained_model_may_translate_what_it_was_not_tuned_on(tmp_path, model_folder):
    path = checkpoint_of(tmp_path, data_of(tmp_path, model_folder("nllb"), 30))
    dm = NMTDataModule.load_from_checkpoint(path, train=None, tgt_lang="fr", predict=["Anna"])
    (batch,) = dm.predict_dataloader()
    assert dm.tokenizer.decode(batch.generation_inputs["decoder_input_ids"][0]) == "fra_Latn"


@pytest.mark.parametrize("kind", ["marian", "qwen"])
def test_loaders_of_ones_own(tmp_path, model_folder, kind):
    dm = data_of(tmp_path, model_folder(kind), 40, pad_to_multiple_of=8)
    dataset, expected = pickle.loads(pickle.dumps(dm.train_dataset)), unpadded_rows(dm.train_dataloader())
    sampler = BucketBatchSampler(dataset, max_tokens=256)
    for loader in (
        DataLoader(dataset, batch_sampler=sampler, collate_fn=collate_fn),
        DataLoader(ConcatDataset([dataset]), 2, collate_fn=collate_fn, num_workers=1),
    ):
        assert unpadded_rows(loader) == expected
        assert all(
            batch["input_ids"].size(1) % 8 == 0 and batch["input_ids"].numel() <= 256 for batch in loader
        )
    batch = dataset.batch([0, 1])
    assert len(pickle.dumps(batch)) < 20_000  # a worker sends no tokenizer with it
    dict(**batch)
    moved = batch.to("meta")
    assert all(one.is_meta for one in (*dict(**moved).values(), moved.src_padding_mask))
    assert dataset.batch([])["labels"].size(0) == 0


@pytest.mark.parametrize(("config", "kind", "ranks"), [("finetune_t5", "t5", 1), ("finetune_llm", "qwen", 2)])
def test_the_configs_on_the_command_line(tmp_path, model_folder, config, kind, ranks):
    text = (ROOT / f"configs/{config}.yaml").read_text()
    settings = yaml.safe_load(text.replace(yaml.safe_load(text)["model"]["name"], model_folder(kind)))
    settings["data"] |= {
        "train": write_pairs(tmp_path / "train", toy_pairs(61)),
        "val": 1,
        "test": None,
        "max_tokens": 256,
    }
    settings["trainer"] |= {
        "max_epochs": 1,
        "accelerator": "cpu",
        "devices": ranks,
        "num_sanity_val_steps": 0,
    }
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(settings))
    python("-m", "examples.finetune", "fit", "--config=run.yaml", cwd=tmp_path)
    assert "val_bleu" in next(tmp_path.rglob("metrics.csv")).read_text()
    path = next(tmp_path.rglob("*.ckpt"))
    loaded = NMTDataModule.load_from_checkpoint(path, weights_only=True)
    steps = len(BucketBatchSampler(loaded.train_dataset, 256, rank=0, world_size=ranks))
    assert len(loaded.train_dataset) == 60 and torch.load(path, weights_only=True)["global_step"] == steps
    if ranks == 1:
        (tmp_path / "new.en").write_text("Anna sees hats.\n\nBen\n")
        arguments = "--config=run.yaml", f"--ckpt_path={path}", "--data.predict=new.en"
        assert python("-m", "examples.finetune", "predict", *arguments, cwd=tmp_path).stdout.count("\n") == 3


def test_prepare_on_the_command_line(tmp_path, model_folder):
    write_pairs(tmp_path / "train", toy_pairs(60))
    data = ["--data.train=train.{lang}", "--data.src_lang=en", "--data.tgt_lang=de"]
    pretrained = [f'--data.pretrained={{tokenizer: {model_folder("t5")}, prompt: "to German: {{src}}"}}']
    assert "pretrained" in python("-m", "lingo_dm", "prepare", *data, *pretrained, cwd=tmp_path).stdout
    dm = NMTDataModule(
        str(tmp_path / "train.{lang}"),
        "en",
        "de",
        pretrained=PretrainedOptions(model_folder("t5"), "to German: {src}"),
    )
    assert json.loads((tmp_path / "data_report.json").read_text())["vocab"] == dm.report.to_dict()["vocab"]
    code = f"import sys; from lingo_dm.cli import main; main({['prepare', *data]}); assert not {{'torch', 'transformers'}} & set(sys.modules)"
    python("-c", code, cwd=tmp_path)


def test_a_trainer_may_change_the_batchs_precision(tmp_path, model_folder):
    model = FineTuner(model_folder("gpt2"))
    trainer = quiet_trainer(tmp_path, max_steps=1, precision="64-true")
    trainer.fit(model, data_of(tmp_path, model_folder("gpt2"), 9))
    assert trainer.callback_metrics["train_loss"].isfinite()


def test_a_checkpoint_of_a_bare_sentencepiece_model_still_resumes(tmp_path, model_folder):
    model = f"{model_folder('m2m100')}/sentencepiece.bpe.model"
    path = checkpoint_of(tmp_path, module_of(tmp_path, 30, vocab=Vocab.load(model)))
    with pytest.raises(LingoError, match="pretrained="):
        quiet_trainer(tmp_path, max_steps=3).fit(Recorder(), module_of(tmp_path, 30, vocab=model))
    resumed = Recorder()
    quiet_trainer(tmp_path, max_steps=3).fit(resumed, module_of(tmp_path, 30, vocab=model), ckpt_path=path)
    assert len(resumed.seen) == 1


def test_setup_opens_what_was_prepared_with_a_users_function(tmp_path, model_folder):
    first, second = (
        data_of(tmp_path, hf.AutoTokenizer.from_pretrained(model_folder("qwen")), 9, normalize=[str.upper])
        for _ in range(2)
    )
    first.prepare_data()
    second.setup("fit")
    assert unpadded_rows(second.train_dataloader()) == unpadded_rows(first.train_dataloader())
    assert second.tgt_vocab.decode(second.train_dataset[0][1]) == toy_pairs(1)[0][1].upper()


def test_a_model_is_tested_without_training_data(tmp_path, model_folder):
    dm = data_of(tmp_path, model_folder("t5"), train=None, val=None, test=toy_pairs(3))
    scores = quiet_trainer(tmp_path).test(FineTuner(model_folder("t5")), dm, verbose=False)[0]
    assert scores["test_loss"] > 0 and len(dm.test_dataset) == 3
