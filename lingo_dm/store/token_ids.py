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
from lingo_dm.core.rows import SIDES, carried_columns
from lingo_dm.core.units import copy_runs
from lingo_dm.vocab import Frame, Framing
from lingo_dm.vocab.framing import SideIds

# A pair's source ids begin at `start`, and its target ids follow them, so one cache miss fetches both.
# `src` and `tgt` are their lengths, frames included; `row` is where its text is.
PAIR = np.dtype([("start", "<i8"), ("src", "<i4"), ("tgt", "<i4"), ("row", "<i8")])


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

    def labelled(self) -> pa.Table:
        """Each pair's text, origin and carried columns. In memory, that is what `text` holds."""
        return self.text

    def carried(self) -> dict[str, pa.ChunkedArray]:
        return carried_columns(self.text)

    def sizes_by_source(self) -> list[int]:
        """A source's two directions lie side by side, and count as one."""
        return [sum(one.size for one in own) for _, own in groupby(self.segments, lambda one: one.group)]


def pack(
    sides: Sequence[SideIds],
    frames: Sequence[Frame],
    framing: Framing,
    id_type: str,
    max_length: int | None = None,
    rows: np.ndarray | slice = slice(None),
) -> tuple[np.ndarray, np.ndarray]:
    """Frame each side of these rows, cut it to `max_length`, and interleave them. Returns ids and PAIRs."""
    lengths = packed_lengths(sides, frames, framing, max_length, rows)
    pairs = np.zeros(len(lengths[0]), PAIR)
    pairs["src"], pairs["tgt"] = lengths
    sizes = pairs["src"].astype(np.int64) + pairs["tgt"]
    pairs["start"], pairs["row"] = sizes.cumsum() - sizes, np.arange(len(pairs))
    ids = np.empty(sizes.sum(), id_type)
    start = pairs["start"].copy()
    for name, side, (before, after) in zip(SIDES, sides, frames, strict=True):
        stop = start + pairs[name]
        text_start, text_stop = start + len(before), stop - len(after)
        values, offsets = side.ids.values.to_numpy(), side.ids.offsets.to_numpy()
        copy_runs(values, offsets[:-1][rows], ids, text_start, text_stop)
        if max_length and side.tail is not None:
            copy_runs(values, (offsets[1:] - side.tail)[rows], ids, text_stop - side.tail[rows], text_stop)
        for first, tokens in ((start, before), (text_stop, after)):
            for position, token in enumerate(tokens):
                ids[first + position] = token
        start = stop
    ids.flags.writeable = pairs.flags.writeable = False
    return ids, pairs


def packed_lengths(
    sides: Sequence[SideIds],
    frames: Sequence[Frame],
    framing: Framing,
    max_length: int | None,
    rows: np.ndarray | slice,
) -> list[np.ndarray]:
    lengths = [side.lengths[rows] + frame.size for side, frame in zip(sides, frames, strict=True)]
    if not max_length:
        return lengths
    fixed = [side.prompt_lengths[rows] + frame.size for side, frame in zip(sides, frames, strict=True)]
    return _cut(lengths, fixed, framing, max_length)


def _cut(lengths: list[np.ndarray], fixed: list[np.ndarray], framing: Framing, most: int) -> list[np.ndarray]:
    """Both texts are cut to the highest common limit at which the pair fits; then each takes what is left.

    The `fixed` tokens, those of the frame and the prompt, are never cut.
    """
    kept = fixed
    for growing in ((1, 1), (1, 0), (0, 1)):
        for bit in reversed(range(most.bit_length())):
            longer = [
                np.minimum(now + (grows << bit), own)
                for now, own, grows in zip(kept, lengths, growing, strict=True)
            ]
            fits = np.maximum(*framing.lengths(*longer)) <= most
            kept = [np.where(fits, new, now) for new, now in zip(longer, kept, strict=True)]
    return kept


@kernel
def pad(
    ids: np.ndarray, pairs: np.ndarray, rows: np.ndarray, src_pad: int, tgt_pad: int, multiple: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The source and target matrices of these rows, and each row's two lengths."""
    src_width = tgt_width = 1 if len(rows) else 2  # a model may shift even an empty batch by one
    for row in rows:
        if not -len(pairs) <= row < len(pairs):
            raise IndexError("row out of range")
        src_width, tgt_width = max(src_width, pairs[row]["src"]), max(tgt_width, pairs[row]["tgt"])
    src_width, tgt_width = -(-src_width // multiple) * multiple, -(-tgt_width // multiple) * multiple
    lengths = np.empty((len(rows), 2), np.int64)
    src, tgt = np.empty((len(rows), src_width), np.int64), np.empty((len(rows), tgt_width), np.int64)
    # Touching all rows in one short loop lets their cache misses overlap.
    for position in range(len(rows)):
        pair = pairs[rows[position]]
        first, last = pair["start"], pair["start"] + pair["src"] + pair["tgt"] - 1
        if first <= last:
            src[position, 0], tgt[position, 0] = ids[first], ids[(first + last) // 2] + ids[last]
    for position in range(len(rows)):
        pair = pairs[rows[position]]
        _fill(src[position], ids[pair["start"] :], pair["src"], src_pad)
        _fill(tgt[position], ids[pair["start"] + pair["src"] :], pair["tgt"], tgt_pad)
        lengths[position, 0], lengths[position, 1] = pair["src"], pair["tgt"]
    return src, tgt, lengths


@kernel
def _fill(out: np.ndarray, ids: np.ndarray, length: int, pad_id: int) -> None:
    for position in range(np.uint64(length)):
        out[position] = ids[position]
    for position in range(np.uint64(length), np.uint64(len(out))):
        out[position] = pad_id
