"""XLIFF 1.2 and 2.x."""

import math
from collections.abc import Iterator

from lingo_dm.core.languages import closeness
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.collect import Malformed
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.segments import Attributes, SegmentReader


def read_xliff(file: File, options: ReadOptions) -> Iterator[Chunk]:
    return _Xliff(file, options).chunks()


class _Xliff(SegmentReader):
    root = "xliff"
    units = ("trans-unit", "segment")  # of 1.2 and of 2

    def __init__(self, file: File, options: ReadOptions) -> None:
        super().__init__(file, options)
        self._line = 0
        self._names: list[str] = []  # "source" or "target", for each of `texts`
        self._sides = "source", "target"
        self._first_languages: tuple[str, str] | None = None

    def start(self, name: str, attributes: Attributes) -> None:
        self.open_elements.append(name)
        local_name = name.removeprefix(self.prefix)
        if self.text_depth:
            self.start_inline(name, attributes)
        elif name in self.units:
            self._line = self.parser.CurrentLineNumber
        elif local_name in self._sides and self.open_elements[-2] in self.units:  # not a proposed match
            self._names.append(local_name)
            self.parts.clear()
            self.text_depth = len(self.open_elements)
        elif local_name == "xliff" and "srcLang" in attributes:
            self._orient(attributes["srcLang"], attributes.get("trgLang", ""))
        elif local_name == "file" and "source-language" in attributes:
            self._orient(attributes["source-language"], attributes.get("target-language", ""))

    def end_unit(self) -> None:
        texts = dict(zip(self._names, self.texts, strict=True))
        if len(texts) < len(self.texts):
            self.rows.append(Malformed(self._line, "a side stands twice in one unit", " | ".join(self.texts)))
        else:
            self.rows.append((self._line, [texts.get(side, "") for side in self._sides]))
        self._names, self.texts = [], []

    def _orient(self, source: str, target: str) -> None:
        """Read the file backwards if that is the direction asked for."""
        asked = self.options.src_lang, self.options.tgt_lang
        wanted = self._first_languages if self._first_languages and asked == ("src", "tgt") else asked

        def fit(offered: tuple[str, str]) -> int:
            pairs = zip(wanted, offered, strict=True)
            return math.prod(1 if w in ("src", "tgt", "") or not o else closeness(w, o) for w, o in pairs)

        forwards, backwards = fit((source, target)), fit((target, source))
        if not forwards and not backwards:
            raise self.error(
                f"this part translates {source!r} to {target!r}, not {wanted[0]!r} to {wanted[1]!r}. "
                "Set src_lang and tgt_lang to match, or keep each language pair in a file of its own."
            )
        self._sides = ("source", "target") if forwards >= backwards else ("target", "source")
        self.languages = (source, target) if forwards >= backwards else (target, source)
        self._first_languages = self._first_languages or self.languages
