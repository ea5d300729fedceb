"""Option groups from plain dicts, and the checks that they share."""

import difflib
import inspect
import os
from annotationlib import Format
from collections.abc import Mapping, Sequence
from dataclasses import fields
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from lingo_dm.core.errors import LingoError

if TYPE_CHECKING:
    Location = str | os.PathLike[str]
else:  # with a path type in a union, jsonargparse saves every list or class in it as one string
    Location = str


def as_options[Group](group: type[Group], value: Group | Mapping[str, Any] | None, name: str) -> Group:
    if isinstance(value, group):
        return value
    if not isinstance(value, Mapping | None):
        raise LingoError(f"{name} must be a {group.__name__} or a dict, not {value!r}.")
    return build(group, value or {}, name)


def build[Group](kind: type[Group], arguments: Mapping[str, Any], name: str = "") -> Group:
    """`kind(**arguments)`, with a helpful error for a misspelt or missing argument."""
    signature = inspect.signature(kind.__init__, annotation_format=Format.FORWARDREF)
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
            f"{name or kind.__name__}: {error}.{''.join(hints)} It takes: {', '.join(known)}."
        ) from error
    return kind(**arguments)


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise LingoError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def require_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise LingoError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def require_type(name: str, value: Any, kind: Any, expected: str) -> Any:
    if not isinstance(value, kind):
        raise LingoError(f"{name} must be {expected}, not {value!r:.80}.")
    return value


def require_flag(name: str, value: Any) -> bool:
    """The text "false" would otherwise count as true."""
    if not (isinstance(value, Integral | np.bool_) and value in (0, 1)):
        raise LingoError(f"{name} must be True or False, not {value!r:.80}.")
    return bool(value)


def require_flags(name: str, group: Any) -> None:
    """Check each option of a frozen dataclass whose default is True or False."""
    for field in fields(group):
        if isinstance(field.default, bool):
            value = require_flag(f"{name}.{field.name}", getattr(group, field.name))
            object.__setattr__(group, field.name, value)


def optional_path(name: str, value: Any) -> str | None:
    return None if value is None else os.fspath(require_type(name, value, str | os.PathLike, "a path"))
