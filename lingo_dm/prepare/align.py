"""The second step: diagnose a corpus, and repair it or refuse it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.alignment import AlignmentCheck, check_alignment, measure_rows
from lingo_dm.alignment.repair.apply import Rebuilt
from lingo_dm.core.rows import SIDES, as_dropped, count_lines
from lingo_dm.core.workers import run_all, run_one
from lingo_dm.store.cache import Cache, Facts
from lingo_dm.store.parts import Part, list_shards
from lingo_dm.store.shards import Shard, concat_unlike, spool, whole_file, write_table

_RANGES_SHOWN = 5


def align(
    part: Part, policy: Any, keep_merged: bool, drops_non_translations: bool, cache: Cache, executor: Executor
) -> Part:
    """`policy` is a value of `on_misaligned`."""

    def build(folder: Path) -> Facts:
        with cache.draft() as scratch:
            list(
                run_all(executor, f"Measuring {part.name}", _measure, ((one, scratch) for one in part.shards))
            )
            corpus = part.shards, part.files, part.fact("lines")
            options = policy, keep_merged, drops_non_translations
            return run_one(executor, f"Checking {part.name}", _check, *corpus, options, scratch, folder)

    if policy == "ignore":
        return part
    return part.then(cache.step("align-", part.key(policy, keep_merged, drops_non_translations), build))


def _measure(shard: Shard, scratch: Path) -> None:
    with whole_file(scratch / Path(shard.path).name) as file:
        file.write(measure_rows(pa.table([shard.side(name) for name in SIDES], SIDES)).data)


def _check(
    shards: Sequence[Shard],
    files: list[tuple[str, str]],
    lines: list[list[int]],
    options: Any,
    scratch: Path,
    folder: Path,
) -> Facts:
    """One task, with threads of its own: a slip may begin in one shard and end in any other."""
    rows = concat_unlike([shard.read() for shard in shards])
    measures = np.concatenate([np.fromfile(scratch / Path(one.path).name, np.uint32) for one in shards])
    check = check_alignment(rows, measures.reshape(-1, 2), files, *options)
    return findings(check, files) | ({} if check.rows is rows else write_pairs(check, files, lines, folder))


def findings(check: AlignmentCheck, files: Sequence[tuple[str, str]]) -> Facts:
    facts = {"before": check.before.to_dict(), "warnings": check.warnings}
    if check.after is None:
        return facts
    return {**facts, "after": check.after.to_dict(), "repair_samples": _repair_samples(check, files)}


def write_pairs(
    check: AlignmentCheck | Rebuilt, files: Sequence[tuple[str, str]], lines: list[list[int]], folder: Path
) -> Facts:
    """The rows as they are paired now, and the record of what changed. `lines` is the reader's count."""
    shards = list(spool([check.rows], folder))
    # Against the reader's own count, and from what is on disk: repair does not vouch for itself.
    accounted = sum(map(count_lines, [check.dropped, check.joined, *(shard.read() for shard in shards)]))
    if not np.array_equal(accounted, np.array(lines, np.uint64)):
        raise RuntimeError(f"The repair of {files[0][0]} lost or repeated a line. Please report this bug.")
    write_table(as_dropped(check.dropped, files, "unaligned"), folder / "dropped.arrow")
    write_table(check.repaired, folder / "repaired.arrow")
    return {
        "shards": list_shards(shards),
        "repaired": len(check.repaired),
        "left_out": len(check.dropped),
        "lone_lines": sum(check.dropped[side].null_count for side in SIDES),
        "joined_lines": int(count_lines(check.joined)[:, 0].sum()),
    }


def _repair_samples(check: AlignmentCheck, files: Sequence[tuple[str, str]]) -> list[dict[str, Any]]:
    """The sample rows of the first suspect ranges, each with the target that it has now."""
    numbers, rows, shown = {src: number for number, (src, _) in enumerate(files)}, check.rows, []
    for suspect in check.before.suspects[:_RANGES_SHOWN]:
        in_file = pc.equal(rows["file"], numbers[suspect.src_file])
        for sample in suspect.samples:
            row = pc.index(pc.and_(in_file, pc.equal(rows["src_line"], sample.line)), True).as_py()
            after = rows["tgt"][row].as_py() if row >= 0 else None
            shown.append({"line": sample.line, "src": sample.src, "before": sample.tgt, "after": after})
    return shown
