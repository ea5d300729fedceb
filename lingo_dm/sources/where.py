"""`Corpus(where=...)`: row filters in pyarrow's convention.

A list of (column, operator, value) must all hold. Of a list of such lists, one must.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.formats.carried import from_texts
from lingo_dm.formats.options import ReadOptions

Where = tuple[tuple[tuple[str, str, Any], ...], ...]

_COMPARISONS = {
    "==": "equal",
    "=": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}
_MEMBERSHIPS = ("in", "not in")


def parse_where(where: Any) -> Where:
    try:
        alternatives = [] if not where else [where] if isinstance(where[0][0], str) else where
        return tuple(tuple(_condition(*one) for one in conditions) for conditions in alternatives)
    except (TypeError, IndexError, KeyError) as error:
        raise LingoError(
            f'where is {where!r}. Give a list such as [("score", ">", 0.7)], with the operators '
            f"{', '.join([*_COMPARISONS, *_MEMBERSHIPS])}; the last two take a list."
        ) from error


def _condition(column: str, sign: str, value: Any) -> tuple[str, str, Any]:
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's and pandas'
    is_several = isinstance(value, list | tuple | set | frozenset | range)
    if (
        not isinstance(column, str)
        or sign not in (_MEMBERSHIPS if is_several else _COMPARISONS)
        or value is None
    ):
        raise TypeError
    return column, sign, tuple(sorted(value, key=repr)) if is_several else value


def read_where(
    read: Callable[[ReadOptions], Iterator[Chunk]], options: ReadOptions, where: Where
) -> Iterator[Chunk]:
    """What `read` gives, with the rows that fail `where` marked as excluded."""
    needed = tuple(dict.fromkeys([*options.columns, *_columns_in(where)]))
    for chunk in read(replace(options, columns=needed) if where else options):
        if where and chunk.columns is not None:
            excluded = _excluded_by(where, chunk.columns, chunk.src_file)
            carried = chunk.columns.select(options.columns) if options.columns else None
            chunk = replace(chunk, columns=carried, excluded=excluded)
        yield chunk


def _columns_in(where: Where) -> list[str]:
    return [column for conditions in where for column, _, _ in conditions]


def _excluded_by(where: Where, columns: pa.Table, file: str) -> np.ndarray:
    met = (reduce(operator.and_, (_holds(columns, *one, file) for one in conditions)) for conditions in where)
    return ~reduce(operator.or_, met)


def _holds(columns: pa.Table, name: str, sign: str, value: Any, file: str) -> np.ndarray:
    """A missing value meets no comparison, as in pyarrow and SQL."""
    column, values = columns[name], value if sign in _MEMBERSHIPS else [value]
    try:
        column, values = _alike(column, values)
        if sign in _MEMBERSHIPS:
            met = pc.is_in(column, values if len(values) else values.cast(column.type))
            return met.to_numpy() == (sign == "in")
        return pc.call_function(_COMPARISONS[sign], [column, values[0]]).fill_null(False).to_numpy()
    except pa.ArrowException as error:
        raise LingoError(
            f"{file}: where cannot compare the column {name!r}, which holds {columns[name].type}, with "
            f"{value!r} ({error}). Mend the column, or the value."
        ) from error


def _alike(column: pa.ChunkedArray, given: Sequence[Any]) -> tuple[pa.ChunkedArray, pa.Array]:
    """Neither a text file nor YAML says whether 2019 is a number. It is one if either side has it so."""
    values = pa.array(given)
    if pa.types.is_string(values.type):
        values = from_texts(given)
        if values.null_count or not (pa.types.is_primitive(values.type) and _is_number(column.type)):
            return column.cast(pa.large_string()), pa.array(given, pa.large_string())
    kind = values.type
    if column.type == pa.float16() or (column.type == pa.uint64() and pa.types.is_floating(kind)):
        return column.cast(pa.float64(), safe=False), values  # Arrow cannot compare these as they are
    if column.type == pa.uint64() and pa.types.is_integer(kind):
        return column, values.cast(column.type)
    if column.type in (pa.string(), pa.large_string(), pa.null()) and len(values):
        return column.cast(pa.float64() if pa.types.is_integer(kind) else kind), values
    return column, values


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
