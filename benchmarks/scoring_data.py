"""Corpora with known noise, for fitting and measuring the pair score."""

import gettext
import gzip
import json
import math
import os
import random
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from language_data.name_data import CODE_TO_NAMES

from benchmarks.alignment_data import GOLD_SETS, clean_corpora, gold_documents
from benchmarks.common import public_data
from lingo_dm import load_data
from lingo_dm.alignment.scoring.classifier import CLASSES

GOOD, MISPAIRED, SIMILAR, WRONG_LANGUAGE, COPY, TRUNCATED = range(len(CLASSES))
UNKNOWN = -1
_LABELS = {"V": GOOD, "F": GOOD, "A": SIMILAR, "L": WRONG_LANGUAGE}
_LABELS |= {"no_meaning_difference": GOOD, "unrelated": SIMILAR}
_CLDR_LANGUAGES = ("de", "es", "fi", "pl", "tr", "ru", "el", "ar", "hi", "ja", "zh", "ko", "th", "vi")
_CATALOG_LANGUAGES = (
    "de",
    "fr",
    "fi",
    "cs",
    "tr",
    "uk",
    "el",
    "ar",
    "hi",
    "zh_CN",
    "zh_TW",
    "ko",
    "km",
    "vi",
)
_ENTRIES = 4000  # of a dictionary
_CLOSE_LANGUAGES = (("en", "en_GB"), ("pt", "pt_BR"), ("cs", "sk"), ("es", "gl"), ("zh_CN", "zh_TW"))


class Labelled(NamedTuple):
    src: list[str]
    tgt: list[str]
    classes: np.ndarray
    foreign: dict[str, list[str]]  # other translations of the same sources, where there are any

    def take(self, rows) -> Labelled:
        src, tgt, *others = (
            [side[row] for row in rows] for side in (self.src, self.tgt, *self.foreign.values())
        )
        return Labelled(src, tgt, self.classes[rows], dict(zip(self.foreign, others, strict=True)))


def clean(src, tgt, foreign=None) -> Labelled:
    return Labelled(list(src), list(tgt), np.full(len(src), GOOD), foreign or {})


@cache
def corpora() -> dict[str, Labelled]:
    """By name; the part before the hyphen is the kind of text."""
    folder, found = public_data(), {}
    for path in sorted((folder / "noise").glob("*.jsonl.gz")):
        rows = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
        classes = np.array([_LABELS.get(row["label"], UNKNOWN) for row in rows])
        name = path.name.removesuffix(".jsonl.gz").replace(".en", "")
        found[name] = Labelled([row["src"] for row in rows], [row["tgt"] for row in rows], classes, {})
    multiway = {**clean_corpora(folder), **dict(_word_lists())}
    for name, sides in multiway.items():
        family = name.split("-")[0]
        foreign = {
            other: tgt for other, (_, tgt) in multiway.items() if other != name and other.startswith(family)
        }
        found[name] = clean(*sides, foreign)
    for name, language in (
        ("pontoon.fo.tmx", "fo"),
        ("pontoon.yo.tmx.gz", "yo"),
        ("focus-ios.de.xliff", "de"),
    ):
        frame = load_data(folder / "exchange" / name, "en", language)
        frame = frame[(frame.src != "") & (frame.tgt != "") & (frame.src != frame.tgt)]
        found[f"interface-{language}"] = clean(frame.src, frame.tgt)
    for language in _CATALOG_LANGUAGES:
        for family in ("interface", "words"):
            if len(pairs := _catalogs(language, names=family == "words")) > 500:
                found[f"{family}-{language}-gettext"] = clean(*zip(*pairs, strict=True))
    for first, second in _CLOSE_LANGUAGES:
        seconds = dict(_catalogs(second, names=False))
        firsts = dict(_catalogs(first, names=False)) if first != "en" else {src: src for src in seconds}
        pairs = [(firsts[key], text) for key, text in seconds.items() if firsts.get(key, text) != text]
        if len(pairs) > 500:
            found[f"close-{second}"] = clean(*zip(*pairs, strict=True))
    for name in GOLD_SETS:
        beads = [
            [
                " ".join(document[side][at] for at in members)
                for side, members in zip(("src", "tgt"), bead, strict=True)
            ]
            for document in gold_documents(folder, name)
            for bead in document["gold"]
            if all(bead)
        ]
        found[f"books-{name}"] = clean(*zip(*beads, strict=True))
    return found


