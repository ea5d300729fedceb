"""`Corpus(where=...)`: row filters in pyarrow's convention.

A list of (column, operator, value) must all hold. Of a list of such lists, one must.
"""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.errors import LingoError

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
    is_several = isinstance(value, list | tuple | set | frozenset | range)
    if (
        not isinstance(column, str)
        or sign not in (_MEMBERSHIPS if is_several else _COMPARISONS)
        or value is None
    ):
        raise TypeError
    return column, sign, tuple(sorted(value, key=repr)) if is_several else value


def columns_in(where: Where) -> list[str]:
    return [column for conditions in where for column, _, _ in conditions]


def excluded_by(where: Where, columns: pa.Table, file: str) -> np.ndarray:
    met = (reduce(operator.and_, (_holds(columns, *one, file) for one in conditions)) for conditions in where)
    return ~reduce(operator.or_, met)


def _holds(columns: pa.Table, name: str, sign: str, value: Any, file: str) -> np.ndarray:
    """A missing value meets no comparison, as in pyarrow and SQL."""
    column, values = columns[name], value if sign in _MEMBERSHIPS else [value]
    try:
        column = _like(column, values)
        if sign in _MEMBERSHIPS:
            met = pc.is_in(column, pa.array(values, None if values else column.type))
            return met.to_numpy() == (sign == "in")
        return pc.call_function(_COMPARISONS[sign], [column, pa.scalar(value)]).fill_null(False).to_numpy()
    except pa.ArrowException as error:
        raise LingoError(
            f"{file}: where cannot compare the column {name!r}, which holds {columns[name].type}, with "
            f"{value!r} ({error}). Mend the column, or the value."
        ) from error


def _like(column: pa.ChunkedArray, values: Sequence[Any]) -> pa.ChunkedArray:
    """A text file does not say whether 2019 is a number, so the value decides."""
    kind = pa.array(values).type
    if pa.types.is_string(kind):
        return column.cast(pa.large_string())
    if column.type in (pa.string(), pa.large_string(), pa.null()) and len(values):
        return column.cast(pa.float64() if pa.types.is_integer(kind) else kind)
    return column
