"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa

from lingo_dm.core.errors import LingoError, import_extra
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.carried import from_values, to_texts
from lingo_dm.formats.collect import Note, Row, collect
from lingo_dm.formats.columns import Layout
from lingo_dm.formats.headers import HEAD_ROWS, Head, find_header, find_layout
from lingo_dm.formats.later_headers import PASSED_OVER, is_later_header, name_pattern
from lingo_dm.formats.lines import blank_out
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.row_languages import languages_of_row, require_languages
from lingo_dm.formats.xml_units import NOT_IN_XML

_SHEET_ROWS, _CELL_CHARACTERS = 1_048_576, 32_767  # Excel's limits
_EXACT = 10**15  # Excel keeps 15 digits of a number
_MAX_UNPACKED_BYTES = 512 << 20
_MAX_CELLS = 20_000_000  # in the rectangle around a sheet's values, which calamine allocates whole
# The reference of a row or cell that has content.
_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["'][^<>]*(?<!/)>""")
_WRITER = "lingo_dm"
_PROPERTIES, _WRITER_MARK = "docProps/core.xml", f"lastModifiedBy>{_WRITER}<".encode()

SheetRows = Iterator[tuple[int, list[Any]]]


def read(file: File, options: ReadOptions) -> Iterator[Chunk]:
    calamine = import_extra("python_calamine", "xlsx")
    with file.on_disk() as path, open(path, "rb") as stream:
        _check_size(path, file.name)
        is_ours = _is_written_here(path)
        book = calamine.CalamineWorkbook.from_filelike(stream)
        names = [
            sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        hidden = {s.name for s in book.sheets_metadata if s.visible != calamine.SheetVisibleEnum.Visible}
        if options.sheet is not None and options.sheet not in names:
            raise LingoError(f"{file.name} has no sheet {options.sheet!r}. Set `sheet` to one of {names}.")
        sheets = {}
        for name in [options.sheet] if options.sheet is not None else [n for n in names if n not in hidden]:
            rows = _filled_rows(book.get_sheet_by_name(name, load_merged_cells=False))
            if head := list(islice(rows, HEAD_ROWS)):
                sheets[name] = head, rows
        chosen = _choose_sheets(
            {name: _as_text(head) for name, (head, _) in sheets.items()}, file.name, options
        )
        others = [name for name in names if name not in chosen]
        for name in chosen:
            head, rows = sheets[name]
            place = file.name if len(chosen) == 1 else f"{file.name}[{name}]"
            layout = find_layout(_as_text(head), place, options)
            note = Note(f"sheet {name!r}, {layout.note}" + (f"; sheets not read: {others}" if others else ""))
            rows = chain(head, rows)
            rows = rows if is_ours else _without_later_headers(rows, layout, place, note, options)
            yield from collect(_pairs(rows, layout, place, note, options), place, note, options, from_values)


def _is_written_here(path: str) -> bool:
    """Then a row such as "de, en" is a pair. Excel puts its own name there when it saves the file again."""
    with zipfile.ZipFile(path) as archive:
        return _PROPERTIES in archive.namelist() and _WRITER_MARK in archive.read(_PROPERTIES)


def _without_later_headers(
    rows: SheetRows, layout: Layout, place: str, note: Note, options: ReadOptions
) -> SheetRows:
    """As where one table was pasted below another. Such a row is left with no cells."""
    may_name = re.compile(name_pattern(layout.names, options.languages)).match
    for line, values in rows:
        if (
            line > layout.header_line
            and (may_name(str(values[layout.src])) or may_name(str(values[layout.tgt])))
            and is_later_header(list(map(_as_shown, values)), f"{place}, line {line}", layout, options)
        ):
            note.counts[PASSED_OVER] += 1
            values = []
        yield line, values


def _choose_sheets(heads: dict[str, Head], file: str, options: ReadOptions) -> list[str]:
    """The only sheet with content, or else all whose header names both sides."""
    if len(heads) < 2:
        return list(heads)
    with_header = [name for name, head in heads.items() if find_header(head, options) is not None]
    if not with_header:
        raise LingoError(f"{file} has the sheets {list(heads)}. Set `sheet` to the one that holds the pairs.")
    return with_header


def _filled_rows(sheet: Any) -> SheetRows:
    for number, values in enumerate(sheet.to_python(skip_empty_area=False), 1):
        if values.count("") < len(values):
            yield number, values


def _as_text(rows: list[tuple[int, list[Any]]]) -> Head:
    return [(line, list(map(_as_shown, values))) for line, values in rows]


def _as_shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _as_typed(value: Any) -> Any:
    """A sheet holds every number as a float."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _EXACT
    return int(value) if is_whole else None if value == "" else value


def _pairs(rows: SheetRows, layout: Layout, place: str, note: Note, options: ReadOptions) -> Iterator[Row]:
    """A cell cannot slip into another column, so a remark beside the table makes no row malformed."""
    previous, texts = layout.header_line, len(layout.used) - len(options.columns)
    for line, values in rows:
        if line > layout.header_line:
            note.counts["blank row(s) passed over"] += line - previous - 1
            previous = line
        if line > layout.header_line and values:
            cells = [values[at] for at in layout.used]
            if layout.codes:
                src, tgt = (str(values[at]) for at in layout.codes)
                found = languages_of_row(src, tgt, layout.codes, layout.is_reversed)
                require_languages(found, place, line, options)
            yield line, [*map(_as_shown, cells[:texts]), *map(_as_typed, cells[texts:])]


def _check_size(path: str, file: str) -> None:
    remedy = "Delete stray cells and unused sheets, or save the pairs as CSV."
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise LingoError(
                f"{file} unpacks to more than the limit of {_MAX_UNPACKED_BYTES >> 20} MiB. {remedy}"
            )
        cells = 0
        for name in archive.namelist():
            columns = rows = 0
            with archive.open(name) as part:
                piece = b""
                while more := part.read(1 << 20):
                    piece = piece[-200:] + more
                    found = _CELL.findall(piece)
                    columns = max(columns, *map(_column_number, {letters for letters, _ in found}), 0)
                    rows = max(rows, *(int(digits[:12]) for _, digits in found), 0)
            cells += columns * rows
        if cells > _MAX_CELLS:
            raise LingoError(f"{file} spans more than the limit of {_MAX_CELLS:,} cells. {remedy}")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))


def write(tables: Iterable[pa.Table], stream: IO[bytes], options: ReadOptions) -> int:
    """Text is typed as text, so a spreadsheet neither runs "=1+1" nor turns "007" into 7."""
    changed = row = 0
    with import_extra("xlsxwriter", "xlsx").Workbook(stream) as book:
        book.set_properties({"author": _WRITER})
        sheet = book.add_worksheet()
        writers = {str: sheet.write_string, bool: sheet.write_boolean}
        for number, table in enumerate(tables):
            columns, counts = zip(*map(_cells, table.columns), strict=True)
            changed += sum(counts)
            for cells in chain([] if number else [table.column_names], zip(*columns, strict=True)):
                longest = max(len(cell) for cell in cells if isinstance(cell, str))
                if row == _SHEET_ROWS or longest > _CELL_CHARACTERS or set(cells) <= {"", None}:
                    raise LingoError(
                        f"Pair {row} does not fit in a sheet, which holds {_SHEET_ROWS:,} rows, "
                        f"{_CELL_CHARACTERS:,} characters a cell and no empty pair. Choose another format."
                    )
                for column, cell in enumerate(cells):
                    if cell is not None:
                        writers.get(type(cell), sheet.write_number)(row, column, cell)
                row += 1
    return changed


def _cells(column: pa.ChunkedArray) -> tuple[list[Any], int]:
    """The values as a sheet can hold them, and how many texts had to change."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or column.type == pa.bool_():
        values = [None if value != value else value for value in column.to_pylist()]
        return [value if value is None or abs(value) < _EXACT else str(value) for value in values], 0
    texts, count = blank_out(to_texts(column), NOT_IN_XML)
    return texts.to_pylist(), count
