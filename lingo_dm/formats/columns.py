"""Which of a table's named columns hold the two sides, the document and the columns to carry."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from lingo_dm.core.errors import LingoError
from lingo_dm.formats.labels import (
    Sides,
    best,
    names_another,
    order_of_two,
    read_label,
    sides_by_name,
    source_by_name,
)
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.row_languages import language_columns

# Numbers, ids with a digit, dates, URLs, file names and credits.
_NO_TEXT = re.compile(
    r"(?a)[-+\d\s.,:;/%eE]*\d[\d\s%]*|[\w.:/#@|+-]*\d[\w.:/#@|+-]*|(?:https?://|www\.)\S+"
    r"|(?:CC[- ]BY|CC0|©).*|[\w/-]+\.[a-z]{3,4}|(?i:true|false|nan|null|n/a)|"
)


@dataclass(frozen=True)
class Layout:
    """Positions, from 0, of the columns to read."""

    src: int
    tgt: int  # the same as `src` if only the source is read
    further: tuple[int, ...] = ()  # the document, if `doc_col` is given, and then the columns to carry
    note: str = ""
    width: int = 0
    header_line: int = 0  # 0 for none
    codes: tuple[int, ...] = ()  # two columns that give each row's languages, or twice one that says "de-en"
    is_reversed: bool = False  # whether that one column names the target first
    names: tuple[str, ...] = ()  # the header's cells
    has_sentences: bool = False  # below the header, rather than single words

    @property
    def used(self) -> list[int]:
        return [self.src, self.tgt, *self.further]


def holds_text(values: Sequence[str]) -> bool:
    """False for a sample of a column of ids, scores, URLs or credits."""
    return not all(len(value) < 2000 and _NO_TEXT.fullmatch(value.strip()) for value in values)


def choose_sides(
    names: Sequence[str], texts: Sequence[int], place: str, options: ReadOptions, advice: str = ""
) -> Layout:
    """`texts` are the positions of the columns that hold text, as far as types or a sample show."""
    # "id" is also Indonesian.
    shown = tuple(
        "" if name.strip().casefold() == "id" and at not in texts else name for at, name in enumerate(names)
    )
    sides = find_sides(shown if options.src_col is options.tgt_col is None else tuple(names), options)
    if sides is None and options.src_col is options.tgt_col is None:
        two = filled(names) if len(filled(names)) == 2 else list(texts)
        if [names[at] for at in two] == ["0", "1"]:
            sides = two[0], two[1]
        elif options.source_only and (at := source_by_name(shown, options.src_lang)) is not None:
            sides = at, at
        elif len(two) == 2 and (order := order_of_two([names[at] for at in two], options.languages)):
            if len(texts) != 1:  # beside the only text, as in "de,score", stands no side
                sides = (two[0], two[1]) if order > 0 else (two[1], two[0])
        elif options.source_only and (len(names) == 1 or len(texts) == 1):
            at = 0 if len(names) == 1 else texts[0]
            sides = None if names_another(read_label(names[at]).rest, options.src_lang) else (at, at)
    if sides is None:
        raise cannot_tell(names, place, options, advice)
    src, tgt = sides
    note = f"columns {names[src].strip()!r} and {names[tgt].strip()!r}"
    codes = language_columns(names, sides, options)
    return Layout(src, src if options.source_only else tgt, note=note, width=len(names), codes=codes)


@lru_cache(maxsize=256)  # shards share their header
def find_sides(names: tuple[str, ...], options: ReadOptions) -> Sides | None:
    """The two sides, if the options and the names leave no doubt."""
    columns = options.src_col, options.tgt_col
    given = [None if column is None else position(column, names) for column in columns]
    if [at is None for at in given] != [column is None for column in columns]:
        return None
    sides = sides_by_name(names, options.languages, given) if None in given else None
    return sides or complete(given[0], given[1], filled(names))


def complete(src: int | str | None, tgt: int | str | None, columns: Sequence[int]) -> Sides | None:
    """With one side given and two columns, the other side is the other column."""
    if len(columns) == 2 and (src in columns or tgt in columns):
        other = columns[1] if columns[0] in (src, tgt) else columns[0]
        src, tgt = other if src is None else src, other if tgt is None else tgt
    return (src, tgt) if isinstance(src, int) and isinstance(tgt, int) and src != tgt else None


def position(column: int | str, names: Sequence[str]) -> int | None:
    """By the exact name; then in any letter case; then as a nested field, or TMX's x-name."""
    if isinstance(column, int):
        return column if column < len(names) else None
    wanted = column.strip().casefold()
    folded = [name.strip().casefold() for name in names]
    return best(
        [
            (name == column)
            + (fold == wanted)
            + (wanted in (fold, fold.rpartition(".")[2], fold.removeprefix("x-")))
            for name, fold in zip(names, folded, strict=True)
        ]
    )


def further_columns(names: Sequence[str], place: str, options: ReadOptions) -> tuple[int, ...]:
    """The positions of `doc_col` and of the columns to carry."""
    positions = []
    for column in options.further:
        if (at := position(column, names)) is None:
            raise no_such_column(column, names, place, options)
        positions.append(at)
    return tuple(positions)


def no_such_column(column: int | str, names: Sequence[str], place: str, options: ReadOptions) -> LingoError:
    remedy = "Set doc_col to" if column == options.doc_col else "Ask for"
    choice = f"{remedy} one of: {listed(names, 60)}." if names else "It has no columns but its two texts."
    return LingoError(f"{place} has no column {column!r}. {choice}")


def filled(cells: Sequence[str]) -> list[int]:
    return [i for i, cell in enumerate(cells) if cell.strip()]


def listed(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(repr(name.strip()[:60]) for name in names[:most]) + (
        ", ..." if len(names) > most else ""
    )


def cannot_tell(names: Sequence[str], place: str, options: ReadOptions, advice: str = "") -> LingoError:
    if options.source_only:
        return LingoError(
            f"{place}: cannot tell which of the columns {listed(names)} is the source. "
            f"Name it src or {options.src_lang!r} in a header, or give a .txt file with a sentence a line."
        )
    if len(names) < 2:
        return LingoError(
            f"{place} has only one column ({listed(names)}), so src_col and tgt_col cannot be found. "
            "For line-parallel text, name both files with {lang}, as in train.{lang}; "
            "for a table, check `format` and `delimiter`."
        )
    src = options.src_lang if options.src_col is None else options.src_col
    tgt = options.tgt_lang if options.tgt_col is None else options.tgt_col
    return LingoError(
        f"{place}: cannot tell which of the columns {listed(names)} are {src!r} and {tgt!r}. "
        "Set src_col and tgt_col, by name or by position from 0, or src_lang and tgt_lang to match." + advice
    )
