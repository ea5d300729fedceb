"""The peers' side of the table, run by a Python that has `datasets` and `nltk` but need not have lingo_dm."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.common import seconds


def gale_church(path: str) -> float:
    from nltk.translate.gale_church import align_blocks

    documents = json.loads(Path(path).read_text("utf-8"))
    return seconds(lambda: [align_blocks(list(map(len, src)), list(map(len, tgt))) for src, tgt in documents])


def read_json_lines(path: str) -> float:
    import datasets

    with tempfile.TemporaryDirectory() as cache:
        return seconds(lambda: datasets.Dataset.from_json(path, cache_dir=cache))


if __name__ == "__main__":
    run = {"gale_church": gale_church, "read_json_lines": read_json_lines}[sys.argv[1]]
    print(json.dumps({"seconds": run(sys.argv[2])}))
