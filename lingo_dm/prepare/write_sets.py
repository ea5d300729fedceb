"""Laying each set's ids out flat. Workers size a shard each, and then write it at its place in the file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lingo_dm.core.rows import SIDES
from lingo_dm.core.workers import run_all
from lingo_dm.prepare.encode import Encoded, ShardIds
from lingo_dm.prepare.scan import Scan
from lingo_dm.report.usage import Usage, count_tokens
from lingo_dm.store.folder import StoredSet
from lingo_dm.store.ledger import SPLITS, Ledger
from lingo_dm.store.parts import Part
from lingo_dm.store.recipe import Recipe
from lingo_dm.store.token_ids import PAIR, Segment, pack, packed_lengths
from lingo_dm.vocab import Frame, Framing

# On NFS a machine may write back a whole page, so no two workers write in one. No system has larger pages.
_PAGE = 1 << 16

Edge = tuple[Path, int, bytes]  # what a worker leaves for the caller to write, and where


@dataclass(frozen=True)
class _Share:
    """The rows of one shard that go into one set."""

    stem: Path
    encoded: ShardIds
    rows: np.ndarray
    first_row: int
    frames: Sequence[Frame]
    framing: Framing
    max_length: int | None  # None where nothing is cut

    def count(self, vocab_sizes: Sequence[int]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For each side, how often it has each token, and each length."""
        sides, chosen = self.encoded.read(), self.rows[self.encoded.rows]
        lengths = packed_lengths(sides, self.frames, self.framing, self.max_length, chosen)
        tokens = [count_tokens(side, chosen, size) for side, size in zip(sides, vocab_sizes, strict=True)]
        return tokens, list(map(np.bincount, lengths))

    def write(self, id_type: str, first_id: int, first_pair: int) -> list[Edge]:
        sides, chosen = self.encoded.read(), self.rows[self.encoded.rows]
        ids, pairs = pack(sides, self.frames, self.framing, id_type, self.max_length, chosen)
        pairs = pairs.copy()
        pairs["start"] += first_id
        pairs["row"] = self.first_row + np.flatnonzero(self.rows)
        return [
            *_write_whole_pages(self.stem.with_suffix(".ids"), first_id * ids.itemsize, ids),
            *_write_whole_pages(self.stem.with_suffix(".pairs"), first_pair * PAIR.itemsize, pairs),
        ]


def write_sets(
    scan: Scan, ledger: Ledger, encoded: Encoded, recipe: Recipe, folder: Path, executor: Executor
) -> tuple[list[StoredSet], Usage]:
    """Train, then each set of val and of test: those that were supplied, or else what is held out."""
    sets, shares, origins = list[StoredSet](), list[_Share](), []
    for split, name, parts in _sets(scan.parts):
        segments = [
            Segment(int(np.count_nonzero(ledger.rows(split, part.span))), part.group, *part.direction[:2])
            for part in parts
        ]
        sets.append(StoredSet(split, name, f"{split}-{len(sets)}", segments))
        for part in parts:
            frames = recipe.framing.frames(encoded.vocabs, part.direction)
            for _, span, scanned in scan.shards([part]):
                if (rows := ledger.rows(split, span)).any():
                    is_cut = part.role == "train" and encoded.widths[span][rows].max() > recipe.max_length
                    how = frames, recipe.framing, recipe.max_length if is_cut else None
                    shares.append(
                        _Share(folder / sets[-1].stem, encoded.shards[span.start], rows, span.start, *how)
                    )
                    words = (
                        [scanned[f"{side}_words"].sum(where=rows) for side in SIDES]
                        if recipe.pretrained
                        else None
                    )
                    origins.append((split, part.direction, words))

    usage, id_type, sizes = Usage(encoded.vocabs), encoded.vocabs.id_type, list(map(len, encoded.vocabs))
    ids, pairs, calls = Counter[Path](), Counter[Path](), []
    counted = run_all(executor, "Counting tokens", _Share.count, ((share, sizes) for share in shares))
    for (tokens, lengths), share, origin in zip(counted, shares, origins, strict=True):
        usage.add(*origin, tokens, lengths)
        calls.append((share, id_type, ids[share.stem], pairs[share.stem]))
        ids[share.stem] += sum(int(own @ np.arange(len(own))) for own in lengths)
        pairs[share.stem] += int(lengths[0].sum())

    for stem in (folder / one.stem for one in sets):
        for suffix, size in (
            (".ids", ids[stem] * np.dtype(id_type).itemsize),
            (".pairs", pairs[stem] * PAIR.itemsize),
        ):
            with open(stem.with_suffix(suffix), "wb") as file:
                file.truncate(size)
    for edges in run_all(executor, "Writing", _Share.write, calls):
        for edge in edges:
            _write_at(*edge)
    return sets, usage


def _sets(parts: Sequence[Part]) -> Iterator[tuple[str, str, list[Part]]]:
    for split in SPLITS:
        own = [part for part in parts if part.role == split] or [one for one in parts if one.role == "train"]
        for name in dict.fromkeys(part.set_name for part in own):
            yield split, name, [part for part in own if part.set_name == name]


def _write_whole_pages(path: Path, offset: int, array: np.ndarray) -> list[Edge]:
    """A task that is run again writes the same bytes."""
    data, start = array.view(np.uint8).data, -offset % _PAGE
    stop = start + max(0, len(data) - start) // _PAGE * _PAGE
    _write_at(path, offset + start, data[start:stop])  # at once: the loader is faster on such a file
    return [(path, offset, bytes(data[:start])), (path, offset + stop, bytes(data[stop:]))]


def _write_at(path: Path, offset: int, data: bytes | memoryview) -> None:
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)
