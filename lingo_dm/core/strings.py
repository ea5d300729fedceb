"""Arrow arrays of text, made and inspected without waiting for pandas or numba to load."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa


def strings(texts: Sequence[str]) -> pa.Array:
    """`pa.array` for text, without the import of pandas that it sets off."""
    return encoded_strings([text.encode() for text in texts])


def encoded_strings(encoded: Sequence[bytes]) -> pa.Array:
    offsets = np.fromiter(accumulate(map(len, encoded), initial=0), np.int64, len(encoded) + 1)
    return pa.LargeStringArray.from_buffers(
        len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    )


def one_text(data: bytes | memoryview) -> pa.Array:
    """An array of one text, without a copy, to run Arrow's string functions on a whole block."""
    offsets = np.array([0, len(data)], np.int64)
    return pa.LargeStringArray.from_buffers(1, pa.py_buffer(offsets), pa.py_buffer(data))


def _offsets(texts: pa.Array) -> np.ndarray:
    """Of a large_string array."""
    if not len(texts):
        return np.zeros(1, np.int64)
    return np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, 8 * texts.offset)


def byte_lengths(texts: pa.Array) -> np.ndarray:
    return np.diff(_offsets(texts))


def text_bytes(texts: pa.Array) -> memoryview:
    """All the texts, end to end."""
    offsets = _offsets(texts)
    return memoryview(texts.buffers()[2] or b"")[offsets[0] : offsets[-1]]