def glossaries() -> Iterator[tuple[str, str, Labelled, slice]]:
    """Word lists inside running text: a label, the name of the text's corpus, all rows, and the list's."""
    frame = load_data(public_data() / "exchange/pontoon.yo.tmx.gz", "en", "yo")
    yield "Pontoon's glossary", "interface-yo", clean(frame.src, frame.tgt), slice(4016, 4125)
    for name, language in (
        ("multi30k-de", "de"),
        ("ntrex-fin", "fi"),
        ("ntrex-rus", "ru"),
        ("ntrex-jpn", "ja"),
    ):
        text, words = corpora()[name].take(range(1997)), corpora()[f"words-{language}"].take(range(0, 900, 3))
        yield "names among sentences", name, clean(words.src + text.src, words.tgt + text.tgt), slice(300)
    for name, language in (("multi30k-fr", "fr"), ("ntrex-tur", "tr"), ("ntrex-zho-CN", "zh_CN")):
        text, messages = corpora()[name].take(range(1997)), _catalogs(language, names=False)
        terms = [pair for pair in messages if re.fullmatch("[A-Za-z]+( [a-z]+)?", pair[0])]
        src, tgt = map(list, zip(*terms[:: len(terms) // 300 + 1], strict=True))
        yield "terms among sentences", name, clean(src + text.src, tgt + text.tgt), slice(len(src))


def dictionaries() -> Iterator[tuple[str, str, Labelled, slice]]:
    """As `glossaries`, from the FreeDict dictionaries that Debian installs. Nothing is fitted on them."""
    folder = Path(os.environ.get("FREEDICT", "/usr/share/dictd"))
    for language in ("fin", "fra", "tur", "hin"):
        if not (path := folder / f"freedict-eng-{language}.dict.dz").exists():
            continue
        content, text = gzip.decompress(path.read_bytes()).decode(), corpora()[name := f"ntrex-{language}"]
        entries = re.findall(r"^(\w[^/\n]*) /.*\n+(?:1\. )?(\w.*)", content, re.MULTILINE)
        for kind, ending in (("first meaning", "[,;.]"), ("first line", "$")):
            for count, sentences in ((_ENTRIES, 0), (300, len(text.src)), (2000, 1000)):
                chosen = entries[:: len(entries) // count + 1]
                src, tgt = [src for src, _ in chosen], [re.split(ending, tgt)[0] for _, tgt in chosen]
                rows = clean(src + text.src[:sentences], tgt + text.tgt[:sentences])
                yield (
                    f"dictionary, {kind}{', among sentences' * bool(sentences)}",
                    name,
                    rows,
                    slice(len(src)),
                )


def _word_lists() -> Iterator[tuple[str, tuple[list[str], list[str]]]]:
    """The names of languages, scripts and countries in the Unicode CLDR, as language-data ships it."""
    names = [each for _, each in sorted(CODE_TO_NAMES.items()) if {"en", *_CLDR_LANGUAGES} <= each.keys()]
    for code in _CLDR_LANGUAGES:
        yield f"words-{code}", ([each["en"] for each in names], [each[code] for each in names])


def _catalogs(language: str, names: bool) -> list[tuple[str, str]]:
    """The system's gettext catalogs: its programs' messages, or the names in the iso-codes package."""
    pairs = {}
    for path in sorted(Path("/usr/share/locale", language).glob("LC_MESSAGES/*.mo")):
        if path.name.startswith("iso_") == names:
            with path.open("rb") as file, suppress(ValueError, IndexError):  # a malformed header
                pairs |= gettext.GNUTranslations(file)._catalog
    texts = [(src.split("\x04")[-1], tgt) for src, tgt in pairs.items() if isinstance(src, str)]
    texts = [(" ".join(src.split()), " ".join(tgt.split())) for src, tgt in texts]
    return [(src, tgt) for src, tgt in texts if src and tgt and src != tgt]


def with_noise(
    corpus: Labelled, shares: dict[int, float], rng: random.Random, foreign: list[str] | None = None
) -> Labelled:
    """These shares of the good pairs get a target that is noise of each class."""
    src, tgt, classes = corpus.src, list(corpus.tgt), corpus.classes.copy()
    foreign = foreign or corpus.foreign[rng.choice(list(corpus.foreign))]
    good = np.flatnonzero(classes == GOOD).tolist()
    rng.shuffle(good)
    stops = np.rint(np.cumsum([0, *shares.values()]) * len(good)).astype(int)
    for kind, start, stop in zip(shares, stops, stops[1:], strict=False):
        rows = good[start:stop]
        for row, donor in zip(rows, rows[1:] + rng.sample(range(len(src)), 1), strict=False):
            if kind == MISPAIRED:
                text = corpus.tgt[donor]
            elif kind == SIMILAR:
                text = _similar(corpus, row, rng)
            elif kind == WRONG_LANGUAGE:
                translates = len(foreign) == len(src) and rng.random() < 0.7
                text = foreign[row] if translates else rng.choice(foreign)
            elif kind == COPY:
                text = _near_copy(src[row], rng)
            else:  # half of a word or two cannot be told from a short translation
                text = _first_half(tgt[row], rng) if len(src[row].encode()) >= 25 else ""
            if text.strip() and text != tgt[row]:
                tgt[row], classes[row] = text, kind
    return Labelled(src, tgt, classes, {})


def _similar(corpus: Labelled, row: int, rng: random.Random) -> str:
    """As a miner errs: other numbers, or a nearby target that has a like length and shares names."""
    own = corpus.tgt[row]
    if re.search("[0-9]", own) and len(own) < 80 and rng.random() < 0.3:
        return re.sub("[0-9]+", lambda number: str(rng.randrange(1, 10 ** len(number[0]))), own)
    words = set(corpus.src[row].split())

    def likeness(other: int) -> float:
        shared = sum(1 + 2 * word[0].isupper() for word in words.intersection(corpus.src[other].split()))
        return shared - 10 * abs(math.log(len(corpus.tgt[other]) / len(own)))

    nearby = [other for other in range(max(row - 25, 0), min(row + 25, len(corpus.src))) if other != row]
    return corpus.tgt[max(nearby, key=likeness, default=row)]


def _near_copy(source: str, rng: random.Random) -> str:
    words = source.split()
    at, change = rng.randrange(len(words)), rng.randrange(6)
    if change < 2 and len(words) > 3:
        words[at : at + 1] = [] if change else [words[at][::-1]]
    elif change == 2:
        words[at : at + 2] = words[at : at + 2][::-1]
    text = " ".join(words)
    return (
        text.lower()
        if change == 3
        else text.rstrip(".") + rng.choice(("", " !", " ."))
        if change == 4
        else text
    )


def _first_half(text: str, rng: random.Random) -> str:
    words, share = text.split(), rng.uniform(0.4, 0.6)
    half = " ".join(words[: round(share * len(words))]) if len(words) > 5 else text[: int(share * len(text))]
    return half + text[-1] if rng.random() < 0.15 and not text[-1].isalnum() else half
