"""A synthetic English-German corpus from a toy grammar, with names, numbers and varied lengths."""

import random

NAMES = "Anna Boris Clara David Elena Felix Greta Hugo Irina Jonas Karla Leon Mira Nils Olga Paul".split()  # noqa: SIM905
TOWNS = ["Berlin", "Paris", "Oslo", "Madrid", "Lima", "Dublin", "Riga", "Porto"]
DAYS = {"Monday": "Montag", "Tuesday": "Dienstag", "Friday": "Freitag", "Sunday": "Sonntag"}
VERBS = {
    "sees": "sieht",
    "buys": "kauft",
    "paints": "malt",
    "sells": "verkauft",
    "counts": "zählt",
    "photographs": "fotografiert",
    "needs": "braucht",
    "finds": "findet",
}
COLOURS = {"red": "rote", "green": "grüne", "small": "kleine", "old": "alte", "beautiful": "wunderschöne"}
THINGS = {
    "books": "Bücher",
    "apples": "Äpfel",
    "bicycles": "Fahrräder",
    "lamps": "Lampen",
    "houses": "Häuser",
    "cats": "Katzen",
    "umbrellas": "Regenschirme",
    "chairs": "Stühle",
    "newspapers": "Zeitungen",
    "hats": "Hüte",
}


def _clause(rng: random.Random) -> tuple[list[str], list[str]]:
    name, count = rng.choice(NAMES), str(rng.randint(2, 40))
    verb, thing = rng.choice(list(VERBS)), rng.choice(list(THINGS))
    colour = rng.sample(list(COLOURS), rng.randint(0, 1))
    place = ["in", rng.choice(TOWNS)] if rng.random() < 0.4 else []
    day = rng.choice(list(DAYS)) if rng.random() < 0.4 else None
    english = [name, verb, count, *colour, thing, *place, *(["on", day] if day else [])]
    german = [name, VERBS[verb], *(["am", DAYS[day]] if day else []), *place, count]
    return english, [*german, *(COLOURS[word] for word in colour), THINGS[thing]]


def toy_pairs(count: int, seed: int = 0) -> list[tuple[str, str]]:
    """`count` distinct (English, German) pairs."""
    rng = random.Random(seed)
    pairs: dict[str, str] = {}
    while len(pairs) < count:
        clauses = [_clause(rng) for _ in range(rng.choices((1, 2, 3), (6, 3, 1))[0])]
        english = " and ".join(" ".join(words) for words, _ in clauses)
        pairs[english + "."] = " und ".join(" ".join(words) for _, words in clauses) + "."
    return list(pairs.items())
