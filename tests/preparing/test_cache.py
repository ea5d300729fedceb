import gc
import gzip
import json
import os
import signal
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from own_filters import KillsAWorker
from support import module_of, pairs_of, python, start_python, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, DataSource, LingoError, NMTDataModule
from lingo_dm.cli import main

PREPARE = [
    "-m",
    "lingo_dm",
    "prepare",
    "--data.train=train.{lang}",
    "--data.src_lang=en",
    "--data.tgt_lang=de",
    "--data.vocab.size=400",
]


def folder_of(dm):
    return Path(dm.report.to_dict()["folder"])


def test_only_preparing_options_prepare_again(tmp_path):
    usual = folder_of(module_of(tmp_path))
    built = (usual / "report.json").stat().st_mtime_ns
    weighted = Corpus(tmp_path / "train.{lang}", weight=3)
    for same in [
        {"batch_size": 7},
        {"temperature": 5, "num_workers": 1, "bucketing": False},
        {"vocab": {"size": 400, "sampling": 0.1}},
        {"train": weighted},
    ]:
        assert folder_of(module_of(tmp_path, **same)) == usual
    assert (usual / "report.json").stat().st_mtime_ns == built
    changes = [
        {"seed": 1},
        {"val": 9},
        {"test": 9},
        {"max_length": 50},
        {"vocab": {"size": 401}},
        {"cleaning": {"max_ratio": 2}},
    ]
    assert len({usual, *(folder_of(module_of(tmp_path, **change)) for change in changes)}) == len(changes) + 1


def test_an_edit_that_keeps_size_and_time_is_seen(tmp_path):
    dm, path = module_of(tmp_path, val=0), tmp_path / "train.en"
    dm.setup()
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"Anna", b"Anne"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    dm.prepare_data()
    dm.setup()
    assert not any("Anna" in text for text in dm.train_dataset.src_sentences)


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_a_bit(path):
    content, before = bytearray(path.read_bytes()), path.stat()
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, os.unlink])
def test_any_damaged_cache_file_is_built_again(tmp_path, damage):
    expected = pairs_of(module_of(tmp_path, 100).train_dataset)
    files = [path for path in (tmp_path / "cache").glob("*/*") if path.stat().st_size]
    assert len(files) > 12
    for number, path in enumerate(files):
        content = path.read_bytes()
        damage(path)
        # Only a new prepared folder needs the hashes.
        settings = {"max_length": 129 + number} if path.parent.name.startswith("scan-") else {}
        assert pairs_of(module_of(tmp_path, 100, **settings).train_dataset) == expected
        assert path.read_bytes() == content


def test_a_folder_that_was_never_synced_is_checked_in_full(tmp_path, monkeypatch):
    monkeypatch.setattr("lingo_dm.store.manifest._ALWAYS_CHECKED", 0)
    with monkeypatch.context() as power_cut:
        power_cut.setattr("lingo_dm.store.manifest._vouch", lambda *_: None)
        folder = folder_of(module_of(tmp_path))
    assert (folder / "manifest.json").stat().st_mtime == 0
    assert folder_of(module_of(tmp_path)) == folder and (folder / "manifest.json").stat().st_mtime > 0


def test_a_disk_on_which_no_time_can_be_set(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "utime", refuse)
    dm = module_of(tmp_path)
    assert sorted(pairs_of(dm.train_dataset) + pairs_of(dm.val_dataset)) == sorted(toy_pairs(400))


def test_a_file_too_large_to_check_each_time_is_checked_once_written_to(tmp_path, monkeypatch):
    monkeypatch.setattr("lingo_dm.store.manifest._ALWAYS_CHECKED", 0)
    dm = module_of(tmp_path)
    expected, path = dm.train_dataset[200][0].tolist(), folder_of(dm) / "train-0.ids"
    time.sleep(0.02)  # the change time moves by the kernel's tick
    with open(path, "r+b") as file:
        file.write(bytes(path.stat().st_size))
    dm.prepare_data()
    assert dm.train_dataset[200][0].tolist() == expected


def test_a_corpus_is_read_and_checked_once_whatever_follows(tmp_path, capsys):
    other = write_pairs(tmp_path / "other", toy_pairs(100, 1))
    module_of(tmp_path).prepare_data()
    assert "Checking train" in capsys.readouterr().err
    for change in ({"seed": 1}, {"vocab": {"kind": "word"}}, {"train": [other, tmp_path / "train.{lang}"]}):
        module_of(tmp_path, **change).prepare_data()
        steps = capsys.readouterr().err
        assert "Encoding" in steps and " train\n" not in steps and "\r" not in steps


