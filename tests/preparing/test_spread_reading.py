"""Files that workers read in ranges or in runs give what one reader gives from front to back."""

import gzip
import tempfile
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import module_of, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoError, LingoWarning, NMTDataModule

ODD_LINES = [
    "",
    " ",
    "a  b",
    "\ufeffmark",
    "\ufeff\ufeffmarks",
    "end\r",
    "in\rside",
    "<p>tag",
    "漢字",
    "x" * 300,
]
KEEP_ALL = {"drop_empty": False, "drop_copies": False, "drop_duplicates": False, "max_ratio": None}


def outcome(location, folder, **given):
    """The rows with their origins and the report's lists, or the message."""
    options = {"vocab": {"kind": "char"}, "val": 0, "max_length": 999, "cleaning": KEEP_ALL, **given}
    dm = NMTDataModule(location, "en", "de", cache_dir=tempfile.mkdtemp(dir=folder), **options)
    with warnings.catch_warnings(action="ignore", category=LingoWarning):
        try:
            frames = dm.train_dataset.to_pandas().drop(columns="corpus"), dm.report.dropped, dm.report.changed
        except LingoError as error:
            return str(error).replace(".gz", "")
    return [frame.to_csv().replace(".gz", "") for frame in frames]


def both_ways(contents, folder, **given):
    """From plain files, and from compressed ones, which only the usual reader takes."""
    for name, content in contents.items():
        (folder / name).write_bytes(content)
        (folder / f"{name}.gz").write_bytes(gzip.compress(content))
    return [outcome(f"{folder}/*.{{lang}}{suffix}", folder, **given) for suffix in ("", ".gz")]


@st.composite
def files(draw, most_files, most_lines):
    contents = {}
    for number in range(draw(st.integers(1, most_files))):
        count = draw(st.integers(0, most_lines))
        for language in ("en", "de"):
            lines = [f"{language} {number} {line}" for line in range(count)]
            for at in draw(st.lists(st.integers(0, count - 1), max_size=4)) if count else ():
                lines[at] = draw(st.sampled_from(ODD_LINES))
            ending = draw(st.sampled_from(["\n", "\n", "\r\n", "\r"]))
            text = ending.join(lines) + draw(st.sampled_from([ending] * 6 + ["", ending * 2])) * bool(lines)
            encoding = draw(st.sampled_from(["utf-8"] * 6 + ["utf-8-sig", "utf-16"]))
            contents[f"{number}.{language}"] = text.encode(encoding)
    return contents


@settings(max_examples=30, deadline=None, derandomize=True)
@given(files(2, 60))
def test_ranges_of_lines(contents):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr("lingo_dm.store.shards.SHARD_BYTES", 200)
        patch.setattr("lingo_dm.formats.ranges._BLOCK", 64)
        spread, usual = both_ways(contents, Path(folder), on_misaligned="ignore")
    assert spread == usual


@settings(max_examples=30, deadline=None, derandomize=True)
@given(files(5, 4))
def test_runs_of_small_files(contents):
    with tempfile.TemporaryDirectory() as folder:
        spread, usual = both_ways(contents, Path(folder), on_misaligned="ignore")
    assert spread == usual


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr("lingo_dm.store.shards.SHARD_BYTES", 8000)
    monkeypatch.setattr("lingo_dm.formats.ranges._BLOCK", 1024)


def sides_of(pairs):
    return [[pair[side].encode() + b"\n" for pair in pairs] for side in (0, 1)]


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("lost", [slice(300, 301), slice(900, None)])
def test_lost_lines_are_repaired_across_ranges(tmp_path, lost):
    en, de = sides_of(toy_pairs(1000))
    del de[lost]
    spread, usual = both_ways({"a.en": b"".join(en), "a.de": b"".join(de)}, tmp_path)
    assert spread == usual and "unaligned" in spread[1]
    assert len(list(tmp_path.glob("*/read-*/000005-*.arrow"))) == 1


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"\xff\xfebad\n", "line 701"),
        (b"x" * (2 << 20) + b"\n", "line 701"),
        (bytes(2000) + b"\n", "zero bytes"),
    ],
    ids=["encoding", "length", "zeros"],
)
def test_an_error_in_a_later_range_names_its_line(tmp_path, line, message):
    en, de = sides_of(toy_pairs(1000))
    de[700] = line
    spread, usual = both_ways({"a.en": b"".join(en), "a.de": b"".join(de)}, tmp_path)
    assert spread == usual and "a.de" in spread and message in spread


@pytest.mark.usefixtures("small_shards")
def test_tables_in_several_tasks_keep_their_files_and_their_dropped_rows(tmp_path):
    pairs = toy_pairs(900)
    for number in range(9):
        rows = (f"{en}\t{de}\t{at % 10}\n" for at, (en, de) in enumerate(pairs[100 * number :][:100]))
        (tmp_path / f"{number}.tsv").write_text("en\tde\tscore\n" + "".join(rows) * (number != 4))
    corpus = Corpus(tmp_path / "*.tsv", where=[("score", ">", 0)])
    with pytest.warns(LingoWarning, match="1 of the 9 files are empty"):
        dm = module_of(tmp_path, train=corpus, val=0, cleaning=KEEP_ALL)
        frame = dm.train_dataset.to_pandas()
    for rows, count in ((frame, 720), (dm.report.dropped, 80)):
        origins = [
            100 * int(Path(file).stem) + line - 2 for file, line in zip(rows.file, rows.line, strict=True)
        ]
        assert [pairs[at] for at in origins] == list(zip(rows.src, rows.tgt, strict=True))
        assert len(set(origins)) == count


def test_duplicates_are_found_in_every_partition(tmp_path, monkeypatch):
    monkeypatch.setattr("lingo_dm.prepare.duplicates._PARTITION_ROWS", 7)
    pairs = list(dict.fromkeys(toy_pairs(300)))
    train = [write_pairs(tmp_path / "a", pairs[:200]), write_pairs(tmp_path / "b", pairs[190:] + pairs[-5:])]
    dm = module_of(tmp_path, train=train, val=0)
    assert list(dm.train_dataset.src_sentences) == [en for en, _ in pairs]
    assert list(dm.report.dropped.src) == [en for en, _ in pairs[190:200] + pairs[-5:]]
