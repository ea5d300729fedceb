"""The changes that are made to text. Each takes a column, and gives the new one and the rows that differ."""

import html.entities
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import whole
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import SIDES
from lingo_dm.core.text import SPACE_MARK, has_space_mark, squeeze_spaces
from lingo_dm.files.credentials import HIDDEN

Change = Callable[[pa.Array], tuple[pa.Array, np.ndarray]]


Normalizer = str | Callable[[str], str]

# With its semicolon only: `html.unescape` alone would make "?a=1&copy=2" into "?a=1©=2".
ENTITY = r"&(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});"


def unescape_entities(text: str) -> str:
    def character(entity: re.Match[str]) -> str:
        is_known = entity[1][0] == "#" or f"{entity[1]};" in html.entities.html5
        return html.unescape(entity[0]) if is_known else entity[0]

    return re.sub(ENTITY, character, text)


def fix_mojibake(text: str) -> str:
    import ftfy  # most runs never need its tables

    return ftfy.fix_encoding(text)


def _beyond_ascii(texts: pa.Array) -> pa.Array:
    return pc.invert(pc.string_is_ascii(texts))


# Each with a quick test for the texts that it may change.
BUILT_IN = {
    "nfc": (partial(unicodedata.normalize, "NFC"), _beyond_ascii),
    "nfkc": (partial(unicodedata.normalize, "NFKC"), _beyond_ascii),
    "html_entities": (unescape_entities, partial(pc.match_substring, pattern="&")),
    "mojibake": (fix_mojibake, _beyond_ascii),
}


def as_normalizers(value: Any) -> tuple[Normalizer, ...]:
    listed = value if isinstance(value, list | tuple) else [] if value is None else [value]
    listed = [one.lower() if isinstance(one, str) else one for one in listed]
    for one in listed:
        if not (one in BUILT_IN if isinstance(one, str) else callable(one)):
            raise LingoError(
                f"normalize takes {', '.join(BUILT_IN)} or a function of a text, not {one!r:.80}."
            )
    return tuple(listed)


def saved_normalizers(saved: tuple[Normalizer, ...]) -> tuple[Normalizer, ...]:
    """Those of a checkpoint, which holds names but no function."""
    if HIDDEN in saved:
        raise LingoError(
            "The model was trained with a `normalize` function, which a checkpoint cannot hold. Give "
            f"normalize again, with that function in the place of {HIDDEN}: {list(saved)}."
        )
    return saved


def name_of(normalizer: Normalizer) -> str:
    return (
        normalizer
        if isinstance(normalizer, str)
        else getattr(normalizer, "__name__", type(normalizer).__name__)
    )


def normalized(normalizer: Normalizer, texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """A Change, once its first argument is given."""
    function, may_change = BUILT_IN[normalizer] if isinstance(normalizer, str) else (normalizer, pc.is_valid)
    chosen = may_change(texts).fill_null(False)  # type: ignore[operator]
    results = list(map(function, texts.filter(chosen).to_pylist()))  # type: ignore[call-overload]
    if wrong := [type(result).__name__ for result in results if not isinstance(result, str)]:
        raise LingoError(f"The normalize function {name_of(normalizer)} must return text, not {wrong[0]}.")
    changed = pc.replace_with_mask(texts, chosen, pa.array(results, texts.type))
    return changed, pc.not_equal(changed, texts).fill_null(False).to_numpy(zero_copy_only=False)


def apply_changes(rows: pa.Table, changes: Sequence[tuple[str, Change]]) -> tuple[pa.Table, pa.Table]:
    """The changed ROWS, and for each change to a side: its row's file and lines, and the `change`."""
    records = []
    for position, side in enumerate(SIDES):
        for name, change in changes:
            stored = whole(rows[side])
            text, differs = change(stored)
            if differs.any():
                text = pc.if_else(stored.is_valid(), text, None) if stored.null_count else text
                rows = rows.set_column(position, side, text)
            origins = rows.select(["file", "src_line", "tgt_line"]).filter(differs)
            records.append(origins.append_column("change", pa.repeat(name, len(origins))))
    return rows, pa.concat_tables(records)


def replace_space_marks(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """SentencePiece reads its own sign for a space as one, so the text says the same."""
    return squeeze_spaces(pc.replace_substring(texts, SPACE_MARK, " "))[0], has_space_mark(texts)
