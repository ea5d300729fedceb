"""TMX 1.4 translation memories."""

from collections.abc import Iterator

from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import closeness
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.collect import Malformed
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.segments import Attributes, SegmentReader


def read_tmx(file: File, options: ReadOptions) -> Iterator[Chunk]:
    return _Tmx(file, options).chunks()


class _Tmx(SegmentReader):
    root = "tmx"
    units = ("tu",)

    def __init__(self, file: File, options: ReadOptions) -> None:
        super().__init__(file, options)
        self._line = 0
        self._header_language = ""
        self._language = ""
        self._unit_languages: tuple[str, ...] = ()  # one for each of `texts`
        self._choices: dict[tuple[str, ...], list[int] | str] = {}
        self._seen: dict[str, None] = {}
        self._found = [False, False]

    def start(self, name: str, attributes: Attributes) -> None:
        self.open_elements.append(name)
        if self.prefix:
            name = name.removeprefix(self.prefix)
        if self.text_depth:
            self.start_inline(name, attributes)
        elif name == "tuv":
            self._language = attributes.get("xml:lang") or attributes.get("lang", "")
        elif name == "seg":
            self._unit_languages += (self._language,)
            self.parts.clear()
            self.text_depth = len(self.open_elements)
        elif name == "tu":
            self._line = self.parser.CurrentLineNumber
        elif name == "header":
            self._header_language = attributes.get("srclang", "")

    def end_unit(self) -> None:
        languages, texts = self._unit_languages, self.texts
        self._unit_languages, self.texts = (), []
        choice = self._choices.get(languages) or self._choose(languages)
        if isinstance(choice, str):
            self.rows.append(Malformed(self._line, choice, " | ".join(texts)))
        else:
            texts.append("")  # at position -1, for a side that the unit lacks
            self.rows.append((self._line, (texts[choice[0]], texts[choice[1]])))

    def _choose(self, languages: tuple[str, ...]) -> list[int] | str:
        """The positions of the two sides among a unit's variants, or what is wrong."""
        self._seen.update(dict.fromkeys(languages))
        self._settle_languages()
        fits = ([closeness(wanted, language) for wanted in self.languages] for language in languages)
        scores = [(src, 0) if src >= tgt else (0, tgt) for src, tgt in fits]  # a variant serves one side
        choice = []
        for side in (0, 1):
            of_side = [score[side] for score in scores]
            best = max(of_side, default=0)
            if best and of_side.count(best) > 1:
                return f"several of {', '.join(languages)} are {self.languages[side]!r} (name the region)"
            choice.append(of_side.index(best) if best else -1)
            self._found[side] |= best > 0
        if len(self._choices) < 10_000:
            self._choices[languages] = choice
        return choice

    def _settle_languages(self) -> None:
        """Languages that were not given are the header's source and the only other one."""
        src, tgt = self.options.src_lang, self.options.tgt_lang
        if src == "src" and self._seen:
            candidates = [language for language in self._seen if not closeness(tgt, language)]
            is_declared = self._header_language not in ("", "*all*") and not closeness(
                tgt, self._header_language
            )
            src = self._header_language if is_declared else next(iter(candidates), src)
        if tgt == "tgt":
            others = [language for language in self._seen if closeness(src, language) < 3]
            others = [language for language in others if not closeness(src, language)] or others
            if any(not closeness(others[0], language) for language in others):
                raise self._other_languages()
            tgt = next(iter(others), tgt)
        self.languages = src, tgt

    def finish(self) -> None:
        if self._seen and not all(self._found):
            raise self._other_languages()

    def _other_languages(self) -> LingoError:
        return LingoError(
            f"{self.file.name} holds the languages {', '.join(list(self._seen)[:50])}. Set src_lang and "
            f"tgt_lang, now {self.options.src_lang!r} and {self.options.tgt_lang!r}, to two of them."
        )
