"""Which columns hold the two sides, and which row is the header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import are_languages, closeness
from lingo_dm.formats.options import ReadOptions

HEAD_ROWS = 30  # how far down a header is looked for
_ROLES = (
    (("src", "source"), ("tgt", "target", "trg")),
    (("input",), ("output",)),
    (("original", "text", "source"), ("translation",)),
)
_FILLER = re.compile(r"^(translation\.|(text|sentence)[ _-])|[ _-]?(text|sentence|segment|string)s?$")
_LABEL = re.compile(r"\s*(\S{1,40}\s+){0,3}\S{0,40}[^\s.!?]\s*")  # no sentence

Head = Sequence[tuple[int, list[str]]]  # the first rows that are not blank, each with its line


@dataclass(frozen=True)
class Layout:
    """Positions, from 0, of the columns to read."""

    src: int
    tgt: int
    doc: int | None
    note: str
    width: int = 0
    header_line: int = 0  # 0 for none

    @property
    def used(self) -> list[int]:
        return [self.src, self.tgt] if self.doc is None else [self.src, self.tgt, self.doc]


def choose_columns(names: Sequence[str], file: str, options: ReadOptions, advice: str = "") -> Layout:
    """For formats whose columns always have names."""
    sides = _find_sides(tuple(names), options)
    if sides is None and list(names) == ["0", "1"] and options.src_col is options.tgt_col is None:
        sides = 0, 1
    if sides is None:
        raise _cannot_tell(names, file, options, advice)
    src, tgt = sides
    note = f"columns {names[src].strip()!r} and {names[tgt].strip()!r}"
    return Layout(src, tgt, _doc_column(names, file, options), note, len(names))


def find_header(head: Head, options: ReadOptions) -> int | None:
    """The position in `head` of the row that names both sides."""
    if options.header is False:
        return None
    by_name = _without_positions(options)
    return next((i for i, (_, cells) in enumerate(head) if _find_sides(tuple(cells), by_name)), None)


def find_layout(head: Head, file: str, options: ReadOptions) -> Layout:
    """For delimited text and spreadsheets, which may have a header, and titles above that."""
    first = next((i for i, (_, cells) in enumerate(head) if len(_filled(cells)) > 1), 0)
    at = find_header(head, options)
    is_named = any(isinstance(column, str) for column in (options.src_col, options.tgt_col, options.doc_col))
    may_be_header = at is None and options.header is not False
    if may_be_header and (options.header or is_named or are_languages(list(map(_plain, head[first][1])))):
        at = first
    if at is None:
        return _without_header(head, first, file, options)
    line, names = head[at]
    titles = [cells for _, cells in head[:at]]
    is_set_apart = at == 0 or head[at - 1][0] < line - 1
    if not (options.header or is_set_apart or all(len(_filled(row)) < len(_filled(names)) for row in titles)):
        raise LingoError(
            f"{file}, line {line} looks like a header, but the rows above it look like pairs. "
            "Set header=True to pass over them, or header=False to read every row as a pair."
        )
    is_unguided = options.src_col is options.tgt_col is None and not _find_sides(tuple(names), options)
    if options.header and is_unguided and len(columns := _filled(names)) == 2 and not are_languages(names):
        options = replace(options, src_col=columns[0])
    layout = choose_columns(
        names, f"{file}, line {line}", options, " If this row is a pair, set header=False."
    )
    note = f"{layout.note}, header on line {line}"
    if titles:
        note += f", {len(titles)} title row(s) passed over: {_listed([' '.join(row) for row in titles])}"
    width = max(*_filled(names), *layout.used) + 1
    return Layout(layout.src, layout.tgt, layout.doc, note, width, line)


def _without_header(head: Head, first: int, file: str, options: ReadOptions) -> Layout:
    line, cells = head[first]
    widths = [len(row) for _, row in head[first:]]
    width = max(widths, key=widths.count)
    filled = sorted({i for _, row in head for i in _filled(row[:width])})
    if len(filled) < 2:
        filled = list(range(width))
    sides = _complete(options.src_col, options.tgt_col, filled)
    if options.src_col is options.tgt_col is None and len(filled) == 2:
        sides = filled[0], filled[1]
    if sides is None or max(sides) >= width:
        raise _cannot_tell(cells, f"{file}, line {line}", options)
    doc = _doc_column([""] * width, file, options)
    note = f"columns {sides[0]} and {sides[1]} (counted from 0), no header"
    return Layout(*sides, doc, note, max(*filled, *sides, doc or 0) + 1)


@lru_cache
def _without_positions(options: ReadOptions) -> ReadOptions:
    src_col, tgt_col = (c if isinstance(c, str) else None for c in (options.src_col, options.tgt_col))
    return ReadOptions(options.src_lang, options.tgt_lang, src_col, tgt_col)


@lru_cache(maxsize=256)  # shards share their header
def _find_sides(names: tuple[str, ...], options: ReadOptions) -> tuple[int, int] | None:
    given = [
        None if column is None else _position(column, names) for column in (options.src_col, options.tgt_col)
    ]
    if [at is None for at in given] != [options.src_col is None, options.tgt_col is None]:
        return None
    if None not in given:
        return _complete(given[0], given[1], [])
    plain = [_plain(name) if _LABEL.fullmatch(name) else "" for name in names]
    if not any(plain):
        return _complete(given[0], given[1], _filled(names))
    languages = (options.src_lang, options.tgt_lang)
    by_language = [_best([closeness(language, name) for name in plain]) for language in languages]
    by_role = [[_best([_rank(name, side) for name in plain]) for side in role] for role in _ROLES]
    mixed = [[by_role[0][0], by_language[1]], *([by_language[0], tgt] for _, tgt in by_role)]
    for found in (by_language, *by_role, *mixed):
        src, tgt = (at if at is not None else guess for at, guess in zip(given, found, strict=True))
        if src is not None and tgt is not None and src != tgt:
            return src, tgt
    return _complete(given[0], given[1], _filled(names))


def _complete(src: int | str | None, tgt: int | str | None, columns: list[int]) -> tuple[int, int] | None:
    """With one side given and two columns, the other side is the other column."""
    if len(columns) == 2 and (src in columns or tgt in columns):
        other = columns[1] if columns[0] in (src, tgt) else columns[0]
        src, tgt = other if src is None else src, other if tgt is None else tgt
    return (src, tgt) if isinstance(src, int) and isinstance(tgt, int) and src != tgt else None


def _position(column: int | str, names: Sequence[str]) -> int | None:
    if isinstance(column, int):
        return column if column < len(names) else None
    wanted = column.strip().casefold()
    folded = [name.strip().casefold() for name in names]
    return _best(
        [
            (name == column) + (fold == wanted) + (wanted in (fold, fold.removeprefix("translation.")))
            for name, fold in zip(names, folded, strict=True)
        ]
    )


def _doc_column(names: Sequence[str], file: str, options: ReadOptions) -> int | None:
    if options.doc_col is None:
        return None
    position = _position(options.doc_col, names)
    if position is None:
        raise LingoError(
            f"{file} has no column {options.doc_col!r}. Set doc_col to one of: {_listed(names)}."
        )
    return position


def _plain(name: str) -> str:
    name = name.strip().casefold()
    return _FILLER.sub("", name) or name


def _rank(name: str, synonyms: tuple[str, ...]) -> int:
    name = name.partition(" (")[0]
    return len(synonyms) - synonyms.index(name) if name in synonyms else 0


def _best(scores: list[int]) -> int | None:
    """The one position with the top score. A tie is no answer."""
    top = max(scores, default=0)
    return scores.index(top) if top and scores.count(top) == 1 else None


def _filled(cells: Sequence[str]) -> list[int]:
    return [i for i, cell in enumerate(cells) if cell.strip()]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name.strip()[:60]) for name in names[:20]) + (", ..." if len(names) > 20 else "")


def _cannot_tell(names: Sequence[str], place: str, options: ReadOptions, advice: str = "") -> LingoError:
    if len(names) < 2:
        return LingoError(
            f"{place} has only one column ({_listed(names)}), so src_col and tgt_col cannot be found. "
            "For line-parallel text, name both files with {lang}, as in train.{lang}; "
            "for a table, check `format` and `delimiter`."
        )
    src = options.src_lang if options.src_col is None else options.src_col
    tgt = options.tgt_lang if options.tgt_col is None else options.tgt_col
    return LingoError(
        f"{place}: cannot tell which of the columns {_listed(names)} are {src!r} and {tgt!r}. "
        "Set src_col and tgt_col, by name or by position from 0, or src_lang and tgt_lang to match." + advice
    )
