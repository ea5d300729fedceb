"""`DataSource`: what every corpus is, and what a user subclasses."""

import os
import traceback
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.files.stamps import digest, stamp_paths
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.records import read_records
from lingo_dm.formats.values import Converters, to_text
from lingo_dm.sources.class_path import Configurable
from lingo_dm.sources.inputs import watching
from lingo_dm.sources.state import State


class _ClassName:
    """A default that, unlike a property, an instance can replace."""

    def __get__(self, instance: object, owner: type) -> str:
        if instance is None:
            raise AttributeError("name")  # or a dataclass would take it for the default of a field `name`
        return owner.__name__


class DataSource(Configurable):
    """A corpus. Subclass it and write `pairs`; set any attribute below on the class or the instance.

    Attributes:
        src_lang: The source language, if it is not the DataModule's.
        tgt_lang: The target language, if it is not the DataModule's.
        src_col: The field that holds the source, unless it is called src, source or as the language.
        tgt_col: The same for the target.
        doc_col: The field that names each pair's document.
        converters: For each type of your own, a function that gives its text.
        on_malformed: "skip" leaves out and reports what is no pair.
        weight: Multiplies this corpus's share of an epoch.
        tag: A reserved token to put before each source, as for back-translation.
        both_directions: Also train on each pair from target to source.
        name: The label in reports and logs.
    """

    src_lang: str | None = None
    tgt_lang: str | None = None
    src_col: int | str | None = None
    tgt_col: int | str | None = None
    doc_col: int | str | None = None
    converters: ClassVar[Converters] = {}
    on_malformed: Any = "raise"
    weight: float = 1.0
    tag: str | None = None
    both_directions: bool = False
    name: str = _ClassName()  # type: ignore[assignment]

    # What running `pairs` changed, as {name: (digest after, digest before)}, on the instance and beyond.
    _own_changes: dict[str, tuple[str | None, str | None]]
    _shared_changes: ClassVar[dict[str, tuple[str | None, str | None]]] = {}
    also_read: set[str]  # the files that `pairs` was seen to open beyond its `paths`

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls, *args, **kwargs)
        vars(self).update(_own_changes={}, also_read=set())
        return self

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._shared_changes = {}

    def pairs(self) -> Iterable[Any]:
        """Yield `(source, target)` pairs, or dicts with named fields."""
        raise LingoError(f"{type(self).__name__} must define pairs(self), which yields (source, target).")

    def chunks(self, src_lang: str = "src", tgt_lang: str = "tgt") -> Iterator[Chunk]:
        """The pairs in bounded batches. The source's own languages win over those given."""
        options = self._options(src_lang, tgt_lang)
        before, opened = State(self, src_lang, tgt_lang).digests, set[str]()
        try:
            records = enumerate(self._guarded_pairs(), 1)
            yield from watching(read_records(records, self.name, options, self._as_text), opened)
        finally:
            after = State(self, src_lang, tgt_lang).digests
            for name in before.keys() | after.keys():
                if before.get(name) != after.get(name):
                    self._changes(name)[name] = after.get(name), self._unchanged(name, before.get(name))
        named = set(map(os.path.realpath, self.paths(src_lang, tgt_lang)))
        self.also_read.update(filter(os.path.isfile, set(map(os.path.realpath, opened)) - named))

    def paths(self, src_lang: str = "src", tgt_lang: str = "tgt") -> list[str]:
        """The input files: by default, those that the attributes and the code name.

        Override it if `pairs` reads URLs, or has a library open paths that it works out.
        """
        return State(self, src_lang, tgt_lang).files()

    def fingerprint(self, src_lang: str = "src", tgt_lang: str = "tgt") -> str:
        """Changes with the code, the attributes and the files, but not with what `pairs` itself sets."""
        digests = State(self, src_lang, tgt_lang).digests
        state = {name: self._unchanged(name, digests.get(name)) for name in [*digests, *self._own_changes]}
        settled = sorted(item for item in state.items() if item[1] is not None)
        return digest(self._options(src_lang, tgt_lang), settled, stamp_paths(self.paths(src_lang, tgt_lang)))

    def _options(self, src_lang: str, tgt_lang: str) -> ReadOptions:
        return ReadOptions(
            src_lang if self.src_lang is None else self.src_lang,
            tgt_lang if self.tgt_lang is None else self.tgt_lang,
            self.src_col,
            self.tgt_col,
            self.doc_col,
            on_malformed=self.on_malformed,
        )

    def _as_text(self, value: Any) -> str:
        try:
            return to_text(value, self.converters)
        except ValueError as error:
            raise ValueError(f"{error} (give the class `converters = {{its type: a function}}`)") from error

    def _guarded_pairs(self) -> Iterator[Any]:
        count = 0
        try:
            for pair in self.pairs():
                count += 1
                yield dict(pair) if isinstance(pair, dict) else pair  # a generator may refill one dict
        except LingoError:
            raise
        except Exception as error:  # the user's code, which fails as its data makes it
            frames = traceback.extract_tb(error.__traceback__)
            frame = frames[min(1, len(frames) - 1)]
            raise LingoError(
                f"{self.name}.pairs() failed after {count} pair(s), at {frame.filename}, "
                f"line {frame.lineno}: {type(error).__name__}: {error}"
            ) from error

    def _changes(self, name: str) -> dict[str, tuple[str | None, str | None]]:
        return self._own_changes if name.startswith("self.") else self._shared_changes

    def _unchanged(self, name: str, current: str | None) -> str | None:
        after, before = self._changes(name).get(name, (current, current))
        return before if current == after else current
