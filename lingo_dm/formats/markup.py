"""A file for each language that is not plain lines: WMT's .sgm, IWSLT's .xml and train.tags, subtitles.

WMT's SGML is not XML, and IWSLT's XML is often not well-formed, so both are read by their tags alone, as
NIST's scorer reads them. The two files are held in memory, and paired by document.
"""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.collect import Malformed, Note, Unit, collect_units
from lingo_dm.formats.options import ReadOptions

SUBTITLE_SUFFIXES = ("srt", "vtt", "ass", "ssa", "sbv", "ttml", "dfxp")

_TIME = r"\d+:\d\d(:\d\d)?[.,]\d+"
_SUBTITLES = re.compile(
    rf"WEBVTT\s|\[Script Info]|(\d+\s+)?{_TIME}( *--> *|,){_TIME}|\{{\d+}}\{{\d+}}|<tt\s+xml"
)
_SEGMENTED = re.compile(r"(?is)(<[?!][^>]*>\s*)*<(mteval|srcset|refset|tstset|doc\s.*<seg|seg\s+id)\b")
_TAGGED = re.compile(r"<(url>.*</url>|doc\s[^>]*>|talkid>|CHAPTER ID=)")
_OTHER_MARKUP = re.compile(r"(?i)<\?xml\s|<!doctype\s|<html[\s>]")
_LEADING_SPACE = re.compile(r"[\s\ufeff]*")
_TAG = re.compile(r"(?i)<(/?)(doc|seg|refset)(?=[\s>/])([^<>]*)>")
_ATTRIBUTE = re.compile(r"""\b([\w-]{1,40})\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});")
_TAG_LINE = re.compile(
    r"\s*<(/?)(doc|url|talkid|keywords|speaker|title|description|reviewer|translator|transcript"
    r"|CHAPTER|SPEAKER|P)(?=[\s>/])([^<>]*)>(.*?)(?:</\2>)?\s*"
)


class Segment(NamedTuple):
    line: int
    id: str
    text: str


@dataclass
class Document:
    attributes: dict[str, str] = field(default_factory=dict)
    segments: list[Segment] = field(default_factory=list)

    @property
    def name(self) -> str:
        names = (self.attributes.get(key) for key in ("docid", "talkid", "url", "id"))
        return next(filter(None, names), "")


def subtitle_error(name: str) -> LingoError:
    return LingoError(
        f"{name} holds subtitles, whose cues are neither sentences nor the same in two languages. "
        "Extract the text of each file, and pair the sentences with `lingo-dm align`."
    )


def has_markup(file: File, first_lines: pa.Array) -> bool:
    """Whether `read_marked_up` is the reader for a file that begins so. Other markup is refused."""
    start = _start(first_lines)
    if _SUBTITLES.match(start):
        raise subtitle_error(file.name)
    if _SEGMENTED.match(start) or _TAGGED.match(start):
        return True
    if _OTHER_MARKUP.match(start):
        raise LingoError(
            f"{file.name} is XML or HTML of a kind that is not read, not a sentence a line. "
            "Extract its text, or set format='text' to read the markup as text."
        )
    return False


def may_be_markup(text: str) -> bool:
    """A quick test of a whole file: where it fails, `has_markup` is false and raises nothing."""
    start = _LEADING_SPACE.sub("", text, count=1)
    return not start or start[0] == "<" or bool(_SUBTITLES.match(start))


def _start(lines: pa.Array) -> str:
    return "\n".join(line[:500] for line in lines[:30].to_pylist()).lstrip()


def read_marked_up(
    files: list[File], blocks: Sequence[Iterator[pa.Array]], options: ReadOptions
) -> Iterator[Chunk]:
    """`files` are the source and the target, or the source alone; `blocks` are their lines."""
    note = Note("segments paired by document")
    sides = [_documents(file, each, note) for file, each in zip(files, blocks, strict=True)]
    units = _pair(sides[0], sides[-1], files[-1].name)
    return collect_units(units, files[0].name, note, options, tgt_file=files[-1].name, doc_key="doc")


def _documents(file: File, blocks: Iterator[pa.Array], note: Note) -> list[Document]:
    first = next(blocks)
    lines = chain.from_iterable(block.to_pylist() for block in chain([first], blocks))
    is_segmented = _SEGMENTED.match(_start(first))
    documents = _segmented("\n".join(lines), file, note) if is_segmented else _tagged(lines, note)
    return [document for document in documents if document.segments]


def _segmented(text: str, file: File, note: Note) -> list[Document]:
    documents, line, counted, reference = [Document()], 1, 0, ""
    first_reference: dict[str, str] = {}
    opened: re.Match[str] | None = None
    for tag in chain(_TAG.finditer(text), [None]):
        if opened:
            if tag is None or tag[0].lower() != "</seg>":
                raise LingoError(f"{file.name}, line {line}: <seg> is never closed. Is the file complete?")
            content = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text[opened.end() : tag.start()])
            segment = Segment(
                line, _attributes(opened[3]).get("id", ""), re.sub(r"\s*\n\s*", " ", content.strip())
            )
            documents[-1].segments.append(segment)
            opened = None
        elif tag and not tag[1]:
            line, counted = line + text.count("\n", counted, tag.start()), tag.start()
            name, attributes = tag[2].lower(), _attributes(tag[3])
            if name == "refset":
                reference = attributes.get("refid", "")
            elif name == "doc":
                documents.append(Document({"sysid": reference} | attributes if reference else attributes))
            elif tag[3].endswith("/"):
                documents[-1].segments.append(Segment(line, attributes.get("id", ""), ""))
            else:
                opened = tag
    kept = []
    for document in documents:
        system = document.attributes.get("sysid", "")
        if first_reference.setdefault(document.name, system) == system:
            kept.append(document)
        else:
            note.counts["segment(s) of further references passed over"] += len(document.segments)
    return kept


def _tagged(lines: Iterable[str], note: Note) -> list[Document]:
    """A sentence a line, between lines that describe each talk."""
    documents = [Document()]
    for line, text in enumerate(lines, 1):
        if not (tag := text.lstrip().startswith("<") and _TAG_LINE.fullmatch(text)):
            documents[-1].segments.append(Segment(line, "", text))
            continue
        note.counts["line(s) of markup passed over"] += 1
        if not tag[1] and tag[2] in ("doc", "url", "talkid", "CHAPTER") and documents[-1].segments:
            documents.append(Document())
        if tag[2] in ("doc", "CHAPTER"):
            documents[-1].attributes |= _attributes(tag[3])
        elif tag[4]:
            documents[-1].attributes[tag[2]] = tag[4].strip()
    return documents


def _attributes(text: str) -> dict[str, str]:
    return {name.lower(): "".join(value) for name, *value in _ATTRIBUTE.findall(text)}


def _pair(sources: list[Document], targets: list[Document], tgt_file: str) -> Iterator[Unit | Malformed]:
    src_keys, tgt_keys = _keys(sources), _keys(targets)
    if len(sources) == len(targets) and not set(src_keys) & set(tgt_keys):
        tgt_keys = src_keys  # ids that differ by language
    unpaired = dict(zip(tgt_keys, targets, strict=True))
    for number, (key, source) in enumerate(zip(src_keys, sources, strict=True), 1):
        target = unpaired.pop(key, Document())
        ours, theirs = source.segments, target.segments
        if len(ours) != len(theirs):
            problem = (
                f"the document {source.name!r} has {len(ours)} segment(s), but {len(theirs)} in {tgt_file}"
            )
            yield from (Malformed(segment.line, problem, segment.text) for segment in ours + theirs)
            continue
        by_id = {segment.id: segment for segment in theirs}
        if len(by_id) == len(ours) and by_id.keys() == {segment.id for segment in ours}:
            theirs = [by_id[segment.id] for segment in ours]
        attributes = target.attributes | source.attributes | {"doc": source.name or str(number)}
        for src, tgt in zip(ours, theirs, strict=True):
            yield src.line, src.text, tgt.text, attributes | {"id": src.id} if src.id else attributes
    for target in unpaired.values():
        problem = f"it lacks the document {target.name!r}, which {tgt_file} has at this line"
        yield from (Malformed(segment.line, problem, segment.text) for segment in target.segments)


def _keys(documents: list[Document]) -> list[tuple[str, int]]:
    """Each document's name, and how often that has come before."""
    seen: Counter[str] = Counter()
    keys = []
    for document in documents:
        keys.append((document.name, seen[document.name]))
        seen[document.name] += 1
    return keys
