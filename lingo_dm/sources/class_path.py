"""A user's objects as `class_path` and `init_args` in plain types, and back."""

import difflib
import inspect
import os
import pkgutil
from collections.abc import Mapping
from typing import Any, Self, TypeVar

from lingo_dm.core.errors import LingoError
from lingo_dm.files.locations import SECRET_NAME, without_credentials

Kind = TypeVar("Kind")


class Configurable:
    """Remembers the arguments that it was made with."""

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Not in __init__, which a subclass need not call.
        self = super().__new__(cls)
        vars(self)["_arguments"] = args, kwargs
        return self

    def __init__(self) -> None:
        """Without this, `__new__` would let a subclass take any arguments in silence."""

    def to_config(self) -> dict[str, Any] | None:
        """`class_path` and `init_args` in plain types and without credentials, if the arguments allow."""
        kind, (args, kwargs) = type(self), self._arguments
        parameters = inspect.signature(kind.__init__).parameters.values()
        positional = [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD][1:]
        if "<locals>" in kind.__qualname__ or len(args) > len(positional):
            return None
        module = "lingo_dm" if kind.__module__.startswith("lingo_dm.") else kind.__module__
        try:
            init_args = plain({**dict(zip(positional, args, strict=False)), **kwargs})
        except TypeError:
            return None
        return {"class_path": f"{module}.{kind.__qualname__}", "init_args": init_args}


def plain(value: Any) -> Any:
    """The value in types that a checkpoint may hold, or a TypeError."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if type(value) is str:
        return without_credentials(value)
    if type(value) in (int, float, bool, type(None)):
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items() if not SECRET_NAME.search(str(key))}
    if isinstance(value, Configurable) and (config := value.to_config()):
        return config
    raise TypeError(f"{type(value).__name__} is no plain value")


def from_config(value: Any, base: type[Kind]) -> Kind:
    """An instance of `base` as it is, or one made from `class_path` and `init_args`."""
    if isinstance(value, base):
        return value
    if not isinstance(value, Mapping) or "class_path" not in value:
        raise LingoError(
            f"{value!r} is no {base.__name__}. Give an instance of a subclass, or its class_path."
        )
    if unknown := value.keys() - {"class_path", "init_args"}:
        raise LingoError(f"Only init_args may stand beside class_path, not {', '.join(map(str, unknown))}.")
    class_path = value["class_path"]
    try:
        kind = pkgutil.resolve_name(class_path if "." in class_path else f"lingo_dm.{class_path}")
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise LingoError(
            f"class_path {class_path!r} cannot be imported ({error}). Check PYTHONPATH."
        ) from error
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise LingoError(f"class_path {class_path!r} must name a subclass of lingo_dm.{base.__name__}.")
    return build(kind, value.get("init_args") or {})


def build(kind: type[Kind], arguments: Mapping[str, Any]) -> Kind:
    signature = inspect.signature(kind.__init__)
    try:
        signature.bind(None, **arguments)
    except TypeError as error:
        known = list(signature.parameters)[1:]
        hints = [
            f" Did you mean {close[0]!r} for {key!r}?"
            for key in arguments
            if key not in known and (close := difflib.get_close_matches(str(key), known, 1))
        ]
        raise LingoError(
            f"{kind.__name__}: {error}.{''.join(hints)} It takes: {', '.join(known)}."
        ) from error
    return kind(**arguments)
