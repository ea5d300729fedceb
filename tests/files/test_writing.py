"""No writer replaces an input, and a failure names its cause."""

import errno
import os
from pathlib import Path

import fsspec
import pytest

from lingo_dm import LingoError
from lingo_dm.files.atomic import atomic_write, refuse_to_overwrite


@pytest.fixture
def spellings(write, tmp_path, monkeypatch):
    """Names of d/a.zip."""
    monkeypatch.setenv("HOME", str(tmp_path))
    write("d/a.zip", "")
    (
        os.symlink("d", "latest"),
        os.symlink("d/a.zip", "link"),
        os.link("d/a.zip", "hard"),
        os.symlink("gone", "d/0.zip"),
    )
    return [
        *("d/a.zip", "./d/../d/a.zip", "~/d/a.zip", tmp_path / "d/a.zip", "latest/a.zip", "link", "hard"),
        *(f"file://{tmp_path}/d/a.zip", f"local://{tmp_path}/d/a.zip", "local://d/a.zip", "file://~/d/a.zip"),
        *("zip://x.tsv::d/a.zip", "simplecache::file://d/a.zip", "zip://*::simplecache::local://link"),
    ]


def test_every_spelling_of_an_input_is_refused(spellings):
    for output in spellings:
        for location in (*spellings, "d/*.zip", "**/a.*", "~/*/?.zip", "zip://*.tsv::d/*.zip", "local://d/*"):
            with pytest.raises(LingoError, match="is an input"):
                refuse_to_overwrite(["new.tsv", output], ["missing.tsv", location])
    refuse_to_overwrite(["d/b.zip", "x.tsv"], [*spellings, "no/*.tsv", "d", "nothing://a"])


@pytest.mark.parametrize("exists", [True, False])
def test_two_outputs_that_are_one_file(exists, spellings):
    if not exists:
        os.remove("d/a.zip"), spellings.remove("hard")
    for output in spellings:
        with pytest.raises(LingoError, match="are one file"):
            refuse_to_overwrite(["d/a.zip", output], [])
    refuse_to_overwrite([os.devnull, os.devnull], [os.devnull])


def test_remote_files(tmp_path):
    fsspec.filesystem("memory").pipe(f"{tmp_path}/a.tsv", b"")
    output = f"memory:/{tmp_path}/a.tsv"
    for location in (f"memory://{tmp_path}/a.tsv", f"memory://{tmp_path}/*.tsv", f"zip://x::{output}"):
        with pytest.raises(LingoError, match="is an input"):
            refuse_to_overwrite([output], [location])
        refuse_to_overwrite([f"{output}.gz", tmp_path / "a.tsv"], [location])


def test_a_file_is_replaced_whole_through_its_link_and_keeps_its_mode(write):
    os.symlink(write("a", "old"), "link"), os.chmod("a", 0o600)
    with atomic_write("local://link") as file:
        file.write(b"new"), file.flush()
        assert Path("a").read_text() == "old"
    assert Path("a").read_text() == "new" and os.stat("a").st_mode & 0o777 == 0o600
    assert sorted(os.listdir()) == ["a", "link"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [("a", "read-only"), ("a/b/c", "not a folder"), ("d", "Name a file"), ("x" * 300, "shorter")],
)
def test_the_real_cause_is_named(path, cause, write):
    os.chmod(write("a", "old"), 0o444), os.mkdir("d")
    with pytest.raises(LingoError, match=cause) as error, atomic_write(path):
        pass
    assert "space" not in str(error.value) and "partial" not in str(error.value)
    assert Path("a").read_text() == "old" and sorted(os.listdir()) == ["a", "d"]


def test_a_full_disk(write):
    with pytest.raises(LingoError, match="free space"), atomic_write("a"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert not os.listdir()


def test_an_input_is_known_through_a_folder_that_does_not_exist(write):
    with pytest.raises(LingoError, match="is an input"):
        refuse_to_overwrite(["missing/../a.tsv"], [write("a.tsv", "old")])
