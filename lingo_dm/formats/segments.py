"""What TMX and XLIFF share: segments with inline codes, streamed through expat."""

import dataclasses
import re
from collections.abc import Iterator
from xml.parsers import expat

from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.collect import Malformed, Row, collect
from lingo_dm.formats.lines import text_pieces
from lingo_dm.formats.options import MAX_DEPTH, MAX_ROW_BYTES, ReadOptions, too_long

Attributes = dict[str, str]

_FEED_BYTES = 1 << 17
_MAX_VARIANTS = 500
# These hold the original format's markup. All other inline elements (hi, g, mrk, pc) hold text.
_CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}


class SegmentReader:
    """Walks the elements, and gathers the text of those at whose depth a subclass sets `text_depth`."""

    root: str
    units: tuple[str, ...]  # the elements that hold one pair

    def __init__(self, file: File, options: ReadOptions) -> None:
        if (options.src_col, options.tgt_col, options.doc_col) != (None, None, None):
            raise LingoError(f"{file.name} has languages, not columns. Set only src_lang and tgt_lang.")
        self.file, self.options = file, options
        self.rows: list[Row | Malformed] = []
        self.open_elements: list[str] = []
        self.texts: list[str] = []
        self.prefix = ""
        self.languages = options.src_lang, options.tgt_lang  # as the file spells them
        self.parts: list[str] = []  # of the text being gathered, which goes to `texts` when it ends
        self.text_depth = 0  # of its element; 0 between texts
        self._code: tuple[int, int] | None = None  # the open code's depth, and where its parts begin
        self._codes_removed = 0
        self.parser = expat.ParserCreate(None if options.is_utf8 else "utf-8", intern=None)
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start_root
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self.parts.append
        self.parser.EntityDeclHandler = self.parser.SkippedEntityHandler = self._refuse_entity

    def start(self, name: str, attributes: Attributes) -> None:
        """Add to `open_elements`; then call `start_inline` within a text, or clear `parts` to begin one.

        Expat calls this directly: one more call for each element would cost a tenth of the speed.
        """
        raise NotImplementedError

    def end_unit(self) -> None:
        """Turn `texts` into one of `rows`."""
        raise NotImplementedError

    def finish(self) -> None:
        """Called when the whole file has been read."""

    def error(self, problem: str) -> LingoError:
        return LingoError(f"{self.file.name}, line {self.parser.CurrentLineNumber}: {problem}")

    def chunks(self) -> Iterator[Chunk]:
        for chunk in collect(self._rows(), self.file.name, "", self.options):
            note = "languages {!r} and {!r}".format(*self.languages)
            removed = f"; {self._codes_removed} inline code(s) removed" if self._codes_removed else ""
            yield dataclasses.replace(chunk, note=note + removed)

    def _rows(self) -> Iterator[Row | Malformed]:
        fed = 0
        for piece in self._pieces():
            self._parse(piece, is_last=False)
            fed += len(piece)
            if len(self.open_elements) > MAX_DEPTH:
                raise self._too_deep()
            if len(self.texts) > _MAX_VARIANTS:
                raise self.error(f"a unit has more than the limit of {_MAX_VARIANTS} texts. Mend the file.")
            if not self.text_depth:
                self.parts.clear()
            waiting = (fed - self.parser.CurrentByteIndex) % 2**32  # expat's index may be 32 bits wide
            if max(waiting // 2, sum(map(len, self.parts))) > MAX_ROW_BYTES:
                raise too_long(self.file.name, self.parser.CurrentLineNumber)
            yield from self.rows
            self.rows.clear()
        self._parse(b"", is_last=True)
        self.finish()
        yield from self.rows

    def _pieces(self) -> Iterator[bytes]:
        if self.options.is_utf8:  # the default, which leaves the encoding to the XML declaration
            with self.file.open() as stream:
                yield stream.read(_FEED_BYTES).lstrip(b" \t\r\n")
                yield from iter(lambda: stream.read(_FEED_BYTES), b"")
        else:
            yield from (text.encode() for text in text_pieces(self.file, self.options, _FEED_BYTES))

    def _parse(self, piece: bytes, is_last: bool) -> None:
        try:
            self.parser.Parse(piece, is_last)
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise self.error(
                f"not well-formed XML ({error}). Mend the file, check that it is complete, "
                "or set `encoding` if it is not in the one that it declares."
            ) from error

    def _start_root(self, name: str, attributes: Attributes) -> None:
        if name.rpartition(":")[2] != self.root:
            raise self.error(f"the root element is <{name}>, not <{self.root}>. Check `format`.")
        # Elements with another prefix than the root's belong to extensions.
        self.prefix = name.removesuffix(self.root)
        self.units = tuple(self.prefix + unit for unit in self.units)
        self.parser.StartElementHandler = self.start
        self.start(name, attributes)

    def start_inline(self, name: str, attributes: Attributes) -> None:
        name = name.rpartition(":")[2]
        if self._code is None and name in _CODES:
            self._code = len(self.open_elements), len(self.parts)
            self._codes_removed += 1
        elif name == "cp":  # XLIFF 2's spelling of a character that XML cannot hold
            if not re.fullmatch(r"(?i)0*(10|[0-9a-f])?[0-9a-f]{1,4}", attributes.get("hex", "")):
                raise self.error("<cp> needs a code point as its `hex`. Mend the file.")
            self.parts.append(chr(int(attributes["hex"], 16)))

    def _end(self, name: str) -> None:
        depth = len(self.open_elements)
        self.open_elements.pop()
        if depth == self.text_depth:
            self.text_depth = 0
            self.texts.append(text := "".join(self.parts))
            if len(text) > MAX_ROW_BYTES:
                raise too_long(self.file.name, self.parser.CurrentLineNumber)
        elif depth > MAX_DEPTH:
            raise self._too_deep()
        elif self._code is not None and depth == self._code[0]:
            del self.parts[self._code[1] :]
            self._code = None
        elif name in self.units and not self.text_depth:
            self.end_unit()

    def _too_deep(self) -> LingoError:
        return self.error(f"elements are nested deeper than the limit of {MAX_DEPTH}. Mend the file.")

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise self.error(f"the entity &{name}; is not expanded or fetched. Replace it with its text.")
