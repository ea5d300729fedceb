"""With a pretrained tokenizer: pretrained speed PREFIX [MODEL ...], or pretrained bleu [MODEL] [--steps N]

A MODEL is a hub name or a folder, by default T5-small. `speed` reads PREFIX.en and PREFIX.de, and compares
the first model with datasets and transformers' collator if this Python, or PEERS_PYTHON, has them. Each
contender runs in a process of its own, and times start after the imports.
`bleu` scores the model on Multi30k's test2016 before and after fine-tuning, on a GPU if there is one.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from importlib.util import find_spec
from itertools import islice

from benchmarks.common import in_fresh_process, memory_gb, print_table, public_data

T5 = "google-t5/t5-small"
BATCH_SIZE, MAX_LENGTH = 128, 256


def _ours(prefix: str, name: str, folder: str):
    from lingo_dm import NMTDataModule

    yield
    settings = {"pretrained": name, "batch_size": BATCH_SIZE, "max_length": MAX_LENGTH, "cache_dir": folder}
    yield NMTDataModule(f"{prefix}.{{lang}}", "en", "de", **settings).train_dataloader(), None


def _theirs(prefix: str, name: str, folder: str):
    """The path of transformers' translation example, with two processes and its length-grouped sampler."""
    import datasets
    from torch.utils.data import DataLoader
    from transformers import AutoTokenizer, DataCollatorForSeq2Seq
    from transformers.trainer_pt_utils import LengthGroupedSampler

    yield
    tokenizer = AutoTokenizer.from_pretrained(name)

    def encode(rows):
        ids = tokenizer(rows["en"], text_target=rows["de"], max_length=MAX_LENGTH, truncation=True)
        return {
            "input_ids": ids.input_ids,
            "labels": ids.labels,
            "length": [len(one) for one in ids.input_ids],
        }

    sides = [
        datasets.Dataset.from_text(f"{prefix}.{language}", cache_dir=folder).rename_column("text", language)
        for language in ("en", "de")
    ]
    data = datasets.concatenate_datasets(sides, axis=1)
    data = data.map(encode, batched=True, num_proc=2, remove_columns=data.column_names)
    sampler = LengthGroupedSampler(BATCH_SIZE, lengths=data.data["length"].to_pylist())
    collator = DataCollatorForSeq2Seq(tokenizer)
    yield DataLoader(data.remove_columns("length"), BATCH_SIZE, sampler=sampler, collate_fn=collator), 1000


def _cpu_time() -> float:
    """With that of the child processes which have ended."""
    return time.process_time() + os.times().children_user + os.times().children_system


def measure(who: str, prefix: str, name: str) -> dict:
    from transformers import AutoTokenizer

    def model(input_ids, attention_mask, labels) -> int:
        return labels.size(0)

    AutoTokenizer.from_pretrained(name)  # downloads it, and imports its module
    with tempfile.TemporaryDirectory() as folder:
        steps = {"ours": _ours, "theirs": _theirs}[who](prefix, name, folder)
        next(steps)
        start, cpu_start = time.perf_counter(), _cpu_time()
        loader, batches = next(steps)
        model(**next(iter(loader)))
        first, cpu = time.perf_counter(), _cpu_time()
        pairs = sum(model(**batch) for _ in range(1 if batches else 3) for batch in islice(loader, batches))
        rate, cpu_rate = pairs / (time.perf_counter() - first), pairs / (_cpu_time() - cpu)
        real = cells = 0
        for batch in islice(loader, batches):
            masks = [batch["attention_mask"]]
            if not getattr(getattr(batch, "framing", None), "pads_source_left", False):
                masks.append(batch["labels"] != -100)  # a sequence of their own
            real, cells = (
                real + sum(int(one.sum()) for one in masks),
                cells + sum(one.numel() for one in masks),
            )
    times = {"seconds": first - start, "cpu_seconds": cpu - cpu_start, "rate": rate, "cpu_rate": cpu_rate}
    return {**times, "padding": 1 - real / cells, "memory": memory_gb("VmHWM")}


def speed(prefix: str, models: list[str]) -> None:
    runs = [(f"lingo_dm, {name}", "ours", name, sys.executable) for name in models]
    if peers := os.environ.get("PEERS_PYTHON") or (find_spec("datasets") and sys.executable):
        runs.append((f"datasets and the collator, {models[0]}", "theirs", models[0], peers))

    def row(label: str, who: str, name: str, python: str) -> list[str]:
        found = in_fresh_process("benchmarks.pretrained", "measure", who, prefix, name, python=python)
        times = (f"{found[key]:.1f} s" for key in ("seconds", "cpu_seconds"))
        rates = (f"{found[key]:,.0f}" for key in ("rate", "cpu_rate"))
        return [label, *times, *rates, f"{found['padding']:.1%}"]

    header = ["", "to the first batch", "its CPU time", "pairs/s", "pairs a CPU second", "padding"]
    print_table(header, (row(*run) for run in runs))


def bleu(name: str, steps: int, max_tokens: int, learning_rate: float, test_pairs: int) -> None:
    import torch
    from lightning.pytorch import Trainer, seed_everything

    from examples.finetune import FineTuner
    from lingo_dm import NMTDataModule, load_data

    seed_everything(0)
    train, test = (public_data() / f"multi30k/{stem}.{{lang}}.gz" for stem in ("train", "test_2016_flickr"))
    references = load_data(test, "en", "de")[:test_pairs]
    dm = NMTDataModule(train, "en", "de", val=0, test=references, pretrained=name, max_tokens=max_tokens)
    model = FineTuner(name, learning_rate)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(max_steps=steps, gradient_clip_val=1.0, devices=1, **quiet)

    def row(label: str, training: str = "") -> list[str]:
        scores = trainer.test(model, dm, verbose=False)[0]
        return [label, *(f"{scores[f'test_{metric}']:.1f}" for metric in ("bleu", "chrf")), training]

    before, start, cpu_start = row("before"), time.perf_counter(), time.process_time()
    trainer.fit(model, dm)
    training = f"{time.perf_counter() - start:.0f} s ({time.process_time() - cpu_start:.0f} s of CPU time)"
    after = row(f"after {steps:,} steps of {max_tokens:,} tokens", training)
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    print_table([f"{name}, {len(references):,} pairs, {device}", "BLEU", "chrF", "training"], [before, after])


def main() -> None:
    if sys.argv[1:2] == ["measure"]:
        print(json.dumps(measure(*sys.argv[2:])))
        return
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    timing, tuning = commands.add_parser("speed"), commands.add_parser("bleu")
    timing.set_defaults(run=speed)
    timing.add_argument("prefix", type=os.path.abspath)
    timing.add_argument("models", nargs="*", default=[T5], type=_located)
    tuning.set_defaults(run=bleu)
    tuning.add_argument("name", nargs="?", default=T5)
    for option, default in {
        "steps": 150,
        "max_tokens": 1024,
        "learning_rate": 3e-4,
        "test_pairs": 1000,
    }.items():
        tuning.add_argument(f"--{option}", type=type(default), default=default)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)


def _located(name: str) -> str:
    """The fresh processes start in another folder."""
    return os.path.abspath(name) if os.path.isdir(name) else name


if __name__ == "__main__":
    main()
