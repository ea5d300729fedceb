"""A glob reads every file that it names, once."""

import errno
import glob
import os
import warnings

import fsspec
import pytest

from lingo_dm import LingoError, LingoWarning, load_data
from lingo_dm.files.locations import find_files, find_side, without_repeats


def found(location):
    return [file.location for file in find_files(location)]


@pytest.mark.parametrize(
    "pattern",
    [
        "*.tsv",
        "**",
        "**/*.tsv",
        "d/**",
        "*/*.tsv",
        "./d/?.tsv",
        "**/e/*",
        "d/[ab].*",
        "*/../a.tsv",
        ".*",
        ".h/*",
        "**/**/b.tsv",
    ],
)
def test_sound_folders_match_as_in_python(pattern, write):
    for name in ("a.tsv", ".a.tsv", "d/a.tsv", "d/b.tsv", "d/c.csv", "d/e/b.tsv", "d/f.tsv/x", ".h/a.tsv"):
        write(name, "")
    for spelling in (pattern, os.path.join(os.getcwd(), pattern)):
        assert set(found(spelling)) == set(filter(os.path.isfile, glob.glob(spelling, recursive=True)))


def test_order_companions_and_spellings(write, monkeypatch, tmp_path):
    for name in ("part10.tsv", "part2.tsv", "~$part2.tsv", "._part2.tsv", "__MACOSX/part2.tsv"):
        write(f"data [1]/{name}", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    for start in ("", "~/", f"file://{tmp_path}/", "local://", f"file:{tmp_path}/"):
        assert [os.path.basename(name) for name in found(f"{start}data [1]/**/*.tsv")] == [
            "part2.tsv",
            "part10.tsv",
        ]


def test_a_remote_glob(tmp_path, pairs):
    for number in (10, 2):
        fsspec.filesystem("memory").pipe(f"{tmp_path}/part{number}.tsv", f"a\t{number}\n".encode())
    assert pairs(f"memory://{tmp_path}/*.tsv") == [("a", "2"), ("a", "10")]


@pytest.mark.parametrize(
    "location",
    [
        "missing.tsv",
        "*.tsv",
        "no/*.tsv",
        ".",
        "missing.{lang}",
        "zip://a.tsv::missing.zip",
        "nothing://a.tsv",
    ],
)
def test_what_is_not_there(location, write):
    with pytest.raises(LingoError):
        load_data(location)


@pytest.mark.filterwarnings("ignore:.*is a broken link")
@pytest.mark.parametrize("pattern", ["d/*.tsv", "**/*.tsv", "*/b.tsv", "d/b.tsv", "local://d/*.tsv"])
def test_a_broken_link_to_a_file(pattern, write):
    write("d/a.tsv", "dog\tHund\n"), write("e/b.tsv", "dog\tHund\n")
    os.symlink("gone.tsv", "d/b.tsv")
    with pytest.raises(LingoError, match=r"d/b\.tsv is a broken link to gone\.tsv"):
        load_data(pattern)
    assert found("*/a.tsv") == ["d/a.tsv"]


def test_a_broken_link_to_a_folder(write):
    write("v1/a.tsv", "dog\tHund\n")
    os.symlink("unmounted", "v2")
    for pattern in ("*/a.tsv", "v*/*.tsv", "v*/**/*.tsv"):
        with pytest.raises(LingoError, match="v2 is a broken link"):
            found(pattern)
    with pytest.warns(LingoWarning, match="v2 is a broken link"):
        assert found("**/*.tsv") == ["v1/a.tsv"]


def test_a_folder_that_may_not_be_read(write, monkeypatch):
    write("v1/a.tsv", ""), write("v2/a.tsv", "")
    listdir = os.listdir

    def refusing(path):  # permissions do not hold for root
        if path.startswith("v2"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return listdir(path)

    monkeypatch.setattr(os, "listdir", refusing)
    with pytest.raises(LingoError, match=r"v2 cannot be read.*Check the permissions"):
        found("*/*.tsv")
    with pytest.warns(LingoWarning, match="v2 cannot be searched"):
        assert found("**/*.tsv") == ["v1/a.tsv"]


def test_a_file_with_several_names_is_read_once_under_its_own(write):
    write("v2/a.tsv", "dog\tHund\n"), write("v2/copy.tsv", "dog\tHund\n")
    os.symlink("v2", "latest"), os.symlink("v2/a.tsv", "a.tsv"), os.link("v2/a.tsv", "v2/hard.tsv")
    with pytest.warns(LingoWarning, match=r"same file as v2/a\.tsv"):
        assert found("**/*.tsv") == ["v2/a.tsv", "v2/copy.tsv"]


def test_links_in_a_loop(write):
    write("d/a.tsv", "")
    os.symlink("..", "d/up"), os.symlink(".", "d/here"), os.symlink("d", "also")
    with warnings.catch_warnings(action="ignore"):
        assert found("**/*.tsv") == ["d/a.tsv"]


def test_one_source_may_have_two_translations(write):
    write("a.en", "dog\n"), write("a.de", "Hund\n"), write("b.de", "Köter\n")
    os.symlink("a.en", "b.en"), os.symlink("a.en", "c.en"), os.symlink("a.de", "c.de")
    with pytest.warns(LingoWarning, match=r"c\.en is the same file as"):
        kept = without_repeats(list(zip(find_side("*.en"), find_side("*.de"), strict=True)))
    assert [tgt.name for _, tgt in kept] == ["a.de", "b.de"]
