"""The forms that `train`, `val`, `test` and `predict` may take, and what each stands for."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from lingo_dm.core.errors import LingoError
from lingo_dm.core.validation import Location, optional_path, require_count, require_type
from lingo_dm.sources.base import DataSource
from lingo_dm.sources.corpus import are_pairs, as_source


class _File(os.PathLike[str]):
    """Without a path class among an argument's types, LightningCLI loads a corpus as a config."""


Source = Location | DataSource | dict[str, Any]
Sources = Source | list[Source] | _File
# Numbers come first, or the command line would take 1000 for a path.
HeldOut = int | float | Sources | None


def sentences_or_path(value: Any) -> str | list[str] | None:
    if (
        isinstance(value, str | os.PathLike | Mapping)
        or not isinstance(value, Iterable)
        or hasattr(value, "columns")
    ):
        return optional_path("predict", value)
    sentences = [require_type("Each item of predict", one, str, "a sentence") for one in value]
    if sentences and all(map(os.path.isfile, sentences)):
        raise LingoError("A list as predict holds sentences, but these are files. Give one path, or a glob.")
    return sentences


def as_sources(value: Any) -> list[DataSource]:
    is_several = isinstance(value, list | tuple) and not are_pairs(value)
    return [as_source(one) for one in (value if is_several else [value])]


def as_held_out(name: str, value: Any) -> int | float | dict[str, list[DataSource]] | None:
    """An amount, or sets by name. The name of a lone set is ""."""
    if value is None:
        return None
    if isinstance(value, Integral):
        return require_count(name, value, 0)
    if isinstance(value, Real):
        if not 0 <= float(value) < 1:
            raise LingoError(f"{name} is {value}: give a fraction below 1, or a whole number of pairs.")
        return float(value)
    if isinstance(value, Mapping) and not value.keys() & {"path", "class_path"}:
        return {str(key): as_sources(one) for key, one in value.items()}
    return {"": as_sources(value)}
