"""Option groups from plain dicts, and the checks that they share."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from numbers import Integral
from typing import Any, TypeVar

from lingo_dm.core.errors import LingoError

Group = TypeVar("Group")


def as_options(group: type[Group], value: Group | Mapping[str, Any] | None, name: str) -> Group:
    if isinstance(value, group):
        return value
    if not isinstance(value, Mapping | None):
        raise LingoError(f"{name} must be a {group.__name__} or a dict, not {value!r}.")
    known = [field.name for field in fields(group)]  # type: ignore[arg-type]
    for key in value or {}:
        if key not in known:
            close = difflib.get_close_matches(str(key), known, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Its options are {', '.join(known)}."
            raise LingoError(f"{name} has no option {key!r}. {hint}")
    return group(**(value or {}))


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise LingoError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def require_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise LingoError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
