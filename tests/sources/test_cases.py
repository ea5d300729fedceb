"""The tables of ordinary files in reading.json, and of the shapes of published corpora in published.json."""

import json
from pathlib import Path

import pytest

from lingo_dm import LingoError, load_data

CASES = [
    case
    for name in ("reading.json", "published.json")
    for case in json.loads(Path(__file__).with_name(name).read_text("utf-8"))["cases"]
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in case["files"].items():
        Path(name).write_bytes(text.encode(case.get("saved_as", "utf-8")))
    arguments = {
        key: case[key] for key in case.keys() - {"name", "files", "saved_as", "pairs", "error_names"}
    }
    if "pairs" in case:
        frame = load_data(**arguments)
        assert [[src.strip(), tgt.strip()] for src, tgt in frame.to_numpy()] == case["pairs"]
    else:
        with pytest.raises(LingoError) as error:
            load_data(**arguments)
        assert all(name in str(error.value) for name in case["error_names"])