def test_a_cut_gzip_file_is_an_error(tmp_path):
    packed = gzip.compress("".join(f"{en}\t{de}\n" for en, de in toy_pairs(2000)).encode())
    (tmp_path / "a.tsv.gz").write_bytes(packed[:-200])
    with pytest.raises(LingoError, match=r"a\.tsv\.gz"):
        NMTDataModule(tmp_path / "a.tsv.gz").prepare_data()


class Growing(DataSource):
    def __init__(self, path):
        self.path = path

    def pairs(self):
        yield from toy_pairs(100)
        with open(self.path, "a") as file:
            file.write("more")


def test_an_input_that_changes_during_the_run_is_an_error(tmp_path):
    (tmp_path / "input.txt").write_text("some")
    with pytest.raises(LingoError, match="changed while"):
        NMTDataModule(Growing(tmp_path / "input.txt")).prepare_data()


def test_a_full_disk_is_a_message_and_leaves_nothing(tmp_path):
    write_pairs(tmp_path / "train", toy_pairs(4000))
    python(*PREPARE, "--data.cache_dir=warm", cwd=tmp_path)
    limit = "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (200_000,) * 2); runpy.run_module('lingo_dm', run_name='__main__')"
    failed = python("-c", limit, *PREPARE[2:], cwd=tmp_path, check=False)
    assert failed.returncode == 2 and "Free some space" in failed.stderr and "Traceback" not in failed.stderr
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["locks"]


KILL_AT = """
import os, sys, lingo_dm.cli
def trace(frame, event, argument):
    if event == "call" and frame.f_code.co_name == sys.argv[1] and "lingo_dm" in frame.f_code.co_filename:
        os.kill(os.getpid(), 9)
import threading
threading.setprofile_all_threads(trace)
lingo_dm.cli.main(sys.argv[2:])
"""


@pytest.mark.parametrize(
    "stage", ["check_alignment", "rejected_by", "make_vocabs", "write_sets", "write_report", "write_manifest"]
)
def test_the_run_after_a_kill_is_right(tmp_path, stage):
    dm = module_of(tmp_path, max_length=256)
    killed = python(
        "-c",
        KILL_AT,
        stage,
        *PREPARE[2:],
        f"--data.train={tmp_path}/train.{{lang}}",
        cwd=tmp_path,
        check=False,
    )
    assert killed.returncode == -signal.SIGKILL and list((tmp_path / "cache").glob("*.draft"))
    assert sorted(pairs_of(dm.train_dataset) + pairs_of(dm.val_dataset)) == sorted(toy_pairs(400))
    assert not list((tmp_path / "cache").glob("*.draft"))


def test_two_preparations_at_once_do_the_work_once(tmp_path):
    write_pairs(tmp_path / "train", toy_pairs(500))
    (tmp_path / "slow.py").write_text(
        "import os, time, lingo_dm\n"
        "class Slow(lingo_dm.PairFilter):\n"
        "    cache_version = 1\n"
        "    def keep(self, src, tgt):\n"
        "        open(os.path.join(os.environ['LINGO_DM_CACHE'], f'ran{os.getpid()}'), 'w').close()\n"
        "        time.sleep(0.004)\n"
        "        return True\n"
    )
    runs = [
        start_python(*PREPARE, '--data.cleaning.filters=[{"class_path": "slow.Slow"}]', cwd=tmp_path)
        for _ in range(2)
    ]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert len(list((tmp_path / "cache").glob("ran*"))) == 1


def test_clearing_spares_a_folder_in_use_and_the_users_files(tmp_path, capsys):
    used, idle = module_of(tmp_path), folder_of(module_of(tmp_path, seed=1))
    dataset = used.train_dataset
    (own := tmp_path / "cache" / ("a" * 32)).mkdir()
    assert main(["cache", "list"]) == 0 and capsys.readouterr().out.count("(in use)") == 1
    assert main(["cache", "clear"]) == 0
    assert folder_of(used).exists() and own.exists() and not idle.exists()
    assert len(pairs_of(dataset)) == 380
    del used, dataset
    gc.collect()
    assert main(["cache", "clear"]) == 0
    assert {path.name for path in (tmp_path / "cache").iterdir()} == {"locks", own.name}


