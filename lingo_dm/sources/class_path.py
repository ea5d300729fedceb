"""A user's objects as `class_path` and `init_args` in plain types, and back."""

import os
import pkgutil
from collections.abc import Mapping
from typing import Any, TypeVar

from lingo_dm.core.errors import LingoError
from lingo_dm.core.validation import build
from lingo_dm.files.locations import SECRET_NAME, without_credentials
from lingo_dm.sources.user_code import UserCode, arguments_of, is_built_in

Kind = TypeVar("Kind")


def plain(value: Any) -> Any:
    """The value in types that a checkpoint may hold, and without credentials, or a TypeError."""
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
    kind = type(value)
    if not isinstance(getattr(value, "path", ""), str | os.PathLike) and is_built_in(value):
        raise TypeError("data in memory is not saved")
    if isinstance(value, UserCode) and "<locals>" not in kind.__qualname__:
        module = "lingo_dm" if kind.__module__.startswith("lingo_dm.") else kind.__module__
        return {"class_path": f"{module}.{kind.__qualname__}", "init_args": plain(arguments_of(value))}
    raise TypeError(f"{kind.__name__} is no plain value")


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
