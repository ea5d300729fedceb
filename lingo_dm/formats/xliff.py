"""XLIFF 1.2 and 2.x."""

import math
from collections.abc import Iterator

from lingo_dm.core.languages import closeness
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.collect import Malformed, Note, Row, collect
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.xml_units import Element, line_of, read_units, text_of, xml_error


def read(file: File, options: ReadOptions) -> Iterator[Chunk]:
    note = Note()
    return collect(_rows(file, options, note), file.name, note, options)


def _rows(file: File, options: ReadOptions, note: Note) -> Iterator[Row | Malformed]:
    wanted = options.src_lang, options.tgt_lang
    for unit in read_units(file, options, "xliff", ["trans-unit", "segment"]):  # of 1.2 and of 2
        offered = _languages(unit)
        forwards, backwards = _fit(wanted, offered), _fit(wanted, offered[::-1])
        if not forwards and not backwards:
            problem = f"this part translates {offered[0]!r} to {offered[1]!r}, not {wanted[0]!r} to "
            remedy = "Set src_lang and tgt_lang to match, or keep each language pair in a file of its own."
            raise xml_error(file, unit, f"{problem}{wanted[1]!r}. {remedy}")
        step = 1 if forwards >= backwards else -1  # the file is read backwards if that was asked for
        wanted = offered if wanted == ("src", "tgt") else wanted
        note.how = "languages {!r} and {!r}".format(*offered[::step])
        sides = [
            [text_of(e, file, note) for e in unit.iterchildren(tag)] for tag in ("{*}source", "{*}target")
        ]
        texts = [" | ".join(side) for side in sides[::step]]
        if max(map(len, sides)) > 1:
            yield Malformed(line_of(unit), "a side stands twice in one unit", " | ".join(texts))
        else:
            yield line_of(unit), texts


def _languages(unit: Element) -> tuple[str, str]:
    for parent in unit.iterancestors():
        if source := parent.get("source-language") or parent.get("srcLang"):
            return source, parent.get("target-language") or parent.get("trgLang", "")
    return "", ""


def _fit(wanted: tuple[str, str], offered: tuple[str, str]) -> int:
    pairs = zip(wanted, offered, strict=True)
    return math.prod(1 if w in ("src", "tgt", "") or not o else closeness(w, o) for w, o in pairs)
