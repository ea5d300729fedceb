"""What diagnosis and repair do to public corpora: clean, sorted with a lost line, and with short slips."""

import argparse
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.alignment_accuracy import diagnose
from benchmarks.alignment_data import REPEATS, check_files, clean_corpora, read_lines, slipped
from benchmarks.common import print_table, public_data
from benchmarks.make_corpus import LANGUAGES, make_corpus
from benchmarks.terse_data import Pairs, catalogues, dictionaries
from lingo_dm import LingoError, load_data

ORDERS: dict[str, Callable[[tuple[str, str]], object]] = {
    "by source length": lambda pair: len(pair[0]),
    "by target length": lambda pair: len(pair[1]),
    "alphabetically": lambda pair: pair[0],
    "by length, then alphabetically": lambda pair: (len(pair[0]), pair[0]),
}
_SENTENCES = 4000  # of each corpus, which keeps a run to minutes


def sentences(folder: Path) -> dict[str, Pairs]:
    return {name: list(zip(*sides, strict=True)) for name, sides in clean_corpora(folder).items()}


def interface_strings(folder: Path) -> dict[str, Pairs]:
    files = {"pontoon.yo.tmx.gz": "yo", "pontoon.fo.tmx": "fo", "focus-ios.de.xliff": "de"}
    frames = {name: load_data(folder / "exchange" / name, "en", code) for name, code in files.items()}
    return {name: list(zip(frame.src, frame.tgt, strict=True)) for name, frame in frames.items()}


def word_list(pairs: Pairs) -> Pairs:
    """A dictionary in alphabetical order: the words that mostly occur together in these pairs."""
    bags = [[{word for word in side.split() if word.isalpha()} for side in pair] for pair in pairs]
    src, tgt = (Counter(word for bag in bags for word in bag[side]) for side in (0, 1))
    both = Counter(link for bag in bags for link in product(*bag))
    return sorted((s, t) for (s, t), count in both.items() if count > 1 and 3 * count > src[s] + tgt[t])


def kept_pairs(src: list[str], tgt: list[str]) -> Pairs:
    """What the default settings leave of two files: nothing, if they are refused."""
    try:
        rows = check_files((src, tgt)).rows
    except LingoError:
        return []
    return list(zip(rows["src"].to_pylist(), rows["tgt"].to_pylist(), strict=True))


def after_lost_line(pairs: Pairs, side: int, line: int) -> tuple[float, float]:
    """The share of kept pairs that are wrong, and the share of surviving pairs that are kept."""
    sides = [list(lines) for lines in zip(*pairs, strict=True)]
    del sides[side][line]
    kept, truth = kept_pairs(*sides), set(pairs)
    right = sum(pair in truth for pair in kept)
    return (len(kept) - right) / max(len(kept), 1), right / (len(pairs) - 1)


def after_short_slips(pairs: Pairs, size: int, count: int, seed: int = 0) -> tuple[float, float]:
    """The share of slipped rows that are mended or dropped, and the share of other rows that are lost."""
    rng, (src, tgt) = random.Random(seed), map(list, zip(*pairs, strict=True))
    part = len(pairs) // count
    for start in range(0, part * count, part):
        start += rng.randrange(part - 2 * size)
        tgt = slipped(tgt, start, start + size, rng.choice((1, size - 1)))
    truth, given, kept = set(pairs), set(zip(src, tgt, strict=True)), set(kept_pairs(src, tgt))
    return 1 - len(kept - truth) / max(len(given - truth), 1), len(given & truth - kept) / len(given & truth)


def after_long_slip(pairs: Pairs, size: int, seed: int = 0) -> tuple[float, float]:
    """The share of slipped rows that are mended or dropped, and the share of all rows that are kept right."""
    src, tgt = map(list, zip(*pairs, strict=True))
    start = random.Random(seed).randrange(len(pairs) - size)
    tgt = slipped(tgt, start, start + size)
    truth, kept = set(pairs), set(kept_pairs(src, tgt))
    return 1 - len(kept - truth) / len(set(zip(src, tgt, strict=True)) - truth), len(kept & truth) / len(
        truth
    )


def touched(pairs: Pairs) -> int:
    """Rows of a clean corpus that are dropped or paired anew."""
    kept = kept_pairs(*map(list, zip(*pairs, strict=True)))
    return (Counter(pairs) - Counter(kept)).total()


def clean_variants(folder: Path) -> Iterator[tuple[str, str, Pairs]]:
    corpora = sentences(folder)
    words = word_list(corpora["multi30k-de"][:10_000])
    for name, pairs in corpora.items():
        yield "as published", name, pairs
        pairs = pairs[:_SENTENCES]
        yield "lower-cased", name, [(src.lower(), tgt.lower()) for src, tgt in pairs]
        for order in ORDERS:
            yield "sorted", f"{name} {order}", sorted(pairs, key=ORDERS[order])
    for name, pairs in interface_strings(folder).items():
        yield "interface strings", name, pairs
        yield "interface strings", f"{name} alphabetically", sorted(pairs)
    yield "word list", "alone", words
    for name in ("multi30k-de", "ntrex-deu"):
        yield "word list", f"inside {name}", [*corpora[name][:900], *words, *corpora[name][900:_SENTENCES]]


def clean() -> None:
    totals: dict[str, list[tuple[int, int]]] = {}
    for kind, _, pairs in clean_variants(public_data()):
        totals.setdefault(kind, []).append((len(pairs), touched(pairs)))
    print_table(
        ["clean corpora", "corpora", "rows", "rows touched"],
        ([kind, len(found), *np.sum(found, axis=0)] for kind, found in totals.items()),
    )


