"""TMX 1.4 translation memories."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import IO
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa

from lingo_dm.core.arrays import strings
from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import closeness
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.carried import to_written
from lingo_dm.formats.collect import Malformed, Note, Unit, collect_units
from lingo_dm.formats.lines import blank_out, write_rows
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.xml_units import (
    NOT_IN_XML,
    Element,
    attributes_of,
    line_of,
    name_of,
    read_units,
    text_of,
)

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read(file: File, options: ReadOptions) -> Iterator[Chunk]:
    note = Note()
    return collect_units(_units(file, options, note), file.name, note, options)


def _units(file: File, options: ReadOptions, note: Note) -> Iterator[Unit | Malformed]:
    declared, src, tgt = "", options.src_lang, options.tgt_lang
    seen: dict[str, None] = {}
    has_further = bool(options.further)
    for unit in read_units(file, options, "tmx", ["header", "tu"]):
        segments = list(unit.iter("{*}seg"))
        if not segments and name_of(unit) == "header":
            declared = unit.get("srclang", "")
            continue
        variants = [segment.getparent() for segment in segments]
        languages = tuple([variant.get(_XML_LANG) or variant.get("lang", "") for variant in variants])
        if not all(map(seen.__contains__, languages)):
            seen.update(dict.fromkeys(languages))
            src, tgt = _settle_languages(list(seen), declared, file, options)
            note.how = f"languages {src!r} and {tgt!r}"
        try:
            sides = _find_sides(languages, src, tgt)
        except ValueError as error:
            yield Malformed(line_of(unit), str(error), " | ".join(text_of(s, file, Note()) for s in segments))
        else:
            yield (
                line_of(unit),
                "" if sides[0] is None else text_of(segments[sides[0]], file, note),
                "" if sides[1] is None else text_of(segments[sides[1]], file, note),
                _attributes(unit, [None if at is None else variants[at] for at in sides])
                if has_further
                else {},
            )
    for side in range(1 if options.source_only else 2):
        if seen and not any(_side_of(language, src, tgt)[side] for language in seen):
            raise _other_languages(list(seen), file, options)


def _attributes(unit: Element, variants: list[Element]) -> dict[str, str]:
    """The unit's attributes, props and notes, and those of its sides as src.name and tgt.name."""
    found: dict[str, str] = {}
    for prefix, element in zip(("", "src.", "tgt."), (unit, *variants), strict=True):
        if element is not None:
            found |= {prefix + name: value for name, value in attributes_of(element).items()}
            for child in element.iterchildren("{*}prop", "{*}note"):
                name = prefix + child.get("type", "note")
                found[name] = ", ".join(filter(None, [found.get(name), child.text]))
    # A name that only the sides have stands for the target's.
    return {name[4:]: value for name, value in found.items() if name.startswith(("src.", "tgt."))} | found


def _side_of(language: str, src: str, tgt: str) -> tuple[float, float]:
    """How well a variant serves as the source and as the target. It serves only one."""
    as_src, as_tgt = closeness(src, language), closeness(tgt, language)
    return (as_src, 0) if as_src >= as_tgt else (0, as_tgt)


@lru_cache(maxsize=4096)
def _find_sides(languages: tuple[str, ...], src: str, tgt: str) -> list[int | None]:
    """The positions of the two sides among a unit's variants."""
    sides = []
    for side, wanted in enumerate((src, tgt)):
        scores = [_side_of(language, src, tgt)[side] for language in languages]
        best = max(scores, default=0)
        if best and scores.count(best) > 1:
            raise ValueError(f"several of {', '.join(languages)} are {wanted!r} (name the region)")
        sides.append(scores.index(best) if best else None)
    return sides


def _settle_languages(seen: list[str], declared: str, file: File, options: ReadOptions) -> tuple[str, str]:
    """Languages that were not given are the header's source and the only other one."""
    src, tgt = options.src_lang, options.tgt_lang
    if src == "src":
        candidates = [declared, *seen] if declared not in ("", "*all*") else seen
        src = next((language for language in candidates if not closeness(tgt, language)), src)
    if tgt == "tgt":
        others = [language for language in seen if closeness(src, language) < 3]
        others = [language for language in others if not closeness(src, language)] or others
        if any(not closeness(others[0], language) for language in others) and not options.source_only:
            raise _other_languages(seen, file, options)
        tgt = next(iter(others), tgt)
    return src, tgt


def _other_languages(seen: list[str], file: File, options: ReadOptions) -> LingoError:
    return LingoError(
        f"{file.name} holds the languages {', '.join(seen[:50])}. Set src_lang and "
        f"tgt_lang, now {options.src_lang!r} and {options.tgt_lang!r}, to two of them."
    )


def write(tables: Iterable[pa.Table], stream: IO[bytes], options: ReadOptions) -> int:
    languages = quoteattr(options.src_lang), quoteattr(options.tgt_lang)
    stream.write(
        '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
        '<header creationtool="lingo_dm" creationtoolversion="1" segtype="sentence" o-tmf="lingo_dm" '
        f'adminlang="en" srclang={languages[0]} datatype="plaintext"/>\n<body>\n'.encode()
    )
    changed = 0
    for table in tables:
        tags = [(f"<tuv xml:lang={language}><seg>", "</seg></tuv>") for language in languages]
        tags += [(f"<prop type={quoteattr('x-' + name)}>", "</prop>") for name in table.column_names[2:]]
        elements = []
        for column, (start, end) in zip(table.columns, tags, strict=True):
            texts, count = blank_out(to_written(column), NOT_IN_XML)
            changed += count
            elements.append(
                [start, strings([escape(text, {"\r": "&#13;"}) for text in texts.to_pylist()]), end]
            )
        write_rows(stream, "<tu>", *chain(*elements[2:], *elements[:2]), "</tu>\n")  # props come first
    stream.write(b"</body>\n</tmx>\n")
    return changed
