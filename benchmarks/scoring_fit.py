"""Fitting the pair score's stored classifier, on corpora of many kinds, sizes and shares of noise."""

import random
import re
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.scoring_data import CLASSES, UNKNOWN, Labelled, corpora, with_noise
from lingo_dm.alignment.features.word_ids import split_words
from lingo_dm.alignment.scoring.features import pair_features
from lingo_dm.core.arrays import strings

# How many variants are made of each kind of text.
_VARIANTS = {
    "paracrawl": 240,
    "refresd": 60,
    "ntrex": 320,
    "multi30k": 70,
    "interface": 160,
    "books": 90,
    "words": 130,
    "close": 40,
}
_ROWS_KEPT = 900  # of a variant
_HIDDEN, _STEPS, _BATCH = 128, 8000, 512
_DECAY, _JITTER, _DROPOUT = 0.1, 0.15, 0.3


class Examples(NamedTuple):
    corpus: str
    features: np.ndarray
    classes: np.ndarray


def make_examples() -> list[Examples]:
    rng, examples = random.Random(0), []
    for family, count in _VARIANTS.items():
        names = [name for name in corpora() if name.startswith(family)]
        for number in range(count):
            name = names[number % len(names)]
            # Small variants give few rows each, so they come several at a time.
            size = rng.choice((3, 20, 100, 300, 1000, 2000, 2000, 2000, 2000, 12_000))
            variants = [_variant(name, size, rng) for _ in range(min(300 // size + 1, 12))]
            features = np.concatenate(
                [pair_features(*split_words(strings(v.src), strings(v.tgt))) for v in variants]
            )
            classes = np.concatenate([variant.classes for variant in variants])
            known = np.flatnonzero(classes != UNKNOWN)[:_ROWS_KEPT]
            examples.append(Examples(name, features[known], classes[known]))
    return examples


def _variant(name: str, size: int, rng: random.Random) -> Labelled:
    corpus = corpora()[name]
    if rng.random() < 0.3:  # only the short sentences, or only the long ones
        by_length = np.argsort([len(text) for text in corpus.src], kind="stable")[:: rng.choice((1, 1, -1))]
        corpus = corpus.take(np.sort(by_length[: int(len(by_length) * rng.uniform(0.3, 0.6))]))
    size = min(size, len(corpus.src))
    start = rng.randrange(len(corpus.src) - size + 1)
    corpus = corpus.take(
        range(start, start + size) if rng.random() < 0.5 else sorted(rng.sample(range(len(corpus.src)), size))
    )
    labelled = bool(corpus.classes.any())
    if corpus.foreign and rng.random() < 0.25:  # neither side in English
        others = dict(corpus.foreign)
        source = others.pop(rng.choice(list(others)))
        corpus = corpus._replace(src=source, foreign=others or {"en": corpus.src})
    if rng.random() < 0.3:
        corpus = corpus._replace(src=corpus.tgt, tgt=corpus.src)
    if not labelled and rng.random() < 0.3:
        corpus = corpus._replace(tgt=_freer(corpus.tgt, rng))
    shares = {kind: rng.choice((0.005, 0.01, 0.02, 0.05)) for kind in range(1, len(CLASSES))}
    if rng.random() < (0.2 if labelled else 0.6):
        kind = rng.choice((1, 3, *shares))
        shares[kind] = rng.choice((0.2, 0.2, 0.5, 0.7, 0.85) if kind == 1 else (0.1, 0.2, 0.3))
    shares = {kind: share / max(sum(shares.values()) / 0.92, 1) for kind, share in shares.items()}
    family, language = name.split("-")[:2]
    strangers = [
        other for other in corpora() if other.startswith(("ntrex", family)) and language not in other
    ]
    stranger = None if corpus.foreign and rng.random() < 0.8 else corpora()[rng.choice(strangers)].tgt
    if not stranger:  # another script is easy, so of a few languages take the likest
        rivals = rng.choices(list(corpus.foreign.values()), k=rng.choice((1, 3, 8)))
        stranger = max(
            rivals, key=lambda texts: len(_triples(texts) & _triples(corpus.tgt)) / len(_triples(texts))
        )
    corpus = with_noise(corpus, shares, rng, stranger)
    sides = [corpus.src, corpus.tgt]
    if rng.random() < 0.15:
        sides = [[text.lower() for text in side] for side in sides]
    if rng.random() < 0.15:  # as in transcripts, on both sides or on one
        for side in rng.choice(((0, 1), (0, 1), (0,), (1,))):
            sides[side] = [re.sub('[.,!?"。，、]', "", text).strip() or text for text in sides[side]]
    rng.shuffle(sides)
    return corpus._replace(src=sides[0], tgt=sides[1])


def _triples(texts: list[str]) -> set[str]:
    return {text[at : at + 3] for text in texts[:100] for at in range(len(text))}


def _freer(texts: list[str], rng: random.Random) -> list[str]:
    """As in idioms, subtitles and dictionaries: some words are others, are missing, or come in addition."""
    spaced = np.mean([text.count(" ") / len(text) for text in texts]) > 0.04
    lines = [text.split() if spaced else list(text) for text in texts]
    spare = [word for line in lines for word in line if word.isalpha() and not word[0].isupper()] or ["x"]
    most, wordy, freed = rng.uniform(0.2, 0.9), rng.uniform(0, 0.4), []
    for line in lines:
        rate = most * rng.random()
        words = [
            new
            for word in line
            for new in (
                rng.choices(spare, k=rng.choice((0, 1, 1, 2)))
                if word.isalpha() and rng.random() < rate
                else [word]
            )
        ]
        if len(line) < 9 and rng.random() < wordy:
            words[-1:-1] = rng.choices(spare, k=rng.randint(1, len(line) + 2))
        freed.append((" " if spaced else "").join(words or line))
    return freed


def fit(examples: list[Examples]) -> list[np.ndarray]:
    """The arrays of classifier.npz. Each variant's own shares of the classes are added to the logits,
    so that the network learns only likelihoods."""
    features, classes = (
        torch.from_numpy(np.concatenate(field)) for field in list(zip(*examples, strict=True))[1:]
    )
    weights, priors = [], []
    for each in examples:
        counts = np.bincount(each.classes, minlength=len(CLASSES)) + 0.5
        boost = (counts / counts.sum()) ** -0.3  # rare classes count for more
        boost /= (boost * counts).sum() / counts.sum()
        weights.append(boost[each.classes])
        priors.append(np.tile(np.log(boost * counts), (len(each.classes), 1)))
    weight, prior = (torch.from_numpy(np.concatenate(each)).float() for each in (weights, priors))
    torch.manual_seed(0)
    mean, scale = features.mean(0), features.std(0)
    first, second = torch.nn.Linear(features.shape[1], _HIDDEN), torch.nn.Linear(_HIDDEN, len(CLASSES))
    # Drawing random numbers would take most of the time, so each step takes a slice of these.
    jitter = _JITTER * torch.randn(2 * _BATCH, len(mean))
    dropout = torch.nn.functional.dropout(torch.ones(2 * _BATCH, _HIDDEN), _DROPOUT)
    standardized = (features - mean) / scale
    torch.set_flush_denormal(True)  # the weights of dead units, which are slow to multiply
    optimizer = torch.optim.AdamW(
        [*first.parameters(), *second.parameters()], weight_decay=_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=_STEPS)
    for one, other in torch.randint(_BATCH, (_STEPS, 2)).tolist():
        rows = torch.randint(len(classes), (_BATCH,))
        hidden = first(standardized.index_select(0, rows) + jitter[one : one + _BATCH]).relu()
        logits = second(hidden * dropout[other : other + _BATCH]) + prior[rows]
        optimizer.zero_grad()
        (
            torch.nn.functional.cross_entropy(logits, classes[rows], reduction="none") * weight[rows]
        ).mean().backward()
        optimizer.step()
        schedule.step()
    arrays = (
        (first.weight / scale).T,
        first.bias - first.weight @ (mean / scale),
        second.weight.T,
        second.bias,
    )
    return [array.detach().numpy().copy() for array in arrays]
