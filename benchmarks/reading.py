"""`load_data` beside pandas' default readers, and TMX streaming.

Run as `python -m benchmarks.reading PREFIX`, where PREFIX.en and PREFIX.de are line-parallel text.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from lingo_dm import Corpus, load_data, save_data

# In a process of its own, so that the peak is the reader's. (ru_maxrss would be inherited.)
STREAM = """
import json, re, sys, time
from lingo_dm import Corpus
start, cpu = time.perf_counter(), time.process_time()
units = sum(len(chunk.line) for chunk in Corpus(sys.argv[1]).chunks("en", "de"))
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(json.dumps([units, time.perf_counter() - start, time.process_time() - cpu, peak]))
"""


def best_of(repeats: int, function: Callable[[], object]) -> tuple[float, float]:
    """Wall-clock and CPU seconds."""
    times = []
    for _ in range(repeats):
        start, cpu = time.perf_counter(), time.process_time()
        function()
        times.append((time.perf_counter() - start, time.process_time() - cpu))
    return min(times)


def compare(name: str, ours: Callable[[], object], peer: Callable[[], object], repeats: int) -> None:
    (wall, cpu), (peer_wall, peer_cpu) = best_of(repeats, ours), best_of(repeats, peer)
    print(
        f"| {name} | {wall:.2f} s ({cpu:.2f}) | {peer_wall:.2f} s ({peer_cpu:.2f}) "
        f"| {peer_wall / wall:.1f}× |",
        flush=True,
    )


def read_with_python(prefix: str) -> pd.DataFrame:
    sides = {"src": f"{prefix}.en", "tgt": f"{prefix}.de"}
    return pd.DataFrame({side: Path(path).read_text().split("\n")[:-1] for side, path in sides.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=["text", "tsv", "csv", "jsonl", "parquet", "tmx"])
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".*as formulas")
    text = Corpus(args.prefix + ".{lang}", src_lang="en", tgt_lang="de")
    frame = load_data(text)
    peers = {
        "tsv": partial(pd.read_csv, sep="\t"),
        "csv": pd.read_csv,
        "jsonl": partial(pd.read_json, lines=True),
        "parquet": pd.read_parquet,
    }
    print(f"{len(frame):,} pairs, best of {args.repeats}; CPU seconds in brackets\n")
    print("| format | load_data | pandas | speed-up |\n|---|---|---|---|")
    if "text" in args.only:
        compare("line-parallel", lambda: load_data(text), lambda: read_with_python(args.prefix), args.repeats)
    with tempfile.TemporaryDirectory() as folder:
        for suffix in filter(peers.__contains__, args.only):
            path, peer = Path(folder, f"pairs.{suffix}"), peers[suffix]
            save_data(frame, path)
            assert load_data(path).equals(frame)
            compare(suffix, partial(load_data, path), partial(peer, path), args.repeats)
            path.unlink()
        if "tmx" in args.only:
            print("\n| TMX units | units a second (by CPU time) | peak RSS |\n|---|---|---|")
            for rows in (frame[: len(frame) // 4], frame):
                path = Path(folder, "pairs.tmx")
                save_data(rows, path, "en", "de")
                output = subprocess.check_output([sys.executable, "-c", STREAM, path])
                units, wall, cpu, peak = json.loads(output)
                print(f"| {units:,} | {units / wall:,.0f} ({units / cpu:,.0f}) | {peak:.0f} MB |")
        print(f"\nFingerprint of the line-parallel files: {best_of(3, text.fingerprint)[0]:.4f} s")


if __name__ == "__main__":
    main()
