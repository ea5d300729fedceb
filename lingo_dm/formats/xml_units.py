"""What the XML formats share: units streamed through lxml, and text with inline codes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lxml import etree

from lingo_dm.core.errors import LingoError
from lingo_dm.files.locations import File
from lingo_dm.formats.collect import Note
from lingo_dm.formats.lines import text_pieces
from lingo_dm.formats.options import MAX_DEPTH, MAX_ROW_BYTES, ReadOptions, too_long

Element = Any  # lxml's

NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
# These hold the original format's markup. All other inline elements (hi, g, mrk, pc) hold text.
_CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
_TOO_DEEP = f"elements are nested deeper than the limit of {MAX_DEPTH}. Mend the file."


def read_units(file: File, options: ReadOptions, root: str, names: Sequence[str]) -> Iterator[Element]:
    """Each element with one of the `names`, complete and with its ancestors. It is freed afterwards."""
    if (options.src_col, options.tgt_col, options.doc_col) != (None, None, None):
        raise LingoError(f"{file.name} has languages, not columns. Set only src_lang and tgt_lang.")
    tags = [f"{{*}}{name}" for name in (root, *names)]
    parser = etree.XMLPullParser(
        ("start", "end"), tag=tags, encoding="utf-8", resolve_entities=False, remove_comments=True
    )
    top, unit, size = None, None, 0
    try:
        for number, piece in enumerate(text_pieces(file, _as_declared(file, options), 1 << 16)):
            parser.feed(data := (piece if number else piece.lstrip()).encode())
            events = list(parser.read_events())
            if top is None and (top := events[0][1] if events else None) is None:
                break
            _refuse_entities(parser, top, file)
            for event, element in events:
                if element is not top:
                    unit, size = element if event == "start" else None, 0
                    if event == "end":
                        yield element
            if unit is not None and (size := size + len(data)) > MAX_ROW_BYTES + (1 << 16):
                raise too_long(file.name, line_of(unit))
            _free_finished(top, unit, file)
        if name_of(found := parser.close()) != root:
            raise xml_error(file, found, f"the root element is <{name_of(found)}>, not <{root}>.")
    except etree.XMLSyntaxError as error:
        raise LingoError(
            f"{file.name}, line {error.lineno}: not well-formed XML ({error.msg}). "
            "Mend the file, or check that it is complete."
        ) from error


def _as_declared(file: File, options: ReadOptions) -> ReadOptions:
    with file.open() as stream, suppress(LingoError):
        start = stream.read(200)
        if options.is_utf8 and start.startswith((b"\xff\xfe", b"\xfe\xff")):
            return replace(options, encoding="utf-16")
        if options.is_utf8 and (declared := re.match(rb"\s*<\?xml[^>]*encoding\s*=\s*.([-\w]+)", start)):
            return replace(options, encoding=declared[1].decode())
    return options


def _refuse_entities(parser: Any, top: Element, file: File) -> None:
    dtd = top.getroottree().docinfo.internalDTD
    problems = [(1, f"it declares &{entity.name};") for entity in dtd.entities()] if dtd else []
    problems += [(e.line, e.message) for e in parser.feed_error_log if "UNDECLARED_ENTITY" in e.type_name]
    for line, problem in problems:
        raise LingoError(f"{file.name}, line {line}: no entity is expanded ({problem}). Write out its text.")


def _free_finished(element: Element, unit: Element, file: File) -> None:
    """Only the last child of an element can still be open."""
    for _ in range(MAX_DEPTH):
        if element is unit or not len(element):
            return
        del element[:-1]
        element = element[0]
    raise xml_error(file, element, _TOO_DEEP)


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def line_of(element: Element) -> int:
    """Past line 65,535, libxml2 gives the line on which the element's first text ends."""
    line = element.sourceline
    return line - element.text.count("\n") if line >= 65535 and element.text else line


def xml_error(file: File, element: Element, problem: str) -> LingoError:
    return LingoError(f"{file.name}, line {line_of(element)}: {problem}")


def text_of(element: Element, file: File, note: Note, depth: int = 0) -> str:
    """Without the inline codes, which are counted."""
    if depth > MAX_DEPTH:
        raise xml_error(file, element, _TOO_DEEP)
    text = element.text or ""
    for child in element:
        if (name := name_of(child)) in _CODES:
            note.counts["inline code(s) removed"] += 1
        elif name == "cp":  # XLIFF 2's spelling of a character that XML cannot hold
            if not re.fullmatch(r"(?i)0*(10|[0-9a-f])?[0-9a-f]{1,4}", child.get("hex", "")):
                raise xml_error(file, child, "<cp> needs a code point as its `hex`. Mend the file.")
            text += chr(int(child.get("hex"), 16))
        elif isinstance(child.tag, str):  # not a processing instruction
            text += text_of(child, file, note, depth + 1)
        text += child.tail or ""
    return text
