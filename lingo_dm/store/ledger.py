"""What became of every row: one byte each, so that nothing can leave without a reason."""

from collections.abc import Sequence

import numpy as np

SPLITS = ("train", "val", "test")


class Ledger:
    """A row's fate is the name of its split, or the reason why it was dropped."""

    def __init__(self, codes: np.ndarray, fates: Sequence[str] = SPLITS) -> None:
        self.codes, self.fates = codes, list(fates)  # each row's code is a position in `fates`

    @classmethod
    def joined(cls, ledgers: Sequence[Ledger]) -> Ledger:
        whole = cls(np.zeros(0, np.uint8))
        codes = [np.array(list(map(whole._code, one.fates)), np.uint8)[one.codes] for one in ledgers]
        return cls(np.concatenate(codes), whole.fates)

    def copy(self) -> Ledger:
        return Ledger(self.codes.copy(), self.fates)

    def rows(self, fate: str, span: slice = slice(None)) -> np.ndarray:
        return self.codes[span] == self._code(fate)

    def kept(self, span: slice = slice(None)) -> np.ndarray:
        return self.codes[span] < len(SPLITS)

    def held_out(self) -> np.ndarray:
        return self.rows("val") | self.rows("test")

    def move(self, rows: np.ndarray | bool, fate: str, span: slice = slice(None)) -> None:
        """Give a fate to those of the masked rows that are still in train: the first reason stands."""
        self.codes[span][rows & self.rows("train", span)] = self._code(fate)

    def tally(self, span: slice = slice(None)) -> dict[str, int]:
        counts = np.bincount(self.codes[span], minlength=len(self.fates)).tolist()
        return {fate: count for fate, count in zip(self.fates, counts, strict=True) if count}

    def _code(self, fate: str) -> int:
        if fate not in self.fates:
            self.fates.append(fate)
        return self.fates.index(fate)
