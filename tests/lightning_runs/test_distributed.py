import json
import socket
from collections import Counter

import numpy as np
import pytest
import torch
from support import ROOT, python, quiet_trainer, start_python, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import NMTDataModule
from lingo_dm.model import Translator

SCRIPT = ROOT / "tests/ranks.py"
DATA = {
    "train": "train.{lang}",
    "src_lang": "en",
    "tgt_lang": "de",
    "val": 2,
    "test": 11,
    "predict": "new.en",
    "vocab": {"kind": "unigram", "size": 400},
    "max_length": 128,
    "max_tokens": 400,
}
TRAINING_PAIRS = 487


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pairs(tmp_path / "train", toy_pairs(500))
    (tmp_path / "new.en").write_text("Anna sees 3 hats.\n\n")


def job(name, ranks, strategy="ddp_notebook", data=None, trainer=None, **more):
    accelerator = (
        "cuda" if torch.cuda.device_count() >= ranks and "num_nodes" not in (trainer or {}) else "cpu"
    )
    settings = {
        "devices": ranks,
        "strategy": strategy,
        "accelerator": accelerator,
        "max_epochs": 2,
        **(trainer or {}),
    }
    return json.dumps({"name": name, "data": {**DATA, **(data or {})}, "trainer": settings, **more})


def records(folder, name, stage="fit"):
    return [json.loads(path.read_text()) for path in sorted(folder.glob(f"{name}-{stage}-*.json"))]


def rows_by_epoch(*runs):
    return Counter(
        (step["epoch"], row) for ranks in runs for rank in ranks for step in rank for row in step["rows"]
    )


def assert_exact(folder, name, ranks):
    fit = records(folder, name)
    assert len(fit) == ranks and len({rank["weights"] for rank in fit}) == 1
    assert rows_by_epoch([rank["train"] for rank in fit]) == Counter(
        (epoch, row) for epoch in range(2) for row in range(TRAINING_PAIRS)
    )
    tokens = np.array([[step["tokens"] for step in rank["train"]] for rank in fit])
    assert np.mean(1 - tokens.min(0) / tokens.max(0)) < 0.1
    assert max(error for rank in fit for error in rank["gradient_errors"]) < 1e-4

    last = max((folder / name).iterdir(), key=lambda path: int(path.stem))
    model, alone = Translator.load_from_checkpoint(last, map_location="cpu"), quiet_trainer(folder)
    for stage, scores in (
        ("fit", alone.validate(model, NMTDataModule(**DATA), verbose=False)),
        ("test", alone.test(model, NMTDataModule(**DATA), verbose=False)),
    ):
        for rank in records(folder, name, stage):
            assert {key: rank["scores"][key] for key in scores[0]} == pytest.approx(scores[0], rel=1e-4)
    assert sorted(row for rank in records(folder, name, "test") for row in rank["test"]) == list(range(11))
    translation = model.translate(["Anna sees 3 hats."])
    assert sorted(pair for rank in records(folder, name, "predict") for pair in rank["predict"]) == [
        [0, *translation],
        [1, ""],
    ]
    assert json.loads((folder / f"{name}-translated.json").read_text()) == translation


@pytest.mark.parametrize(
    ("strategy", "ranks"), [("ddp", 2), ("ddp", 3), ("ddp_spawn", 2), ("ddp_notebook", 3)]
)
def test_a_run_is_exact_with_no_flags(tmp_path, strategy, ranks):
    python(SCRIPT, job("run", ranks, strategy, trainer={"accumulate_grad_batches": ranks - 1}), cwd=tmp_path)
    assert_exact(tmp_path, "run", ranks)


def on_two_nodes(folder, data_by_node):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--nproc-per-node=1",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    nodes = [
        start_python(
            *launch, f"--node-rank={node}", SCRIPT, job("run", 1, "ddp", data, {"num_nodes": 2}), cwd=folder
        )
        for node, data in enumerate(data_by_node)
    ]
    try:
        return [(node.communicate(timeout=400)[0], node.returncode) for node in nodes]
    finally:
        for node in nodes:
            node.terminate()


@pytest.mark.parametrize("disks", [("shared", "shared"), ("first", "second")])
def test_two_nodes_under_torchrun(tmp_path, disks):
    results = on_two_nodes(tmp_path, [{"cache_dir": disk} for disk in disks])
    assert [code for _, code in results] == [0, 0], results
    assert_exact(tmp_path, "run", 2)


def test_nodes_with_different_data_stop(tmp_path):
    write_pairs(tmp_path / "other", toy_pairs(499))
    for output, code in on_two_nodes(tmp_path, [{}, {"train": "other.{lang}"}]):
        assert code != 0 and "holds different data" in output


def test_the_vocabulary_does_not_depend_on_the_cores(tmp_path):
    one_core = "import os, runpy; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); runpy.run_module('lingo_dm', run_name='__main__')"
    python(
        "-c",
        one_core,
        "prepare",
        f"--data={json.dumps(DATA)}",
        "--data.cache_dir=own",
        "--export=out",
        cwd=tmp_path,
    )
    assert (tmp_path / "out/src.model").read_bytes() == NMTDataModule(**DATA).src_vocab.to_bytes()


def test_too_little_data_is_an_error_and_no_hang(tmp_path):
    write_pairs(tmp_path / "train", toy_pairs(2))
    failed = python(SCRIPT, job("run", 3, data={"val": 0, "test": 0}), cwd=tmp_path, check=False)
    assert failed.returncode != 0 and "Use fewer devices" in failed.stderr


def test_a_killed_run_of_a_sampled_mixture_resumes_exactly(tmp_path):
    write_pairs(tmp_path / "small", toy_pairs(60, 4))
    data = {
        "train": ["train.{lang}", {"path": "small.{lang}", "weight": 4}],
        "vocab": {"size": 400, "sampling": 0.1},
        "num_workers": 2,
    }
    python(SCRIPT, job("whole", 2, data=data, stages=["fit"]), cwd=tmp_path)
    assert python(SCRIPT, job("cut", 2, data=data, kill_at=7), cwd=tmp_path, check=False).returncode != 0
    python(SCRIPT, job("rest", 2, data=data, stages=["fit"], ckpt_path="cut/7.ckpt"), cwd=tmp_path)
    for whole, rest in zip(records(tmp_path, "whole"), records(tmp_path, "rest"), strict=True):
        assert rest["train"] == whole["train"][7:] and rest["weights"] == whole["weights"]


def test_the_epoch_goes_on_through_changes_of_world_size(tmp_path):
    legs = []
    for name, ranks, ckpt_path, steps in (
        ("a", 2, None, 4),
        ("b", 3, "a/4.ckpt", 2),
        ("c", 1, "b/6.ckpt", None),
    ):
        python(SCRIPT, job(name, ranks, stages=["fit"], ckpt_path=ckpt_path), cwd=tmp_path)
        legs.append([rank["train"][:steps] for rank in records(tmp_path, name)])
    assert rows_by_epoch(*legs) == Counter(
        (epoch, row) for epoch in range(2) for row in range(TRAINING_PAIRS)
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("strategy", ["auto", "ddp", "ddp_spawn"])  # the last two go through NCCL
def test_one_gpu_with_pinned_memory(tmp_path, strategy):
    python(SCRIPT, job("run", 1, strategy), cwd=tmp_path)
    assert_exact(tmp_path, "run", 1)
