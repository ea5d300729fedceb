"""How well the pair score finds noise, and how fast: scoring {held_out,stored,embedding,speed,fit}"""

import random
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.alignment_data import as_rows, read_lines
from benchmarks.common import print_table
from benchmarks.make_corpus import make_corpus
from benchmarks.scoring_data import (
    COPY,
    GOOD,
    MISPAIRED,
    SIMILAR,
    TRUNCATED,
    WRONG_LANGUAGE,
    Labelled,
    corpora,
    dictionaries,
    glossaries,
    with_noise,
)
from benchmarks.scoring_fit import fit as fit_network
from benchmarks.scoring_fit import make_examples
from lingo_dm import score_pairs
from lingo_dm.alignment.scoring import classifier, estimate_noise
from lingo_dm.alignment.scoring.pairs import THRESHOLD, Method

# Each fold's corpora are scored by a classifier that was fitted on all the others.
FOLDS = (
    ("paracrawl-de", "refresd", "words"),
    ("paracrawl-fi", "ntrex"),
    ("paracrawl-el", "multi30k"),
    ("paracrawl-ro", "interface", "close", "books"),
)
_LABELLED = ("paracrawl", "refresd")
_PLANTED = {"mispaired": MISPAIRED, "wrong language": WRONG_LANGUAGE, "near copy": COPY, "cut": TRUNCATED}
_ROWS = 5000  # of a corpus in which noise is planted
_ENCODED_ROWS = 500  # of a corpus, since LaBSE encodes only a few sentences a CPU second

Score = Callable[[str, Labelled], np.ndarray]  # from the name of the corpus that the rows come from


def _score(_: str, corpus: Labelled, method: Method = "lexical") -> np.ndarray:
    return score_pairs(pd.DataFrame({"src": corpus.src, "tgt": corpus.tgt}), method)


@cache
def _fold_networks() -> list[list[np.ndarray]]:
    examples = make_examples()
    return [fit_network([one for one in examples if not one.corpus.startswith(fold)]) for fold in FOLDS]


def _score_held_out(name: str, corpus: Labelled) -> np.ndarray:
    (network,) = (each for fold, each in zip(FOLDS, _fold_networks(), strict=True) if name.startswith(fold))
    with patch.object(classifier, "_network", lambda: network):
        return _score(name, corpus)


def _first(name: str, rows: int = _ROWS) -> Labelled:
    return corpora()[name].take(range(min(len(corpora()[name].src), rows)))


def _figures(good: np.ndarray, bad: np.ndarray) -> tuple[str, str, str]:
    """The AUC, the bad pairs that are removed, and the good ones that are lost."""
    lost = f"{np.mean(good < THRESHOLD):.1%}"
    if not len(bad):
        return "", "", lost
    return f"{(np.sign(good[:, None] - bad).mean() + 1) / 2:.3f}", f"{np.mean(bad < THRESHOLD):.1%}", lost


def labelled(score: Score) -> None:
    """Misaligned (ParaCrawl) or unrelated (REFreSD) pairs, against those that people found good."""
    rows = []
    for name, corpus in corpora().items():
        if name.startswith(_LABELLED):
            scores = score(name, corpus)
            rows.append((name, *_figures(scores[corpus.classes == GOOD], scores[corpus.classes == SIMILAR])))
    print_table(("corpus", "AUC", "bad pairs removed", "good pairs lost"), rows)


