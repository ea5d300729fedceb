"""Small synthetic corpora, and a model that writes down what it is fed."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import torch
from lightning.pytorch import LightningModule, Trainer

from examples.toy_corpus import toy_pairs
from lingo_dm import NMTDataModule
from lingo_dm.model import Translator

# Or each of a loader's workers would import torch anew.
multiprocessing.set_forkserver_preload(["lingo_dm.datamodule.hooks"])

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = {
    "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")]),
    "OMP_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}


def write_pairs(stem, pairs, languages=("en", "de")):
    """Two line-parallel files. Returns their location."""
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    for side, language in enumerate(languages):
        Path(f"{stem}.{language}").write_bytes("".join(pair[side] + "\n" for pair in pairs).encode())
    return f"{stem}.{{lang}}"


def module_of(folder, pairs=400, **settings):
    """A DataModule on these pairs, or on so many toy pairs."""
    train = write_pairs(folder / "train", toy_pairs(pairs) if isinstance(pairs, int) else pairs)
    defaults = {"src_lang": "en", "tgt_lang": "de", "vocab": {"size": 400}, "max_length": 128}
    if "batch_size" not in settings:
        defaults["max_tokens"] = 512
    return NMTDataModule(**{"train": train, **defaults, **settings})


def pairs_of(dataset):
    return list(zip(dataset.src_sentences, dataset.tgt_sentences, strict=True))


def rows_of(loader):
    return [batch.index.tolist() for batch in loader]


def tiny_translator(**settings):
    defaults = {"width": 16, "layers": 1, "heads": 2, "feedforward": 32, "dropout": 0.0, "beam_size": 2}
    return Translator(**{**defaults, "warmup_steps": 5, **settings})


def quiet_trainer(folder, **settings):
    defaults = {
        "default_root_dir": folder,
        "accelerator": "cpu",
        "logger": False,
        "enable_checkpointing": "callbacks" in settings,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }
    return Trainer(**{**defaults, **settings})


class Recorder(LightningModule):
    """Its weight depends on every token of every batch, and on their order."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.seen, self.epochs, self.validations = [], [], 0

    def training_step(self, batch, batch_idx):
        self.seen.append((batch.index.tolist(), int(batch.src.sum()), int(batch.tgt.sum())))
        self.epochs.append(self.current_epoch)
        return ((self.weight - batch.src.float().mean()) ** 2).sum()

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self.validations += batch_idx == 0

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def python(*arguments, cwd, check=True, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **ENVIRONMENT, **environment},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert not check or done.returncode == 0, done.stdout[-2000:] + done.stderr[-5000:]
    return done


def start_python(*arguments, cwd, **environment):
    command = [sys.executable, *map(str, arguments)]
    environment = {**os.environ, **ENVIRONMENT, **environment}
    return subprocess.Popen(
        command, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def sides_of(pairs):
    return [list(side) for side in zip(*pairs, strict=True)]
