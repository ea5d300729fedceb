"""How each format spells a table of pairs. Every writer returns the number of texts that it changed."""

import warnings
from collections.abc import Iterable, Iterator
from html import escape
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import byte_lengths, number_array, one_text, strings, text_bytes
from lingo_dm.core.errors import LingoError, LingoWarning, import_extra
from lingo_dm.formats.options import MAX_ROW_BYTES, ReadOptions

Tables = Iterable[pa.Table]  # at least one, with the columns src, tgt and perhaps doc

_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_XML_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_JSON_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
# Python's `splitlines` would break a record at the last three.
_RARE_JSON_ESCAPES = {chr(code): f"\\u{code:04x}" for code in (*range(32), 0x85, 0x2028, 0x2029)}
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_576, 32_767


class NeedsQuotedHeader(Exception):
    """A TSV row could also be read as several pasted rows, unless the header shows that quotes enclose."""


def write_lines(tables: Tables, src_stream: IO[bytes], tgt_stream: IO[bytes]) -> int:
    changed, is_first = 0, True
    for table in tables:
        for texts, stream in zip(_columns(table), (src_stream, tgt_stream), strict=False):
            if is_first and len(texts) and texts[0].as_py().startswith("\ufeff"):
                stream.write("\ufeff".encode())  # readers drop one byte-order mark
            texts, count = _blank_out(texts, r"\r?\n|\r$")
            changed += count
            _write_rows(stream, texts, "\n")
        is_first &= not len(table)
    return changed


def write_tsv(tables: Tables, stream: IO[bytes], options: ReadOptions) -> int:
    for columns in _after_header(tables, stream, "\t", '"' if options.quoting else ""):
        if not options.quoting and _holds(columns, r"\t") and _holds(columns, r"\n"):
            raise NeedsQuotedHeader
        _write_fields(stream, columns, "\t", r'[\t"\r\n]')
    return 0


def write_csv(tables: Tables, stream: IO[bytes], options: ReadOptions) -> int:
    formulas = 0
    for columns in _after_header(tables, stream, ",", ""):
        formulas += sum(pc.match_substring_regex(texts, "^[-=+@]").true_count for texts in columns)
        _write_fields(stream, columns, ",", r'[,;\t"\r\n]')  # any delimiter that a spreadsheet might try
    if formulas:  # a guarding apostrophe would change the text for every other reader
        warnings.warn(
            f"{formulas} text(s) begin with =, +, - or @, and a spreadsheet would run them as formulas. "
            "To open the pairs in one, write .xlsx.",
            LingoWarning,
            stacklevel=4,
        )
    return 0


def _after_header(tables: Tables, stream: IO[bytes], delimiter: str, quote: str) -> Iterator[list[pa.Array]]:
    for number, table in enumerate(tables):
        if number == 0:
            stream.write(f"{delimiter.join(quote + name + quote for name in table.column_names)}\n".encode())
        yield _columns(table)


def _write_fields(stream: IO[bytes], columns: list[pa.Array], delimiter: str, special: str) -> None:
    is_filled = number_array(np.sum([byte_lengths(texts) for texts in columns], axis=0)).cast(pa.bool_())
    parts: list[pa.Array | str] = []
    for texts in columns:
        # Without quotes, an empty pair would be a blank row.
        is_bare = pc.and_not(is_filled, pc.match_substring_regex(texts, special))
        quotes = pc.if_else(is_bare, *strings(["", '"']))
        parts += [quotes, _escaped(texts, {'"': '""'}), quotes, delimiter]
    _write_rows(stream, *parts[:-1], "\n")


def write_jsonl(tables: Tables, stream: IO[bytes], options: ReadOptions) -> int:
    for table in tables:
        _write_rows(stream, *_json_parts(table), "\n")
    return 0


def write_json(tables: Tables, stream: IO[bytes], options: ReadOptions) -> int:
    stream.write(b"[")
    for number, table in enumerate(filter(len, tables)):
        if number == 0:
            _write_rows(stream, "\n", *_json_parts(table[:1]))
        _write_rows(stream, ",\n", *_json_parts(table[1:] if number == 0 else table))
    stream.write(b"\n]\n")
    return 0


def _json_parts(table: pa.Table) -> Iterator[pa.Array | str]:
    for at, (name, texts) in enumerate(zip(table.column_names, _columns(table), strict=True)):
        yield f'", "{name}": "' if at else f'{{"{name}": "'
        yield _escaped(_escaped(texts, _JSON_ESCAPES), _RARE_JSON_ESCAPES)
    yield '"}'


