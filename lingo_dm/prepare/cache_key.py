"""How `setup` finds the folder that `prepare_data` published, without running users' code again.

Where a preparation runs such code, its folder is named by what the code gave. So `prepare_data` leaves
that name in a file, under a key of what was asked for: the settings, and each object's class and arguments.
"""

from contextlib import suppress
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from lingo_dm.files.atomic import atomic_write
from lingo_dm.files.stamps import digest
from lingo_dm.settings import DataSettings
from lingo_dm.sources.user_code import identity
from lingo_dm.store.cache import Cache
from lingo_dm.store.folder import Prepared
from lingo_dm.vocab import Vocab


def publish(settings: DataSettings, prepared: Prepared) -> None:
    if settings.runs_user_code and (path := _pointer(settings)):
        with atomic_write(path) as file:
            file.write(prepared.folder.name.encode())


def find_published(settings: DataSettings, name: str | None) -> Prepared | None:
    """The folder of that name, or else the last one for these settings. Only if they run users' code."""
    if not settings.runs_user_code:
        return None
    if name is None and (path := _pointer(settings)):
        with suppress(FileNotFoundError):
            name = path.read_text()
    return Prepared.find(Cache(settings.cache_dir), name) if name else None


def _pointer(settings: DataSettings) -> Path | None:
    """None if the settings hold something, such as a lambda, that could not be told from another."""

    def describe(value: Any) -> object:
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list | tuple):
            return list(map(describe, value))
        if isinstance(value, dict):
            return [(key, describe(item)) for key, item in value.items()]
        if isinstance(value, Vocab):
            return value.digest
        if is_dataclass(value) and type(value).__module__.startswith("lingo_dm."):
            return describe(vars(value))
        if known := identity(value, settings.src_lang, settings.tgt_lang):
            return known
        raise LookupError

    with suppress(LookupError):
        recipe = settings.recipe()
        tokenizer = recipe.pretrained and [one.cache_version for one in recipe.pretrained.vocabs]
        asked = describe([{**settings.arguments(), "pretrained": tokenizer}, recipe.framing, recipe.existing])
        parts = [(part.to_facts(), source.both_directions) for source, part in settings.sources()]
        return Cache(settings.cache_dir).locks / f"{digest(asked, parts)}.published"
    return None