def lost_line() -> None:
    corpora, rng = sentences(public_data()), random.Random(0)

    def row(order: str) -> list[str]:
        ordered = [sorted(pairs[:_SENTENCES], key=ORDERS[order]) for pairs in corpora.values()]
        wrong, kept = np.transpose(
            [after_lost_line(pairs, side, rng.randrange(len(pairs))) for pairs in ordered for side in (0, 1)]
        )
        return [order, *(f"{share:.2%}" for share in (wrong.mean(), wrong.max(), kept.mean(), kept.min()))]

    print_table(["sorted", "wrong pairs", "at worst", "right pairs kept", "at worst"], map(row, ORDERS))


def large() -> None:
    """Synthetic pairs, past the size at which diagnosis reads the words of every row."""
    with tempfile.TemporaryDirectory() as folder:
        make_corpus(300_000, Path(folder, "large"))
        pairs = list(zip(*(read_lines(Path(folder, f"large.{code}")) for code in LANGUAGES), strict=True))
    wrong, kept = after_lost_line(sorted(pairs, key=ORDERS["by source length"]), 1, 100)
    slips = (f"{after_short_slips(pairs, size, 100)[0]:.0%}" for size in (5, 3))
    print_table(
        ["rows touched", "sorted: wrong pairs", "right pairs kept", "slips of 5 rows", "slips of 3 rows"],
        [[touched(pairs), f"{wrong:.3%}", f"{kept:.3%}", *slips]],
    )


def short_slips() -> None:
    corpora = {name: pairs[:_SENTENCES] for name, pairs in sentences(public_data()).items()}
    _print_short_slips(corpora | interface_strings(public_data()))


def _print_short_slips(corpora: dict[str, Pairs]) -> None:
    def row(name: str, pairs: Pairs) -> list[str]:
        found = np.array(
            [[after_short_slips(pairs, size, 4, seed) for seed in range(3)] for size in (5, 3, 2)]
        )
        return [
            name,
            *(f"{share:.0%}" for share in found[..., 0].mean(axis=1)),
            f"{found[..., 1].mean():.2%}",
        ]

    rows = (row(*each) for each in corpora.items())
    print_table(["corpus", "slips of 5 rows", "of 3 rows", "swapped lines", "other rows lost"], rows)


def terse() -> None:
    def row(name: str, pairs: Pairs) -> list[object]:
        wrong, kept = after_lost_line(pairs, 1, len(pairs) // 3)
        slips = (after_long_slip(pairs, size, size)[0] for size in (len(pairs) // 3, 100, 30))
        return [name, len(pairs), touched(pairs), f"{wrong:.2%}", f"{kept:.0%}", *(f"{s:.0%}" for s in slips)]

    columns = ["rows touched", "lost line: wrong", "kept", "slip of a third", "of 100 rows", "of 30 rows"]
    print_table(
        ["corpus", "rows", *columns], (row(*each) for each in (catalogues() | dictionaries()).items())
    )
    _print_short_slips(catalogues())


def repeated() -> None:
    corpora = sentences(public_data()).values()

    def trial(pairs: Pairs) -> list[float]:
        slips = (after_short_slips(pairs, size, 4)[0] for size in (5, 3))
        return [
            touched(pairs),
            *after_lost_line(pairs, 0, len(pairs) // 2 + 1),
            after_long_slip(pairs, 30)[0],
            *slips,
        ]

    def row(kind: str) -> list[str]:
        found = np.array([trial(REPEATS[kind](pairs[:3000], random.Random(0))[:3000]) for pairs in corpora])
        return [kind, f"{found[:, 0].sum():.0f}", *(f"{share:.2%}" for share in found[:, 1:].mean(axis=0))]

    columns = ["rows touched", "lost line: wrong", "kept", "slips of 30 rows", "of 5 rows", "of 3 rows"]
    print_table(["repeats", *columns], map(row, REPEATS))


def limits() -> None:
    """How often a lone slip is found, if it is as long as the detection limit that the diagnosis gives."""
    rng = random.Random(0)

    def found(pairs: Pairs, size: int) -> bool:
        src, tgt = map(list, zip(*pairs, strict=True))
        start = rng.randrange(len(pairs) - size)
        tgt[start : start + size] = [*tgt[start + 1 : start + size], rng.choice(tgt)]
        return bool(diagnose(src, tgt).suspects)

    def row(kind: str, corpora: dict[str, Pairs]) -> list[str]:
        cut = [pairs[:_SENTENCES] for pairs in corpora.values()]
        sizes = [diagnose(*map(list, zip(*pairs, strict=True))).detection_limit for pairs in cut]
        hits = [found(pairs, size) for pairs, size in zip(cut, sizes, strict=True) if size for _ in range(20)]
        return [kind, f"{min(filter(None, sizes))} to {max(filter(None, sizes))}", f"{np.mean(hits):.0%}"]

    kinds = {
        "sentences": sentences(public_data()),
        "catalogues": catalogues(),
        "dictionaries": dictionaries(),
    }
    print_table(["text", "detection limit", "found"], (row(*each) for each in kinds.items()))


PARTS = {part.__name__: part for part in (clean, lost_line, short_slips, terse, repeated, limits, large)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: all")
    chosen = parser.parse_args().part
    for name in [chosen] if chosen else PARTS:
        PARTS[name]()
