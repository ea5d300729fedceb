"""`DataSource`: what every corpus is, and what a user subclasses."""

import traceback
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.files.credentials import safe_cause
from lingo_dm.files.stamps import Folder, digest
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.records import read_records
from lingo_dm.formats.values import Converters, to_text
from lingo_dm.sources.class_path import without_secrets
from lingo_dm.sources.local_files import LocalFiles
from lingo_dm.sources.user_code import UserCode


class _ClassName:
    """A default that, unlike a property, an instance can replace."""

    def __get__(self, instance: object, owner: type) -> str:
        if instance is None:
            raise AttributeError("name")  # or a dataclass would take it for the default of a field `name`
        return owner.__name__


class DataSource(UserCode):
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
        hold_out: Whether val and test may be drawn from it; by default, if it has no tag and a weight.
        name: The label in reports and logs.
        cache_version: Promises the same pairs for the same arguments, `cache_version` and `paths()`, so
            that `pairs` need not run at each preparation.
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
    hold_out: bool | None = None
    name: str = _ClassName()  # type: ignore[assignment]

    # Only a Corpus has these.
    _cleaning: Any = None
    _is_running_text = False

    def pairs(self) -> Iterable[Any]:
        """Yield `(source, target)` pairs, or dicts with named fields."""
        raise LingoError(f"{type(self).__name__} must define pairs(self), which yields (source, target).")

    def chunks(self, src_lang: str = "src", tgt_lang: str = "tgt") -> Iterator[Chunk]:
        """The pairs in bounded batches. The source's own languages win over those given."""
        records = enumerate(self._guarded_pairs(), 1)
        return read_records(records, self.name, self._options(src_lang, tgt_lang), self._as_text)

    def fingerprint(self, src_lang: str = "src", tgt_lang: str = "tgt", memory: Folder = None) -> str | None:
        promised = super().fingerprint(src_lang, tgt_lang, memory)
        return promised and digest(promised, self.name, self._options(src_lang, tgt_lang))

    def _local_files(self, src_lang: str, tgt_lang: str) -> LocalFiles | None:
        """Its files, if workers can read them."""
        return None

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
            message = (
                f"{self.name}.pairs() failed after {count} pair(s), at {frame.filename}, "
                f"line {frame.lineno}: {type(error).__name__}: {error}"
            )
            shown = without_secrets(message, self)
            raise LingoError(shown) from safe_cause(error) if shown == message else None
