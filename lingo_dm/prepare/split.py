"""Holding out val and test: a pure function of the text and the seed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from lingo_dm.core.arrays import number_array, scramble
from lingo_dm.core.errors import LingoError
from lingo_dm.store.ledger import Ledger
from lingo_dm.store.parts import Part

DEFAULT_VAL_SHARE = 0.05
DEFAULT_VAL_MOST = 2000  # about the size of a WMT development set


@dataclass(frozen=True)
class Splitter:
    parts: Sequence[Part]
    scan: np.ndarray  # SCAN
    val: int | float | None  # a count, a fraction, or None for the default
    test: int | float | None
    seed: int
    drop_leakage: bool

    def split(self, cleaned: Ledger, spare: int = 0) -> Ledger:
        """A copy of the ledger with val and test held out, and train rid of their sentences.

        `spare` more rows, the next in line, go to val.
        """
        ledger = cleaned.copy()
        self._remove_leaks(ledger, ledger.held_out())
        pool = ledger.rows("train")
        available = int(np.count_nonzero(pool))
        test, val = (self._count(name, available) for name in ("test", "val"))
        if test + val >= available > 0:
            raise LingoError(
                f"val ({val:,}) and test ({test:,}) would take all {available:,} pairs that are left after "
                "cleaning. Hold out fewer, or give them files of their own."
            )
        # Test comes first, so that it does not depend on the size of val.
        for name, count in (("test", test), ("val", val + spare)):
            if count:
                held = self._first_in_line(ledger.rows("train"), count)
                ledger.move(held, name)
                self._remove_leaks(ledger, held)
        if not ledger.rows("train").any() and any(part.role == "train" for part in self.parts):
            fates = ", ".join(f"{fate} {count:,}" for fate, count in ledger.tally().items())
            raise LingoError(
                f"No training pair is left ({fates}). Check the data and its columns, or switch the filter "
                "off in `cleaning`; for too_long, raise max_length."
            )
        return ledger

    def _count(self, name: str, available: int) -> int:
        amount = getattr(self, name)
        if amount is None:
            return min(DEFAULT_VAL_MOST, round(DEFAULT_VAL_SHARE * available)) if name == "val" else 0
        return amount if isinstance(amount, int) else max(int(amount > 0), round(amount * available))

    def _first_in_line(self, pool: np.ndarray, count: int) -> np.ndarray:
        """Rows with the same source stand together in the line, so few of them have to give way."""
        held = np.zeros(len(pool), np.bool_)
        ranks = scramble(self.scan["src_key"], self.seed)
        ranks[~pool] = np.iinfo(np.uint64).max
        last = min(count, len(ranks)) - 1
        near = np.flatnonzero(pool & (ranks <= np.partition(ranks, last)[last]))
        held[near[np.lexsort((self.scan["pair"][near], ranks[near]))[:count]]] = True
        return held

    def _remove_leaks(self, ledger: Ledger, held: np.ndarray) -> None:
        """A held-out source bars that source. In any other direction, either side bars either side.

        Within one direction targets may repeat: "Yes." or a class label has many sources.
        """
        if not self.drop_leakage or not held.any():
            return
        rows = np.flatnonzero(held)
        sources, targets = self.scan["src_key"][rows], self.scan["tgt_key"][rows]
        owners = np.searchsorted([part.start for part in self.parts], rows, side="right") - 1
        directions = np.array([str(part.direction) for part in self.parts])[owners]
        for part in self.parts:
            if part.role == "train":
                own, other = self.scan[part.span], directions != str(part.direction)
                leaks = _among(own["src_key"], sources, targets[other])
                if other.any():
                    leaks |= _among(own["tgt_key"], sources[other], targets[other])
                ledger.move(leaks, "leakage", part.span)


def _among(keys: np.ndarray, *barred: np.ndarray) -> np.ndarray:
    return pc.is_in(number_array(keys), number_array(np.concatenate(barred))).to_numpy(zero_copy_only=False)
