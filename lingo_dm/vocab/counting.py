"""Word and character counts, from which every kind of vocabulary is made."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.units import split_units

_MERGE_AT = 4_000_000  # entries waiting; bounds the memory of adding up many chunks


@dataclass(frozen=True)
class Counts:
    units: pa.Array
    counts: np.ndarray
    sentences: int
    longest: int

    def times(self, factor: int) -> Counts:
        return Counts(self.units, self.counts * factor, self.sentences, self.longest)


def count_units(texts: pa.Array | pa.ChunkedArray, by_character: bool, lowercase: bool) -> Counts:
    distinct, indices, offsets = split_units(texts, by_character)
    counts = np.bincount(indices, minlength=len(distinct))
    return Counts(
        lowered(distinct) if lowercase else distinct, counts, len(texts), np.diff(offsets).max(initial=0)
    )


def lowered(units: pa.Array) -> pa.Array:
    # Arrow's utf8_lower differs from str.lower, which `encode` uses, on final sigma and dotted I.
    return pa.array(list(map(str.lower, units.to_pylist())), pa.large_string())


def add_up(parts: Iterable[Counts]) -> Counts:
    """One entry a unit, the commonest first; ties go by spelling, so the order of rows has no say."""
    waiting = [Counts(pa.array([], pa.large_string()), np.zeros(0, np.int64), 0, 0)]
    for part in parts:
        waiting.append(part)
        if sum(len(one.units) for one in waiting[1:]) > max(_MERGE_AT, len(waiting[0].units)):
            waiting = [merged(waiting)]
    total = merged(waiting)
    table = pa.table({"unit": total.units, "count": total.counts})
    order = pc.sort_indices(table, [("count", "descending"), ("unit", "ascending")])
    return Counts(total.units.take(order), total.counts[order.to_numpy()], total.sentences, total.longest)


def merged(parts: list[Counts]) -> Counts:
    """One entry a unit, in the order in which they first come."""
    coded = pa.concat_arrays([part.units for part in parts]).dictionary_encode()
    weights = np.concatenate([part.counts for part in parts])
    counts = np.bincount(coded.indices.to_numpy(), weights, len(coded.dictionary)).astype(np.int64)
    sentences, longest = sum(part.sentences for part in parts), max(part.longest for part in parts)
    return Counts(coded.dictionary, counts, sentences, int(longest))
