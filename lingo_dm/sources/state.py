"""What decides a custom source's output: its code, the values that this uses, and the files they name."""

import dis
import enum
import functools
import io
import itertools
import json
import os
import re
import sys
import sysconfig
import types
import uuid
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from lingo_dm.files.stamps import digest
from lingo_dm.sources.inputs import files_at, is_spelt_as_path

_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_BOOKKEEPING = {"_arguments", "_own_changes", "_shared_changes", "_abc_impl", "also_read"}
_FOR_MIXING = {"weight", "tag", "both_directions"}  # these count only if the source's code reads them
_LABELS = {"name", "src_lang", "tgt_lang", "src_col", "tgt_col", "doc_col"}
_MAX_DEPTH = 30
_tokens: dict[int, tuple[object, str]] = {}  # for iterators; holding each keeps its id from being reused


class State:
    """A digest for each attribute and global of a source, and the paths that turn up among them."""

    def __init__(self, source: Any, src_lang: str, tgt_lang: str) -> None:
        self.digests: dict[str, str] = {}
        self._paths: set[str] = set()
        self._source = source
        self._languages = (
            getattr(source, "src_lang", None) or src_lang,
            getattr(source, "tgt_lang", None) or tgt_lang,
        )
        self._open: list[int] = []
        self._done: dict[int, tuple[object, str]] = {}
        self._followed: set[int] = set()
        self._attributes_read: set[str] = set()
        self._follow_class(type(source))
        for name, value in _attributes(source).items():
            self.digests[f"self.{name}"] = self._digest(value)
            if isinstance(value, str | os.PathLike) and value and name not in _LABELS:
                self._paths.add(os.path.join(".", value))  # which makes a bare "train" a prefix too
        owners = ["self", *(kind.__qualname__ for kind in type(source).__mro__)]
        for owner, name in itertools.product(owners, _FOR_MIXING - self._attributes_read):
            self.digests.pop(f"{owner}.{name}", None)

    def files(self) -> list[str]:
        return sorted({os.path.normpath(file) for path in self._paths for file in files_at(path)})

    def _digest(self, value: Any) -> str:
        if isinstance(value, str | os.PathLike):
            if not isinstance(value, str) or value.strip("./~"):  # "." is more often a token than a folder
                self._paths.add(os.fspath(value))
            return digest(os.fspath(value))
        if value is None or isinstance(value, int | float | bytes | enum.Enum | range | np.generic):
            return digest(value)
        if value is self._source or id(value) in self._open or len(self._open) > _MAX_DEPTH:
            return "seen"
        if id(value) not in self._done:
            self._open.append(id(value))
            self._done[id(value)] = value, digest(type(value).__qualname__, self._parts(value))
            self._open.pop()
        return self._done[id(value)][1]

    def _parts(self, value: Any) -> object:
        if isinstance(value, list | tuple):
            return _if_plain(value) or [self._digest(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(self._digest, value))
        if isinstance(value, Mapping):
            return None if value is os.environ else [self._digest(list(v)) for v in (value, value.values())]
        if isinstance(value, type):
            self._follow_class(value)
            return value.__qualname__
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.CodeType):
            for path in (c for c in value.co_consts if isinstance(c, str) and is_spelt_as_path(c)):
                self._paths.update([path, os.path.join(os.path.dirname(value.co_filename), path)])
            constants = [c if isinstance(c, str) else self._digest(c) for c in value.co_consts]
            return value.co_code, value.co_names, constants
        if isinstance(value, types.ModuleType):
            return value.__name__
        if isinstance(value, property):
            return self._digest(value.fget)
        if isinstance(value, staticmethod | classmethod | types.MethodType):
            return self._digest([value.__func__, getattr(value, "__self__", None)])
        if isinstance(value, functools.partial):
            return self._digest([value.func, value.args, value.keywords])
        if isinstance(value, functools.cached_property):
            return self._digest(value.func)
        return self._object(value)

    def _object(self, value: Any) -> object:
        if hasattr(type(value), "fingerprint") and hasattr(value, "chunks"):  # a source within a source
            self._paths.update(value.paths(*self._languages))
            return value.fingerprint(*self._languages)
        if hasattr(value, "__wrapped__"):
            return self._digest(value.__wrapped__)
        if (content := _array_content(value)) is not None:
            return content
        if hasattr(value, "iloc") or isinstance(value, np.ndarray):
            return self._digest(value.to_dict() if hasattr(value, "iloc") else value.tolist())
        if isinstance(getattr(value, "_fingerprint", None), str):  # a Hugging Face dataset
            return value._fingerprint
        if not _is_library(type(value).__module__) or isinstance(value, types.SimpleNamespace):
            return self._digest([type(value), _attributes(value)])
        if type(value).__module__ in ("logging", "threading", "_thread", "typing"):
            return None
        if isinstance(name := getattr(value, "name", None), str):
            self._paths.add(name)
            if isinstance(value, io.IOBase):
                return name
        try:
            with warnings.catch_warnings(action="ignore"):
                reduced = value.__reduce_ex__(4)  # its state, as `copy` would get it
        except (TypeError, ValueError, RuntimeError, NotImplementedError):
            if isinstance(value, Iterator):  # its items cannot be seen, so it equals only itself
                return _tokens.setdefault(id(value), (value, uuid.uuid4().hex))[1]
            return (value.pattern, value.flags) if isinstance(value, re.Pattern) else None
        if isinstance(reduced, str):
            return reduced
        return self._digest([*reduced[1:3], *(list(items or ()) for items in reduced[3:5])])

    def _follow_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if _is_library(base.__module__) and not (hasattr(base, "pairs") or hasattr(base, "keep")):
                continue
            if base.__module__.startswith("lingo_dm.") or id(base) in self._followed:
                continue
            self._followed.add(id(base))
            for name, value in list(vars(base).items()):
                is_bookkeeping = name.startswith("__") and not isinstance(value, types.FunctionType)
                if not is_bookkeeping and name not in _BOOKKEEPING:
                    self.digests[f"{base.__qualname__}.{name}"] = self._digest(value)

    def _function(self, function: types.FunctionType) -> object:
        if _is_library(function.__module__) and function.__module__ != type(self._source).__module__:
            return function.__module__, function.__qualname__
        if function.__code__.co_filename == "<string>" and function.__name__.startswith("__"):
            return function.__name__  # written by `dataclass`
        steps = list(_instructions(function.__code__))
        names = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        attributes = [step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")]
        self._attributes_read.update(attributes)
        self._follow_globals(function.__globals__, names)
        for module in map(function.__globals__.get, names):
            if isinstance(module, types.ModuleType) and not _is_library(module.__name__):
                self._follow_globals(vars(module), attributes)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                self.digests[f"{function.__qualname__} closure {name}"] = self._digest(cell.cell_contents)
        return self._digest([function.__code__, function.__defaults__, function.__kwdefaults__])

    def _follow_globals(self, scope: dict[str, Any], names: list[str]) -> None:
        for name in names:
            key = f"global {scope.get('__name__')}.{name}".replace("__mp_main__", "__main__")
            if name in scope and key not in self.digests and not name.startswith("__"):
                self.digests[key] = ""  # ends a recursion
                self.digests[key] = self._digest(scope[name])


def _attributes(value: object) -> dict[str, Any]:
    slots = (name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ()))
    found = {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
    found.update(getattr(value, "__dict__", {}))
    return {name: item for name, item in found.items() if name not in _BOOKKEEPING}


def _is_library(module: str | None) -> bool:
    name = module or "builtins"
    if name.partition(".")[0] in (*sys.stdlib_module_names, "lingo_dm"):
        return True
    return (getattr(sys.modules.get(name), "__file__", None) or "").startswith(_LIBRARIES)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _if_plain(values: list[Any] | tuple[Any, ...]) -> str | None:
    """The quick way for a long list of sentences or pairs, which are not tried as paths."""
    if len(values) < 1000 or (isinstance(values[0], str) and os.path.exists(values[0])):
        return None
    try:
        return xxhash.xxh3_128_hexdigest(json.dumps(values).encode())
    except (TypeError, ValueError):
        return None


def _array_content(value: Any) -> str | None:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        stored = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8)
        return digest(tuple(value.shape), str(value.dtype), _array_content(stored.numpy()))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return digest(value.shape, value.dtype, xxhash.xxh3_128_hexdigest(value.tobytes()))
    if not hasattr(value, "__arrow_c_stream__"):
        return None
    try:
        table = pa.table(value.to_frame() if hasattr(value, "to_frame") else value)
    except (pa.ArrowException, ValueError, TypeError):
        return None
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return xxhash.xxh3_128_hexdigest(sink.getvalue())
