import dataclasses
import functools
import gzip
import http.server
import inspect
import json
import threading

import pytest
import sentencepiece as spm
import yaml
from support import ROOT, pairs_of, python, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import CleaningOptions, LingoError, NMTDataModule, VocabOptions, load_data, save_data
from lingo_dm.cli import main
from lingo_dm.model import Translator

DATA = ["--data.train=data/train.{lang}", "--data.src_lang=en", "--data.tgt_lang=de", "--data.vocab.size=500"]
SMALL = [
    "--model.width=16",
    "--model.layers=1",
    "--model.feedforward=16",
    "--trainer.max_steps=3",
    "--trainer.accelerator=cpu",
]
BRIEF = ["--trainer.num_sanity_val_steps=0", "--trainer.limit_val_batches=0", "--data.max_tokens=256"]


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pairs(tmp_path / "data/train", toy_pairs(300))


def checkpoint(folder):
    return next(folder.rglob("*.ckpt"))


def test_fit_then_rerun_test_and_predict(tmp_path, capfd):
    assert main(["fit", *DATA, *SMALL, *BRIEF, "--data.val=7", "--data.test=0.02"]) == 0
    saved, weights = "lightning_logs/version_0/config.yaml", str(checkpoint(tmp_path))
    assert len(NMTDataModule.load_from_checkpoint(weights).val_dataset) == 7
    assert main(["fit", "--config", saved]) == 0
    first, second = (Translator.load_from_checkpoint(path) for path in tmp_path.rglob("*.ckpt"))
    assert all(one.equal(other) for one, other in zip(first.parameters(), second.parameters(), strict=True))
    assert main(["test", "--config", saved, "--ckpt_path", weights]) == 0
    assert "test_bleu" in capfd.readouterr().out

    lines = ["Anna sees 3 hats and Boris buys 4 red books.", "", "Olga needs 9 cats.", "  ", "Hugo", ""]
    (tmp_path / "new.en").write_text("".join(line + "\n" for line in lines))
    expected = "".join(line + "\n" for line in first.translate(lines))
    predict = [
        "predict",
        "--ckpt_path",
        weights,
        "--data.predict=new.en",
        "--data.batch_size=2",
        "--trainer.accelerator=cpu",
    ]
    assert main(predict) == 0 and capfd.readouterr().out == expected
    greedy = first.translate(lines, beam_size=1)
    assert main([*predict, "--model.beam_size=1"]) == 0
    assert capfd.readouterr().out.split("\n")[:-1] == greedy != expected.split("\n")[:-1]
    python("-m", "lingo_dm", *predict, "--output=new.de", "--trainer.devices=2", cwd=tmp_path)
    assert (tmp_path / "new.de").read_text() == expected
    assert main([*predict, "--output=new.en"]) == 2 and "never overwritten" in capfd.readouterr().err


@pytest.fixture
def server(tmp_path):
    for name, seed in (("train", 0), ("val", 1), ("test_2016_flickr", 2)):
        for language, side in (("en", 0), ("de", 1), ("fr", 1)):
            text = "".join(pair[side] + "\n" for pair in toy_pairs(60 if seed else 1500, seed))
            (tmp_path / f"{name}.{language}.gz").write_bytes(gzip.compress(text.encode()))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


# The finetune configs are for examples/finetune.py, and run in tests/pretrained.
@pytest.mark.parametrize(
    "config", sorted(p.name for p in (ROOT / "configs").iterdir() if "finetune" not in p.name)
)
def test_every_config_runs(tmp_path, config, server):
    public = "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw"
    text = (ROOT / "configs" / config).read_text().replace(public, server)
    assert "https:" not in text
    (tmp_path / config).write_text(text)
    for seed, stem in enumerate(("data/back_translated", "data/news", "data/chat", "runs/demo/toy"), 1):
        write_pairs(tmp_path / stem, toy_pairs(500 if "toy" in stem else 40, seed))
    (tmp_path / "data/crawl.tsv").write_text("".join(f"{en}\t{de}\n" for en, de in toy_pairs(200, 9)))
    arguments = [
        "fit",
        "--config",
        config,
        *SMALL,
        "--model.heads=2",
        "--trainer.num_sanity_val_steps=1",
        "--trainer.limit_val_batches=1",
        "--data.max_tokens=256",
    ]
    if config == "multi_gpu.yaml":
        python(
            "-m",
            "lingo_dm",
            *arguments,
            "--trainer.devices=2",
            "--trainer.callbacks.every_n_train_steps=3",
            cwd=tmp_path,
        )
    else:
        assert main(arguments) == 0
    assert (
        len(Translator.load_from_checkpoint(checkpoint(tmp_path)).translate(["Anna sees 3 hats."], "de")) == 1
    )
    prepared = set((tmp_path / "cache").glob("*/manifest.json"))
    for settings in (config, next(tmp_path.rglob("version_0/config.yaml"))):
        assert main(["prepare", f"--config={settings}"]) == 0
    assert prepared and set((tmp_path / "cache").glob("*/manifest.json")) == prepared


def test_the_reference_config_has_every_default(capsys):
    with pytest.raises(SystemExit):
        main(["fit", "--print_config"])
    defaults, reference = (
        yaml.safe_load(capsys.readouterr().out),
        yaml.safe_load((ROOT / "configs/reference.yaml").read_text()),
    )
    assert {**reference["data"], "train": None, "src_lang": "src", "tgt_lang": "tgt"} == defaults["data"]
    assert reference["model"] == defaults["model"]


