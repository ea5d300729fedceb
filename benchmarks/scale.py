"""A corpus and its first tenth, each with one lost line to repair: scale PREFIX

Also what a rank and a worker hold privately, the time to plan an epoch, and the time to resume in one.
"""

import json
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from torch.utils.data import DataLoader

from benchmarks.common import in_fresh_process, memory_gb, print_table, seconds, watch_private_memory
from lingo_dm import BucketBatchSampler, NMTDataModule


def _module(prefix: str, cache: str) -> NMTDataModule:
    return NMTDataModule(f"{prefix}.{{lang}}", "en", "de", cache_dir=cache)


def measure_preparing(prefix: str, cache: str) -> dict:
    peak = watch_private_memory()
    dm, cpu = _module(prefix, cache), time.process_time()
    elapsed = seconds(dm.prepare_data)
    busy, memory = (time.process_time() - cpu) / elapsed, peak[0]
    report = dm.report.to_dict()
    disk = sum(path.stat().st_size for path in Path(cache).glob("*/*")) / 1e9
    found = {"repaired": report["sources"][0]["repaired"], "left_out": report["dropped"].get("unaligned", 0)}
    return {"seconds": elapsed, "cores": busy, "memory": memory, "disk": disk, **found}


def _worker_memory(_: object) -> float:
    return memory_gb("RssAnon")


def measure_loading(prefix: str, cache: str) -> dict:
    dm = _module(prefix, cache)
    dataset = dm.train_dataset
    dataset.batch([0])  # loads the compiled loop, which does not grow with the data
    before, loader = memory_gb("RssAnon"), dm.train_dataloader()
    start = seconds(lambda: next(iter(loader)))
    held = memory_gb("RssAnon") - before
    planning = seconds(lambda: BucketBatchSampler(dataset, world_size=8).schedule.plan.epoch(1), 3)

    for _ in islice(loader, len(loader) * 9 // 10):
        pass
    resumed = _module(prefix, cache).train_dataloader()
    resumed.load_state_dict(loader.state_dict())
    resuming = seconds(lambda: next(iter(resumed)))
    worker = DataLoader(
        dataset,
        batch_sampler=[[0]],
        collate_fn=_worker_memory,
        num_workers=1,
        multiprocessing_context="spawn",
    )
    return {
        "pairs": len(dataset),
        "rank": held,
        "worker": next(iter(worker)),
        "plan": planning,
        "start": start,
        "resume": resuming,
    }


def _write_slipped(prefix: str, out: Path, rows: int) -> None:
    """The first `rows` lines, the target without its thousandth: nearly everything is out of step."""
    for language in ("en", "de"):
        with open(f"{prefix}.{language}", "rb") as source, open(f"{out}.{language}", "wb") as file:
            file.writelines(islice(source, 999))
            file.writelines(islice(source, language == "de", rows - 999))


def main(prefix: str) -> None:
    with open(f"{prefix}.en", "rb") as file:
        rows = sum(1 for _ in file)
    results = []
    for size in (rows // 10, rows):
        with tempfile.TemporaryDirectory() as folder:
            _write_slipped(prefix, Path(folder, "slipped"), size)
            runs = (
                in_fresh_process(__spec__.name, step, f"{folder}/slipped", folder)
                for step in ("--prepare", "--load")
            )
            results.append({key: value for run in runs for key, value in run.items()})
    labels = {
        "seconds": "prepare, seconds",
        "cores": "cores busy",
        "memory": "peak private memory, GB",
        "disk": "the cache, GB",
        "repaired": "pairs made anew",
        "left_out": "lines left out",
        "rank": "a rank's private memory for the data, GB",
        "worker": "a spawned worker's whole private memory, GB",
        "plan": "plan an epoch for 8 ranks, seconds",
        "start": "first batch of an epoch, seconds",
        "resume": "first batch after a resume at 90%, seconds",
    }
    table = [(label, *(f"{round(result[key], 3):,}" for result in results)) for key, label in labels.items()]
    print_table(("", f"{rows // 10:,} pairs", f"{rows:,} pairs"), table)
    print(f"Ten times the pairs took {results[1]['seconds'] / results[0]['seconds']:.1f} times as long.")


if __name__ == "__main__":
    steps = {"--prepare": measure_preparing, "--load": measure_loading}
    print(json.dumps(steps[sys.argv[1]](*sys.argv[2:]))) if sys.argv[1] in steps else main(sys.argv[1])
