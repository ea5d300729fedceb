"""Turning shards into ids, and laying each split's ids out flat."""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import pyarrow as pa

from lingo_dm.core.rows import SIDES
from lingo_dm.core.workers import run_all
from lingo_dm.report.usage import Usage
from lingo_dm.store.folder import StoredSet
from lingo_dm.store.ledger import Ledger
from lingo_dm.store.shards import Part, Shard, each_shard, read_table, write_table
from lingo_dm.store.token_ids import Segment, Vocabs, pack
from lingo_dm.vocab import Vocab


class Encoded:
    """The ids of the masked rows, in scratch files."""

    def __init__(
        self, parts: Sequence[Part], rows: np.ndarray, vocabs: Vocabs, scratch: Path, executor: Executor
    ) -> None:
        self._rows, self._vocabs, self._scratch = rows, vocabs, scratch
        self.widths = np.zeros(len(rows), np.int32)  # the longer side's tokens, with BOS, tags and EOS
        calls, places = [], []
        for part, shard, span in each_shard(parts):
            frames = len(vocabs.src.prefix(part.tgt_lang, part.tag)) + 1, 2
            for side, vocab, frame in zip(SIDES, vocabs, frames, strict=True):
                calls.append((shard, side, rows[span], vocab, self._path(span, side)))
                places.append((span, frame))
        for lengths, (span, frame) in zip(run_all(executor, "Encoding", _encode, calls), places, strict=True):
            widths = self.widths[span]
            widths[rows[span]] = np.maximum(widths[rows[span]], lengths + frame)

    def _path(self, span: slice, side: str) -> str:
        return str(self._scratch / f"{span.start}.{side}")

    def write_set(
        self,
        stored: StoredSet,
        parts: Sequence[Part],
        ledger: Ledger,
        folder: Path,
        max_length: int,
        usage: Usage,
    ) -> None:
        """Write the rows of these parts whose fate is the set's split, and list them in `stored`."""
        written = 0
        with (
            open(folder / f"{stored.stem}.ids", "wb") as ids_file,
            open(folder / f"{stored.stem}.pairs", "wb") as pairs_file,
        ):
            for part in parts:
                prefix = self._vocabs.src.prefix(part.tgt_lang, part.tag)
                limit = max_length if part.role == "train" else 2**31 - 1
                for _, _, span in each_shard([part]):
                    chosen = ledger.rows(stored.split, span)
                    if not chosen.any():
                        continue
                    wanted = chosen[self._rows[span]]
                    sides = [read_table(self._path(span, side))[0].chunk(0).filter(wanted) for side in SIDES]
                    ids, pairs = pack(sides, self._vocabs, prefix, limit)
                    usage.add(stored.split, sides, pairs)
                    pairs = pairs.copy()
                    pairs["start"] += written
                    pairs["row"] = span.start + np.flatnonzero(chosen)
                    ids_file.write(ids.data)
                    pairs_file.write(pairs.data)
                    written += len(ids)
                size = int(np.count_nonzero(ledger.rows(stored.split, part.span)))
                stored.segments.append(Segment(size, part.group, part.src_lang, part.tgt_lang))


def _encode(shard: Shard, side: str, rows: np.ndarray, vocab: Vocab, path: str) -> np.ndarray:
    ids = vocab.encode_column(shard.side(side, rows))
    write_table(pa.table({"ids": ids}), path)
    return np.diff(ids.offsets.to_numpy()).astype(np.int32)
