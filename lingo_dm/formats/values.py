"""From the values that records and cells hold to text."""

import datetime
import enum
import numbers
import os
import sys
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lingo_dm.formats.options import MAX_DEPTH

Converters = Mapping[type, Callable[[Any], str]]
_PRINTABLE = (
    numbers.Number,
    np.bool_,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    uuid.UUID,
    os.PathLike,
)


class Number(str):
    """A number in JSON, as it is written: as a side, 1.10 is not 1.1."""

    __slots__ = ()


def cell_text(value: Any) -> str:
    """Raises ValueError for a value that has no one obvious text."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, _PRINTABLE):
        return str(value)
    raise ValueError(f"a value of type {type(value).__name__} is not text")


def to_text(value: Any, converters: Converters) -> str:
    """For custom sources, which may also yield their own types, labels and lists of tokens."""
    if kind := next((kind for kind in type(value).__mro__ if kind in converters), None):
        text = converters[kind](value)
        if not isinstance(text, str):
            raise ValueError(f"the converter for {kind.__name__} gave {type(text).__name__}, not str")
        return text
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value.value, str) else value.name
    if hasattr(value, "tolist") and not isinstance(value, np.generic):  # arrays and tensors
        return to_text(value.tolist(), converters)
    if isinstance(value, list | tuple) and not any(isinstance(token, list | tuple) for token in value):
        return " ".join(to_text(token, converters) for token in value)
    return cell_text(value)


def flatten(record: Any, prefix: str = "") -> dict[str, Any]:
    """{"translation": {"en": ...}} becomes {"translation.en": ...}; a list's keys are its positions."""
    if prefix.count(".") > MAX_DEPTH:
        raise ValueError(f"the record is nested deeper than the limit of {MAX_DEPTH}")
    if is_conversation(record):
        record = _by_speaker(record)
    fields = {}
    for key, value in record.items() if isinstance(record, Mapping) else enumerate(record):
        if isinstance(value, dict) or is_conversation(value):
            fields.update(flatten(value, f"{prefix}{key}."))
        else:
            fields[f"{prefix}{key}"] = value
    return fields


def is_conversation(value: Any) -> bool:
    """A list of messages, as OpenAI and Hugging Face spell them (role, content) or as ShareGPT does."""
    first = value[0] if type(value) is list and value else None
    return isinstance(first, dict) and (
        first.keys() >= {"role", "content"} or first.keys() >= {"from", "value"}
    )


def _by_speaker(messages: list[Any]) -> dict[str, Any]:
    turns = {}
    for message in messages:
        if not is_conversation([message]):
            raise ValueError("a message lacks its role or its content")
        role, content = message.get("role", message.get("from")), message.get("content", message.get("value"))
        if str(role) in turns:
            raise ValueError(f"the conversation has several turns of {role!r}, so it is not one pair")
        if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
            content = "".join(cell_text(part["text"]) for part in content)
        turns[str(role)] = content
    return turns


def is_missing(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return True
    return value is None or (isinstance(value, numbers.Real) and value != value)
