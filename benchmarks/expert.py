"""The fastest pipeline that a user can put together by hand: expert PREFIX

It tidies, filters and deduplicates with Polars, trains byte-level BPE with gigabpe, encodes with gigatoken
and pads with numba. It has no alignment check, splits, report or cache. `first_batch` runs it.
"""

import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import awkward as ak
import gigabpe
import gigatoken
import numba
import numpy as np
import polars as pl
import pyarrow as pa
import torch

from benchmarks.common import memory_gb

LANGS, SIZE, SAMPLE_BYTES, BATCH, MAX_LENGTH = ("en", "de"), 32000, 18_000_000, 128, 256


def _expert(work: Path, prefix: str):
    """When its clock started, and a function that gives an epoch's source batches."""

    @numba.njit("int64[:, ::1](uint16[::1], int64[::1], int64[::1])", nogil=True)
    def pad(ids, starts, lengths):
        out = np.zeros((len(starts), lengths.max() + 2), np.int64)
        for r in range(len(starts)):
            row, piece = out[r], ids[starts[r] : starts[r] + lengths[r]]
            row[0], row[len(piece) + 1] = 2, 3
            for j in range(len(piece)):
                row[j + 1] = piece[j]
        return out

    def train(column):
        share = SAMPLE_BYTES / column.str.len_bytes().cast(pl.Int64).sum()
        path = work / column.name
        path.write_text(
            (column if share >= 1 else column.sample(fraction=share, seed=0)).str.join("\n").item()
        )
        specials = ["<pad>", "<unk>", "<s>", "</s>"]
        gigabpe.train_tokenizer(
            [str(path)],
            vocab_size=SIZE,
            output=f"{path}.json",
            pretokenizer="bytelevel",
            special_tokens=specials,
            threads=2,
        )
        model = json.loads(Path(f"{path}.json").read_text())
        vocab = model["model"]["vocab"]
        for code in [*range(33, 127), *range(161, 173), *range(174, 324)]:  # it leaves out unseen bytes
            vocab.setdefault(chr(code), len(vocab))
        return json.dumps(model)

    def encode(model, column):
        rows = gigatoken.Tokenizer.from_json(model).encode_batch(ak.from_arrow(column.to_arrow())).layout
        offsets = np.asarray(rows.offsets.data).astype(np.int64)
        return np.asarray(rows.content.data).astype(np.uint16), offsets[:-1], np.diff(offsets)

    ak.from_arrow(pa.array(["its lazy imports"], pa.large_string()))
    start = time.perf_counter()
    first, second = pl.collect_all([pl.scan_lines(f"{prefix}.{lang}", name=lang) for lang in LANGS])
    rows = first.hstack(second).lazy()
    rows = rows.with_columns(
        pl.col(*LANGS).str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars()
    ).collect()
    src, tgt = map(pl.col, LANGS)
    ratio = (src.str.len_chars() + 8) / (tgt.str.len_chars() + 8)
    fresh = (src.hash(1) ^ tgt.hash(2)).is_first_distinct()
    rows = (
        rows.lazy()
        .filter((src != "") & (tgt != "") & (src != tgt) & ratio.is_between(1 / 3, 3) & fresh)
        .collect()
    )
    columns = [rows[lang] for lang in LANGS]
    with ThreadPoolExecutor(2) as pool:
        sides = list(map(encode, list(pool.map(train, columns)), columns, strict=True))
    (*_, a), (*_, b) = sides
    kept, rng = np.flatnonzero(np.maximum(a, b) <= MAX_LENGTH - 2), np.random.default_rng(0)
    key = (a << 8 | np.where(a & 1, 255 - b, b)).astype(np.uint16)

    def epoch():
        order = rng.permutation(kept)
        order = order[np.argsort(key[order], kind="stable")]
        ordered = [(ids, starts[order], lengths[order]) for ids, starts, lengths in sides]
        for i in (rng.permutation(-(-len(order) // BATCH)) * BATCH).tolist():
            src, _ = [torch.from_numpy(pad(ids, s[i : i + BATCH], n[i : i + BATCH])) for ids, s, n in ordered]
            yield src

    return start, epoch


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        start, epoch = _expert(Path(folder), sys.argv[1])
        next(epoch())
        first = time.perf_counter()
        pairs = sum(len(batch) for _ in range(3) for batch in epoch())
        rate = pairs / (time.perf_counter() - first)
        print(json.dumps({"seconds": first - start, "rate": rate, "memory": memory_gb("VmHWM")}))
