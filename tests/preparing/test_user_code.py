"""Users' code is run at each preparation, never inspected; what follows is cached by content."""

import os
import sqlite3
import sys
import threading
from pathlib import Path

import pytest
from support import Recorder, module_of, pairs_of, python, quiet_trainer

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, DataSource, LingoError, NMTDataModule, PairFilter

PAIRS = toy_pairs(200)
RUNS = []


@pytest.fixture(autouse=True)
def forget_runs():
    RUNS.clear()


def trained_on(source, **settings):
    return pairs_of(NMTDataModule(source, val=0, vocab={"kind": "word"}, **settings).train_dataset)


class FromEnvironment(DataSource):
    def pairs(self):
        RUNS.append(1)
        yield from PAIRS[: int(os.environ["PAIRS"])]


def test_a_source_that_reads_the_environment(monkeypatch, capsys):
    for count, is_new in ((30, True), (40, True), (30, False)):
        monkeypatch.setenv("PAIRS", str(count))
        assert trained_on(FromEnvironment()) == PAIRS[:count]
        assert ("Encoding" in capsys.readouterr().err) == is_new


def test_a_source_that_imports_a_module(tmp_path, monkeypatch):
    class Importing(DataSource):
        def pairs(self):
            import edited_words

            yield edited_words.PAIR

    monkeypatch.syspath_prepend(tmp_path)
    for pair in (("dog", "Hund"), ("horse", "Pferd")):
        (tmp_path / "edited_words.py").write_text(f"PAIR = {pair}")
        sys.modules.pop("edited_words", None)
        assert trained_on(Importing()) == [pair]


class FromSqlite(DataSource):
    def __init__(self, path):
        self.path = path

    def pairs(self):
        yield from sqlite3.connect(self.path).execute("select * from pairs")


def test_a_database_with_a_write_ahead_log(tmp_path):
    writer = sqlite3.connect(tmp_path / "pairs.db", isolation_level=None)
    writer.executescript("pragma journal_mode=wal; create table pairs (en, de)")
    for stop in (100, 200):
        writer.executemany("insert into pairs values (?, ?)", PAIRS[stop - 100 : stop])
        assert trained_on(FromSqlite(tmp_path / "pairs.db")) == PAIRS[:stop]


def test_setup_opens_what_prepare_data_published(monkeypatch):
    monkeypatch.setenv("PAIRS", "30")
    first, second = (NMTDataModule(FromEnvironment(), val=0) for _ in range(2))
    first.prepare_data()
    monkeypatch.setenv("PAIRS", "40")
    for dm in (first, first, second):
        dm.setup("fit")
        assert len(dm.train_dataset) == 30
    assert len(RUNS) == 1
    first.prepare_data()
    assert len(first.train_dataset) == 40


def test_setup_never_opens_what_was_published_for_other_arguments(tmp_path):
    for stop in (30, 40):
        dm = module_of(
            tmp_path, PAIRS, val=0, cleaning={"filters": [lambda *pair, n=stop: pair in PAIRS[:n]]}
        )
        dm.setup("fit")
        assert len(dm.train_dataset) == stop


class Versioned(DataSource):
    cache_version = 1

    def __init__(self, path, count=30):
        self.path, self.count = path, count

    def pairs(self):
        RUNS.append(1)
        yield from [*PAIRS[: self.count], (Path(self.path).read_text(), "Wort")]


def test_a_source_with_a_cache_version_runs_only_when_its_promise_ends(tmp_path, monkeypatch):
    (path := tmp_path / "word").write_text("one")
    for source in (Versioned(path), Versioned(path=path, count=30)):
        assert trained_on(source)[-1][0] == "one" and len(RUNS) == 1
    assert len(trained_on(Versioned(path, 40))) == 41 and len(RUNS) == 2
    path.write_text("two")
    assert trained_on(Versioned(path))[-1][0] == "two" and len(RUNS) == 3
    monkeypatch.setattr(Versioned, "cache_version", 2)
    assert trained_on(Versioned(path)) and len(RUNS) == 4


