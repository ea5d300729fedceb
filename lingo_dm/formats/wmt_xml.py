"""WMT's test sets since 2021, and any other .xml file by its root element."""

from collections.abc import Iterator

from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import direction
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats import tmx, xliff
from lingo_dm.formats.collect import Note, Unit, collect_units
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.xml_units import (
    Element,
    attributes_of,
    line_of,
    read_units,
    root_name,
    text_of,
    xml_error,
)

_MAX_DOCUMENT_BYTES = 64 << 20  # a document comes with all its references and every system's output


def read(file: File, options: ReadOptions) -> Iterator[Chunk]:
    root, note = root_name(file, options), Note()
    if root in ("tmx", "xliff"):
        return (tmx if root == "tmx" else xliff).read(file, options)
    if root != "dataset":
        raise LingoError(
            f"{file.name} has the root element <{root}>, and is neither TMX, XLIFF nor a WMT test set. "
            "If there is a file for each language, as IWSLT has, name both with {lang}: test.{lang}.xml."
        )
    return collect_units(_units(file, options, note), file.name, note, options, doc_key="doc")


def _units(file: File, options: ReadOptions, note: Note) -> Iterator[Unit]:
    wanted, chosen = options.languages, set[tuple[str, str]]()
    offered: set[tuple[str, str]] = set()
    for document in read_units(file, options, "dataset", ["doc"], _MAX_DOCUMENT_BYTES):
        if (source := document.find("src")) is None:
            raise xml_error(file, document, "this <doc> has no <src>. Mend the file.")
        references = document.findall("ref")
        pairs = [(source.get("lang", ""), reference.get("lang", "")) for reference in references]
        offered.update(pairs := pairs or [(source.get("lang", ""), "")])
        fitting = [at for at, pair in enumerate(pairs) if direction(wanted, pair)]
        if not fitting:
            note.counts["document(s) in other languages passed over"] += 1
            continue
        step = direction(wanted, pairs[fitting[0]])
        chosen.update(pairs[at][::step] for at in fitting if references)
        if len(chosen) > 1 and "tgt" in wanted and not options.source_only:
            break
        note.how = "languages {!r} and {!r}".format(*min(chosen, default=pairs[0]))
        note.counts["further reference(s) of a document passed over"] += len(fitting) - 1
        yield from _pair(document, source, references[fitting[0]] if references else None, step, file, note)
    else:
        if note.how or not offered:
            return
    raise LingoError(
        f"{file.name} translates {', '.join(sorted(f'{src} to {tgt}' for src, tgt in offered))}. "
        f"Set src_lang and tgt_lang, now {wanted[0]!r} and {wanted[1]!r}, to one of these."
    )


def _pair(
    document: Element, source: Element, reference: Element, step: int, file: File, note: Note
) -> Iterator[Unit]:
    """By their ids: a reference may leave out segments."""
    attributes = {"doc": document.get("id", f"line {line_of(document)}")} | attributes_of(document)
    if (collection := document.getparent()).tag == "collection":
        attributes["collection"] = collection.get("id", "")
    if reference is not None and "translator" in reference.attrib:
        attributes["translator"] = reference.get("translator")
    sources, targets = (_segments(side, file) for side in (source, reference))
    for key in sources | targets:
        sides = sources.get(key), targets.get(key)
        note.counts["segment(s) with one side only"] += None in sides
        src, tgt = ("" if side is None else text_of(side, file, note) for side in sides[::step])
        yield line_of(sources.get(key, sides[1])), src, tgt, attributes | {"id": key}


def _segments(side: Element, file: File) -> dict[str, Element]:
    segments = [] if side is None else list(side.iter("seg"))
    by_id = {segment.get("id", str(number)): segment for number, segment in enumerate(segments, 1)}
    if len(by_id) < len(segments):
        raise xml_error(file, side, "two segments of this document have one id. Mend the file.")
    return by_id
