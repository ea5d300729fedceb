"""What a second preparation costs, and the calling process's share of one on Dask: again PREFIX"""

import json
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks.common import in_fresh_process, print_table, seconds, watch_private_memory
from benchmarks.make_corpus import make_corpus
from lingo_dm import NMTDataModule


def measure(settings: dict) -> dict:
    """The time to the first batch; and for `prepare_data` alone, CPU time and peak private memory."""
    if "scheduler" in settings:
        import_module("distributed")  # times start after the imports
    dm, peak = NMTDataModule(src_lang="en", tgt_lang="de", **settings), watch_private_memory()
    cpu, preparing = time.process_time(), seconds(dm.prepare_data)
    found = {"cpu": time.process_time() - cpu, "memory": peak[0]}
    return {
        "seconds": preparing + seconds(lambda: next(iter(dm.train_dataloader()))),
        **found,
        "pairs": dm.report.rows_read,
    }


def _run(**settings: object) -> dict:
    return in_fresh_process(__spec__.name, "--measure", json.dumps(settings))


def with_a_given_vocabulary(train: str, folder: str) -> None:
    dm = NMTDataModule(train, "en", "de", cache_dir=f"{folder}/first")
    vocab = {"src_model": f"{folder}/src.model", "tgt_model": f"{folder}/tgt.model"}
    for own, path in zip(dm.vocabs, vocab.values(), strict=True):
        own.save(path)
    make_corpus(dm.report.rows_read // 100, Path(folder, "more"), seed=1)
    changes = {
        "a cold start": {},
        "another seed": {"seed": 1},
        "a further corpus of 1%": {"train": [train, f"{folder}/more.{{lang}}"]},
    }
    usual = {"train": train, "vocab": vocab, "cache_dir": f"{folder}/given"}
    times = {label: _run(**{**usual, **change})["seconds"] for label, change in changes.items()}
    rows = [(label, f"{own:.1f} s", f"{own / times['a cold start']:.0%}") for label, own in times.items()]
    print_table(("with a given vocabulary", "to the first batch", "of a cold start"), rows)


def on_dask(train: str, folder: str) -> None:
    import psutil
    from distributed import LocalCluster

    def workers_cpu() -> float:
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))

    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        usual = {"scheduler": cluster.scheduler_address, "cache_dir": f"{folder}/dask"}
        small = _run(train=f"{folder}/more.{{lang}}", **usual)  # so that the workers have loaded their code
        before = workers_cpu()
        run = _run(train=train, **usual)
        share = run["cpu"] / (run["cpu"] + workers_cpu() - before)
    each = 1e9 * (run["memory"] - small["memory"]) / (run["pairs"] - small["pairs"])
    print_table(
        (
            "on two Dask workers",
            "the caller's share of the CPU time",
            "its peak private memory, above that for 1%",
        ),
        [(f"{run['seconds']:.1f} s", f"{share:.0%}", f"{each:.0f} bytes a pair")],
    )


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        print(json.dumps(measure(json.loads(sys.argv[2]))))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for benchmark in (with_a_given_vocabulary, on_dask):
                benchmark(f"{Path(sys.argv[1]).resolve()}.{{lang}}", scratch)