def test_the_option_reference_names_every_option():
    names = [*inspect.signature(NMTDataModule).parameters, *inspect.signature(Translator).parameters]
    names += [field.name for group in (VocabOptions, CleaningOptions) for field in dataclasses.fields(group)]
    page = (ROOT / "docs/reference.md").read_text()
    assert [name for name in names if f"`{name}`" not in page] == []


def test_prepare_reports_and_exports_without_torch(tmp_path):
    code = "import sys; from lingo_dm.cli import main; assert main(sys.argv[1:]) == 0; assert 'torch' not in sys.modules"
    output = python("-c", code, "prepare", *DATA, "--data.test=5", "--export=out", cwd=tmp_path).stdout
    assert "train 280, val 15, test 5" in output and len(output.splitlines()) < 24
    assert json.loads((tmp_path / "data_report.json").read_text())["read"] == 300
    dm = NMTDataModule("data/train.{lang}", "en", "de", test=5, vocab={"size": 500})
    for split in ("train", "val", "test"):
        frame = load_data(f"out/{split}.en-de.{{lang}}", "en", "de")
        assert list(zip(frame.src, frame.tgt, strict=True)) == pairs_of(dm.datasets(split)[""])
    assert spm.SentencePieceProcessor(model_file="out/tgt.model").encode("Hüte") == dm.tgt_vocab.encode(
        "Hüte"
    )


def test_a_source_of_ones_own_needs_no_registration(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "import lingo_dm\n"
        "class Sums(lingo_dm.DataSource):\n"
        "    def __init__(self, top: int):\n"
        "        self.top = top\n"
        "    def pairs(self):\n"
        "        yield from ((f'twice {n}', 2 * n) for n in range(self.top))\n"
    )
    (tmp_path / "c.yaml").write_text(
        "data: {train: {class_path: mine.Sums, init_args: {top: 40}}, val: {a: {path: 'data/train.{lang}'}}, src_lang: en, tgt_lang: de, on_misaligned: ignore}"
    )
    assert main(["prepare", "--config=c.yaml"]) == 0 and "train 40, val 300" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prepare", "--data.train=missing.tsv"], "missing.tsv"),
        (["fit", "--data.train=missing.tsv"], "missing.tsv"),
        (["fit"], "--data.train"),
        (["fit", *DATA, "--data.max_tokens=9"], "below max_length"),
        (["prepare", *DATA, "--data.vocab.size=1"], "vocab.size"),
        (["prepare", *DATA, "--data.vocab.sise=100"], "sise"),
        (["prepare", "--config=norwegian.yaml"], '"no"'),
        (["fit", "--config=norwegian.yaml"], '"no"'),
        (["predict", "--data.predict=data/train.en"], "--ckpt_path"),
        (["predict", "--data.predict=data/train.en", "--ckpt_path=missing.ckpt"], "missing.ckpt"),
        (["predict", "--data.predict=data/train.en", "--ckpt_path=norwegian.yaml"], "norwegian.yaml"),
        (["translate"], "usage"),
    ],
)
def test_a_mistake_is_a_message(tmp_path, capsys, arguments, message):
    (tmp_path / "norwegian.yaml").write_text("data: {train: a.tsv, tgt_lang: no}")
    try:
        code = main(arguments)
    except SystemExit as stop:
        code = stop.code
    assert code == 2 and message in capsys.readouterr().err


def test_a_missing_extra_is_named(tmp_path):
    code = "import sys; sys.modules['distributed'] = None; from lingo_dm.cli import main; sys.exit(main(sys.argv[1:]))"
    assert (
        '".[dask]"'
        in python(
            "-c", code, "prepare", *DATA, "--data.scheduler=tcp://127.0.0.1:1", cwd=tmp_path, check=False
        ).stderr
    )


@pytest.mark.parametrize("name", ["corpus.tsv", "corpus.json", "corpus.parquet"])
def test_fit_takes_a_corpus_file_for_a_corpus_and_not_for_a_config(tmp_path, name):
    save_data(toy_pairs(100), name)
    NMTDataModule(name, vocab={"kind": "word"}).export("out")
    files = [
        f"--data.train={name}",
        "--data.vocab.src_model=out/src.json",
        "--data.vocab.tgt_model=out/tgt.json",
    ]
    assert main(["fit", *files, *SMALL, *BRIEF]) == 0
    assert yaml.safe_load(next(tmp_path.rglob("config.yaml")).read_text())["data"]["train"] == name


def test_the_export_is_not_written_over_the_report(capsys):
    assert main(["prepare", *DATA, "--report=out", "--export=out.json"]) == 2
    assert "are one file" in capsys.readouterr().err


def test_the_languages_of_a_checkpoint_name_an_input_too(tmp_path, capsys):
    assert main(["fit", *DATA, *SMALL, *BRIEF]) == 0
    write_pairs(tmp_path / "new", toy_pairs(3))
    weights = checkpoint(tmp_path)
    assert main(["predict", f"--ckpt_path={weights}", "--data.predict=new.{lang}", "--output=new.en"]) == 2
    assert "new.en is an input" in capsys.readouterr().err

    model, sentences = Translator.load_from_checkpoint(weights), ["A dog.", "A cat."]
    assert model.translate(iter(sentences), beam_size=1) == model.translate(sentences, beam_size=1)
    with pytest.raises(LingoError, match="beam_size"):
        model.translate(sentences, beam_size=-1)
