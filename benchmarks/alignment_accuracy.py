"""How well slips are found, corpora repaired and documents aligned, on public data."""

import argparse
import random
from itertools import groupby

import numpy as np
import pandas as pd

from benchmarks.alignment_data import (
    GOLD_SETS,
    as_rows,
    clean_corpora,
    gold_documents,
    joined,
    read_lines,
    repair_scores,
    slipped,
    strict_f1,
    with_merges,
)
from benchmarks.common import public_data
from lingo_dm.alignment import (
    Diagnosis,
    align_documents,
    diagnose_alignment,
    shuffle_target_side,
)
from lingo_dm.alignment.running_text import align_sentences, split_sentences


def diagnose(src: list[str], tgt: list[str]) -> Diagnosis:
    return diagnose_alignment(pd.DataFrame({"src": src, "tgt": tgt}))


def diagnosis(trials: int = 50) -> None:
    print("| corpus | clean | 30-row slip found | ends within 5 rows | rotated, shuffled |")
    print("|---|---|---|---|---|")
    for name, (src, tgt) in clean_corpora(public_data()).items():
        rng, found, close = random.Random(name), 0, 0
        for _ in range(trials):
            start = rng.randrange(len(src) - 29)
            ranges = diagnose(src, slipped(tgt, start, start + 30)).suspect_ranges
            hits = [(first, last) for first, last in ranges if first < start + 30 and last > start]
            found += bool(hits)
            close += bool(hits) and abs(hits[0][0] - start) <= 5 and abs(hits[-1][1] - start - 30) <= 5
        broken = [diagnose(src, slipped(tgt, 0, len(tgt), by)) for by in (1, 7, len(tgt) // 2)]
        broken.append(diagnose_alignment(shuffle_target_side(pd.DataFrame({"src": src, "tgt": tgt}))))
        caught = sum(not result.looks_aligned() for result in broken)
        verdict = diagnose(src, tgt).verdict
        print(f"| {name} | {verdict} | {found / trials:.0%} | {close / trials:.0%} | {caught} of 4 |")


def repair() -> None:
    print("| corpus | kept pairs that are right | surviving pairs kept |\n|---|---|---|")
    for name, (src, tgt) in clean_corpora(public_data()).items():
        seeds = range(1 if len(src) > 10_000 else 4)
        kept, right, survivors = np.sum([repair_scores(src, tgt, seed) for seed in seeds], axis=0)
        print(f"| {name} | {right / kept:.2%} | {right / survivors:.1%} |")


def beads(methods: tuple[str, ...] = ("length", "lexical")) -> None:
    print("| set | method | strict F1 | mean confidence | beads right | right at confidence 0.9 or more |")
    print("|---|---|---|---|---|---|")
    for name in GOLD_SETS:
        documents = gold_documents(public_data(), name)
        gold = [{(tuple(src), tuple(tgt)) for src, tgt in document["gold"]} for document in documents]
        for method in methods:
            proposed = align_documents([(document["src"], document["tgt"]) for document in documents], method)
            pairs = list(zip(gold, proposed, strict=True))
            confidence, right = np.array(
                [(b.confidence, b[:2] in truth) for truth, path in pairs for b in path]
            ).T
            figures = strict_f1(pairs), confidence.mean(), right.mean(), right[confidence >= 0.9].mean()
            print(f"| {name} | {method} | " + " | ".join(f"{figure:.3f}" for figure in figures) + " |")


def merges() -> None:
    """A stand-in for a cleanly translated book: real sentences, with a tenth of the beads merged."""
    print("| corpus | strict F1 |\n|---|---|")
    for name, (src, tgt) in clean_corpora(public_data()).items():
        document, gold = with_merges(src[:6500], tgt[:6500], 0.1)
        print(f"| {name} | {strict_f1([(gold, align_documents([document])[0])]):.3f} |")


def running_text() -> None:
    """NTREX's articles, each as one paragraph in a row. Its headlines are left out, as no mark ends them."""
    print("| corpus | keep_merged | source text kept | pairs that are right |\n|---|---|---|---|")
    articles, files = read_lines(public_data() / "ntrex/doc_ids.txt"), [("table", "table")]
    for name, code in {
        "deu": "de",
        "rus": "ru",
        "arb": "ar",
        "hin": "hi",
        "zho-CN": "zh",
    }.items():
        src, tgt = clean_corpora(public_data())[f"ntrex-{name}"]
        lines = [line for line, text in enumerate(src) if not text[-1].isalnum()]
        groups = [tuple(group) for _, group in groupby(lines, articles.__getitem__)]
        sentences = split_sentences(as_rows((joined(src, groups), joined(tgt, groups))), files, "en", code)
        for keep_merged in (False, True):
            pairs = align_sentences(sentences, files, keep_merged).rows.to_pylist()
            right = [
                _lines_of(pair["src"], src, group) == _lines_of(pair["tgt"], tgt, group)
                for pair in pairs
                for group in [groups[pair["src_line"] - 1]]
            ]
            kept = sum(len(pair["src"]) for pair in pairs) / sum(len(src[line]) for line in lines)
            print(f"| {name} | {keep_merged} | {kept:.1%} | {np.mean(right):.1%} |")


def _lines_of(text: str, lines: list[str], group: tuple[int, ...]) -> list[int]:
    """The lines of the group that a piece of their joined text overlaps."""
    text, *pieces = ("".join(each.split()) for each in (text, *(lines[line] for line in group)))
    start, stops = "".join(pieces).index(text), np.cumsum(list(map(len, pieces)))
    return np.searchsorted(stops, [start, start + len(text) - 1], "right").tolist()


def embedding() -> None:
    beads(("embedding",))


PARTS = {part.__name__: part for part in (diagnosis, repair, beads, merges, running_text, embedding)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", nargs="?", choices=PARTS, help="default: all but embedding, which needs LaBSE"
    )
    chosen = parser.parse_args().part
    for part in [chosen] if chosen else [name for name in PARTS if name != "embedding"]:
        PARTS[part]()
        print()
