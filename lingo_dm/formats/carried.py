"""The types of the columns that are carried beside the two sides.

Each chunk's columns are typed by themselves, as it is read. `settle_types` then gives the chunks of a
corpus, or the tables of several, one type for each column.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import whole
from lingo_dm.formats.values import Number, is_missing

# No leading zero, which marks an id, and no more digits than 64 bits hold.
_INTEGER = r"-?(0|[1-9]\d{0,17})"
_DECIMAL = r"[-+]?((0|[1-9]\d{0,14})(\.\d+)?|\.\d+)([eE][-+]?\d{1,3})?|(?i:-?inf)"
_MISSING = r"(?i:|na|n/a|#n/a|nan|null|none)"  # in a column of numbers


def from_text(texts: pa.Array, has_decimal_comma: bool = False) -> pa.Array:
    """Numbers if all the texts are, or booleans; else text. An empty text is null."""
    trimmed = pc.ascii_trim_whitespace(texts)
    if has_decimal_comma and _match(trimmed, r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))").true_count:  # not only 1,234
        trimmed = (
            trimmed if _match(trimmed, r".*\..*").true_count else pc.replace_substring(trimmed, ",", ".")
        )
    values = pc.if_else(_match(trimmed, _MISSING), None, trimmed)
    if values.null_count < len(values):
        for pattern, kind in (
            (_INTEGER, pa.int64()),
            (_DECIMAL, pa.float64()),
            ("(?i:true|false)", pa.bool_()),
        ):
            if not _match(values[:64], pattern).false_count and not _match(values, pattern).false_count:
                return values.cast(kind)
    return _null_if_empty(pc.if_else(pc.equal(texts, ""), None, texts))


def from_texts(texts: Sequence[str | None]) -> pa.Array:
    return from_text(pa.array(texts, pa.large_string()))


def from_values(values: Sequence[Any]) -> pa.Array:
    """Python's objects keep their type if they share one, and else become text."""
    values = list(map(_plain, values))
    # Arrow would take True for 1.0 among numbers, and text for bytes.
    is_mixed = len({(isinstance(v, bool), isinstance(v, bytes)) for v in values if v is not None}) > 1
    with suppress(pa.ArrowException, OverflowError, UnicodeError, TypeError):
        if not is_mixed:
            return from_column(pa.array(values))
    texts = [None if value is None else str(value).encode(errors="backslashreplace") for value in values]
    return pa.array(texts, pa.large_string())


def _plain(value: Any) -> Any:
    if type(value) is Number:
        return int(value) if len(value) < 1000 and value.lstrip("-").isdigit() else float(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's
        return _plain(value.tolist())
    return None if is_missing(value) else value


def from_column(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A typed column in one piece, with categories as their values and one type of string."""
    if pa.types.is_dictionary(column.type):
        pieces = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        column = pa.chunked_array([from_column(piece.dictionary).take(piece.indices) for piece in pieces])
    is_text = pa.types.is_string(column.type) or pa.types.is_string_view(column.type)
    return whole(column.cast(pa.large_string()) if is_text else column)


def to_texts(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Nulls stay null."""
    try:
        return from_column(column).cast(pa.large_string())
    except pa.ArrowException:  # lists and records
        return pa.array([None if v is None else str(v) for v in column.to_pylist()], pa.large_string())


def to_written(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The texts that `from_text` reads back as this column."""
    texts = to_texts(column)
    if pa.types.is_floating(column.type):
        texts = pc.replace_substring_regex(texts, r"^(-?\d+)$", r"\1.0")
    return pc.fill_null(texts, "") if texts.null_count else texts


def settle_column(pieces: Sequence[pa.Array | pa.ChunkedArray]) -> list[pa.Array | pa.ChunkedArray]:
    """The pieces of one column in one type: whole numbers among decimals are decimals, and any other
    mixture is text. A piece with no value has no say."""
    kinds = {piece.type for piece in pieces}
    if len(kinds) < 2:
        return list(pieces)
    pieces = list(map(from_column, pieces))
    if any(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds):
        numbers = [pa.nulls(len(piece)) if _is_all_missing(piece) else piece for piece in pieces]
        pieces = pieces if any(piece.type == pa.large_string() for piece in numbers) else numbers
    pieces = list(map(_null_if_empty, pieces))
    try:
        schemas = [pa.schema([("column", piece.type)]) for piece in pieces]
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        return [piece.cast(kind) for piece in pieces]
    except pa.ArrowException:
        return list(map(to_texts, pieces))


def settle_types(tables: Sequence[pa.Table]) -> list[pa.Table]:
    """The tables with one schema, ready for `pa.concat_tables`. A column that a table lacks is null."""
    if len({table.schema for table in tables}) < 2:
        return list(tables)
    names = list(dict.fromkeys(name for table in tables for name in table.column_names))
    columns = [
        settle_column([t[name] if name in t.column_names else pa.nulls(len(t)) for t in tables])
        for name in names
    ]
    return [pa.table(list(of_table), names=names) for of_table in zip(*columns, strict=True)]


def _match(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def _is_all_missing(column: pa.Array) -> bool:
    return column.type == pa.large_string() and not _match(column, _MISSING).false_count


def _null_if_empty(column: pa.Array) -> pa.Array:
    return pa.nulls(len(column)) if column.null_count == len(column) else column


def is_exact_as_float(column: pa.Array | pa.ChunkedArray) -> bool:
    """False for whole numbers with gaps, such as ids, that would lose digits beside a NaN."""
    if not (pa.types.is_integer(column.type) and 0 < column.null_count < len(column)):
        return True
    return all(abs(bound) <= 1 << 53 for bound in pc.min_max(column).as_py().values())


def to_frame(table: pa.Table) -> Any:
    """A pandas DataFrame."""
    import pandas as pd

    frame = table.to_pandas()
    for at, column in enumerate(table.columns):
        if not is_exact_as_float(column):
            frame.isetitem(at, column.to_pandas(types_mapper=pd.ArrowDtype))
    return frame
