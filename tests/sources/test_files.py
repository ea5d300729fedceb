"""Locations, compression, encodings and line-parallel text."""

import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from lingo_dm import Corpus, LingoError, load_data, parallel_txt_to_dataframe
from lingo_dm.formats.lines import read_lines

DOG = [("dog", "Hund")]
CODECS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": partial(pa.compress, codec="zstd", asbytes=True),
}


@pytest.mark.parametrize("suffix", CODECS)
def test_compressed_files_joined_or_cut_short(suffix, write, pairs):
    packed = CODECS[suffix](b"dog\tHund\n" * 1000)
    assert pairs(write(f"a.tsv.{suffix}", packed + packed)) == DOG * 2000
    for damaged in (packed[:-3], packed[: len(packed) // 2], b"dog\tHund\n"):
        with pytest.raises(LingoError, match=f"a.tsv.{suffix} cannot be read"):
            load_data(write(f"a.tsv.{suffix}", damaged))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030"])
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
    with pytest.raises(LingoError, match="line 100001"):
        list(read_lines("a.txt"))
    with pytest.raises(LingoError, match="line 100001"):
        list(read_lines("a.txt", encoding="cp1252"))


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


def test_an_empty_shard_is_noted(write):
    write("a.tsv", "dog\tHund\n"), write("b.tsv", "")
    assert [(chunk.src_file, chunk.note) for chunk in Corpus("*.tsv").chunks()][1:] == [
        ("b.tsv", "holds no pairs")
    ]


def test_brackets_in_a_real_name_are_no_glob(write, pairs):
    assert pairs(write("a [1].tsv", "dog\tHund\n")) == DOG


@pytest.mark.parametrize(
    "location", ["missing.tsv", "*.tsv", ".", "missing.{lang}", "zip://a.tsv::missing.zip", "nothing://a.tsv"]
)
def test_what_is_not_there(location, write):
    for attempt in (load_data, lambda path: Corpus(path).fingerprint()):
        with pytest.raises(LingoError):
            attempt(location)


@pytest.fixture
def archives(write):
    members = {
        "d/a.en": b"dog\n",
        "d/a.de": b"Hund\n",
        "d/p.tsv.gz": gzip.compress(b"dog\tHund\n"),
        "__MACOSX/d/._p.tsv.gz": b"\0",
    }
    with zipfile.ZipFile("a.zip", "w") as zipped, tarfile.open("a.tar.gz", "w:gz") as tarred:
        for name, content in members.items():
            zipped.writestr(name, content)
            info = tarfile.TarInfo(f"./{name}")
            info.size = len(content)
            tarred.addfile(info, io.BytesIO(content))


@pytest.mark.parametrize("archive", ["zip://{}::a.zip", "tar://{}::a.tar.gz"])
def test_members_of_archives(archive, archives, pairs):
    for member in ("d/a.{lang}", "d/*.{lang}", "**/*.tsv.gz"):
        assert pairs(archive.replace("{}", member), "en", "de") == DOG
    assert Corpus(archive.format("d/p.tsv.gz")).paths() == [archive.partition("::")[2]]
    with pytest.raises(LingoError, match=r"d/b\.tsv"):
        load_data(archive.format("d/b.tsv"))


def test_a_zipped_table(write, pairs):
    pd.DataFrame(DOG, columns=["src", "tgt"]).to_csv("a.csv.zip", index=False)
    assert pairs("a.csv.zip") == DOG


@pytest.fixture
def server(tmp_path):
    class Handler(SimpleHTTPRequestHandler):
        def copyfile(self, source, sink):
            sink.write(source.read()[: -9 if "cut" in self.path else None])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_urls(server, archives, write, pairs):
    write("a.en.gz", gzip.compress(b"dog\n")), write("a.de.gz", gzip.compress(b"Hund\n"))
    pd.DataFrame(DOG, columns=["src", "tgt"]).to_parquet("a.parquet")
    for location in ("@/a.{lang}.gz", "@/a.parquet?download=true", "zip://d/a.{lang}::@/a.zip"):
        assert pairs(location.replace("@", server), "en", "de") == DOG
    write("big.tsv", "dog\tHund\n" * 200_000)
    assert len(load_data(f"{server}/big.tsv")) == 200_000


def test_a_url_that_changes_or_fails(server, write):
    corpus = Corpus(f"{server}/" + write("a.tsv", "a\tb"))
    before = corpus.fingerprint()
    assert corpus.fingerprint() == before
    write("a.tsv", "a\tc"), write("cut.tsv", "dog\tHund\n" * 5)
    assert corpus.fingerprint() != before
    with pytest.raises(LingoError, match=r"cut\.tsv cannot be read"):
        load_data(f"{server}/cut.tsv")
    private = Corpus(server.replace("://", "://me:hunter2@") + "/b.tsv?token=hunter2")
    for attempt in (private.fingerprint, lambda: load_data(private)):
        with pytest.raises(LingoError, match=r"b\.tsv.*not found") as error:
            attempt()
        assert "hunter2" not in f"{error.value} {private.to_config()} {private} {private.name}"


def test_reading_text_imports_nothing_heavy(write):
    write("a.src", "dog\n"), write("a.tgt", "Hund\n"), write("a.tsv", 'Go.\tGeh.\n"a ""b"""\tc\n')
    script = """
import sys
from lingo_dm.sources import Corpus
for path, unwanted in (("a.{lang}", {"numba", "fsspec"}), ("a.tsv", set())):
    Corpus(path).fingerprint(), list(Corpus(path).chunks())
    assert not (unwanted | {"torch", "pandas"}) & set(sys.modules), path
"""
    subprocess.run([sys.executable, "-c", script], check=True)
