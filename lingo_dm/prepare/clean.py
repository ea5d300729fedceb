"""The fourth step, taken once for each group of rules: mark the rows that they reject."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import starmap
from pathlib import Path

import numpy as np

from lingo_dm.cleaning.pair_filter import PairFilter, reason_of, rejected_by
from lingo_dm.core.workers import progress, run_all
from lingo_dm.store.cache import Cache, Facts
from lingo_dm.store.parts import LEDGER_FILE, Part
from lingo_dm.store.shards import Shard, concat_unlike, select_rows


def clean(part: Part, rules: Sequence[PairFilter], cache: Cache, executor: Executor) -> Part:
    """Each rule sees the rows that the steps before have kept."""
    fingerprints = [rule.fingerprint(*part.direction[:2], cache.stamps) for rule in rules]
    reasons = list(map(reason_of, rules))

    def build(folder: Path) -> Facts:
        ledger = part.ledger()
        remaining = ledger.rows("train")
        for rule, reason, fingerprint in zip(rules, reasons, fingerprints, strict=True):
            rejected = remaining.copy()
            rejected[remaining] = _apply(rule, part, remaining, executor if fingerprint else None)
            ledger.move(rejected, reason)
        ledger.codes.tofile(folder / LEDGER_FILE)
        return {"fates": ledger.fates}

    return part.then(
        cache.step("clean-", part.key(fingerprints, reasons) if all(fingerprints) else None, build)
    )


def _apply(rule: PairFilter, part: Part, rows: np.ndarray, executor: Executor | None) -> np.ndarray:
    """Which of the masked rows it rejects. With no executor it runs here, on one shard after another."""
    step = f"Filtering {part.name}: {reason_of(rule)}"
    masked = [(shard, rows[span]) for shard, span in part.own_spans()]
    calls = [(rule, masked)] if rule.whole_corpus else [(rule, [one]) for one in masked]
    if executor:
        return np.concatenate(list(run_all(executor, step, _rejected, calls)))
    with progress(step):
        return np.concatenate(list(starmap(_rejected, calls)))


def _rejected(rule: PairFilter, shards: Sequence[tuple[Shard, np.ndarray]]) -> np.ndarray:
    return rejected_by(rule, concat_unlike([select_rows(shard.read(), rows) for shard, rows in shards]))
