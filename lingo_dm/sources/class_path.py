"""Users' objects as `class_path` and `init_args` in plain types, and back.

What a checkpoint must not or cannot hold is saved as a marker, never left out: on loading it is asked for
by name, where a default would change the data in silence.
"""

import os
import pkgutil
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

import numpy as np

from lingo_dm.core.errors import LingoError
from lingo_dm.core.validation import build
from lingo_dm.files.credentials import HIDDEN, is_secret_name, is_withheld, without_credentials
from lingo_dm.sources.user_code import UserCode, arguments_of, is_built_in

IN_MEMORY = "<data in memory>"


def plain(value: Any, name: str = "", in_arguments: bool = False) -> Any:
    """The value in the types that a checkpoint may hold.

    Only the arguments of a user's class are judged by their names: a val set may be called `auth`.
    """
    if isinstance(value, os.PathLike | np.generic):
        value = value.item() if isinstance(value, np.generic) else os.fspath(value)
    if isinstance(value, Enum):
        return HIDDEN
    if isinstance(value, str):
        return HIDDEN if in_arguments and value and is_secret_name(name) else without_credentials(str(value))
    if type(value) in (int, float, bool, type(None)):
        return value
    if isinstance(value, list | tuple):
        return [plain(item, name, in_arguments) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str | int) for key in value):
        return {
            key: plain(item, str(key), in_arguments or name == "init_args") for key, item in value.items()
        }
    kind = type(value)
    if not isinstance(value, UserCode) or "<locals>" in kind.__qualname__:
        return HIDDEN
    arguments = arguments_of(value)
    if not is_built_in(value):
        return {
            "class_path": f"{kind.__module__}.{kind.__qualname__}",
            "init_args": plain(arguments, "", True),
        }
    if "path" not in arguments:  # a function as a filter
        return HIDDEN
    if not isinstance(arguments["path"], str | os.PathLike):
        return IN_MEMORY
    arguments["where"] = arguments.get("where") and value._where  # type: ignore[attr-defined]
    given = {key: item for key, item in arguments.items() if item is not None}
    return {"class_path": f"lingo_dm.{kind.__qualname__}", "init_args": plain(given)}


def without_secret_texts(value: Any, name: str = "") -> Any:
    """Like `plain` for the arguments of a user's class, but leaving all that is not text as it is."""
    if type(value) in (list, tuple):
        return type(value)(without_secret_texts(item, name) for item in value)
    if isinstance(value, dict):
        return {key: without_secret_texts(item, str(key)) for key, item in value.items()}
    return plain(value, name, True) if type(value) is str else value


def texts_in(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Each string in plain values or in an object's arguments, with a name such as train[0].api_key."""
    if isinstance(value, UserCode):
        value = arguments_of(value)
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, Mapping) and not hasattr(value, "with_format"):
        for key, item in value.items():
            yield from texts_in(item, name if key == "init_args" else f"{name}.{key}")
    elif isinstance(value, list | tuple) and len(value) < 1000:  # a longer one is data
        for position, item in enumerate(value):
            yield from texts_in(item, f"{name}[{position}]")


def withheld_in(value: Any, name: str) -> dict[str, str]:
    """The markers among saved settings, by name."""
    texts = texts_in(value, name)
    return {own: text for own, text in texts if text == IN_MEMORY or _is_marked(text)}


def _is_marked(text: str) -> bool:
    return is_withheld(text) and len(text.split()) == 1  # a sentence may hold anything


def without_secrets(message: str, code: UserCode) -> str:
    """A message of the user's code may quote its secret arguments, where nothing marks them as secret."""
    for name, text in texts_in(code, ""):
        if text and is_secret_name(name.rpartition(".")[2]):
            message = message.replace(text, HIDDEN)
    return without_credentials(message)


def from_config[Kind](value: Any, base: type[Kind]) -> Kind:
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
