"""Arrow columns as NumPy arrays and back, mostly without a copy, and the decorator for compiled loops.

`pa.array` imports pandas and `kernel` imports numba, which take a second together. The helpers here
avoid both, so that a command on a small file starts quickly.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any, cast

import numpy as np
import pyarrow as pa

GOLDEN_RATIO = 0x9E3779B97F4A7C15  # 2**64 / phi, the usual multiplier for hashing


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop. Threads supply the parallelism: numba's own kills forked workers."""
    import numba

    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
        compiled.enable_caching()
        with suppress(AttributeError):  # numba has no public way to say what else the code depends on
            index = compiled._cache._cache_file
            index._source_stamp = index._source_stamp, _imported_stamps(function)
            index._load_index = partial(_unless_outdated, index._load_index)
    return cast(Function, compiled)


def _unless_outdated(load_index: Callable[[], dict[Any, Any]]) -> dict[Any, Any]:
    """Numba reads its index before it checks the stamp, and an old one may name a class that has gone."""
    try:
        return load_index()
    except AttributeError, ImportError:
        return {}


def _imported_stamps(function: Callable[..., Any]) -> list[object]:
    """Numba compiles imported loops and numbers in, but watches only the function's own file for changes."""
    return [
        value._cache._cache_file._source_stamp if hasattr(type(value), "enable_caching") else value
        for value in function.__globals__.values()
        if isinstance(value, int | float)
        or (hasattr(type(value), "enable_caching") and value.__module__ != function.__module__)
    ]


def text_buffers(texts: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """UTF-8 bytes and n + 1 offsets into them: read-only, so each kernel compiles once."""
    texts = whole(texts)
    if texts.type != pa.large_string():
        texts = texts.cast(pa.large_string())
    _, offset_buffer, data_buffer = texts.buffers()
    data = np.frombuffer(data_buffer or b"", np.uint8)
    offsets = np.frombuffer(offset_buffer or bytes(8), np.int64)
    offsets = offsets[texts.offset : texts.offset + len(texts) + 1] if len(texts) else np.zeros(1, np.int64)
    data.flags.writeable = offsets.flags.writeable = False
    return data, offsets


def text_array(data: np.ndarray | bytes | memoryview, offsets: np.ndarray) -> pa.Array:
    """The inverse of `text_buffers`."""
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column in one piece. `combine_chunks` would copy one that already is."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def number_array(values: np.ndarray) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def strings(texts: Sequence[str]) -> pa.Array:
    return encoded_strings([text.encode() for text in texts])


def encoded_strings(encoded: Sequence[bytes]) -> pa.Array:
    offsets = np.fromiter(accumulate(map(len, encoded), initial=0), np.int64, len(encoded) + 1)
    return text_array(b"".join(encoded), offsets)


def one_text(data: bytes | memoryview) -> pa.Array:
    """An array of one text, to run Arrow's string functions on a whole block."""
    return text_array(data, np.array([0, len(data)], np.int64))


def byte_lengths(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.diff(text_buffers(texts)[1])


def text_bytes(texts: pa.Array | pa.ChunkedArray) -> memoryview:
    """All the texts, end to end."""
    data, offsets = text_buffers(texts)
    return data[offsets[0] : offsets[-1]].data


def scramble(values: np.ndarray, salt: int = 0) -> np.ndarray:
    """SplitMix64's finalizer: a seeded, evenly spread, one-to-one map of 64-bit values."""
    mixed = values + np.uint64((salt + 1) * GOLDEN_RATIO % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def hash_finder(*hashes: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A test for being among these. A table of their leading bits rules most others out at a glance."""
    wanted = np.sort(np.concatenate(hashes))
    bits = min(len(wanted).bit_length() + 6, 24)
    may_be = np.zeros(1 << bits, np.bool_)

    def slots(keys: np.ndarray) -> np.ndarray:
        return (keys * np.uint64(GOLDEN_RATIO) >> np.uint64(64 - bits)).view(np.int64)

    def find(keys: np.ndarray) -> np.ndarray:
        found = may_be[slots(keys)]
        near = keys[found]
        found[found] = wanted.take(np.searchsorted(wanted, near), mode="clip") == near
        return found

    may_be[slots(wanted)] = True
    return find
