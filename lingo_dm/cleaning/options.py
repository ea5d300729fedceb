"""Which training pairs are unfit, and why."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import xxhash

from lingo_dm.core.errors import LingoError
from lingo_dm.core.text import profile, scramble
from lingo_dm.core.validation import require_choice
from lingo_dm.files.stamps import digest, stamp_paths
from lingo_dm.sources.class_path import Configurable
from lingo_dm.sources.state import State
from lingo_dm.store.ledger import Ledger
from lingo_dm.store.shards import Part

_RATIO_SLACK = 8  # characters added to both sides, since short sentences vary most


class PairFilter(Configurable, ABC):
    """A filter of your own. The report gives the class's name as the reason for what it drops."""

    @abstractmethod
    def keep(self, src: str, tgt: str) -> bool: ...

    def fingerprint(self) -> str:
        """Changes with the code, the attributes and the files that they name."""
        state = State(self, "src", "tgt")
        return digest(sorted(state.digests.items()), stamp_paths(state.files()))


@dataclass(frozen=True)
class CleaningOptions:
    """What to drop from the training data. Val and test files are never filtered.

    Args:
        drop_empty: Pairs with an empty side.
        drop_duplicates: All but the first of equal pairs.
        drop_copies: Pairs whose target is the source.
        max_ratio: Pairs with one side this many times longer than is usual in their corpus; null is off.
        drop_leakage: Training pairs that share a sentence with val or test.
        too_long: Whether pairs over `max_length` are dropped, or cut with EOS kept.
        keep_merged: In a repair, also keep pairs that join several lines.
        drop_non_translations: Pairs whose words do not match, by a lexicon learnt from their corpus.
        drop_wrong_language: Pairs with a side in another language (needs the langid extra).
        filters: Filters of your own.
    """

    drop_empty: bool = True
    drop_duplicates: bool = True
    drop_copies: bool = True
    max_ratio: float | None = 3.0
    drop_leakage: bool = True
    too_long: Literal["drop", "cut"] = "drop"
    keep_merged: bool = False
    drop_non_translations: bool = False
    drop_wrong_language: bool = False
    filters: list[PairFilter] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_choice("cleaning.too_long", self.too_long, ("drop", "cut"))
        if self.max_ratio is not None and not (
            isinstance(self.max_ratio, int | float) and self.max_ratio > 1
        ):
            raise LingoError(
                f"cleaning.max_ratio must be above 1, or None for off; it is {self.max_ratio!r}."
            )
        if not isinstance(self.filters, list | tuple):
            raise LingoError("cleaning.filters must be a list of PairFilter objects.")


# What cleaning and splitting know of a row. This array is most of a preparation's memory.
SCAN = np.dtype(
    [
        ("pair", np.uint64),
        ("src_key", np.uint64),
        ("tgt_key", np.uint64),
        ("chars", np.int32, 2),
        ("bytes", np.int32, 2),
        ("words", np.int32, 2),
        ("copy", np.bool_),
    ]
)


def scan_rows(sides: Sequence[pa.ChunkedArray], direction: str) -> np.ndarray:
    src, tgt = map(profile, sides)
    scan = np.empty(len(src), SCAN)
    # The direction is part of the hash: the same pair in another language pair is no duplicate.
    scan["pair"] = scramble(src["exact"], xxhash.xxh3_64_intdigest(direction.encode())) + tgt["exact"]
    scan["src_key"], scan["tgt_key"] = src["key"], tgt["key"]
    scan["copy"] = src["exact"] == tgt["exact"]
    for side, records in enumerate((src, tgt)):
        for measure in ("chars", "bytes", "words"):
            scan[measure][:, side] = records[measure]
    return scan


def drop_unfit(ledger: Ledger, part: Part, scan: np.ndarray, options: CleaningOptions) -> None:
    """The filters that look at one corpus alone."""
    own = scan[part.span]
    chars = own["chars"]
    filled = (chars[:, 0] > 0) & (chars[:, 1] > 0)
    if options.drop_empty:
        ledger.move(~filled, "empty", part.span)
    if options.drop_copies:
        ledger.move(own["copy"] & filled, "copy", part.span)
    typical = filled & ~own["copy"]
    if options.max_ratio is not None and typical.any():
        src, tgt = chars[:, 0].astype(np.float32), chars[:, 1].astype(np.float32)
        usual = np.median(tgt[typical] / src[typical])
        # Count both sides in the characters of the one that needs more of them.
        src, tgt = src * max(usual, 1) + _RATIO_SLACK, tgt / min(usual, 1) + _RATIO_SLACK
        outliers = (src > tgt * options.max_ratio) | (tgt > src * options.max_ratio)
        ledger.move(outliers & filled, "length_ratio", part.span)


def drop_duplicates(ledger: Ledger, scan: np.ndarray) -> None:
    rows = np.flatnonzero(ledger.rows("train"))
    if len(rows):
        hashes = scan["pair"][rows]
        rows = rows[np.argsort(hashes)]
        hashes.sort()
        firsts = np.minimum.reduceat(rows, np.flatnonzero(np.r_[True, hashes[1:] != hashes[:-1]]))
        repeated = np.ones(len(scan), np.bool_)
        repeated[firsts] = False
        ledger.move(repeated, "duplicate")
