import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("LINGO_DM_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set LINGO_DM_DATA to the folder of public corpora")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LINGO_DM_CACHE", str(tmp_path / "cache"))


def pytest_configure():
    # Tests run side by side, and equal weights need equal numbers of threads.
    os.environ["OMP_NUM_THREADS"] = "1"
