"""Encodings, line ends and line-parallel text."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest

from lingo_dm import Corpus, LingoError, LingoWarning, load_data, parallel_txt_to_dataframe

DOG = [("dog", "Hund")]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "cp1252", "gb18030"])
@pytest.mark.parametrize("name", ["a.tsv", "a.jsonl", "a.json"])
def test_other_encodings_must_be_named(encoding, name, write, pairs):
    write(
        name, ("size\tGrüße\n" if name == "a.tsv" else '{"src": "size", "tgt": "Grüße"}\n').encode(encoding)
    )
    assert pairs(name, encoding=encoding) == [("size", "Grüße")]
    packed = write(f"{name}.gz", gzip.compress(Path(name).read_bytes()))
    assert pairs(packed, encoding=encoding) == [("size", "Grüße")]
    with pytest.raises(LingoError, match=f"{name}, line 1: .*encoding"):
        load_data(name)


def test_the_line_of_a_bad_byte_deep_in_a_file(write):
    write("a.txt", "ä".encode() * 50 + ("\n" + "ä" * 50).encode() * 99_999 + b"\n\x81\n")
    write("b.txt", "line\n" * 100_001)
    with pytest.raises(LingoError, match="line 100001"):
        load_data("a.txt", tgt_path="b.txt")
    with pytest.raises(LingoError, match="line 100001"):
        load_data("a.txt", tgt_path="b.txt", encoding="cp1252")


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.jsonl", "a.json"])
@pytest.mark.parametrize("megabytes", [2, 200])
def test_an_endless_line_is_refused(name, megabytes, write):
    first = b'{"src": "a", "tgt": "b"}\n{"src": "' if "json" in name else b"src\ttgt\n"
    write(f"{name}.gz", gzip.compress(first) + gzip.compress("ä".encode() * (1 << 19)) * megabytes)
    with pytest.raises(LingoError, match=r"line 2: .*1 MiB"):
        load_data(f"{name}.gz")


def test_sides_stay_in_step_across_blocks(write):
    src, tgt = [f"{n} {'ä' * 300}" for n in range(30_000)], [f"{n} {'b' * (n % 700)}" for n in range(30_000)]
    frame = parallel_txt_to_dataframe(write("a", "\r\n".join(src)), write("b", "\n".join(tgt) + "\n"))
    assert frame.src.tolist() == src and frame.tgt.tolist() == tgt


def test_the_shorter_side_ends_in_nulls(write):
    write("a.en", "one\n"), write("a.de", "eins\n\ndrei\n")
    chunks = list(Corpus("a.{lang}").chunks("en", "de"))
    assert [text for chunk in chunks for text in chunk.src.to_pylist()] == ["one", None, None]
    assert [line for chunk in chunks for line in chunk.line] == [1, 2, 3]


def test_blank_lines_after_the_last_pair(write, pairs):
    write("a.en", "dog\n\n \n"), write("a.de", "Hund\n")
    assert pairs("a.{lang}", "en", "de") == DOG
    assert "2 blank line(s)" in list(Corpus("a.{lang}").chunks("en", "de"))[-1].note
    write("a.en", "dog\ncat\n\n"), write("a.de", "Katze\n\n")  # here a line is missing
    with pytest.raises(LingoError, match="3 lines"):
        load_data("a.{lang}", "en", "de")


def test_globs_pair_by_name_in_natural_order(write, pairs):
    for number in (10, 2, 1):
        write(f"en/part{number}.en", f"s{number}\n"), write(f"de/part{number}.de", f"t{number}\n")
    expected = [("s1", "t1"), ("s2", "t2"), ("s10", "t10")]
    assert pairs("{lang}/*.{lang}", "en", "de") == pairs(Corpus("en/*.en", "de/*.de")) == expected
    os.rename("de/part2.de", "de/part3.de")
    with pytest.raises(LingoError, match=r"part2\.en has no partner"):
        load_data("{lang}/*.{lang}", "en", "de")


@pytest.mark.parametrize("content", ["", "\n\n", "src\ttgt\n", "\ufeff"])
def test_an_empty_shard_is_named(content, write):
    write("a.tsv", "dog\tHund\n"), write("b.tsv", content)
    with pytest.warns(LingoWarning, match=r"1 of the 2 files are empty.*b\.tsv"):
        *_, last = Corpus("*.tsv").chunks()
    assert last.src_file == "b.tsv" and last.note.startswith("holds no pairs")


def test_an_empty_pair_of_shards_is_named(write, pairs):
    write("a.en", "dog\n"), write("a.de", "Hund\n"), write("b.en", ""), write("b.de", "")
    with pytest.warns(LingoWarning, match=r"b\.en"):
        assert pairs("*.{lang}", "en", "de") == DOG


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "utf-8-sig"])
@pytest.mark.parametrize("given", ["utf-8", "cp1252"])
def test_a_byte_order_mark_decides(encoding, given, write, pairs):
    write("a.txt", "size\tGröße\r\n".encode(encoding))
    write("a.en", "size\n".encode(encoding)), write("a.de", "Größe\n".encode(encoding))
    write("a.json", '[{"src": "size", "tgt": "Größe"}]'.encode(encoding))
    for path in ("a.txt", "a.{lang}", "a.json"):
        assert pairs(path, "en", "de", encoding=given) == [("size", "Größe")]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Größe"),
        ("cp1251", "размер"),
        ("gbk", "尺寸大小"),
        ("shift_jis", "大きさ"),
        ("utf-16-le", "Größe"),
    ],
)
def test_an_encoding_leaves_the_utf8_files_beside_it_alone(encoding, text, write, pairs):
    write("1.tsv", f"size\t{text}\n".encode(encoding))
    write("2.tsv", "a\tb\n" * 40_000 + f"size\t{text}\n"), write("3.tsv", "dog\tHund\n")
    read = pairs("*.tsv", encoding=encoding)
    assert (read[0], read[-2:]) == (("size", text), [("size", text), *DOG])
    write("a.src", f"“{text}”\n"), write("a.tgt", f"{text}\n".encode(encoding))
    assert pairs("a.{lang}", encoding=encoding) == [(f"“{text}”", text)]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_bad_byte_does_not_make_a_file_cp1252(encoding, write):
    with pytest.raises(LingoError, match=r"line 2: .*otherwise UTF-8"):
        load_data(write("a.tsv", "size\tGröße\n".encode() + b"caf\xe9\tCafe\n"), encoding=encoding)


@pytest.mark.parametrize("last", ["", "\r", "\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_that_end_in_cr(last, encoding, write, pairs):
    expected = [("one", "eins"), ("two", "zwei"), ("three", "drei")]
    write("a.en", f"one\rtwo\rthree{last}".encode(encoding)), write("a.de", f"eins\rzwei\rdrei{last}")
    write("a.tsv", f"one\teins\rtwo\tzwei\rthree\tdrei{last}".encode(encoding))
    write("a.jsonl", f'["one", "eins"]\r["two", "zwei"]\r["three", "drei"]{last}'.encode(encoding))
    assert pairs("a.{lang}", "en", "de") == pairs("a.tsv") == pairs("a.jsonl") == expected


def test_cr_lines_with_some_lf_among_them(write, pairs):
    assert pairs(write("a.csv", 'src,tgt\r"a\nb\nc",x\rd,y\r')) == [("a\nb\nc", "x"), ("d", "y")]
    assert pairs(write("a.tsv", "src\ttgt\n" + "dog\tHund\r" * 9 + "\n")) == DOG * 9


@pytest.mark.parametrize("zeros", [1, 4096, 3 << 20])
@pytest.mark.parametrize("text", ["dog\tHund\n", "dog\tHu"])
def test_a_file_that_ends_in_zero_bytes(zeros, text, write):
    write("a.tsv", text + "\0" * zeros), write("a.src", text + "\0" * zeros), write("a.tgt", "Hund\n")
    for path in ("a.tsv", "a.{lang}"):
        with pytest.raises(LingoError, match="zero bytes"):
            load_data(path)


def test_files_joined_with_cat(write, pairs):
    write("a.csv", "\ufeffen,de\r\ndog,Hund\r\n" * 2 + '\ufeff"dog",Hund\r\n')
    write("a.jsonl", '\ufeff{"en": "dog", "de": "Hund"}\n' * 3)
    assert pairs("a.csv", "en", "de") == pairs("a.jsonl", "en", "de") == DOG * 3
    assert "1 header(s) of joined files" in next(Corpus("a.csv").chunks("en", "de")).note


def test_surplus_blank_lines_are_named(write):
    write("a.en", "one\n\n \ntwo\nthree\n"), write("a.de", "eins\n\nzwei\ndrei\n")
    with pytest.raises(LingoError, match=r"a\.en is blank where the other is not, at line 3\."):
        load_data("a.{lang}", "en", "de")


@pytest.mark.parametrize("language", ["tar", "srt", "ass", "tmx", "xml"])
def test_a_language_code_that_is_also_a_suffix(language, write, pairs):
    write("a.en", "dog\n"), write(f"a.{language}", "Hund\n")
    assert pairs("a.{lang}", "en", language) == DOG


def test_brackets_in_a_real_name_are_no_glob(write, pairs):
    assert pairs(write("a [1].tsv", "dog\tHund\n")) == DOG


def test_reading_text_imports_nothing_heavy(write):
    write("a.src", "dog\n"), write("a.tgt", "Hund\n"), write("a.tsv", 'Go.\tGeh.\n"a ""b"""\tc\n')
    script = """
import sys
from lingo_dm.sources import Corpus
for path, unwanted in (("a.{lang}", {"langcodes"}), ("a.tsv", set())):
    Corpus(path).fingerprint(), list(Corpus(path).chunks())
    assert not (unwanted | {"torch", "pandas", "numba", "fsspec", "lxml"}) & set(sys.modules), path
"""
    subprocess.run([sys.executable, "-c", script], check=True)
