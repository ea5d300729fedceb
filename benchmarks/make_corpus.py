"""A large synthetic English-German corpus, for speed and memory only: make_corpus PAIRS PREFIX [SEED]

A row joins one to four real pairs (Multi30k and NTREX) and gains invented words with a long tail, so rows
are distinct and the vocabulary keeps growing. Repeating a small corpus would flatter every cache.
"""

import random
import sys
from pathlib import Path

from benchmarks.common import public_data
from lingo_dm import load_data

LANGUAGES = ("en", "de")


def _pairs(location: str, *languages: str) -> list[tuple[str, ...]]:
    frame = load_data(public_data() / location, *languages)
    return [tuple(" ".join(text.split()) for text in pair) for pair in zip(frame.src, frame.tgt, strict=True)]


def _invented(rank: int, stems: list[str]) -> str:
    first, second = divmod(rank * 2654435761 % len(stems) ** 2, len(stems))
    return stems[first][: 2 + rank % 4] + stems[second][-3 - rank % 3 :]


def make_corpus(count: int, prefix: str | Path, seed: int = 0) -> None:
    captions, news = _pairs("multi30k/train.{lang}.gz", *LANGUAGES), _pairs("ntrex/{lang}.txt", "eng", "deu")
    stems = [
        sorted(
            {
                word.lower()
                for pair in captions + news
                for word in pair[side].split()
                if word.isalpha() and len(word) >= 5
            }
        )
        for side in (0, 1)
    ]
    rng = random.Random(seed)
    with open(f"{prefix}.en", "w", encoding="utf-8") as en, open(f"{prefix}.de", "w", encoding="utf-8") as de:
        for _ in range(count):
            size = rng.choices((1, 2, 3, 4), (60, 27, 9, 4))[0]
            pairs = [rng.choice(news if rng.random() < 0.25 else captions) for _ in range(size)]
            rare = [(rng.random(), int(rng.paretovariate(0.3) * 2000)) for _ in range(size + 1)]
            for side, file in enumerate((en, de)):
                words = " ".join(pair[side] for pair in pairs).split()
                for place, rank in rare:
                    words.insert(int(place * len(words)), _invented(rank, stems[side]))
                file.write(" ".join(words) + "\n")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    make_corpus(int(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
