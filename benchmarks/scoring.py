"""How well the pair score finds noise, and how fast: scoring {held_out,stored,speed,fit}"""

import random
import sys
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.common import print_table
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
from lingo_dm.alignment.scoring import classifier
from lingo_dm.alignment.scoring.pairs import THRESHOLD

# Each fold's corpora are scored by a classifier that was fitted on all the others.
FOLDS = (
    ("paracrawl-de", "refresd", "words"),
    ("paracrawl-fi", "ntrex"),
    ("paracrawl-el", "multi30k"),
    ("paracrawl-ro", "interface", "close", "books"),
)
_PLANTED = {"mispaired": MISPAIRED, "wrong language": WRONG_LANGUAGE, "near copy": COPY, "cut": TRUNCATED}
_ROWS = 5000  # of a corpus in which noise is planted

Score = Callable[[str, Labelled], np.ndarray]  # from the name of the corpus that the rows come from


def _score(_: str, corpus: Labelled) -> np.ndarray:
    return score_pairs(pd.DataFrame({"src": corpus.src, "tgt": corpus.tgt}))


def auc(good: np.ndarray, bad: np.ndarray) -> float:
    return float((np.sign(good[:, None] - bad).mean() + 1) / 2)


def labelled(score: Score) -> None:
    """Misaligned (ParaCrawl) or unrelated (REFreSD) pairs, against those that people found good."""
    rows = []
    for name, corpus in corpora().items():
        if name.startswith(("paracrawl", "refresd")):
            scores = score(name, corpus)
            good, bad = scores[corpus.classes == GOOD], scores[corpus.classes == SIMILAR]
            shares = (f"{np.mean(each < THRESHOLD):.1%}" for each in (bad, good))
            rows.append((name, f"{auc(good, bad):.3f}", *shares))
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
                corpus = corpora()[name].take(range(min(len(corpora()[name].src), _ROWS)))
                corpus = with_noise(corpus, shares, random.Random(name + label))
                gone = score(name, corpus) < THRESHOLD
                removed += [gone[corpus.classes != GOOD].mean()] if shares else []
                lost.append(gone[corpus.classes == GOOD].mean())
            found = f"{np.mean(removed):.1%} ({min(removed):.1%})" if shares else ""
            rows.append((family, label, found, f"{np.mean(lost):.1%} ({max(lost):.1%})"))
    print_table(("corpus", "noise", "removed", "good pairs lost"), rows)


def clean(score: Score) -> None:
    """What is lost of text that is taken to be right throughout."""
    lost: dict[str, list[float]] = {}
    for name, corpus in corpora().items():
        if (family := name.split("-")[0]) in ("words", "interface", "close", "books"):
            corpus = corpus.take(range(min(len(corpus.src), _ROWS)))
            lost.setdefault(family, []).append(np.mean(score(name, corpus) < THRESHOLD))
    for label, name, corpus, entries in chain(glossaries(), dictionaries()):
        lost.setdefault(label, []).append(np.mean(score(name, corpus)[entries] < THRESHOLD))
    rows = [(label, len(each), f"{np.mean(each):.1%}", f"{max(each):.1%}") for label, each in lost.items()]
    print_table(("text", "corpora", "lost: mean", "worst"), rows)


def held_out(networks: list[list[np.ndarray]] | None = None) -> None:
    if networks is None:
        examples = make_examples()
        networks = [
            fit_network([one for one in examples if not one.corpus.startswith(fold)]) for fold in FOLDS
        ]

    def score(name: str, corpus: Labelled) -> np.ndarray:
        (network,) = (network for fold, network in zip(FOLDS, networks, strict=True) if name.startswith(fold))
        with patch.object(classifier, "_network", lambda: network):
            return _score(name, corpus)

    for table in (labelled, planted, clean):
        table(score)


def stored() -> None:
    """The same tables in sample: the stored classifier was fitted on these corpora."""
    for table in (labelled, planted, clean):
        table(_score)


def speed() -> None:
    """By CPU time, summed over all threads, so the rate is that of one core."""
    rows = []
    for family in ("multi30k", "ntrex"):
        chosen = [corpus for name, corpus in corpora().items() if name.startswith(family)]
        _score(family, chosen[0])  # loads the compiled code
        start = time.process_time()
        count = sum(len(_score(family, corpus)) for corpus in chosen)
        rows.append((family, len(chosen[0].src), f"{count / (time.process_time() - start):,.0f}"))
    print_table(("corpus", "rows", "pairs a CPU second"), rows)


def fit() -> None:
    np.savez(Path(classifier.__file__).with_suffix(".npz"), *fit_network(make_examples()))


if __name__ == "__main__":
    {run.__name__: run for run in (held_out, stored, speed, fit)}[sys.argv[1]]()
