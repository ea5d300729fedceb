"""Custom sources, fingerprints and configs."""

import copy
import dataclasses
import enum
import os
import pickle
import subprocess
import sys
import time
from collections import namedtuple
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from jsonargparse import ArgumentParser

from examples.atis_source import AtisSource
from lingo_dm import Corpus, DataSource, LingoError, load_data
from lingo_dm.sources import as_source


class Listed(DataSource):
    def __init__(self, rows, api_key=None):
        self.rows = rows

    def pairs(self):
        yield from self.rows


@dataclasses.dataclass(frozen=True)
class FromFolder(DataSource):
    name: str
    folder: Path

    def pairs(self):
        for path in sorted(self.folder.glob("*.txt")):
            yield path.stem, path.read_text()


def test_pairs_records_and_types(pairs):
    class Converting(Listed):
        src_col, tgt_col = "q", "a"
        converters = {Fraction: lambda value: f"{value.numerator} over {value.denominator}"}  # noqa: RUF012

    label = enum.Enum("Intent", "FLIGHT").FLIGHT
    rows = [(["a", "b"], 7), (b"c", None), (np.array([1, 2]), label), (np.str_("d"), float("nan"))]
    assert pairs(Listed(rows)) == [("a b", "7"), ("c", ""), ("1 2", "FLIGHT"), ("d", "")]
    assert pairs(Converting([{"a": Fraction(1, 2), "q": "half"}])) == [("half", "1 over 2")]
    assert pairs(Listed([namedtuple("Row", "de en")("Hund", "dog")]), "en", "de") == [("dog", "Hund")]


@pytest.mark.parametrize(
    "nonsense", ["ab", None, ("a",), ("a", "b", "c"), ("a", object()), ("a", b"\xff"), {"x": 1}]
)
def test_nonsense_names_the_row(nonsense):
    with pytest.raises(LingoError, match="Listed, line 2"):
        load_data(Listed([("a", "b"), nonsense]))


def test_a_missing_or_failing_generator():
    with pytest.raises(LingoError, match="must define pairs"):
        load_data(DataSource())
    with pytest.raises(LingoError, match=r"test_custom\.py, line \d+: TypeError"):
        load_data(Listed(None))


def edit_in_disguise(path, position=0):
    status = os.stat(path)
    with open(path, "r+b") as file:
        file.seek(position)
        file.write(b"X")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_the_fingerprint_of_files(write):
    write("a.tsv", "dog\tHund\n")
    seen = [Corpus("*.tsv").fingerprint()]
    os.utime("a.tsv", (0, 0))
    assert Corpus("*.tsv", weight=3).fingerprint() == seen[0]
    seen += [Corpus("*.tsv", header=True).fingerprint(), Corpus("*.tsv").fingerprint("en", "de")]
    edit_in_disguise("a.tsv")
    seen.append(Corpus("*.tsv").fingerprint())
    os.truncate(write("huge.tsv", ""), 1 << 28)
    seen.append(Corpus("*.tsv").fingerprint())
    time.sleep(0.02)  # ctime moves by the kernel's tick
    edit_in_disguise("huge.tsv", 1 << 27)
    seen.append(Corpus("*.tsv").fingerprint())
    assert len(set(seen)) == len(seen)


def test_the_fingerprint_of_data_in_memory():
    frames = [
        pd.DataFrame({"src": src, "tgt": ["x", "y"]}) for src in (["ab", "c"], ["a", "bc"], ["ab", "d"])
    ]
    for make in (
        Corpus,
        Listed,
        lambda frame: Listed(frame.to_numpy().tolist() * 1000),
        lambda f: Listed([Corpus(f)]),
    ):
        assert len({make(frame).fingerprint() for frame in frames}) == 3
        assert make(frames[0]).fingerprint() == make(frames[0].copy()).fingerprint()


def test_the_fingerprint_leaves_what_is_read_once_unread(write, pairs):
    assert len({Listed((word, word) for word in words).fingerprint() for words in ("ab", "cd")}) == 2
    with open(write("a.txt", "dog\n")) as file:
        assert Listed(file).paths() == ["a.txt"]
        assert file.read() == "dog\n"


def test_a_tag_counts_where_the_generator_reads_it():
    class Tagged(Listed):
        def pairs(self):
            yield self.tag, "b"

    for kind, count in ((Listed, 1), (Tagged, 2)):
        sources = [kind([]), kind([])]
        sources[0].tag = "bt"
        assert len({source.fingerprint() for source in sources}) == count


