"""The columns of a user's DataFrame."""

from typing import TYPE_CHECKING

import pyarrow as pa

from lingo_dm.core.errors import LingoError

if TYPE_CHECKING:
    import pandas as pd


def column_of(frame: "pd.DataFrame", name: str) -> "pd.Series":
    columns = list(getattr(frame, "columns", ()))
    if columns.count(name) != 1:
        raise LingoError(
            f"Give a DataFrame with one column named {name!r}, or set src_col and tgt_col. "
            f"This {type(frame).__name__} has the columns {columns}."
        )
    return frame[name]


def text_column(frame: "pd.DataFrame", name: str) -> pa.Array:
    """As Arrow strings, in which a missing value is empty."""
    try:
        return pa.array(column_of(frame, name).astype("string").fillna(""), pa.large_string())
    except (pa.ArrowException, UnicodeError) as error:
        raise LingoError(f"The column {name!r} must hold strings of valid Unicode: {error}") from error
