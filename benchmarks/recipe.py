"""The baseline: what most people write by hand. It does no cleaning, deduplication or alignment check."""

import random
from pathlib import Path

import sentencepiece as spm
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

BATCH_SIZE = 128
SORTED_TOGETHER = 12_800


def read_lines(path: str | Path) -> list[str]:
    with open(path, encoding="utf-8", newline="\n") as file:
        return [line.rstrip("\n") for line in file]


def train_model(text_path: str, prefix: Path, kind: str, size: int = 32_000) -> spm.SentencePieceProcessor:
    spm.SentencePieceTrainer.train(
        input=text_path,
        model_prefix=str(prefix),
        model_type=kind,
        vocab_size=size,
        hard_vocab_limit=False,
        num_threads=2,
        minloglevel=2,
        pad_id=0,
        unk_id=1,
        bos_id=2,
        eos_id=3,
    )
    return spm.SentencePieceProcessor(model_file=f"{prefix}.model")


def collate(pairs):
    return tuple(
        pad_sequence([torch.tensor(ids) for ids in side], batch_first=True)
        for side in zip(*pairs, strict=True)
    )


def loader_of(pairs: list) -> DataLoader:
    order = list(range(len(pairs)))
    random.Random(0).shuffle(order)
    batches = []
    for start in range(0, len(order), SORTED_TOGETHER):
        chunk = sorted(order[start : start + SORTED_TOGETHER], key=lambda row: len(pairs[row][0]))
        batches += [chunk[at : at + BATCH_SIZE] for at in range(0, len(chunk), BATCH_SIZE)]
    return DataLoader(pairs, batch_sampler=batches, collate_fn=collate)


def recipe_loader(paths: list[str], folder: Path, kind: str) -> DataLoader:
    """From two text files to a loader, leaving src.model and tgt.model in `folder`."""
    sides = []
    for side, path in zip(("src", "tgt"), paths, strict=True):
        model = train_model(path, folder / side, kind)
        sides.append(model.encode(read_lines(path), add_bos=True, add_eos=True, num_threads=2))
    return loader_of(list(zip(*sides, strict=True)))