def test_the_fingerprint_of_a_folder(write, pairs):
    write("data/dog.txt", "Hund")
    source = FromFolder("pets", Path("data"))
    assert (pairs(source), source.paths(), source.name) == ([("dog", "Hund")], ["data/dog.txt"], "pets")
    before = source.fingerprint()
    write(f"data/cache/{'a' * 32}/ids", ""), write("data/cache/locks/a", ""), write("data/.DS_Store", "")
    assert copy.deepcopy(source).fingerprint() == before
    edit_in_disguise("data/dog.txt")
    assert source.fingerprint() != before


def test_what_the_generator_sets_does_not_count():
    calls = []

    class Counting(DataSource):
        runs = 0

        def __init__(self):
            self.seen, self.limit, self.rng = [], 1, np.random.default_rng(0)

        def pairs(self):
            type(self).runs += 1
            calls.append(1)
            self.seen.append(self.rng.random())
            self.done = True
            yield "a", "b"

    source = Counting()
    before = source.fingerprint()
    for _ in range(2):
        load_data(source)
        assert source.fingerprint() == Counting().fingerprint() == before
    source.weight = 2
    assert source.fingerprint() == before
    source.limit = 2
    assert source.fingerprint() != before


SCRIPT = """
import re
from lingo_dm import DataSource
ENDING = "!"
def shout(text): return re.sub("a", "b", text).upper() + ENDING
class Mine(DataSource):
    def __init__(self): self.stop, self.pattern = {"x", "y", "z"}, re.compile("p")
    def pairs(self):
        for line in open("words.txt"):
            if line not in {"q", "r", "s"}: yield line, shout(line)
"""


def test_the_fingerprint_follows_code_and_is_the_same_in_each_process(write):
    def fingerprint(script):
        scope = {"__name__": "mine"}
        exec(script, scope)
        return scope["Mine"]().fingerprint()

    write("words.txt", "dog\n")
    edits = [("", ""), ("upper", "lower"), ('"!"', '"?"'), ('"q"', '"t"'), ('"p"', '"o"')]
    seen = {fingerprint(SCRIPT.replace(*edit)) for edit in edits}
    assert fingerprint(SCRIPT + "learning_rate = 1") in seen
    write("words.txt", "cat\n")
    assert len(seen | {fingerprint(SCRIPT)}) == len(edits) + 1
    command = [sys.executable, write("mine.py", SCRIPT + "print(Mine().fingerprint())")]
    assert (
        len({subprocess.check_output(command, env={**os.environ, "PYTHONHASHSEED": seed}) for seed in "12"})
        == 1
    )


def test_configs(write):
    corpus = Corpus(Path(write("a.tsv", "dog\tHund\n")), src_col=1, weight=2, tag="bt")
    arguments = {"path": "a.tsv", "src_col": 1, "weight": 2, "tag": "bt"}
    assert corpus.to_config() == {"class_path": "lingo_dm.Corpus", "init_args": arguments}
    for same in (as_source(corpus.to_config()), as_source(arguments), pickle.loads(pickle.dumps(corpus))):
        assert (same.fingerprint(), same.to_config()) == (corpus.fingerprint(), corpus.to_config())
    assert Listed([("a", "b")], api_key="hunter2").to_config()["init_args"] == {"rows": [["a", "b"]]}
    assert Corpus(pd.DataFrame()).to_config() is None


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"path": "a", "src_column": 0}, "Did you mean 'src_col'"),
        ({"path": "a", "src_lang": False}, "Norwegian"),
        ({"path": "a", "encoding": "utf-9"}, "encoding"),
        ({"path": "a", "weight": -1}, "weight"),
        ({"class_path": "pathlib.Path"}, "subclass"),
        ({"class_path": "no.such.Source"}, "cannot be imported"),
        (3, "not int"),
    ],
)
def test_mistaken_settings(value, message):
    with pytest.raises(LingoError, match=message):
        as_source(value)


@pytest.mark.parametrize("path", ["{lang}.txt", "https://example.invalid/a.{lang}", "*.tsv", "2024"])
def test_yaml(path):
    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--train", type=list[DataSource])
    config = parser.parse_string(f"""
train:
  - {{class_path: lingo_dm.Corpus, init_args: {{path: '{path}', src_col: 0, tgt_col: de, weight: 2}}}}
  - {{class_path: examples.atis_source.AtisSource, init_args: {{folder: atis, split: test}}}}
""")
    corpus, atis = parser.instantiate(config).train
    assert (corpus.path, corpus.src_col, corpus.tgt_col, atis.name) == (path, 0, "de", "atis.test")


def test_atis(public_data):
    train, test = (load_data(AtisSource(public_data / "atis", split)) for split in ("train", "test"))
    assert (len(train), len(test)) == (4978, 893)
    assert not train.src.str.contains("BOS|EOS").any() and train.tgt.mode()[0] == "flight"
