"""What users' sources and filters have in common: they are known by their arguments, never by their code."""

import inspect
import io
import os
import pickle
import sys
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

import xxhash

from lingo_dm.files.stamps import Folder, digest, stamp_paths


class UserCode:
    """Remembers the arguments that it was made with.

    Attributes:
        cache_version: Setting it promises the same output for the same arguments, `cache_version` and
            `paths()`. The code is then skipped where the cache has its output.
    """

    cache_version: Any = None
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Not in __init__, which a subclass need not call.
        self = super().__new__(cls)
        vars(self)["_arguments"] = args, kwargs
        return self

    def __init__(self) -> None:
        """Without this, `__new__` would let a subclass take any arguments in silence."""

    @property
    def is_user_code(self) -> bool:
        return not is_built_in(self)

    def paths(self, src_lang: str = "src", tgt_lang: str = "tgt") -> list[str]:
        """The paths, globs and URLs that it reads. By default, the arguments that name existing files."""
        return list(dict.fromkeys(_files_in(list(arguments_of(self).values()), src_lang, tgt_lang)))

    def fingerprint(self, src_lang: str = "src", tgt_lang: str = "tgt", memory: Folder = None) -> str | None:
        """A name for the output, if it has one without running. `memory` is as for `stamp_paths`."""
        return None if self.cache_version is None else identity(self, src_lang, tgt_lang, memory)


def is_built_in(code: object) -> bool:
    return type(code).__module__.startswith("lingo_dm.")


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Also if its annotations name what is imported only for type checking."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def arguments_of(code: UserCode) -> dict[str, Any]:
    """The arguments that were given, by name. Those that `*args` took are under their positions."""
    (args, kwargs), parameters = code._arguments, _parameters(type(code).__init__)
    names = [one.name for one in parameters.values() if one.kind is one.POSITIONAL_OR_KEYWORD][1:]
    return {**{names[at] if at < len(names) else str(at): arg for at, arg in enumerate(args)}, **kwargs}


def paths_of(code: UserCode, src_lang: str, tgt_lang: str) -> list[str]:
    """An override of `paths` need not take the languages."""
    paths = code.paths(src_lang, tgt_lang) if _parameters(code.paths) else code.paths()
    return list(map(os.fspath, [paths] if isinstance(paths, str | os.PathLike) else paths))


def _files_in(value: Any, *languages: str) -> Iterator[str]:
    if isinstance(value, UserCode):
        yield from paths_of(value, *languages)
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _files_in(item, *languages)
    elif isinstance(value, str | os.PathLike) and os.path.isfile(os.path.expanduser(value)):
        yield os.fspath(value)


def identity(code: Any, src_lang: str = "src", tgt_lang: str = "tgt", memory: Folder = None) -> str | None:
    """What an object or function is and reads, the same in every process. None if that cannot be said."""
    kind = code if inspect.isroutine(code) else type(code)
    # Every script's module is __main__, so its file tells one script's class from another's.
    module = getattr(kind, "__module__", None) or "builtins"  # a method such as str.lower has none
    home = getattr(sys.modules.get(module), "__file__", None) or module
    state, stamps = (code, getattr(code, "cache_version", None)), None
    if isinstance(code, UserCode):
        parameters = _parameters(type(code).__init__).values()
        defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
        state = sorted({**defaults, **arguments_of(code)}.items()), code.cache_version
        stamps = stamp_paths(paths_of(code, src_lang, tgt_lang), memory)
    with suppress(Exception):  # a lambda, a connection or a generator has no lasting form
        pickler = pickle.Pickler(written := io.BytesIO(), 5)  # to be hashed, never loaded
        pickler.fast = True  # equal values give equal bytes, whether or not they are one object
        pickler.dump(state)
        return digest(home, kind.__qualname__, xxhash.xxh3_128_hexdigest(written.getbuffer()), stamps)
    return None
