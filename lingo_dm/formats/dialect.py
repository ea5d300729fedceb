"""Which delimiter a file uses, and whether the quotes of a TSV are quoting or text."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pyarrow as pa

from lingo_dm.core.errors import LingoError
from lingo_dm.formats.fields import QUOTED, TextRow, parse_rows
from lingo_dm.formats.headers import HEAD_ROWS, Head, find_header
from lingo_dm.formats.options import ReadOptions

_DELIMITERS = ",;\t|"
_SAMPLE = 200  # this many rows with quotes, and none amiss, do not come about by pasting
_FIELD = rf'{QUOTED}|[^"\t\n]*'  # as a writer spells it in a TSV


def first_rows(lines: pa.Array, start: int, delimiter: str, quoting: bool) -> list[TextRow]:
    rows = parse_rows(lines, range(start, len(lines)), delimiter, quoting)
    return list(islice((row for row in rows if not row.is_blank), HEAD_ROWS))


def head_of(rows: list[TextRow], first_line: int = 1) -> Head:
    return [(first_line + row.start, row.cells) for row in rows if row.cells]


def find_delimiter(lines: pa.Array, usual: str, file: str, options: ReadOptions) -> str:
    """The one that reveals a header; failing that, in a CSV, the one that gives rows of one width."""
    evenness, start = {}, [line for line in lines[:HEAD_ROWS].to_pylist() if line.strip()]
    has_bars = sum("|||" in line for line in start) > max(
        sum("\t" in line for line in start), len(start) // 2
    )
    if has_bars and (usual == "\t" or "|||" in start[0]):
        return "|||"  # as fast_align reads pairs
    for delimiter in dict.fromkeys(usual + _DELIMITERS):
        if start and not any(delimiter in line for line in start):
            continue
        rows = first_rows(lines, 0, delimiter, True)
        if find_header(head_of(rows), options) is not None:
            return delimiter
        for width, count in Counter(len(row.cells) for row in rows if len(row.cells) > 1).most_common(1):
            if count > len(rows) // 2 or not options.source_only:
                evenness[delimiter] = (count / len(rows), width == 2 or delimiter != ",")
    if usual == "\t" or not evenness:
        return usual  # commas in a text file are most likely text
    best = [delimiter for delimiter, score in evenness.items() if score == max(evenness.values())]
    if len(best) > 1 and "\t" not in best:
        raise LingoError(f"{file} can be split at {best[0]!r} as well as at {best[1]!r}. Set `delimiter`.")
    return "\t" if "\t" in best else best[0]


def has_quoted_header(lines: pa.Array, options: ReadOptions) -> bool:
    rows = [row for row in first_rows(lines, 0, "\t", True) if row.cells]
    at = find_header(head_of(rows), options)
    return at is not None and rows[at].written.lstrip().startswith('"')


def quotes_enclose(lines: pa.Array, with_quotes: np.ndarray, file: str) -> bool:
    """Try both readings of a TSV on its first lines, and on the first of those `with_quotes`."""
    starts = sorted({*range(min(_SAMPLE, with_quotes[-1] + _SAMPLE, len(lines))), *with_quotes[:_SAMPLE]})
    rows = [row for row in parse_rows(lines, starts, "\t", True) if not row.is_blank]
    sound = [row.written for row in rows if re.fullmatch(rf"(?:{_FIELD})(?:\r*\t(?:{_FIELD}))*", row.written)]
    fields = [field for written in sound for field in re.findall(_FIELD, written)]
    quoted = [field[1:-1] for field in fields if field.startswith('"')]
    bare = "".join(field for field in fields if not field.startswith('"'))
    escaped = sum('"' in text or not text for text in quoted)
    if misquoted := len(rows) - len(sound):
        return escaped > misquoted  # the misquoted rows are then reported
    as_quoted = [len(row.cells) for row in rows]
    as_text = [line.count("\t") + 1 for line in "\n".join(sound).split("\n") if line.strip("\t\r")]
    if _misfits(as_quoted) != _misfits(as_text):
        return _misfits(as_quoted) < _misfits(as_text)
    if len(as_quoted) != len(as_text) and escaped < _SAMPLE:
        raise LingoError(
            f"{file} has more rows if its quotes are text than if they enclose fields. Set quoting=False "
            "if it was pasted together, or quoting=True if pandas or a spreadsheet wrote it."
        )
    # Writers quote where they must, or all text, or (Excel) wherever there is a comma.
    where_needed = escaped or any(re.search("[\t\r\n]|^\ufeff", text) for text in quoted)
    at_commas = all(re.search("[,;]", text) for text in quoted) and "," not in bare
    return bool(where_needed or not re.search(r"[^\x00-@]", bare) or at_commas)


def _misfits(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return counts.total() - max((count for width, count in counts.items() if width > 1), default=0)
