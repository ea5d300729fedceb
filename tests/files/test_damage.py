"""A file that is cut short or damaged is an error, and never a shorter corpus."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
from functools import partial

import pandas as pd
import pyarrow as pa
import pytest

from lingo_dm import Corpus, LingoError, load_data
from lingo_dm.files.locations import find_files, find_side
from lingo_dm.files.streams import checked_text

DOG = [("dog", "Hund")]
TEXT = b"dog\tHund\n" * 1000
CODECS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": partial(pa.compress, codec="zstd", asbytes=True),
}


def content(location):
    texts = []
    for file in find_files(location):
        with file.open() as stream:
            texts.append(stream.read())
    return b"".join(texts)


def tar_of(members, **options):
    """Members by name: bytes, or the name that a link points to."""
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w", **options) as archive:
        for name, value in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(value, str):
                member.type, member.linkname, value = tarfile.SYMTYPE, value, b""
            member.size = len(value)
            archive.addfile(member, io.BytesIO(value))
    return stream.getvalue()


def zip_of(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, value in members.items():
            archive.writestr(name, value)
    return stream.getvalue()


@pytest.mark.parametrize("suffix", CODECS)
def test_joined_streams_cut_or_damaged_anywhere(suffix, write, pairs):
    packed = CODECS[suffix](TEXT)
    whole, name = packed * 2, f"a.tsv.{suffix}"
    assert pairs(write(name, whole)) == DOG * 2000
    for at in set(range(1, len(whole))) - {len(packed)}:
        with pytest.raises(LingoError, match=f"{name} cannot be read"):
            content(write(name, whole[:at]))
    for at in range(len(packed), len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]
        for damaged in (flipped, whole[:at].ljust(len(whole), b"\0")):
            try:
                found = content(write(name, damaged))
            except LingoError:
                continue
            # Some bytes of a header mean nothing, and this zstd frame has no checksum.
            assert found == TEXT * 2 or (suffix == "zst" and len(found) == len(TEXT) * 2)
    with pytest.raises(LingoError, match=f"{name} cannot be read"):
        load_data(write(name, TEXT))


def test_xz_streams_may_be_padded(write):
    large = bytes(range(1, 256)) * 20_000
    assert (
        content(write("a.xz", lzma.compress(large) + bytes(8) + lzma.compress(TEXT) + bytes(4)))
        == large + TEXT
    )


@pytest.mark.parametrize("zeros", [4, 1000, 3 << 20])
@pytest.mark.parametrize("kept", [TEXT, TEXT[:-3], b""])
def test_a_download_that_ends_in_zero_bytes(kept, zeros, write):
    padded = kept + bytes(zeros)
    (
        write("a.tsv", padded),
        write("a.tsv.gz", gzip.compress(padded)),
        write("a.zip", zip_of({"a.tsv": padded})),
    )
    write("a.src", padded), write("a.tgt", padded)
    for location in ("a.tsv", "a.tsv.gz", "a.zip", "a.{lang}"):
        with pytest.raises(LingoError, match="zero bytes"):
            load_data(location)


def test_zero_bytes_that_arrive_one_by_one():
    stream = checked_text(io.BytesIO(TEXT + bytes(4))).raw
    with pytest.raises(EOFError):
        while stream.read(1):
            pass


def test_a_download_with_a_part_missing(write):
    with pytest.raises(LingoError, match="zero bytes"):
        load_data(write("a.tsv", TEXT + bytes(4096) + TEXT))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32-le", "utf-32-be"])
def test_wide_encodings_are_not_taken_for_zero_bytes(encoding, write, pairs):
    assert pairs(write("a.tsv", TEXT.decode().encode(encoding)), encoding=encoding) == DOG * 1000


@pytest.mark.parametrize("kind", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_cut_anywhere(kind, write):
    members = {"a.tsv": TEXT[:900], "b" * 120 + ".tsv": TEXT[:900], "c.tsv": TEXT[:900]}
    whole = tar_of(members, format=kind)
    assert content(write("a.tar", whole)) == TEXT[:2700]
    for at in range(0, len(whole.rstrip(b"\0")) + 512, 128):
        for name, cut in (("a.tar", whole[:at]), ("a.tgz", gzip.compress(whole[:at]))):
            with pytest.raises(LingoError, match=name):
                content(write(name, cut))


def test_a_tar_that_is_damaged_or_ends_in_zero_bytes(write):
    whole = tar_of({"a.tsv": TEXT[:900], "b.tsv": TEXT * 3})
    second = whole.index(b"b.tsv")
    zeroed = [whole[:at].ljust(len(whole), b"\0") for at in (700, second, second + 100, second + 5000)]
    small = tar_of({"a.tsv": TEXT[:900], "b.tsv": TEXT[:900]})
    for damaged in (small.replace(b"b.tsv", b"B.tsv"), whole + whole, *zeroed):
        with pytest.raises(LingoError, match="cannot be read"):
            content(write("a.tar", damaged))


def test_a_zip_that_is_cut_damaged_or_ambiguous(write):
    whole = zip_of({"a.tsv": TEXT, "b.tsv": TEXT})
    cut = [whole[:at] for at in (0, 20, len(whole) // 2, len(whole) - 30, len(whole) - 1)]
    for damaged in (*cut, whole.replace(b"dog", b"cat", 1), whole.replace(b"b.tsv", b"a.tsv")):
        with pytest.raises(LingoError, match="cannot be read"):
            content(write("a.zip", damaged))


@pytest.mark.parametrize(
    "archive", ["zip://{}::a.zip", "tar://{}::a.tar.gz", "zip://{}::tar://a.zip::outer.tar"]
)
def test_members_of_archives(archive, write, pairs):
    members = {"d/a.en": b"dog\n", "d/a.de": b"Hund\n", "d/p.tsv.gz": gzip.compress(b"dog\tHund\n")}
    members["__MACOSX/d/._p.tsv.gz"] = b"\0"
    write("a.zip", zip_of(members)), write("outer.tar", tar_of({"a.zip": zip_of(members)}))
    write("a.tar.gz", gzip.compress(tar_of({f"./{name}": value for name, value in members.items()})))
    for member in ("d/a.{lang}", "d/*.{lang}", "**/*.tsv.gz"):
        assert pairs(archive.replace("{}", member), "en", "de") == DOG
    assert Corpus(archive.format("d/p.tsv.gz")).paths() == [archive.rpartition("::")[2]]
    with pytest.raises(LingoError, match=r"d/b\.tsv"):
        load_data(archive.format("d/b.tsv"))


def test_a_zipped_table(write, pairs):
    pd.DataFrame(DOG, columns=["src", "tgt"]).to_csv("a.csv.zip", index=False)
    assert pairs("a.csv.zip") == DOG


def test_links_in_a_tar(write):
    write("a.tar", tar_of({"d/latest.tsv": "v2.tsv", "d/v2.tsv": TEXT, "old.csv": "v1.csv"}))
    assert content("tar://d/latest.tsv::a.tar") == TEXT
    with pytest.warns(match="read once"):
        assert content("tar://d/*.tsv::a.tar") == TEXT
    with pytest.raises(LingoError, match=r"old\.csv.*broken link"):
        content("a.tar")


def test_a_hard_link_in_a_tar(write):
    os.link(write("d/a.tsv", TEXT), "d/b.tsv")
    with tarfile.open("a.tar", "w") as archive:
        archive.add("d")
    assert content("tar://d/b.tsv::a.tar") == TEXT


def test_a_language_that_is_spelt_like_an_archive(write):
    write("a.tar", b"bawi\n"), write("a.tar.gz", gzip.compress(b"bawi\n"))
    write("a.tar.tar", tar_of({"text": b"bawi\n"})), write("a.es.tar", tar_of({"text": b"bawi\n"}))
    for location, language in (
        ("a.tar", "tar"),
        ("a.tar.gz", "tar"),
        ("a.tar.tar", "tar"),
        ("a.es.tar", "es"),
    ):
        (file,) = find_side(location, language)
        with file.open() as stream:
            assert stream.read() == b"bawi\n"