def planted(score: Score) -> None:
    """A fifth of the rows get noise, of one kind or of all. The mean (and worst) of the languages."""
    mixtures = {label: {kind: 0.2} for label, kind in _PLANTED.items()}
    mixtures |= {"all four": dict.fromkeys(_PLANTED.values(), 0.05), "none": {}}
    rows = []
    for family in ("multi30k", "ntrex"):
        for label, shares in mixtures.items():
            removed, lost = [], []
            for name in [name for name in corpora() if name.startswith(family)]:
                corpus = with_noise(_first(name), shares, random.Random(name + label))
                gone = score(name, corpus) < THRESHOLD
                removed += [gone[corpus.classes != GOOD].mean()] if shares else []
                lost.append(gone[corpus.classes == GOOD].mean())
            found = f"{np.mean(removed):.1%} ({min(removed):.1%})" if shares else ""
            rows.append((family, label, found, f"{np.mean(lost):.1%} ({max(lost):.1%})"))
    print_table(("corpus", "noise", "removed", "good pairs lost"), rows)


def clean(score: Score) -> None:
    """What is lost of text that is taken to be right throughout."""
    lost: dict[str, list[float]] = {}
    for name in corpora():
        if (family := name.split("-")[0]) in ("words", "interface", "close", "books"):
            lost.setdefault(family, []).append(np.mean(score(name, _first(name)) < THRESHOLD))
    for label, name, corpus, entries in chain(glossaries(), dictionaries()):
        lost.setdefault(label, []).append(np.mean(score(name, corpus)[entries] < THRESHOLD))
    rows = [(label, len(each), f"{np.mean(each):.1%}", f"{max(each):.1%}") for label, each in lost.items()]
    print_table(("text", "corpora", "lost: mean", "worst"), rows)


def held_out() -> None:
    for table in (labelled, planted, clean):
        table(_score_held_out)


def stored() -> None:
    """The same tables in sample: the stored classifier was fitted on these corpora."""
    for table in (labelled, planted, clean):
        table(_score)


def embedding() -> None:
    """Both methods, in sample, on the first rows of each corpus. NTREX gets all four kinds of noise."""
    rows = []
    names = [name for name in corpora() if name.startswith(_LABELLED)]
    for name in [*names, "ntrex-zho-CN", "books-textberg-dev", "words-fi"]:
        corpus = _first(name, _ENCODED_ROWS)
        if name.startswith("ntrex"):
            corpus = with_noise(corpus, dict.fromkeys(_PLANTED.values(), 0.05), random.Random(name))
        is_bad = corpus.classes == SIMILAR if name.startswith(_LABELLED) else corpus.classes != GOOD
        for method in get_args(Method):
            scores = _score(name, corpus, method)
            good, bad = scores[corpus.classes == GOOD], scores[is_bad]
            brier = np.mean(np.concatenate([1 - good, bad]) ** 2)
            rows.append((name, method, *_figures(good, bad), f"{brier:.3f}"))
    print_table(("corpus", "method", "AUC", "bad pairs removed", "good pairs lost", "Brier score"), rows)


def _seconds(run: Callable[[], object]) -> np.ndarray:
    """Wall time, and CPU time of all threads. The best of three, as the first loads compiled code."""
    times = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        run()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return np.min(times, axis=0)


def speed() -> None:
    chosen = {name: corpora()[name][:2] for name in ("multi30k-de", "ntrex-deu")}
    with TemporaryDirectory() as folder:
        make_corpus(200_000, Path(folder, "made"))
        chosen["synthetic"] = tuple(read_lines(Path(folder, f"made.{code}")) for code in ("en", "de"))
    rows = []
    for name, (src, tgt) in chosen.items():
        rates = len(src) / _seconds(partial(score_pairs, pd.DataFrame({"src": src, "tgt": tgt})))
        _, share = _seconds(partial(estimate_noise, as_rows((src, tgt))))
        rows.append((name, len(src), *(f"{rate:,.0f}" for rate in rates), f"{share:.3f}"))
    print_table(
        ("corpus", "rows", "pairs a second", "a CPU second", "CPU seconds for the share of noise"), rows
    )


def fit() -> None:
    np.savez(Path(classifier.__file__).with_suffix(".npz"), *fit_network(make_examples()))


if __name__ == "__main__":
    {run.__name__: run for run in (held_out, stored, embedding, speed, fit)}[sys.argv[1]]()
