"""What the alignment benchmarks and tests share: public corpora, planted damage, and scoring."""

import gzip
import json
import random
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.terse_data import Pairs
from lingo_dm.alignment import AlignmentCheck, check_alignment, measure_rows
from lingo_dm.core.rows import ROWS

GOLD_SETS = ("textberg-dev", "parice", "mac-dev")
Indices = Sequence[Sequence[int]]


def read_lines(path: Path) -> list[str]:
    raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [" ".join(line.split()) for line in raw.decode("utf-8-sig").removesuffix("\n").split("\n")]


def clean_corpora(folder: Path) -> dict[str, tuple[list[str], list[str]]]:
    """English beside each of its translations in Multi30k and NTREX."""
    captions, news = read_lines(folder / "multi30k/train.en.gz"), read_lines(folder / "ntrex/eng.txt")
    corpora = {
        f"multi30k-{x}": (captions, read_lines(folder / f"multi30k/train.{x}.gz")) for x in ("de", "fr")
    }
    for path in sorted((folder / "ntrex").glob("*.txt")):
        if path.stem not in ("eng", "doc_ids"):
            corpora[f"ntrex-{path.stem}"] = news, read_lines(path)
    return corpora


def gold_documents(folder: Path, name: str) -> list[dict]:
    with open(folder / "alignment" / f"{name}.jsonl", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def strict_f1(documents: Iterable[tuple[Iterable[Indices], Iterable[Indices]]]) -> float:
    """Sennrich and Volk's (2011) measure, pooled over (gold beads, proposed beads) of each document.

    Precision counts every proposed bead; recall counts only gold beads that have both sides.
    """
    right = proposals = found = wanted = 0
    for beads in documents:
        gold, proposed = ({(tuple(bead[0]), tuple(bead[1])) for bead in side} for side in beads)
        pairs = {bead for bead in gold if all(bead)}
        right, proposals = right + len(proposed & gold), proposals + len(proposed)
        found, wanted = found + len(proposed & pairs), wanted + len(pairs)
    return 2 / (proposals / right + wanted / found) if found else 0.0


def slipped(lines: list[str], start: int, stop: int, by: int = 1) -> list[str]:
    """The lines from `start` to `stop` moved up, and the first of them put at their end."""
    return [*lines[:start], *lines[start + by : stop], *lines[start : start + by], *lines[stop:]]


def with_swaps(lines: list[str], share: float, seed: int = 0) -> tuple[list[str], np.ndarray]:
    """The lines with a random share of them exchanged among themselves, and which those are."""
    chosen = np.random.default_rng(seed).permutation(len(lines))[: int(share * len(lines))]
    order = np.arange(len(lines))
    order[chosen] = np.roll(chosen, 1)
    return [lines[line] for line in order], order != np.arange(len(lines))


def damaged(count: int, rng: random.Random, lost_block: int = 0) -> list[tuple[int, ...]]:
    """The original lines in each line of a file with 1% deleted, 1% merged and one block lost."""
    block = rng.randrange(count - lost_block)
    lines: list[tuple[int, ...]] = []
    for line in range(count):
        chance = rng.random()
        if chance < 0.01 or block <= line < block + lost_block:
            continue
        lines.append((*lines.pop(), line) if chance < 0.02 and lines else (line,))
    return lines


def joined(lines: list[str], groups: list[tuple[int, ...]]) -> list[str]:
    return [" ".join(lines[line] for line in group) for group in groups]


def with_merges(src: list[str], tgt: list[str], share: float) -> tuple[tuple[list[str], list[str]], list]:
    """A document in which a share of the beads are merged on one side, and its true beads."""
    rng, line = random.Random(0), 0
    groups, gold = ([], []), []
    while line < len(src) - 4:
        size = rng.choices((2, 3, 4), (7, 2, 1))[0] if rng.random() < share else 1
        lines, starts = tuple(range(line, line + size)), [len(side) for side in groups]
        merged_side = rng.randrange(2)
        for side in (0, 1):
            groups[side].extend([lines] if side == merged_side else [(each,) for each in lines])
        gold.append([range(start, len(side)) for start, side in zip(starts, groups, strict=True)])
        line += size
    return (joined(src, groups[0]), joined(tgt, groups[1])), gold


def as_rows(*file_pairs: tuple[list[str], list[str]]) -> pa.Table:
    """A ROWS table, as the pipeline reads it from these pairs of line-parallel files."""
    tables = []
    for number, sides in enumerate(file_pairs):
        count = max(map(len, sides))
        texts = [side + [None] * (count - len(side)) for side in sides]
        lines = range(1, count + 1)
        tables.append(pa.table([*texts, lines, lines, [number] * count, [number] * count], schema=ROWS))
    return pa.concat_tables(tables)


def check_files(
    *file_pairs: tuple[list[str], list[str]], on_misaligned: str = "repair", keep_merged: bool = False
) -> AlignmentCheck:
    rows = as_rows(*file_pairs)
    names = [(f"{number}.src", f"{number}.tgt") for number in range(len(file_pairs))]
    return check_alignment(rows, measure_rows(rows), names, on_misaligned, keep_merged)


def repair_scores(src: list[str], tgt: list[str], seed: int) -> tuple[int, int, int]:
    """After damage and repair: pairs kept, pairs kept that are right, and pairs that had survived."""
    rng = random.Random(seed)
    src_lines, tgt_lines = (
        damaged(len(src), rng, 50 * (seed % 2)),
        damaged(len(tgt), rng, 50 * (1 - seed % 2)),
    )
    rows = check_files((joined(src, src_lines), joined(tgt, tgt_lines))).rows
    kept = zip(rows["src_line"].to_pylist(), rows["tgt_line"].to_pylist(), strict=True)
    right = sum(src_lines[i - 1] == tgt_lines[j - 1] for i, j in kept)
    return len(rows), right, len(set(src_lines) & set(tgt_lines))


def _with_paraphrases(pairs: Pairs, rng: random.Random, most: int) -> Pairs:
    """Each source with up to so many targets. In the further ones, a fifth comes from another sentence."""

    def paraphrase(text: str) -> str:
        size = len(text) // 5
        start = rng.randint(0, len(text) - size)
        return text[:start] + rng.choice(pairs)[1][:size] + text[start + size :]

    return [(src, paraphrase(tgt) if n else tgt) for src, tgt in pairs for n in range(rng.randint(1, most))]


REPEATS: dict[str, Callable[[Pairs, random.Random], Pairs]] = {
    "each pair twice": lambda pairs, rng: [pair for pair in pairs for _ in range(2)],
    "each pair 1 to 5 times": lambda pairs, rng: [pair for pair in pairs for _ in range(rng.randint(1, 5))],
    "100 pairs over and over": lambda pairs, rng: pairs[:100] * 30,
    "a refrain after each pair": lambda pairs, rng: [each for pair in pairs[1:] for each in (pair, pairs[0])],
    "1 to 4 translations of each source": lambda pairs, rng: _with_paraphrases(pairs, rng, 4),
    "1 to 4 sources of each translation": lambda pairs, rng: [
        pair[::-1] for pair in _with_paraphrases(pairs, rng, 4)
    ],
}
