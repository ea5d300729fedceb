"""With a pretrained tokenizer: pretrained speed PREFIX [TOKENIZER ...], or pretrained bleu [STEPS]

`speed` compares with datasets and transformers' collator, if PEERS_PYTHON is a Python that has them. Each
contender runs in a process of its own, and times start after the imports.
`bleu` scores T5-small on Multi30k's test2016 before and after a short fine-tuning.
"""

import json
import os
import sys
import tempfile
import time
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


def measure(who: str, prefix: str, name: str) -> dict:
    from transformers import AutoTokenizer

    def model(input_ids, attention_mask, labels) -> int:
        return labels.size(0)

    AutoTokenizer.from_pretrained(name)  # downloads it, and imports its module
    with tempfile.TemporaryDirectory() as folder:
        steps = {"ours": _ours, "theirs": _theirs}[who](prefix, name, folder)
        next(steps)
        start, cpu_start = time.perf_counter(), time.process_time()
        loader, batches = next(steps)
        model(**next(iter(loader)))
        first, cpu = time.perf_counter(), time.process_time()
        pairs = sum(model(**batch) for _ in range(1 if batches else 3) for batch in islice(loader, batches))
        rate, cpu_rate = pairs / (time.perf_counter() - first), pairs / (time.process_time() - cpu)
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


def speed(prefix: str, *names: str) -> None:
    runs = [(f"lingo_dm, {name}", "ours", name, sys.executable) for name in names or [T5]]
    if peers := os.environ.get("PEERS_PYTHON"):
        runs.append((f"datasets and the collator, {T5}", "theirs", T5, peers))

    def row(label: str, who: str, name: str, python: str) -> list[str]:
        found = in_fresh_process("benchmarks.pretrained", "measure", who, prefix, name, python=python)
        return [label, f"{found['seconds']:.1f} s", f"{found['rate']:,.0f}", f"{found['padding']:.1%}"]

    print_table(["", "to the first batch", "pairs/s", "padding"], (row(*run) for run in runs))


def bleu(steps: str = "150") -> None:
    from lightning.pytorch import Trainer, seed_everything

    from examples.finetune import FineTuner
    from lingo_dm import NMTDataModule

    seed_everything(0)
    train, test = (public_data() / f"multi30k/{name}.{{lang}}.gz" for name in ("train", "test_2016_flickr"))
    dm = NMTDataModule(train, "en", "de", val=0, test=test, pretrained=T5, max_tokens=1024)
    model, rows = FineTuner(T5, learning_rate=3e-4), []
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(max_steps=int(steps), gradient_clip_val=1.0, devices=1, **quiet)
    for label in ("before", f"after {steps} steps"):
        start = time.process_time()
        if rows:
            trainer.fit(model, dm)
        scores = trainer.test(model, dm, verbose=False)[0]
        figures = (f"{scores[f'test_{name}']:.1f}" for name in ("bleu", "chrf"))
        rows.append([label, *figures, f"{time.process_time() - start:.0f}"])
    print_table(["T5-small", "BLEU", "chrF", "CPU seconds"], rows)


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    if command == "measure":
        print(json.dumps(measure(*arguments)))
    else:
        {"speed": speed, "bleu": bleu}[command](*arguments)
