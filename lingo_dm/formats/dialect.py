"""Which delimiter a file uses, and whether the quotes of a TSV are quoting or text."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from lingo_dm.core.arrays import number_array
from lingo_dm.core.errors import LingoError
from lingo_dm.formats.columns import HEAD_ROWS, Head, find_header
from lingo_dm.formats.fields import Rows, in_parts, split_rows
from lingo_dm.formats.options import MAX_ROW_BYTES, ReadOptions
from lingo_dm.formats.scanner import LENIENT, LITERAL, STRICT

_DELIMITERS = ",;\t|"
_CONCLUSIVE = 200  # this many fields with doubled quotes, and none amiss, do not come about by pasting


def head_of(rows: Rows) -> Head:
    sound = np.flatnonzero(~rows.is_blank & ~rows.is_broken)[:HEAD_ROWS]
    return list(zip(rows.line[sound].tolist(), map(rows.cells, sound), strict=True))


def _peek(block: memoryview, delimiter: str, quoting: int) -> Rows:
    return next(split_rows(in_parts([block], 1 << 16), delimiter, quoting))


def find_delimiter(block: memoryview, usual: str, file: str, options: ReadOptions) -> str:
    """The one that reveals a header; failing that, in a CSV, the one that gives rows of one width."""
    evenness, start = {}, bytes(block[:MAX_ROW_BYTES])
    for delimiter in dict.fromkeys(usual + _DELIMITERS):
        if delimiter.encode() not in start:
            continue
        rows = _peek(block, delimiter, LENIENT)
        if find_header(head_of(rows), options) is not None:
            return delimiter
        widths = rows.width[~rows.is_blank]
        counts = np.bincount(widths, minlength=3)[2:]
        if counts.any():
            evenness[delimiter] = (counts.max() / len(widths), counts.argmax() == 0 or delimiter != ",")
    if usual == "\t" or not evenness:
        return usual  # commas in a text file are most likely text
    best = [delimiter for delimiter, score in evenness.items() if score == max(evenness.values())]
    if len(best) > 1 and "\t" not in best:
        raise LingoError(f"{file} can be split at {best[0]!r} as well as at {best[1]!r}. Set `delimiter`.")
    return "\t" if "\t" in best else best[0]


def find_tsv_quoting(blocks: Iterable[memoryview], file: str, options: ReadOptions) -> int:
    """Try both readings on the whole file, or until one is ruled out."""
    parts = in_parts(blocks, 1 << 18)  # the first few usually settle the matter
    first = next(parts)
    if _has_quoted_header(first, options):
        return LENIENT
    widths: Counter[int] = Counter()
    literal_widths: Counter[int] = Counter()
    signs: Counter[str] = Counter()
    for rows in split_rows(chain([first], parts), "\t", STRICT):
        signs.update(_signs(rows, escapes_only=signs["escaped"] > 0))
        if signs["broken"] >= max(signs["escaped"], 1):
            return LITERAL
        if signs["escaped"] >= _CONCLUSIVE and not signs["broken"]:
            return STRICT
        widths.update(_widths(rows))
        whole_rows = rows.block[: rows.size.sum()]
        literal_widths.update(
            _widths(next(split_rows([whole_rows], "\t", LITERAL)) if rows.quoted.any() else rows)
        )
    if not signs["quoted"]:
        return LITERAL
    if signs["broken"]:
        return STRICT  # which reports the broken rows
    if _misfits(widths) != _misfits(literal_widths):
        return STRICT if _misfits(widths) < _misfits(literal_widths) else LITERAL
    if widths.total() != literal_widths.total():
        raise LingoError(
            f"{file} has {literal_widths.total()} rows if its quotes are text, and {widths.total()} if they "
            "enclose fields. Set quoting=False if it was pasted together, or quoting=True if pandas or a "
            "spreadsheet wrote it."
        )
    # Writers quote where they must, or all text, or (Excel) wherever there is a comma.
    quotes_commas = not signs["quoted without comma"] and not signs["bare comma"]
    return (
        STRICT if signs["escaped"] or signs["control"] or not signs["bare text"] or quotes_commas else LITERAL
    )


def _has_quoted_header(block: memoryview, options: ReadOptions) -> bool:
    rows = _peek(block, "\t", LENIENT)
    head = head_of(rows)
    at = find_header(head, options)
    return at is not None and '"' in rows.as_written(int(np.searchsorted(rows.line, head[at][0])))


def _signs(rows: Rows, escapes_only: bool) -> dict[str, int]:
    """Once a quote has been found escaped, the weaker signs no longer matter."""
    quoted = rows.fields.take(number_array(np.flatnonzero(rows.quoted)))
    searches = {"escaped": (quoted, '"|^$')}
    if not escapes_only:
        bare = rows.fields.take(number_array(np.flatnonzero(~rows.quoted)))
        searches |= {
            "control": (quoted, r"[\t\r\n]"),
            "quoted without comma": (quoted, "^[^,;]*$"),
            "bare comma": (bare, ","),
            "bare text": (bare, r"[^\x00-@]"),
        }
    found = {name: pc.match_substring_regex(*search).true_count for name, search in searches.items()}
    return {**found, "quoted": len(quoted), "broken": int(rows.is_broken.sum())}


def _widths(rows: Rows) -> dict[int, int]:
    widths, counts = np.unique(rows.width[~rows.is_blank], return_counts=True)
    return dict(zip(widths.tolist(), counts.tolist(), strict=True))


def _misfits(widths: Counter[int]) -> int:
    return widths.total() - max((count for width, count in widths.items() if width > 1), default=0)
