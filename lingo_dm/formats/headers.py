"""Which row of delimited text or of a sheet is the header, and what the columns are where none is.

Taking a header for a pair can reverse a whole corpus, and taking a pair for a header loses it and all
above it. Where the first rows allow both, the error asks for `header`.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mode

from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import UNNAMED, belongs_to, is_code, is_well_known, standard_code
from lingo_dm.formats.columns import (
    Layout,
    cannot_tell,
    choose_sides,
    complete,
    filled,
    find_sides,
    further_columns,
    holds_text,
    listed,
    position,
)
from lingo_dm.formats.labels import (
    could_be_header,
    could_be_pair,
    has_bare_role,
    order_of_two,
    read_label,
    source_by_name,
)
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.row_languages import split_direction
from lingo_dm.formats.unnamed import are_ids, hold_sentences, stands_out_as_header

HEAD_ROWS = 30  # how far down a header is looked for
_MOST_TITLES = 5  # more rows of several cells than this are data, not a block of titles

Head = Sequence[tuple[int, list[str]]]  # the first rows that are not blank, each with its line


def find_header(head: Head, options: ReadOptions) -> int | None:
    """The position in `head` of the first row that names both sides."""
    if options.header is False:
        return None
    src_col, tgt_col = (c if isinstance(c, str) else None for c in (options.src_col, options.tgt_col))
    by_name = ReadOptions(options.src_lang, options.tgt_lang, src_col, tgt_col)
    for at, (_, cells) in enumerate(head):
        if sides := find_sides(tuple(cells), by_name):
            return None if _has_codes_in_every_row(head[at:], sides) else at
    return None


def _has_codes_in_every_row(head: Head, sides: Sequence[int]) -> bool:
    """As in "eng, deu, text, text"."""
    columns = _columns(head)
    if len(columns) < 4 or max(sides) >= len(columns) or not all(_are_codes(columns[at]) for at in sides):
        return False
    return len(head) > 1 or sum(" " in cell for cell in head[0][1]) > 1


def find_layout(head: Head, file: str, options: ReadOptions) -> Layout:
    at = find_header(head, options)
    if at is None and options.source_only and (layout := _of_sources(head, file, options)):
        return layout
    first = next((i for i, (_, cells) in enumerate(head) if len(filled(cells)) > 1), 0)
    if at is not None and _is_among_pairs(head, at, file, options):
        at = None
    if at is None and options.header is not False and _is_header(head[first:], file, options):
        at = first
    return (
        _without_header(head, first, file, options) if at is None else _with_header(head, at, file, options)
    )


def _of_sources(head: Head, file: str, options: ReadOptions) -> Layout | None:
    """A header that names only the source, or one column with no header."""
    width = mode(len(filled(cells)) for _, cells in head)
    at = next(i for i, (_, cells) in enumerate(head) if len(filled(cells)) >= width or i == 0 == width - 1)
    for at in dict.fromkeys([0, at]):  # noqa: B020
        if source_by_name(head[at][1], options.src_lang) is not None:
            return _with_header(head, at, file, options)
    if width > 1:
        return None
    column = mode(at for _, cells in head for at in filled(cells) or [0])
    return Layout(column, column, note="one column, no header", width=column + 1)


def _is_among_pairs(head: Head, at: int, file: str, options: ReadOptions) -> bool:
    """Whether a row that names both sides is itself a pair, as "English, Deutsch" in a menu is."""
    line, names = head[at]
    above = [cells for _, cells in head[:at] if len(filled(cells)) > 1]
    if len(above) <= _MOST_TITLES:  # a title is narrower than the table, or is "Client:, ACME"
        above = [c for c in above if len(filled(c)) >= len(filled(names)) and not c[0].strip().endswith(":")]
    if not above:
        return False
    is_set_apart = head[at - 1][0] < line - 1
    are_few = len(above) <= (_MOST_TITLES if options.header else 1)
    if all(standard_code(names[i]) and not is_code(names[i]) for i in filled(names)):
        in_order = find_sides(tuple(names), options) == tuple(filled(names))
        if (in_order or None not in (options.src_col, options.tgt_col)) and not (is_set_apart and are_few):
            return True
    elif is_set_apart and are_few and not all(above[0][i].endswith(tuple(".!?")) for i in filled(above[0])):
        return False  # a title with the delimiter in it
    if options.header:
        return False
    raise LingoError(
        f"{file}, line {line} looks like a header, but the rows above it look like pairs. "
        "Set header=True to pass over them, or header=False to read every row as a pair."
    )


def _is_header(head: Head, file: str, options: ReadOptions) -> bool:
    """Whether the first row is a header, though it does not name both sides."""
    if options.header or any(isinstance(c, str) for c in (options.src_col, options.tgt_col, options.doc_col)):
        return True
    if any(not name.isdigit() and position(name, head[0][1]) is not None for name in options.columns):
        return True
    (line, names), columns = head[0], _columns(head[1:] or head)
    texts = _text_columns(columns)
    if len(texts) >= 2 and len(head) > 1:
        for name, values in zip(names, columns, strict=False):
            is_label = holds_text([name]) or (not name and values[:2] == ["0", "1"])  # pandas' index
            if is_label and all(values) and not holds_text(values):
                return True
    if len(texts) == 2 and [names[at] for at in texts if at < len(names)] == ["0", "1"]:
        return True  # pandas' names for columns that have none
    two = complete(options.src_col, options.tgt_col, texts) or (texts if len(texts) == 2 else filled(names))
    labels = [names[at] for at in two if at < len(names)]
    if len(labels) != 2:
        below = {cell for _, cells in head[1:2] for cell in cells}
        rests = {read_label(name).rest for at, name in enumerate(names) if at in texts and name not in below}
        return sum(map(is_well_known, rests)) >= 2
    is_header = could_be_header(labels, options.languages)
    # "Übersetzung, Original" is an entry in a glossary, but hardly the first of many sentences.
    is_doubtful = could_be_pair(labels) if is_header else has_bare_role(labels) and _are_sentences(head[1:])
    if is_doubtful and order_of_two(labels, options.languages) < 0:
        raise LingoError(
            f"{file}, line {line}: {listed(labels)} may be a pair, or a header that puts the target first. "
            "Set header=False or header=True."
        )
    if not is_header and max(two) < len(columns) and stands_out_as_header(labels, [columns[i] for i in two]):
        raise LingoError(
            f"{file}, line {line}: {listed(labels)} looks like a header in words that are not known. If it "
            "is one, set header=True, and src_col and tgt_col unless the source comes first. If it is a "
            "pair, set header=False."
        )
    return is_header


def _are_sentences(rows: Head) -> bool:
    return 2 * sum(any(len(cell.split()) > 2 for cell in cells) for _, cells in rows) > len(rows)


def _with_header(head: Head, at: int, file: str, options: ReadOptions) -> Layout:
    line, names = head[at]
    place, texts = f"{file}, line {line}", _text_columns(_columns(head[at + 1 :])[: len(names)])
    try:
        layout = choose_sides(names, texts, place, options, " If this row is a pair, set header=False.")
    except LingoError:
        two = filled(names) if len(filled(names)) == 2 else texts
        names_a_language = any(is_well_known(read_label(names[i]).rest) for i in two)
        if not options.header or len(two) != 2 or names_a_language or options.src_col or options.tgt_col:
            raise
        layout = choose_sides(names, texts, place, replace(options, src_col=two[0], tgt_col=two[1]))
    further = further_columns(names, place, options)
    note = f"{layout.note}, header on line {line}"
    if at:
        note += f", {at} title row(s) passed over: {listed([' '.join(cells) for _, cells in head[:at]])}"
    width = max(*filled(names), *layout.used, *further) + 1
    layout = replace(layout, further=further, note=note, width=width, header_line=line)
    return replace(layout, names=tuple(names), has_sentences=_are_sentences(head[at + 1 :]))


def _without_header(head: Head, first: int, file: str, options: ReadOptions) -> Layout:
    line, cells = head[first]
    place, columns = f"{file}, line {line}", _columns(head[first:])
    in_use = [at for at, values in enumerate(columns) if filled(values)]
    in_use = in_use if len(in_use) > 1 else list(range(len(columns)))
    texts = in_use if len(in_use) == 2 else _text_columns(columns)
    sides, codes = complete(options.src_col, options.tgt_col, texts), ()
    is_reversed = False
    if options.src_col is options.tgt_col is None and len(texts) == 2:
        sides = texts[0], texts[1]
        if not options.source_only:
            _require_two_texts([columns[at] for at in texts], place)
        found, offered = _language_columns({at: columns[at] for at in in_use if at not in texts})
        is_reversed = bool(found) and not fit_codes(offered, options) and fit_codes(offered[::-1], options)
        step = -1 if is_reversed else 1
        sides, codes = sides[::step], tuple(found[::step])  # type: ignore[assignment]
    if options.source_only and len(only := _text_columns(columns)) == 1:
        sides = only[0], only[0]
    if sides is None or max(sides) >= len(columns):
        raise cannot_tell(cells, place, options)
    further = further_columns([str(at) for at in range(len(columns))], place, options)
    note = f"columns {sides[0]} and {sides[1]} (counted from 0), no header"
    width = max(*in_use, *sides, *further) + 1
    tgt = sides[0] if options.source_only else sides[1]
    layout = Layout(sides[0], tgt, further, note, width, 0, codes, is_reversed)
    return replace(layout, has_sentences=_are_sentences(head[first:]))


def _language_columns(labels: dict[int, list[str]]) -> tuple[list[int], Sequence[str]]:
    """The positions of the columns that name each row's two languages, and the first row's."""
    if len(found := [at for at, values in labels.items() if _are_codes(values)]) == 2:
        return found, [labels[at][0] for at in found]
    if len(found := [at for at, values in labels.items() if _are_directions(values)]) == 1:
        return found * 2, split_direction(labels[found[0]][0]) or ()
    return [], ()


def _require_two_texts(two: Sequence[Sequence[str]], place: str) -> None:
    """Refuses one side of a corpus with its ids. Numerals beside their words may be a glossary."""
    for labels, texts in (two, two[::-1]):
        are_codes = len(labels) > len(set(labels)) == 1 and (_are_codes(labels) or _are_directions(labels))
        if are_ids(labels, texts) or (are_codes and hold_sentences(texts)):
            raise LingoError(
                f"{place}: only one column holds text; the other holds ids, numbers or codes, such as "
                f"{listed(labels[:2])}. If the translations are in another file, join the two by id into "
                "one table. If these are the pairs, set src_col and tgt_col."
            )


def fit_codes(codes: Sequence[str], options: ReadOptions) -> bool:
    """Whether a row's two language codes are those asked for."""
    pairs = zip(codes, options.languages, strict=True)
    return all(wanted in UNNAMED or belongs_to(code, wanted) for code, wanted in pairs)


def _columns(head: Head) -> list[list[str]]:
    """The cells of the rows of the usual width, by column."""
    width = mode([len(cells) for _, cells in head] or [0])
    return [list(column) for column in zip(*(cells for _, cells in head if len(cells) == width), strict=True)]


def _text_columns(columns: Sequence[Sequence[str]]) -> list[int]:
    """Without ids, scores and credits, and, while two are left, without language codes and constants."""
    texts = [at for at, values in enumerate(columns) if holds_text(values)]
    for is_label in (_are_codes, _are_directions, lambda values: len(values) > 2 and len(set(values)) == 1):
        if len(texts) > 2 and len(rest := [at for at in texts if not is_label(columns[at])]) >= 2:
            texts = rest
    return texts


def _are_directions(values: Sequence[str]) -> bool:
    return all(map(split_direction, values))


def _are_codes(values: Sequence[str]) -> bool:
    """Or one language's name in every row."""
    is_constant = len(values) > 1 and len(set(values)) == 1
    return all(standard_code(one) if is_code(one) else is_constant and is_well_known(one) for one in values)
