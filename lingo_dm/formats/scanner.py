"""The compiled loop that splits delimited text.

Arrow's CSV reader gives no line numbers, and passes over a misplaced quote in silence.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from lingo_dm.core.arrays import kernel
from lingo_dm.formats.options import MAX_ROW_BYTES

LITERAL = 0  # a quote is text
STRICT = 1  # a field that holds a quote is itself quoted
LENIENT = 2  # also a quote within a bare field, and spaces around a quoted one

BLANK, FILLED, BROKEN = range(3)  # kinds of row
OUT_OF_ROOM = -1
STRIDE = 32
_LF, _CR, _SPACE, _QUOTE = b'\n\r "'


def _copy_stride_typed(_: Any, source: Any, target: Any, delimiter: Any) -> Any:
    """Copy STRIDE bytes between two addresses, and count those before the first delimiter, quote or LF.

    LLVM does not vectorize a loop that ends at a byte's value, so this spells out the vector instructions.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte, mask = ir.IntType(8), ir.IntType(STRIDE)
        vector = ir.VectorType(byte, STRIDE)
        source, target = (builder.inttoptr(address, vector.as_pointer()) for address in arguments[:2])
        loaded = builder.load(source, align=1)
        builder.store(loaded, target, align=1)
        first_lane = builder.insert_element(vector(None), builder.trunc(arguments[2], byte), mask(0))
        delimiters = builder.shuffle_vector(
            first_lane, first_lane, ir.VectorType(ir.IntType(32), STRIDE)(None)
        )
        found = builder.icmp_unsigned("==", loaded, delimiters)
        for stop in (_LF, _QUOTE):
            found = builder.or_(found, builder.icmp_unsigned("==", loaded, vector([stop] * STRIDE)))
        return builder.zext(builder.cttz(builder.bitcast(found, mask), ir.IntType(1)(0)), ir.IntType(64))

    return types.int64(types.int64, types.int64, types.int64), generate


_copy_stride: Any = intrinsic(_copy_stride_typed)


@kernel
def scan(
    data: np.ndarray,
    delimiter: int,
    quoting: int,
    is_last: bool,
    text: np.ndarray,
    offsets: np.ndarray,
    quoted: np.ndarray,
    marks: np.ndarray,
) -> int:
    """Fill the last four arrays and count the rows, or return OUT_OF_ROOM if `quoted` is too short.

    `data` ends in LF, which bounds the inner loops, and `text` is at least STRIDE bytes longer.
    `marks` gets each row's start, first field, line and kind, and then where the scan stopped.
    """
    at = out = field = line = row = offsets[0] = 0
    size, source, target = len(data), np.int64(data.ctypes.data), np.int64(text.ctypes.data)
    pad = _SPACE if quoting == LENIENT and delimiter != _SPACE else _CR
    while True:
        start, first_field, first_line, kind = at, field, line, BLANK
        marks[0, row], marks[1, row], marks[2, row] = start, first_field, first_line
        if at == size:
            return row
        while kind != BROKEN:
            if max(field, row + 1) >= len(quoted):
                return OUT_OF_ROOM
            opening = at
            while data[opening] == pad:
                opening += 1
            in_quotes = quoted[field] = quoting != LITERAL and data[opening] == _QUOTE
            if in_quotes:
                kind, at = FILLED, opening + 1
            while at < size:
                while at + STRIDE < size:
                    count = _copy_stride(source + at, target + out, _QUOTE if in_quotes else delimiter)
                    if count < STRIDE:
                        at, out = at + count, out + count
                        break
                    at, out = at + STRIDE, out + STRIDE  # a constant, so the next load need not wait
                byte = data[at]
                if not in_quotes:
                    if byte == delimiter or byte == _LF:  # noqa: SIM109 (a tuple compiles slowly)
                        break
                    if byte == _QUOTE and quoting == STRICT:
                        kind = BROKEN
                elif byte == _QUOTE:
                    at += 1
                    if data[at] != _QUOTE:
                        break
                elif byte == _LF:
                    line += 1
                    if at - start > MAX_ROW_BYTES:
                        kind = BROKEN
                        break
                text[out] = byte
                at, out = at + 1, out + 1
            if at == size:  # within quotes
                if not is_last:
                    return row
                kind = BROKEN
                break
            if in_quotes:
                while data[at] == _CR or data[at] == pad:
                    at += 1
                if data[at] != delimiter and data[at] != _LF:
                    kind = BROKEN
            else:
                visible = offsets[field]
                while out > visible and text[out - 1] == _CR:
                    out -= 1
                while field == first_field and data[at] == _LF and visible < out and text[visible] == _SPACE:
                    visible += 1
                if visible < out and kind == BLANK:
                    kind = FILLED
            field += 1
            offsets[field] = out
            if data[at] == _LF:
                break
            at += 1
        if kind == BROKEN:  # give up one line only: the quote may have swallowed sound rows
            at, field, line, out = start, first_field, first_line, offsets[first_field]
            while data[at] != _LF:
                at += 1
        marks[3, row] = kind
        at, line, row = at + 1, line + 1, row + 1
