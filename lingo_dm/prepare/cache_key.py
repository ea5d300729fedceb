"""What a preparation starts from, and the name that this gives its folder."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, fields, replace
from functools import cached_property

from lingo_dm.core.errors import LingoError
from lingo_dm.files.stamps import digest, stamp_paths
from lingo_dm.settings import DataSettings
from lingo_dm.sources import DataSource, atomic_write
from lingo_dm.store import cache
from lingo_dm.store.shards import Part, tags_of
from lingo_dm.store.token_ids import Vocabs
from lingo_dm.vocab import PieceVocab, Vocab

# Raise this with any change that gives another prepared folder for the same inputs.
_REVISION = 1


class Inputs:
    """`vocabs`, those of a checkpoint, take the place of the ones that the settings ask for."""

    def __init__(self, settings: DataSettings, vocabs: Vocabs | None = None) -> None:
        self.settings, self.vocabs = settings, vocabs
        self._stamps = self._stamp()
        root, key = cache.cache_root(settings.cache_dir), self._key()
        # Files that a custom source opens without naming them are known only from an earlier reading.
        self._listing = root / cache.LOCKS / f"{key}.json"
        self._also_read = json.loads(self._listing.read_bytes()) if self._listing.exists() else []
        self._also_stamp = self._stamp_also_read()
        self.folder = root / (digest(key, self._also_stamp) if self._also_read else key)

    def sources(self) -> Iterator[tuple[DataSource, Part]]:
        """Every source, training data first, each with an empty part to fill."""
        return _sources(self.settings)

    @cached_property
    def existing(self) -> tuple[Vocab | None, ...]:
        return self.vocabs or tuple(Vocab.load(path) if path else None for path in self.settings.vocab.models)

    @property
    def uses_pieces(self) -> bool:
        trained = self.settings.vocab.has_pieces
        return any(isinstance(vocab, PieceVocab) if vocab else trained for vocab in self.existing)

    @property
    def amounts(self) -> dict[str, int | float | None]:
        """How much of train is held out."""
        given = {"val": self.settings.val, "test": self.settings.test}
        return {name: 0 if isinstance(value, dict) else value for name, value in given.items()}

    def _stamp(self) -> list[str]:
        return [
            source.fingerprint(self.settings.src_lang, self.settings.tgt_lang) for source, _ in self.sources()
        ]

    def _stamp_also_read(self) -> str:
        return stamp_paths(filter(os.path.isfile, self._also_read))

    def require_unchanged(self) -> None:
        stamps = zip(self.sources(), self._stamps, self._stamp(), strict=True)
        changed = [source.name for (source, _), before, after in stamps if before != after]
        if changed or self._also_stamp != self._stamp_also_read():
            raise LingoError(
                f"{', '.join(changed or self._also_read)} changed while it was being prepared. "
                "Run again once it is written."
            )

    def require_tags(self, parts: list[Part]) -> None:
        if self.vocabs and (missing := [tag for tag in tags_of(parts) if tag not in self.vocabs.src.tags]):
            raise LingoError(
                f"This data needs the tags {', '.join(missing)}, which the model's vocabulary lacks. Keep to "
                "the languages and tags that it was trained with, or train a new model."
            )

    def learn_of_other_files(self) -> bool:
        """Whether reading opened files that `folder` does not depend on. From now on it will."""
        opened = {path for source, _ in self.sources() for path in source.also_read}
        if opened <= set(self._also_read):
            return False
        with atomic_write(self._listing) as file:
            file.write(json.dumps(sorted({*opened, *filter(os.path.isfile, self._also_read)})).encode())
        return True

    def _key(self) -> str:
        """A fingerprint of the inputs and of only those options that change the result."""
        settings = self.settings
        holds_out = self.amounts["val"] != 0 or self.amounts["test"]
        to_train = replace(settings.vocab, sampling=0, src_model=None, tgt_model=None)
        cleaning = {field.name: getattr(settings.cleaning, field.name) for field in fields(settings.cleaning)}
        cleaning["filters"] = [own.fingerprint() for own in settings.cleaning.filters]
        facts = {
            "revision": _REVISION,
            "stamps": self._stamps,
            "parts": [(asdict(part), source.both_directions) for source, part in self.sources()],
            "amounts": self.amounts,
            "seed": settings.seed if holds_out else None,
            "vocab": None if self.vocabs else asdict(to_train),
            "existing": [vocab and vocab.digest for vocab in self.existing],
            "cleaning": cleaning,
            "on_misaligned": settings.on_misaligned,
            "max_length": settings.max_length,
        }
        return digest(json.dumps(facts, sort_keys=True, default=repr))


def _sources(settings: DataSettings) -> Iterator[tuple[DataSource, Part]]:
    listed: list[tuple[str, int | str, DataSource]] = [("train", *one) for one in enumerate(settings.train)]
    for role, sets in (("val", settings.val), ("test", settings.test)):
        if isinstance(sets, dict):
            listed += [(role, name, source) for name, sources in sets.items() for source in sources]
    for role, group, source in listed:
        languages = source.src_lang or settings.src_lang, source.tgt_lang or settings.tgt_lang
        yield source, Part(source.name, role, group, *languages, _tag_token(source.tag))


def _tag_token(tag: str | None) -> str | None:
    if not tag:
        return None
    if not isinstance(tag, str) or tag.lstrip("<").startswith("2"):
        raise LingoError(f"tag is {tag!r}. Give a word such as 'bt'; tags like <2de> are kept for languages.")
    return f"<{tag.removeprefix('<').removesuffix('>')}>"


def named_paths(settings: DataSettings) -> list[str]:
    """The input files that exist, so that no output takes the place of one."""
    paths = [path for path in (settings.predict, *settings.vocab.models) if path]
    for source, _ in _sources(settings):
        with suppress(LingoError):
            paths += source.paths(settings.src_lang, settings.tgt_lang)
    return paths