def test_paths_may_be_overridden_without_the_languages(tmp_path):
    class Listing(DataSource):
        cache_version = "a"

        def paths(self):
            return [tmp_path / "*.txt"]

        def pairs(self):
            return [(path.stem, path.read_text()) for path in sorted(tmp_path.glob("*.txt"))]

    for count, (name, text) in enumerate({"cat": "Katze", "dog": "Hund"}.items(), 1):
        (tmp_path / f"{name}.txt").write_text(text)
        assert len(trained_on(Listing())) == count


class FirstOfEachLength(PairFilter):
    def __init__(self):
        self.seen, self.lock = set(), threading.Lock()

    def keep(self, src, tgt):
        RUNS.append((src, threading.current_thread()))
        is_new = len(src) not in self.seen
        self.seen.add(len(src))
        return is_new


def test_a_filter_that_remembers_starts_afresh_in_each_run(tmp_path, monkeypatch):
    monkeypatch.setattr("lingo_dm.store.shards.SHARD_BYTES", 5000)
    dm = module_of(tmp_path, PAIRS, val=3, cleaning={"filters": [own := FirstOfEachLength()]})
    trainer = quiet_trainer(tmp_path, max_steps=1)
    for call in (trainer.fit, trainer.validate):
        call(Recorder(), datamodule=dm)
        assert dm.report.rows_kept == len({len(en) for en, _ in PAIRS})
    assert [(en, threading.current_thread()) for en, _ in PAIRS] * 2 == RUNS and not own.seen


class Shorter(PairFilter):
    cache_version = 1

    def __init__(self, limit):
        self.limit = limit

    def keep_rows(self, rows):
        RUNS.append(len(rows))
        return [len(text) < self.limit for text in rows["src"].to_pylist()]


def test_a_function_is_a_filter_and_a_versioned_filter_is_skipped(tmp_path):
    def test(src, tgt):
        return "Anna" not in src

    for limit in (50, 50, 60):
        dm = module_of(tmp_path, [*PAIRS, ("", "leer")], cleaning={"filters": [Shorter(limit), test]})
        expected = [
            "Shorter" if len(en) >= limit else "test_filter"
            for en, _ in PAIRS
            if len(en) >= limit or "Anna" in en
        ]
        assert list(dm.report.dropped.reason) == [*expected, "empty"]
    assert RUNS == [200, 200]


@pytest.mark.parametrize("answer", [[True], [1.0] * 200, None])
def test_a_mask_of_the_wrong_shape_is_an_error(tmp_path, answer):
    class Careless(PairFilter):
        def keep_rows(self, rows):
            return answer

    with pytest.raises(LingoError, match=r"Careless\.keep_rows"):
        module_of(tmp_path, PAIRS, cleaning={"filters": [Careless()]}).prepare_data()


def test_a_corpus_subclass_is_user_code(tmp_path, monkeypatch):
    class Head(Corpus):
        def pairs(self):
            return list(super().pairs())[: int(os.environ["PAIRS"])]

    for count in (30, 40):
        monkeypatch.setenv("PAIRS", str(count))
        dm = module_of(tmp_path, PAIRS, val=0, train=Head(tmp_path / "train.{lang}"))
        assert pairs_of(dm.train_dataset) == PAIRS[:count]


TWO_RANKS = """
import os, pathlib, random
from support import *
from lingo_dm import DataSource

class Unsteady(DataSource):
    def __init__(self, shuffle): self.shuffle = shuffle
    def pairs(self):
        pathlib.Path(f"ran-{os.getpid()}").touch()
        yield from self.shuffle(toy_pairs(200))

dm = NMTDataModule(Unsteady(lambda pairs: random.SystemRandom().sample(pairs, 100)), batch_size=10)
quiet_trainer(".", devices=2, strategy="ddp", max_epochs=1).fit(Recorder(), dm)
"""


def test_only_the_preparing_rank_runs_the_code(tmp_path):
    (tmp_path / "run.py").write_text(TWO_RANKS)
    python("run.py", cwd=tmp_path)
    assert len(list(tmp_path.glob("ran-*"))) == 1


def test_annotations_may_name_what_is_not_imported(tmp_path):
    class Source(DataSource):
        cache_version = 1

        def __init__(self, count: Undefined):  # noqa: F821
            self.count = count

        def pairs(self):
            return toy_pairs(self.count)

    assert module_of(tmp_path, train=Source(100)).report.rows_read == 100
