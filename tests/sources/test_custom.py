"""Custom sources, fingerprints and configs."""

import enum
import os
import pickle
import time
from collections import namedtuple
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from jsonargparse import ArgumentParser

from examples.atis_source import AtisSource
from lingo_dm import Corpus, DataSource, LingoError, LingoWarning, load_data
from lingo_dm.sources import as_source
from lingo_dm.sources.class_path import plain


class Listed(DataSource):
    def __init__(self, rows, api_key=None):
        self.rows = rows

    def pairs(self):
        yield from self.rows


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
    for make in (Corpus, lambda frame: Corpus(frame.to_numpy().tolist())):
        assert len({make(frame).fingerprint() for frame in frames}) == 3
        assert make(frames[0]).fingerprint() == make(frames[0].copy()).fingerprint()


def test_paths_are_the_arguments_that_name_files(write):
    names = [write(name, "") for name in ("a.txt", "data/b.txt", "c.tsv")]
    assert (
        Listed([names[0], {"x": Path(names[1])}, Corpus("*.tsv"), "data", "absent", "x" * 999]).paths()
        == names
    )


def test_a_list_of_pairs_is_a_corpus(write, pairs):
    listed = [("dog", "Hund"), ["cat", "Katze"]]
    assert (
        pairs(listed)
        == pairs(zip(["dog", "cat"], ["Hund", "Katze"], strict=True))
        == list(map(tuple, listed))
    )
    with pytest.raises(LingoError, match=r"Corpus\(src_path, tgt_path\)"):
        load_data([(write("a.en", "dog"), write("a.de", "Hund"))])


def test_the_pairs_of_a_corpus_subclass_are_used(write, pairs):
    class Loud(Corpus):
        def pairs(self):
            return ((src.upper(), tgt) for src, tgt in super().pairs())

    write("a.en", "dog\n"), write("a.de", "Hund\n"), write("a.tsv", "x\ty\tz\n1\tdog\tHund\nshort\n")
    assert pairs(Loud("a.{lang}"), "en", "de") == [("DOG", "Hund")]
    with pytest.warns(LingoWarning, match="a.tsv, line 3"):
        assert pairs(Loud("a.tsv", src_col="y", tgt_col="z", on_malformed="skip")) == [("DOG", "Hund")]


def test_configs(write):
    corpus = Corpus(Path(write("a.tsv", "dog\tHund\n")), src_col=1, weight=2, tag="bt")
    arguments = {"path": "a.tsv", "src_col": 1, "weight": 2, "tag": "bt"}
    assert plain(corpus) == {"class_path": "lingo_dm.Corpus", "init_args": arguments}
    for same in (as_source(plain(corpus)), as_source(arguments), pickle.loads(pickle.dumps(corpus))):
        assert (same.fingerprint(), plain(same)) == (corpus.fingerprint(), plain(corpus))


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
