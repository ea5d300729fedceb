"""What the XML formats share: units streamed through lxml, and text with inline codes."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from lxml import etree

from lingo_dm.core.errors import LingoError
from lingo_dm.files.locations import File
from lingo_dm.formats.charsets import as_declared
from lingo_dm.formats.collect import Note
from lingo_dm.formats.lines import text_pieces
from lingo_dm.formats.options import MAX_DEPTH, MAX_ROW_BYTES, ReadOptions, too_long

Element = Any  # lxml's

NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
# These hold the original format's markup. All other inline elements (hi, g, mrk, pc) hold text.
_CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
# What the type, the stated equivalent or the content of a code is when it parts two words.
_BREAK = re.compile(
    r"(?i)\s+|(xlf:|x-(html-)?)?(lb|pb|br|tab|line-?break)|\s*(</?(br|p|li|w:br|w:tab)\b[^<>]*>|\\(n|r\\n|t|line|par|tab)|&nbsp;)\s*"
)
_BREAK_MARK = "\uffff"  # which XML cannot hold
_PIECE = 1 << 16
_TOO_DEEP = f"elements are nested deeper than the limit of {MAX_DEPTH}. Mend the file."


def read_units(
    file: File, options: ReadOptions, root: str, names: Sequence[str], limit: int = MAX_ROW_BYTES
) -> Iterator[Element]:
    """Each element with one of the `names`, complete and with its ancestors. It is freed afterwards."""
    tags = [f"{{*}}{name}" for name in (root, *names)]
    parser = etree.XMLPullParser(
        ("start", "end"),
        tag=tags,
        encoding="utf-8",
        resolve_entities=False,
        remove_comments=True,
        huge_tree=True,  # Trados embeds the original document as one text
    )
    top, unit, size = None, None, 0
    try:
        for number, piece in enumerate(_pieces(file, options)):
            parser.feed(data := (piece if number else piece.lstrip()).encode())
            events = list(parser.read_events())
            if top is None:
                top = events[0][1].getroottree().getroot() if events else None
                if top is None or name_of(top) != root:
                    found = root_name(file, options)
                    raise LingoError(
                        f"{file.name}: the root element is <{found}>, not <{root}>. Check `format`."
                    )
            _refuse_entities(parser, top, file)
            for event, element in events:
                if element is not top:
                    unit, size = element if event == "start" else None, 0
                    if event == "end":
                        yield element
            if unit is not None and (size := size + len(data)) > limit + _PIECE:
                raise too_long(file.name, line_of(unit), limit)
            _free_finished(top, unit, file)
        parser.close()
    except etree.XMLSyntaxError as error:
        raise LingoError(
            f"{file.name}, line {error.lineno}: not well-formed XML ({error.msg}). "
            "Mend the file, or check that it is complete."
        ) from error


def _pieces(file: File, options: ReadOptions) -> Iterator[str]:
    declared = as_declared(file, options, rb"\A\s*<\?xml[^>]*encoding\s*=\s*.([-\w]+)")
    return text_pieces(file, declared, _PIECE)


def root_name(file: File, options: ReadOptions) -> str:
    start = re.sub(r"(?s)<!--.*?(-->|$)", "", next(_pieces(file, options), ""))
    if not (tag := re.search(r"<(?:[\w.-]+:)?([^\W\d][\w.-]*)", start)):
        raise LingoError(f"{file.name}, line 1: not well-formed XML. Check the file and `format`.")
    return tag[1]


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


def attributes_of(element: Element) -> dict[str, str]:
    """Without their namespaces."""
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def text_of(element: Element, file: File, note: Note) -> str:
    """Without inline codes and tracked deletions, which are counted. A line-break code leaves a space."""
    if not len(element):
        return element.text or ""
    parts = _with_marks(element, file, note, 0).split(_BREAK_MARK)
    text = parts[0]
    for part in filter(None, parts[1:]):
        text += part if not text[-1:].strip() or part[0].isspace() else " " + part
    return text


def _with_marks(element: Element, file: File, note: Note, depth: int) -> str:
    if depth > MAX_DEPTH:
        raise xml_error(file, element, _TOO_DEEP)
    text = element.text or ""
    for child in element:
        name, attributes = name_of(child), attributes_of(child)
        if name in _CODES:
            note.counts["inline code(s) removed"] += 1
            text += _BREAK_MARK if _is_break(child, attributes) else ""
        elif attributes.get("mtype") == "x-sdl-deleted" or attributes.get("tctype") == "del":  # Trados, memoQ
            note.counts["tracked deletion(s) removed"] += 1
        elif name == "cp":  # XLIFF 2's spelling of a character that XML cannot hold
            if not re.fullmatch(r"(?i)0*(10|[0-9a-f])?[0-9a-f]{1,4}", child.get("hex", "")):
                raise xml_error(file, child, "<cp> needs a code point as its `hex`. Mend the file.")
            text += chr(int(child.get("hex"), 16))
        elif name == "br":
            text += _BREAK_MARK
        elif isinstance(child.tag, str):  # not a processing instruction
            text += _with_marks(child, file, note, depth + 1)
        text += child.tail or ""
    return text


def _is_break(code: Element, attributes: dict[str, str]) -> bool:
    signs = [code.text, *map(attributes.get, ("ctype", "type", "subType", "equiv-text", "equiv", "disp"))]
    if "dataRef" in attributes:  # XLIFF 2 keeps the markup apart
        for unit in code.iterancestors("{*}unit"):
            signs += [d.text for d in unit.iter("{*}data") if d.get("id") == attributes["dataRef"]]
    return any(sign and _BREAK.fullmatch(sign) for sign in signs)
