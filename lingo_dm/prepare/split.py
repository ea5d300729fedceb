"""Holding out val and test: a pure function of the text and the seed.

The rows that may be held out stand in a line, in the order of a hash of their source, or of their document
where they have one. Test takes the first, and val the next. Training rows that would give them away are
then dropped as leakage.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from lingo_dm.core.arrays import hash_finder, scramble, whole
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import DOC_NAME
from lingo_dm.prepare.scan import Scan
from lingo_dm.store.ledger import Ledger
from lingo_dm.store.parts import Part, by_row, each_shard

DEFAULT_VAL_SHARE = 0.05
DEFAULT_VAL_MOST = 2000  # about the size of a WMT development set
FEWEST_DOCUMENTS = 20  # with fewer, one document is over the default share, and says little of the rest
_HUGE_SHARE = 0.25  # of the rows, in one document, as where "unknown" stands for a missing name

_NONE_ELIGIBLE = (
    "Every training corpus has a tag, a weight of 0 or hold_out=False, or has no pair left, so none may be "
    "held out. Give val and test files of their own, or set hold_out=True on a corpus."
)


@dataclass(frozen=True)
class Splitter:
    parts: Sequence[Part]
    scan: Scan
    val: int | float | None  # a count, a fraction, or None for the default
    test: int | float | None
    seed: int

    def split(self, cleaned: Ledger, spare: int = 0) -> Ledger:
        """A copy of the ledger with val and test held out, and train rid of their sentences.

        `spare` more rows, the next in line, go to val.
        """
        ledger = cleaned.copy()
        self._remove_leaks(ledger, ledger.held_out())
        available = int(np.count_nonzero(ledger.rows("train") & self._eligible))
        counts = {name: self._count(name, available) for name in ("test", "val")}
        if (self.val or self.test) and not available and ledger.rows("train").any():
            raise LingoError(_NONE_ELIGIBLE)
        if 0 < available == sum(counts.values()) == np.count_nonzero(ledger.rows("train")):
            raise _too_many(counts, available)
        # Test comes first, so that it does not depend on the size of val.
        for name, count in counts.items() if available else ():
            pool = ledger.rows("train") & self._eligible
            if np.count_nonzero(pool) < count:
                raise _too_many(counts, available)
            if wanted := count + spare * (name == "val"):
                ledger.move(held := self._first_in_line(pool, wanted), name)
                self._remove_rest_of_documents(ledger, held)
                self._remove_leaks(ledger, held)
        if not (spare or ledger.rows("train").any()) and self.parts[0].role == "train":
            fates = ", ".join(f"{fate} {count:,}" for fate, count in ledger.tally().items())
            raise LingoError(
                f"No training pair is left ({fates}). Check the data and its columns, or switch the filter "
                "off in `cleaning`; for too_long, raise max_length."
            )
        return ledger

    def warnings(self, ledger: Ledger) -> Iterator[str]:
        if self.val is None and self.parts[0].role == "train" and not (ledger.kept() & self._eligible).any():
            yield f"There is no validation data. {_NONE_ELIGIBLE}"
        if 0 < self._document_count < FEWEST_DOCUMENTS and (ledger.held_out() & self._eligible).any():
            yield (
                f"There are only {self._document_count} documents, so single rows are held out, and their "
                f"documents are also trained on. Whole documents are held out from {FEWEST_DOCUMENTS} on; "
                "or give val and test files of their own."
            )

    def _count(self, name: str, available: int) -> int:
        amount = getattr(self, name)
        if amount is None:
            return min(DEFAULT_VAL_MOST, round(DEFAULT_VAL_SHARE * available)) if name == "val" else 0
        return amount if isinstance(amount, int) else max(int(amount > 0), round(amount * available))

    @cached_property
    def _eligible(self) -> np.ndarray:
        return by_row(self.parts, lambda part: part.role == "train" and part.handling.may_hold_out)

    @cached_property
    def _documents(self) -> np.ndarray:
        """For each row a hash of its document's name; 0 where it has none.

        In a corpus that is not held out, a bare number is taken for none: any corpus may have a document 7.
        """
        hashes = np.zeros(len(self._eligible), np.uint64)
        for part, shard, span in each_shard(self.parts):
            if part.role == "train" and DOC_NAME in (rows := shard.read()).column_names:
                coded = whole(rows[DOC_NAME]).fill_null("").dictionary_encode()
                names = [
                    xxhash.xxh3_64_intdigest(name.encode())
                    if name and (part.handling.may_hold_out or not name.isdigit())
                    else 0
                    for name in coded.dictionary.to_pylist()
                ]
                hashes[span] = np.array(names, np.uint64)[coded.indices.to_numpy()]
        return hashes

    @cached_property
    def _eligible_documents(self) -> tuple[np.ndarray, np.ndarray]:
        """Their hashes, and their numbers of rows."""
        return np.unique(self._documents[(self._documents > 0) & self._eligible], return_counts=True)

    @property
    def _document_count(self) -> int:
        return len(self._eligible_documents[0])

    @cached_property
    def _in_huge_document(self) -> np.ndarray:
        """These rows stand last in line: to hold out a few of them would cost all the others."""
        if self._document_count < FEWEST_DOCUMENTS:
            return np.zeros(len(self._eligible), np.bool_)
        names, sizes = self._eligible_documents
        return hash_finder(names[sizes > _HUGE_SHARE * np.count_nonzero(self._eligible)])(self._documents)

    def _first_in_line(self, pool: np.ndarray, count: int) -> np.ndarray:
        """Rows with the same source stand together in the line, so few of them have to give way."""
        near = []
        for _, span, columns in self.scan.shards():
            keys, rows = columns["order"], np.flatnonzero(pool[span])
            if self._document_count >= FEWEST_DOCUMENTS:
                keys = np.where(self._documents[span] > 0, self._documents[span], keys)
            ranks = scramble(keys[rows], self.seed)
            ranks[self._in_huge_document[span][rows]] = np.iinfo(np.uint64).max - 1
            is_near = (
                ranks <= np.partition(ranks, count - 1)[count - 1] if count < len(ranks) else slice(None)
            )
            near.append((span.start + rows[is_near], columns["pair"][rows[is_near]], ranks[is_near]))
        rows, pairs, ranks = map(np.concatenate, zip(*near, strict=True))
        held = np.zeros(len(pool), np.bool_)
        held[rows[np.lexsort((pairs, ranks))[:count]]] = True
        return held

    def _remove_rest_of_documents(self, ledger: Ledger, held: np.ndarray) -> None:
        if self._document_count >= FEWEST_DOCUMENTS:
            begun = hash_finder(self._documents[held])(self._documents) & (self._documents > 0)
            ledger.move(begun & by_row(self.parts, lambda part: part.handling.drop_leakage), "leakage")

    def _remove_leaks(self, ledger: Ledger, held: np.ndarray) -> None:
        """A held-out source bars that source, and its target that target, unless it is a stock phrase.

        In any other direction, either side bars either side.
        """
        if not held.any():
            return
        sources, targets, are_phrases = self.scan.take(held, "src_key", "tgt_key", "tgt_is_phrase")
        owners = np.searchsorted([part.start for part in self.parts], np.flatnonzero(held), side="right") - 1
        directions = np.array([str(part.direction) for part in self.parts])[owners]
        for part in self.parts:
            if part.role == "train" and part.handling.drop_leakage:
                other = directions != str(part.direction)
                as_source = hash_finder(sources, targets[other])
                as_target = hash_finder(sources[other], targets[other | (are_phrases == 0)])
                for _, span, own in self.scan.shards([part]):
                    ledger.move(as_source(own["src_key"]) | as_target(own["tgt_key"]), "leakage", span)


def _too_many(counts: dict[str, int], available: int) -> LingoError:
    return LingoError(
        f"val ({counts['val']:,}) and test ({counts['test']:,}) would take all {available:,} pairs that "
        "are left after cleaning and may be held out. Hold out fewer, or give them files of their own."
    )
