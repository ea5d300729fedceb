"""Disks without locks, and folders that cannot be written."""

import errno
import os
import sys

import pytest
from support import module_of, pairs_of, python

from lingo_dm import LingoError
from lingo_dm.cli import main


@pytest.mark.skipif(sys.platform == "win32", reason="needs fcntl")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_disk_without_locks(tmp_path, monkeypatch, code):
    expected = pairs_of(module_of(tmp_path, cache_dir=tmp_path / "usual").train_dataset)

    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("portalocker.portalocker.LOCKER", refuse)
    assert (
        pairs_of(module_of(tmp_path).train_dataset) == pairs_of(module_of(tmp_path).train_dataset) == expected
    )
    assert main(["cache", "clear"]) == 0 and not list((tmp_path / "cache").glob("*/manifest.json"))


def test_compiled_code_needs_no_folder_to_write_to(tmp_path):
    code = """
from numba.core import caching
caching.CacheImpl._locator_classes = []  # what numba is left with when no folder can be written
import pyarrow as pa
from lingo_dm.core.text import squeeze_spaces
print(squeeze_spaces(pa.array([" a  b "]))[0].to_pylist())
"""
    assert python("-c", code, cwd=tmp_path).stdout.strip() == "['a b']"


def test_an_error_of_the_disk_names_its_cause(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LingoError, match="Not a directory") as caught:
        module_of(tmp_path, cache_dir=tmp_path / "file" / "cache").prepare_data()
    assert "Free some space" not in str(caught.value)
