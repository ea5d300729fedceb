import pytest

from lingo_dm import load_data


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in a fresh working folder, and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def pairs():
    return lambda *args, **options: list(load_data(*args, **options).itertuples(index=False, name=None))