def write_tmx(tables: Tables, stream: IO[bytes], options: ReadOptions) -> int:
    src_lang, tgt_lang = escape(options.src_lang), escape(options.tgt_lang)
    stream.write(
        '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
        '<header creationtool="lingo_dm" creationtoolversion="1" segtype="sentence" o-tmf="lingo_dm" '
        f'adminlang="en" srclang="{src_lang}" datatype="plaintext"/>\n<body>\n'.encode()
    )
    changed = 0
    for table in tables:
        parts: list[pa.Array | str] = []
        for texts, language in zip(_columns(table), (src_lang, tgt_lang), strict=False):
            texts, count = _blank_out(texts, _NOT_IN_XML)
            changed += count
            parts += [f'<tuv xml:lang="{language}"><seg>', _escaped(texts, _XML_ESCAPES), "</seg></tuv>"]
        _write_rows(stream, "<tu>", *parts, "</tu>\n")
    stream.write(b"</body>\n</tmx>\n")
    return changed


def write_parquet(tables: Tables, stream: IO[bytes], options: ReadOptions) -> int:
    import pyarrow.parquet as pq

    remaining = iter(tables)
    first = next(remaining)
    with pq.ParquetWriter(stream, first.schema, use_dictionary=False) as writer:
        for table in filter(len, chain([first], remaining)):
            writer.write_table(table)
    return 0


def write_arrow(tables: Tables, stream: IO[bytes], options: ReadOptions) -> int:
    remaining = iter(tables)
    first = next(remaining)
    with pa.ipc.new_file(stream, first.schema) as writer:
        for table in chain([first], remaining):
            writer.write_table(table)
    return 0


def write_xlsx(tables: Tables, stream: IO[bytes], options: ReadOptions) -> int:
    """Every cell is typed as text, so a spreadsheet neither runs "=1+1" nor turns "007" into 7."""
    changed = row = 0
    with import_extra("xlsxwriter", "xlsx").Workbook(stream) as book:
        sheet = book.add_worksheet()
        for number, table in enumerate(tables):
            blanked = [_blank_out(texts, _NOT_IN_XML) for texts in _columns(table)]
            changed += sum(count for _, count in blanked)
            rows = zip(*(texts.to_pylist() for texts, _ in blanked), strict=True)
            for cells in chain([table.column_names], rows) if number == 0 else rows:
                if row == _SHEET_ROWS or max(map(len, cells)) > _CELL_CHARACTERS or not any(cells):
                    raise LingoError(
                        f"Pair {row} does not fit in a sheet, which holds {_SHEET_ROWS:,} rows, "
                        f"{_CELL_CHARACTERS:,} characters a cell and no empty pair. Choose another format."
                    )
                for column, text in enumerate(cells):
                    sheet.write_string(row, column, text)
                row += 1
    return changed


def _columns(table: pa.Table) -> list[pa.Array]:
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    ]


def _holds(columns: list[pa.Array], pattern: str) -> bool:
    """One search through all the bytes, which is far quicker than one in each text."""
    wholes = (one_text(text_bytes(texts)) for texts in columns)
    return any(pc.match_substring_regex(whole, pattern).true_count for whole in wholes)


def _blank_out(texts: pa.Array, pattern: str) -> tuple[pa.Array, int]:
    count = pc.match_substring_regex(texts, pattern).true_count
    return (pc.replace_substring_regex(texts, pattern, " ") if count else texts), count


def _escaped(texts: pa.Array, escapes: dict[str, str]) -> pa.Array:
    patterns = {character: f"\\x{{{ord(character):x}}}" for character in escapes}
    if len(escapes) > 8 and not _holds([texts], f"[{''.join(patterns.values())}]"):
        return texts
    for character, spelling in escapes.items():
        if _holds([texts], patterns[character]):
            texts = pc.replace_substring(texts, character, spelling)
    return texts


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*(strings([p])[0] if isinstance(p, str) else p for p in (*parts, "")))


def _write_rows(stream: IO[bytes], *parts: pa.Array | str) -> None:
    rows = _joined(*parts)
    is_too_long = byte_lengths(rows) > MAX_ROW_BYTES + 1
    if is_too_long.any():
        raise LingoError(
            f"The row {rows[int(is_too_long.argmax())].as_py()[:60]!r}... is longer than the limit of "
            f"{MAX_ROW_BYTES >> 20} MiB, and could not be read back. Split it, or write Parquet."
        )
    stream.write(text_bytes(rows))
