"""`PairFilter`: what every cleaning rule is, and what a user subclasses."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from lingo_dm.core.errors import LingoError
from lingo_dm.sources.class_path import from_config
from lingo_dm.sources.user_code import UserCode, identity
from lingo_dm.store.ledger import SPLITS


class PairFilter(UserCode):
    """A cleaning rule. Write `keep` for one pair, or `keep_rows` for a table of them.

    It sees the training rows that the rules before it have kept. Without a `cache_version` it runs at
    each preparation, as a fresh copy, on all of them in order. With one it is skipped where the cache has
    its result, and otherwise runs on several shards at once.

    Attributes:
        reason: What the report says of the rows that it drops; by default the class's name.
        whole_corpus: Call `keep_rows` once for each corpus, not for each shard: for a rule that learns.
    """

    reason: str | None = None
    whole_corpus = False

    def keep(self, src: str, tgt: str) -> bool:
        raise LingoError(f"{type(self).__name__} must define keep(self, src, tgt) or keep_rows(self, rows).")

    def keep_rows(self, rows: pa.Table) -> Any:
        """True for each row that stays. The table has the columns `src` and `tgt`, among others."""
        kept = map(self.keep, rows["src"].to_pylist(), rows["tgt"].to_pylist(), strict=True)
        return [bool(one) for one in kept]


class _Function(PairFilter):
    def __init__(self, function: Callable[[str, str], bool]) -> None:
        self.keep = function  # type: ignore[method-assign, assignment]
        self.reason = getattr(function, "__name__", type(function).__name__)
        self.cache_version = getattr(function, "cache_version", None)

    is_user_code = True

    def fingerprint(self, *_: Any, **__: Any) -> str | None:
        return None if self.cache_version is None else identity(self.keep)


def as_filter(value: Any) -> PairFilter:
    """From a PairFilter, a function of the source and the target, or `class_path` and `init_args`."""
    if callable(value) and not isinstance(value, PairFilter | type):
        return _Function(value)
    return from_config(value, PairFilter)


def fresh_copy(rule: PairFilter, copies: dict[int, Any]) -> PairFilter:
    """So that what a filter remembers in one run is forgotten in the next. `copies` is `deepcopy`'s memo."""
    if id(rule) not in copies:
        twin = copies[id(rule)] = copy.copy(rule)
        copies.setdefault(id(copies), []).append(rule)  # or its id could be used again
        for name, value in vars(rule).items():
            trial = dict(copies)  # a copy that fails leaves half-made objects in the memo
            with suppress(Exception):  # a connection or a loaded model cannot be copied, and is shared
                vars(twin)[name] = copy.deepcopy(value, trial)
                copies.update(trial)
    return copies[id(rule)]


def reason_of(rule: PairFilter) -> str:
    reason = str(rule.reason or type(rule).__name__)
    return f"{reason}_filter" if reason in SPLITS else reason


def rejected_by(rule: PairFilter, rows: pa.Table) -> np.ndarray:
    kept = np.asarray(rule.keep_rows(rows) if len(rows) else np.zeros(0, np.bool_))
    if kept.shape != (len(rows),) or kept.dtype != np.bool_:
        raise LingoError(
            f"{reason_of(rule)}.keep_rows must give True or False for each of its {len(rows):,} rows, "
            f"but gave {kept.size:,} of type {kept.dtype}."
        )
    return ~kept
