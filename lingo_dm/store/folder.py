"""The format of a prepared folder. docs/architecture.md lists its files."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from lingo_dm.core.errors import LingoError
from lingo_dm.store.cache import Lease
from lingo_dm.store.shards import Shard
from lingo_dm.store.token_ids import PAIR, PackedPairs, Segment, Vocabs
from lingo_dm.vocab import Vocab

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_VOCAB_FILES = ("src.vocab", "tgt.vocab")


@dataclass
class StoredSet:
    """The training split, or one validation or test set."""

    split: str
    name: str
    stem: str
    segments: list[Segment] = field(default_factory=list)


def write_manifest(folder: Path, vocabs: Vocabs, sets: Sequence[StoredSet], shards: Sequence[Shard]) -> None:
    """The last step: the manifest vouches for every other file."""
    for name, vocab in zip(_VOCAB_FILES, vocabs, strict=True):
        (folder / name).write_bytes(vocab.to_bytes())
    digest = xxhash.xxh3_128()
    for name in [*_VOCAB_FILES, *(f"{one.stem}.ids" for one in sets)]:
        with open(folder / name, "rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    manifest = {
        "format": FORMAT_VERSION,
        "digest": digest.hexdigest(),
        "sets": [asdict(one) for one in sets],
        "shards": [
            asdict(replace(one, path=Path(one.path).relative_to(folder).as_posix())) for one in shards
        ],
        "sizes": {path.relative_to(folder).as_posix(): path.stat().st_size for path in files},
    }
    (folder / MANIFEST).write_text(json.dumps(manifest), "utf-8")


def is_whole(folder: Path) -> bool:
    try:
        sizes = json.loads((folder / MANIFEST).read_bytes())["sizes"]
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (FileNotFoundError, ValueError, KeyError):
        return False


class Prepared:
    """An open prepared folder. It pickles as its path, so a worker maps the same pages."""

    def __init__(self, folder: Path, lease: Lease | None = None) -> None:
        self.folder, self._lease = folder, lease or Lease(folder)
        if not is_whole(folder):
            raise LingoError(f"The prepared folder {folder} is gone or damaged. Run prepare_data again.")
        self._manifest = json.loads((folder / MANIFEST).read_bytes())
        if self._manifest["format"] > FORMAT_VERSION:
            raise LingoError(f"{folder} has format {self._manifest['format']}. Upgrade lingo_dm to read it.")
        self.digest: str = self._manifest["digest"]
        self.sets = [
            StoredSet(**{**one, "segments": [Segment(*segment) for segment in one["segments"]]})
            for one in self._manifest["sets"]
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return Prepared, (self.folder,)

    @cached_property
    def vocabs(self) -> Vocabs:
        src, tgt = ((self.folder / name).read_bytes() for name in _VOCAB_FILES)
        first = Vocab.from_bytes(src)
        return Vocabs(first, first if src == tgt else Vocab.from_bytes(tgt))

    @cached_property
    def text(self) -> pa.Table:
        shards = (
            Shard(**{**one, "path": str(self.folder / one["path"])}) for one in self._manifest["shards"]
        )
        return pa.concat_tables(shard.read() for shard in shards)

    def split(self, split: str) -> dict[str, "MappedPairs"]:
        return {one.name: MappedPairs(self, one) for one in self.sets if one.split == split}


class MappedPairs(PackedPairs):
    def __init__(self, prepared: Prepared, stored: StoredSet) -> None:
        self._prepared, self._stored = prepared, stored
        self.segments, self.digest = stored.segments, prepared.digest
        self.ids = _mapped(prepared.folder / f"{stored.stem}.ids", np.dtype(prepared.vocabs.id_type))
        self.pairs = _mapped(prepared.folder / f"{stored.stem}.pairs", PAIR)

    @property
    def text(self) -> pa.Table:  # type: ignore[override]
        return self._prepared.text

    def __reduce__(self) -> tuple[Any, ...]:
        return MappedPairs, (self._prepared, self._stored)


def _mapped(path: Path, dtype: np.dtype) -> np.ndarray:
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.frombuffer(b"", dtype)
