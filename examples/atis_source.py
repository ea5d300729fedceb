"""A custom source: ATIS flight queries and their intents, rebuilt from files of ids and dictionaries."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from lingo_dm import DataSource

BOS_ID, EOS_ID = 178, 179


class AtisSource(DataSource):
    """One split of ATIS (CNTK edition), from query to intent.

    Args:
        folder: Holds atis.dict.vocab.csv, atis.train.query.csv and the rest.
        split: train (4,978 rows) or test (893).
    """

    src_col, tgt_col = "query", "intent"

    def __init__(self, folder: str | Path, split: Literal["train", "test"] = "train") -> None:
        self.folder = Path(folder)
        self.split = split
        self.name = f"atis.{split}"

    def pairs(self) -> Iterator[dict[str, list[str] | str]]:
        words, intents = self._lines("dict.vocab"), self._lines("dict.intent")
        queries, labels = self._lines(f"{self.split}.query"), self._lines(f"{self.split}.intent")
        for query, label in zip(queries, labels, strict=True):
            tokens = [words[number] for number in map(int, query.split()) if number not in (BOS_ID, EOS_ID)]
            yield {"query": tokens, "intent": intents[int(label)]}  # a list of tokens is joined by spaces

    def _lines(self, name: str) -> list[str]:
        return (self.folder / f"atis.{name}.csv").read_text("utf-8").splitlines()
