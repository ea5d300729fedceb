"""From two text files to batches, beside the recipe: first_batch PREFIX [expert] [bpe] [unigram]

Each contender runs in a process of its own. Times start after the imports. `expert` needs polars,
gigabpe and gigatoken, in this Python or in PEERS_PYTHON.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import sentencepiece as spm

from benchmarks.common import in_fresh_process, memory_gb, print_table, seconds
from benchmarks.recipe import BATCH_SIZE, read_lines, recipe_loader

_TIMED_BATCHES = 2000


def _module(prefix: str, kind: str, folder: str, **settings):
    from lingo_dm import NMTDataModule

    return NMTDataModule(f"{prefix}.{{lang}}", "en", "de", vocab={"kind": kind}, cache_dir=folder, **settings)


def measure(who: str, prefix: str, kind: str, folder: str) -> dict:
    dm = None if who == "recipe" else _module(prefix, kind, folder, batch_size=BATCH_SIZE)
    start = time.perf_counter()
    if dm is None:
        loader = recipe_loader([f"{prefix}.en", f"{prefix}.de"], Path(folder), kind)
    else:
        dm.prepare_data()
        dm.setup("fit")
        loader = dm.train_dataloader()
    next(iter(loader))
    first_batch = time.perf_counter() - start

    batches = (
        _TIMED_BATCHES if dm is None else None
    )  # the recipe's pace is steady; ours pays for each epoch's plan
    sizes = []
    elapsed = seconds(
        lambda: [sizes.extend(src.size(0) for src, _ in islice(loader, batches)) for _ in range(3)]
    )
    masks = [(side == 0).sum().item() for batch in islice(loader, _TIMED_BATCHES) for side in batch]
    cells = sum(side.numel() for batch in islice(loader, _TIMED_BATCHES) for side in batch)
    return {
        "seconds": first_batch,
        "rate": sum(sizes) / elapsed,
        "padding": sum(masks) / cells,
        "memory": memory_gb("VmHWM"),
    }


def compare_ids(prefix: str, kind: str, folder: str) -> tuple[str, str]:
    """On every fifth row: ids that differ from SentencePiece's own, and tokens against the recipe's."""
    dm = _module(prefix, kind, folder)
    dataset, differing, ours, theirs = dm.train_dataset, 0, 0, 0
    rows = range(0, len(dataset), 5)
    for side, (name, sentences) in enumerate(
        (("src", dataset.src_sentences), ("tgt", dataset.tgt_sentences))
    ):
        expected = spm.SentencePieceProcessor(model_proto=dm.vocabs[side].to_bytes()).encode(
            list(sentences)[::5]
        )
        differing += sum(
            dataset[row][side][1:-1].tolist() != ids for row, ids in zip(rows, expected, strict=True)
        )
        lines = read_lines(f"{prefix}.{('en', 'de')[side]}")[::5]
        ours += sum(map(len, dm.vocabs[side].encode(lines)))
        theirs += sum(map(len, spm.SentencePieceProcessor(model_file=f"{folder}/{name}.model").encode(lines)))
    return f"{differing} of {2 * len(rows):,}", f"{ours / theirs - 1:+.2%}"


def rows_for(prefix: str, kind: str):
    with tempfile.TemporaryDirectory() as folder:
        recipe, cold, warm = (
            in_fresh_process(__spec__.name, "--measure", who, prefix, kind, folder)
            for who in ("recipe", "ours", "ours")
        )
        for label, ours in (("cold start", cold), ("warm start", warm)):
            yield (
                f"{label}, {kind}",
                f"{ours['seconds']:.2f} s",
                f"{recipe['seconds']:.1f} s",
                f"{recipe['seconds'] / ours['seconds']:.1f}×",
            )
        yield (
            f"loader, {kind}",
            f"{warm['rate']:,.0f} pairs/s",
            f"{recipe['rate']:,.0f} pairs/s",
            f"{warm['rate'] / recipe['rate']:.1f}×",
        )
        yield f"padding, {kind}", f"{warm['padding']:.1%}", f"{recipe['padding']:.1%}", ""
        yield (
            f"peak RSS, {kind}",
            f"{cold['memory']:.2f} GB",
            f"{recipe['memory']:.2f} GB",
            f"{cold['memory'] / recipe['memory']:.2f}",
        )
        differing, tokens = compare_ids(prefix, kind, folder)
        yield f"sentences with other ids than `encode`'s, {kind}", differing, "", ""
        yield f"tokens, {kind}", "", "", tokens


def against_expert(prefix: str):
    """The two take turns, and each figure is the median of five cold starts."""
    runs = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as folder:
            ours = in_fresh_process(__spec__.name, "--measure", "ours", prefix, "bpe", folder)
        python = os.environ.get("PEERS_PYTHON", sys.executable)
        runs.append((ours, in_fresh_process("benchmarks.expert", prefix, python=python)))
    for key, label in {"seconds": "cold start, s", "rate": "pairs/s", "memory": "peak RSS, GB"}.items():
        ours, theirs = (statistics.median(run[key] for run in own) for own in zip(*runs, strict=True))
        yield (
            label,
            f"{ours:,.2f}",
            f"{theirs:,.2f}",
            f"{theirs / ours if key == 'seconds' else ours / theirs:.2f}",
        )


def main(prefix: str, *kinds: str) -> None:
    for kind in kinds or ("expert", "bpe", "unigram"):
        rows = against_expert(prefix) if kind == "expert" else rows_for(prefix, kind)
        print_table(("", "lingo_dm", "expert" if kind == "expert" else "recipe", "ratio"), rows)


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        print(json.dumps(measure(*sys.argv[2:])))
    else:
        main(*sys.argv[1:])
