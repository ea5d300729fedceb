"""Finding repeated pairs across all corpora. Each worker takes a range of hashes, from every shard."""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from lingo_dm.core.arrays import hash_finder
from lingo_dm.core.workers import run_all
from lingo_dm.prepare.scan import Scan, read_columns, sorted_hashes
from lingo_dm.store.ledger import Ledger
from lingo_dm.store.parts import by_row

_PARTITION_ROWS = 500_000
_MOST_PARTITIONS = 64  # since each opens every shard's file
_COMES_LAST = 1 << 62  # added to a row's number


def without_duplicates(cleaned: Ledger, scan: Scan, executor: Executor) -> Ledger:
    """Of equal training pairs only the first stays, and a corpus that is switched off comes last."""
    ledger, repeated = cleaned.copy(), np.zeros(len(cleaned.codes), np.bool_)
    if any(part.handling.drop_duplicates for part in scan.parts):
        files = [
            (str(sorted_hashes(path)), span.start + _COMES_LAST * (not part.handling.is_trained_on))
            for part, span, path in scan.files
        ]
        count = min(-(-len(repeated) // _PARTITION_ROWS), _MOST_PARTITIONS)
        calls = ((files, (at << 64) // count, (at + 1 << 64) // count - 1) for at in range(count))
        for rows in run_all(executor, "Finding duplicates", _repeats, calls):
            repeated[rows % _COMES_LAST] = True
        ledger.move(repeated & by_row(scan.parts, lambda part: part.handling.drop_duplicates), "duplicate")
    return ledger


def _repeats(files: Sequence[tuple[str, int]], lowest: int, highest: int) -> np.ndarray:
    """The rows with a hash in this range that an earlier row has too. Each file comes with its first row."""
    found = []
    for path, first_row in files:
        columns = read_columns(Path(path))
        start = np.searchsorted(columns["pair"], np.uint64(lowest))
        own = slice(start, np.searchsorted(columns["pair"], np.uint64(highest), side="right"))
        found.append((columns["pair"][own].copy(), columns["row"][own] + np.int64(first_row)))
    hashes, rows = map(np.concatenate, zip(*found, strict=True))
    in_order = np.sort(hashes)  # several times as fast as `argsort`, and most rows need no more
    doubtful = hash_finder(in_order[1:][in_order[1:] == in_order[:-1]])(hashes)
    order = np.lexsort((rows := rows[doubtful], hashes := hashes[doubtful]))
    return rows[order][1:][np.diff(hashes[order]) == 0]
