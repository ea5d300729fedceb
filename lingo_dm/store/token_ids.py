"""The flat layout of encoded pairs, and the loops into it and out of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from lingo_dm.core.arrays import kernel
from lingo_dm.vocab import Vocab

# A pair's source ids begin at `start`, and its target ids follow them, so one cache miss fetches both.
# `src` and `tgt` are their lengths, BOS and EOS included; `row` is where its text is.
PAIR = np.dtype([("start", "<i8"), ("src", "<i4"), ("tgt", "<i4"), ("row", "<i8")])


class Vocabs(NamedTuple):
    src: Vocab
    tgt: Vocab

    @property
    def id_type(self) -> str:
        return "<u2" if max(len(self.src), len(self.tgt)) <= 1 << 16 else "<i4"


class Segment(NamedTuple):
    """Consecutive pairs from one source in one direction."""

    size: int
    group: int | str
    src_lang: str
    tgt_lang: str


@dataclass
class PackedPairs:
    ids: np.ndarray
    pairs: np.ndarray  # PAIR
    text: pa.Table
    segments: Sequence[Segment]

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.ids.data)

    def sizes_by_source(self) -> list[int]:
        """A source's two directions lie side by side, and count as one."""
        return [sum(one.size for one in own) for _, own in groupby(self.segments, lambda one: one.group)]


def pack(
    sides: Sequence[pa.LargeListArray], vocabs: Vocabs, src_prefix: list[int], max_length: int = 2**31 - 1
) -> tuple[np.ndarray, np.ndarray]:
    """Frame each side with BOS and EOS, cut to `max_length`, and interleave them. Returns ids and PAIRs."""
    prefixes = src_prefix, [vocabs.tgt.bos_id]
    pairs = np.zeros(len(sides[0]), PAIR)
    for name, lists, prefix in zip(("src", "tgt"), sides, prefixes, strict=True):
        pairs[name] = np.minimum(np.diff(lists.offsets.to_numpy()) + len(prefix) + 1, max_length)
    sizes = pairs["src"].astype(np.int64) + pairs["tgt"]
    pairs["start"], pairs["row"] = sizes.cumsum() - sizes, np.arange(len(pairs))
    ids = np.empty(sizes.sum(), vocabs.id_type)
    start = pairs["start"].copy()
    for name, lists, prefix, vocab in zip(("src", "tgt"), sides, prefixes, vocabs, strict=True):
        stop = start + pairs[name]
        for place, token in enumerate(prefix):
            ids[start + place] = token
        _copy_runs(lists.values.to_numpy(), lists.offsets.to_numpy(), ids, start + len(prefix), stop - 1)
        ids[stop - 1], start = vocab.eos_id, stop
    ids.flags.writeable = pairs.flags.writeable = False
    return ids, pairs


@kernel
def _copy_runs(
    values: np.ndarray, offsets: np.ndarray, out: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> None:
    for row in range(len(starts)):
        for place in range(stops[row] - starts[row]):
            out[starts[row] + place] = values[offsets[row] + place]


@kernel
def pad(
    ids: np.ndarray, pairs: np.ndarray, rows: np.ndarray, src_pad: int, tgt_pad: int
) -> tuple[np.ndarray, np.ndarray]:
    """The source and target matrices of these rows."""
    src_width = tgt_width = 2
    for row in rows:
        if not -len(pairs) <= row < len(pairs):
            raise IndexError("row out of range")
        src_width, tgt_width = max(src_width, pairs[row]["src"]), max(tgt_width, pairs[row]["tgt"])
    src, tgt = np.empty((len(rows), src_width), np.int64), np.empty((len(rows), tgt_width), np.int64)
    # Touching all rows in one short loop lets their cache misses overlap.
    for place in range(len(rows)):
        pair = pairs[rows[place]]
        src[place, 0] = ids[pair["start"]]
        tgt[place, 0] = ids[pair["start"] + pair["src"]]
        tgt[place, 1] = ids[pair["start"] + pair["src"] + pair["tgt"] - 1]
    for place in range(len(rows)):
        pair = pairs[rows[place]]
        _fill(src[place], ids[pair["start"] :], pair["src"], src_pad)
        _fill(tgt[place], ids[pair["start"] + pair["src"] :], pair["tgt"], tgt_pad)
    return src, tgt


@kernel
def _fill(out: np.ndarray, ids: np.ndarray, length: int, pad_id: int) -> None:
    for place in range(np.uint64(length)):
        out[place] = ids[place]
    for place in range(np.uint64(length), np.uint64(len(out))):
        out[place] = pad_id