def test_clearing_one_folder_keeps_the_corpus_that_another_needs(tmp_path, capsys):
    first, _ = (folder_of(module_of(tmp_path, seed=seed)) for seed in (0, 1))
    gc.collect()
    assert main(["cache", "clear", first.name[:8]]) == 0 and not first.exists()
    capsys.readouterr()
    module_of(tmp_path, seed=1).prepare_data()
    assert capsys.readouterr().err == ""


@pytest.mark.filterwarnings("ignore:.*has been repaired")
def test_dask_gives_the_local_result_although_a_worker_dies(tmp_path, monkeypatch):
    monkeypatch.setattr("lingo_dm.store.shards.SHARD_BYTES", 20_000)
    address_file = tmp_path / "scheduler.json"
    dask = [
        "-m",
        "distributed.cli.dask_scheduler",
        "--host=127.0.0.1",
        "--port=0",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
    ]
    worker = [
        "-m",
        "distributed.cli.dask_worker",
        "--host=127.0.0.1",
        "--no-nanny",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
        "--nthreads=1",
    ]
    processes = [
        start_python(
            *command, f"--scheduler-file={address_file}", cwd=tmp_path, KILL_ONCE=str(tmp_path / "killed")
        )
        for command in (dask, worker, worker)
    ]
    try:
        deadline = time.monotonic() + 60
        while (
            not (address_file.exists() and address_file.read_text().endswith("}"))
            and time.monotonic() < deadline
        ):
            time.sleep(0.1)
        train = [write_pairs(tmp_path / f"part{seed}", toy_pairs(500, seed)) for seed in range(3)]
        (tmp_path / "here").mkdir()
        monkeypatch.chdir(tmp_path / "here")
        en, de = zip(*toy_pairs(500, 1), strict=True)
        train[1] = write_pairs("relative", list(zip(en[:-1], de[:100] + de[101:], strict=True)))
        if os.path.isdir("/proc/self"):  # a path that the workers do not have
            train[2] = write_pairs("/proc/self/cwd/private", toy_pairs(500, 2))
        settings = {"train": train, "test": 20, "cleaning": {"filters": [KillsAWorker()]}}
        remote = folder_of(
            module_of(
                tmp_path,
                scheduler=json.loads(address_file.read_text())["address"],
                cache_dir=tmp_path / "shared",
                **settings,
            )
        )
    finally:
        for process in processes:
            process.kill()
            process.communicate()
    local = folder_of(module_of(tmp_path, **settings))
    assert (tmp_path / "killed").exists() and pq.read_table(remote / "repaired.parquet").num_rows > 300
    contents = [
        {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        for folder in (local, remote)
    ]
    assert contents[0] == contents[1]


def test_a_given_vocabulary_encodes_each_corpus_once(tmp_path):
    vocab, first = module_of(tmp_path).src_vocab, tmp_path / "train.{lang}"
    second = write_pairs(tmp_path / "more", [*toy_pairs(50, 1), *toy_pairs(400)[:20]])

    def batches(cache, train, **settings):
        dm = module_of(tmp_path, train=train, vocab=vocab, cache_dir=tmp_path / cache, **settings)
        return [(batch.src.tolist(), batch.tgt.tolist()) for batch in dm.train_dataloader()]

    runs = [(first, {}), (first, {"seed": 1, "max_length": 40}), ([second, first], {})]
    for number, (train, settings) in enumerate(runs):
        assert batches("shared", train, **settings) == batches(f"cold{number}", train, **settings)
    assert len(list((tmp_path / "shared").glob("encode-*"))) == 2


def test_a_corpus_is_encoded_again_for_another_tag_or_vocabulary(tmp_path):
    vocab, path = module_of(tmp_path).src_vocab, tmp_path / "train.{lang}"
    other = write_pairs(tmp_path / "other", toy_pairs(50, 1))

    def tokens(*train, vocab=vocab):
        dm = module_of(tmp_path, train=list(train), vocab=vocab, val=0)
        ids = dm.train_dataset[0][0].tolist()
        assert dm.src_vocab.decode(ids) == dm.train_dataset.src_sentences[0]
        return [dm.src_vocab.id_to_token(one) for one in ids]

    assert tokens(Corpus(path, tag="bt"))[1] == "<bt>" != tokens(path, Corpus(other, tag="bt"))[1]
    assert tokens(path) != tokens(path, vocab=module_of(tmp_path, vocab={"kind": "char"}).src_vocab)
