"""What the benchmarks share: data, fresh processes and tables."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def public_data() -> Path:
    if not os.environ.get("LINGO_DM_DATA"):
        sys.exit("Set LINGO_DM_DATA to the folder of public corpora; docs/benchmarks.md lists them.")
    return Path(os.environ["LINGO_DM_DATA"]).resolve()


def in_fresh_process(
    module: str, *arguments: object, python: str = sys.executable, **environment: str
) -> dict:
    """Run `module` and return the JSON on the last line of its output."""
    command = [python, "-m", module, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=ROOT, env={**os.environ, **environment}, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-3000:])
    return json.loads(done.stdout.splitlines()[-1])


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """The best of so many runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def memory_gb(field: str) -> float:
    """From Linux's account of this process: VmHWM is peak RSS, RssAnon is private memory now."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024 / 1e9


def watch_private_memory() -> list[float]:
    """A list of one number: the peak from now on, in GB."""
    peak = [0.0]

    def watch() -> None:
        while True:
            peak[0] = max(peak[0], memory_gb("RssAnon"))
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    return peak


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
