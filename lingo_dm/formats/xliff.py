"""XLIFF 1.2 and 2.x, with what Trados and memoQ add to it."""

import re
from collections.abc import Iterator

from lingo_dm.core.languages import direction
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.collect import Malformed, Note, Unit, collect_units
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.xml_units import (
    Element,
    attributes_of,
    line_of,
    name_of,
    read_units,
    text_of,
    xml_error,
)

# The values with which an attribute says that a target is a copy, a guess or a draft.
_UNFINISHED = {
    "state": re.compile("new|initial|needs-.*"),
    "state-qualifier": re.compile("rejected-.*"),
    "equiv-trans": re.compile("no"),
    "conf": re.compile("Draft|Rejected.*"),  # Trados
    "status": re.compile("NotStarted|PreTranslated|PartiallyEdited|MachineTranslated|Rejected"),  # memoQ
}

Segment = tuple[Element, Element, Element, dict[str, str]]  # where it stands, source, target, attributes


def read(file: File, options: ReadOptions) -> Iterator[Chunk]:
    note = Note()
    return collect_units(_units(file, options, note), file.name, note, options)


def _units(file: File, options: ReadOptions, note: Note) -> Iterator[Unit | Malformed]:
    wanted, parent, has_further = options.languages, None, bool(options.further)
    for unit in read_units(file, options, "xliff", ["trans-unit", "unit"]):  # of 1.2 and of 2
        if unit.getparent() is not parent:
            parent = unit.getparent()
            inherited = {name: value for e in [*unit.iterancestors()][::-1] for name, value in e.items()}
            offered = (
                inherited.get("source-language") or inherited.get("srcLang", ""),
                inherited.get("target-language") or inherited.get("trgLang", ""),
            )
            # The file is read backwards if that is the direction asked for.
            step = direction((wanted[0], "") if options.source_only else wanted, offered)
            if not step:
                problem = f"this part translates {offered[0]!r} to {offered[1]!r}, not {wanted[0]!r} to "
                remedy = (
                    "Set src_lang and tgt_lang to match, or keep each language pair in a file of its own."
                )
                raise xml_error(file, unit, f"{problem}{wanted[1]!r}. {remedy}")
            wanted = offered if wanted == ("src", "tgt") else wanted
            note.how = "languages {!r} and {!r}".format(*offered[::step])
        about, of_unit = _about(unit, inherited) if has_further else {}, _children(unit)
        for holder in of_unit.get("segment", [unit]):
            children = of_unit if holder is unit else _children(holder)
            if len(children.get("source", ())) > 1 or len(children.get("target", ())) > 1:
                yield Malformed(
                    line_of(holder), "a side stands twice in one unit", " ".join(holder.itertext())
                )
                continue
            for place, source, target, attributes in _segments(holder, children, file):
                if target is not None and _is_unfinished(attributes):
                    note.counts["unfinished target(s) left empty"] += 1
                    target = None
                src, tgt = ["" if e is None else text_of(e, file, note) for e in (source, target)[::step]]
                yield line_of(place), src, tgt, about | attributes


def _children(element: Element) -> dict[str, list[Element]]:
    """By name. One pass is several times as fast as a `find` for each name."""
    children: dict[str, list[Element]] = {}
    for child in element:
        children.setdefault(name_of(child), []).append(child)
    return children


def _about(unit: Element, inherited: dict[str, str]) -> dict[str, str]:
    about = {name.rpartition("}")[2]: value for name, value in inherited.items()} | attributes_of(unit)
    notes = [note.text for note in unit.iter("{*}note") if note.text]
    return about | {"note": " ".join(notes)} if notes else about


def _segments(holder: Element, children: dict[str, list[Element]], file: File) -> Iterator[Segment]:
    """XLIFF 1.2 marks the sentences of a unit with <mrk> in <seg-source> and in <target>."""
    source, target, segmented = [children.get(name, [None])[0] for name in ("source", "target", "seg-source")]
    attributes = ({} if target is None else attributes_of(target)) | attributes_of(holder)
    sources = _marked(segmented)
    targets = _marked(target) if sources else {}
    if (
        sources
        and targets.keys() <= sources.keys()
        and _letters([target], file) == _letters(targets.values(), file)
    ):
        of_trados = {seg.get("id"): attributes_of(seg) for seg in holder.iterfind("{*}seg-defs/{*}seg")}
        for mid, marked in sources.items():
            own = {} if mid not in targets else attributes_of(targets[mid])
            yield marked, marked, targets.get(mid), of_trados.get(mid, {}) | attributes | own
    else:  # not segmented, or the target does not follow the segments
        yield holder, source, target, attributes


def _marked(side: Element) -> dict[str, Element]:
    marks = [] if side is None else side.findall(".//{*}mrk[@mtype='seg']")
    return {mark.get("mid", str(number)): mark for number, mark in enumerate(marks, 1)}


def _letters(elements: Element, file: File) -> str:
    return re.sub(r"\W", "", "".join(text_of(e, file, Note()) for e in elements if e is not None))


def _is_unfinished(attributes: dict[str, str]) -> bool:
    return any(
        _UNFINISHED[name].fullmatch(attributes[name]) for name in attributes.keys() & _UNFINISHED.keys()
    )
