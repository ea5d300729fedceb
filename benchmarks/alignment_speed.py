"""How long alignment, diagnosis and repair take, once compiled."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.alignment_data import damaged, joined
from lingo_dm.alignment import align_documents, check_alignment, measure_rows
from lingo_dm.core.rows import RowNumbering
from lingo_dm.sources import Corpus


def report(task: str, work: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    print(f"| {task} | {time.perf_counter() - wall:.2f} | {time.process_time() - cpu:.2f} |", flush=True)


def check(rows: pa.Table) -> None:
    measures = [measure_rows(rows.slice(start, 100_000)) for start in range(0, len(rows), 100_000)]
    check_alignment(rows, np.concatenate(measures), [("src", "tgt")], "repair")


def without_target_line(rows: pa.Table, line: int) -> pa.Table:
    chunks = [*rows["tgt"][:line].chunks, *rows["tgt"][line + 1 :].chunks, pa.nulls(1, pa.large_string())]
    return rows.set_column(1, "tgt", pa.chunked_array(chunks))


def document(rows: pa.Table, size: int) -> list[list[str]]:
    """The first rows, with lines deleted and merged on each side."""
    rng = random.Random(0)
    return [joined(rows[side][:size].to_pylist(), damaged(size, rng, 50)) for side in ("src", "tgt")]


def time_command(rows: pa.Table) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, side) for side in ("src", "tgt")]
        for path in paths:
            path.write_text("\n".join(rows[path.name][:2000].to_pylist()), encoding="utf-8")
        command = [sys.executable, "-m", "lingo_dm", "diagnose", *map(str, paths)]
        for _ in range(2):  # the first run may compile
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
        print(f"| `lingo-dm diagnose`, 2,000 pairs, whole process | {time.perf_counter() - start:.2f} | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs=2, help="a clean line-parallel corpus of at least 65,000 pairs")
    rows = pa.concat_tables(RowNumbering().tables(Corpus(*parser.parse_args().files).chunks()))
    check(without_target_line(rows[:1000], 10))  # compiles or loads every kernel
    align_documents([document(rows, 100)])

    print("| task | seconds | CPU seconds |\n|---|---|---|")
    for size in (6500, 65_000):
        sides = document(rows, size)
        report(f"align {size:,} sentences, `lexical`", lambda sides=sides: align_documents([sides]))
    report(f"diagnose {len(rows):,} clean pairs", lambda: check(rows))
    report("diagnose, repair and diagnose again, line 11 lost", lambda: check(without_target_line(rows, 10)))
    time_command(rows)


if __name__ == "__main__":
    main()
