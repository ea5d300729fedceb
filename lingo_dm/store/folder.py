"""A prepared folder, the last step: vocabularies, each set's ids, and the report.

docs/architecture.md lists its files. Its text stays in the folders of the earlier steps.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import ROWS, carried_columns, carried_labels
from lingo_dm.store.cache import Cache, Facts, Step
from lingo_dm.store.labels import labelled
from lingo_dm.store.parts import Part, each_shard
from lingo_dm.store.shards import concat_unlike, select_rows
from lingo_dm.store.token_ids import PAIR, PackedPairs, Segment
from lingo_dm.vocab import Vocab, Vocabs

_VOCAB_FILES = ("src.vocab", "tgt.vocab")


@dataclass(frozen=True)
class StoredSet:
    """The training split, or one validation or test set."""

    split: str
    name: str
    stem: str  # of its .ids and .pairs files
    segments: list[Segment]


def finish_folder(folder: Path, parts: Sequence[Part], vocabs: Vocabs, sets: Sequence[StoredSet]) -> Facts:
    for name, vocab in zip(_VOCAB_FILES, vocabs, strict=True):
        (folder / name).write_bytes(vocab.to_bytes())
    # Checkpoints hold this digest, so a paused run resumes only while it is worked out this way.
    digest = xxhash.xxh3_128()
    for name in [*_VOCAB_FILES, *(f"{one.stem}.ids" for one in sets)]:
        with open(folder / name, "rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return {
        "digest": digest.hexdigest(),
        "sets": [asdict(one) for one in sets],
        "parts": [part.to_facts() for part in parts],
    }


class Prepared:
    """An open prepared folder. It pickles as its path, so a worker maps the same pages."""

    def __init__(self, step: Step, parts: Sequence[Part]) -> None:
        self.step, self.folder, self.parts = step, step.folder, parts
        self.digest: str = step.facts["digest"]
        self.sets = [
            StoredSet(**{**one, "segments": [Segment(*segment) for segment in one["segments"]]})
            for one in step.facts["sets"]
        ]

    @classmethod
    def find(cls, cache: Cache, name: str) -> Prepared | None:
        """None if it, or a step that it needs, is gone or damaged."""
        step = cache.open(name)
        parts = [Part.from_facts(facts, cache) for facts in step.facts["parts"]] if step else []
        return cls(step, list(filter(None, parts))) if step and all(parts) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.folder,)

    @cached_property
    def vocabs(self) -> Vocabs:
        src, tgt = ((self.folder / name).read_bytes() for name in _VOCAB_FILES)
        first = Vocab.from_bytes(src)
        return Vocabs(first, first if src == tgt else Vocab.from_bytes(tgt))

    @property
    def directions(self) -> set[tuple[str, str]]:
        return {part.direction[:2] for part in self.parts if part.role == "train"}

    @cached_property
    def text(self) -> pa.Table:
        return pa.concat_tables(shard.read().select(ROWS.names) for _, shard, _ in each_shard(self.parts))

    @cached_property
    def carried(self) -> pa.Table:
        """For every row, the carried columns of all corpora, so that each batch of a run has the same."""
        tables = (shard.read() for _, shard, _ in each_shard(self.parts))
        joined = concat_unlike([rows.select(["file", *carried_labels(rows)]) for rows in tables])
        return joined.drop_columns("file")

    def split(self, split: str) -> dict[str, MappedPairs]:
        return {one.name: MappedPairs(self, one) for one in self.sets if one.split == split}


def _reopen(folder: Path) -> Prepared:
    if prepared := Prepared.find(Cache(folder.parent), folder.name):
        return prepared
    raise LingoError(f"The prepared folder {folder} is gone or damaged. Run prepare_data again.")


class MappedPairs(PackedPairs):
    def __init__(self, prepared: Prepared, stored: StoredSet) -> None:
        self._prepared, self._stored = prepared, stored
        self.segments, self.digest = stored.segments, prepared.digest
        self.ids = _mapped(prepared.folder / f"{stored.stem}.ids", np.dtype(prepared.vocabs.id_type))
        self.pairs = _mapped(prepared.folder / f"{stored.stem}.pairs", PAIR)

    @property
    def text(self) -> pa.Table:  # type: ignore[override]
        return self._prepared.text

    def _chosen(self, span: slice) -> np.ndarray:
        """Which of these rows of the run are in the set."""
        rows, chosen = self.pairs["row"], np.zeros(span.stop - span.start, np.bool_)
        chosen[rows[bisect_left(rows, span.start) : bisect_left(rows, span.stop)] - span.start] = True
        return chosen

    def labelled_shards(self) -> Iterator[pa.Table]:
        carried = self._prepared.carried
        for part, shard, span in each_shard(self._prepared.parts):
            rows = shard.read()
            rows = rows.drop_columns(carried_labels(rows))
            for label in carried.column_names:
                rows = rows.append_column(label, carried[label][span])
            yield labelled(select_rows(rows, self._chosen(span)), part.name, part.files, part.direction)

    def labelled(self) -> pa.Table:
        return pa.concat_tables(self.labelled_shards())

    def carried(self) -> dict[str, pa.ChunkedArray]:
        carried = self._prepared.carried
        return (
            carried_columns(select_rows(carried, self._chosen(slice(0, len(carried)))))
            if carried.columns
            else {}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return MappedPairs, (self._prepared, self._stored)


def _mapped(path: Path, dtype: np.dtype) -> np.ndarray:
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.frombuffer(b"", dtype)
