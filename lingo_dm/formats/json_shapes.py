"""A JSON file that is one object: columns as lists, pandas' layouts, or records under some key."""

from collections.abc import Iterable
from typing import Any

from lingo_dm.core.errors import LingoError
from lingo_dm.formats.columns import find_sides
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.values import flatten, is_conversation


def records_in(document: dict[str, Any], file: str, options: ReadOptions) -> Iterable[Any] | None:
    """None if the object is itself one record."""
    if isinstance(names := document.get("columns"), list) and isinstance(rows := document.get("data"), list):
        is_row = [isinstance(row, list) and len(row) == len(names) for row in rows]  # orient="split"
        return (
            dict(zip(names, row, strict=True)) if fits else row
            for row, fits in zip(rows, is_row, strict=True)
        )
    if document and all(isinstance(value, dict) for value in document.values()):
        first = next(iter(document.values()))
        is_flat = not any(isinstance(value, dict | list) for value in first.values())
        if is_flat and (_names_sides(document, options) or all(key.isdigit() for key in first)):
            index = dict.fromkeys(key for column in document.values() for key in column)  # orient="columns"
            return ({name: column.get(key) for name, column in document.items()} for key in index)
        alike = sum(bool(first.keys() & row.keys()) for row in document.values())
        if alike > max(len(document) // 2, 1) and (is_flat or all(key.isdigit() for key in document)):
            return document.values()  # orient="index", or a record for each message's key
    fields = flatten(document)
    lists = {name: value for name, value in fields.items() if isinstance(value, list)}
    tables = [
        name
        for name, value in lists.items()
        if value
        and isinstance(value[0], dict | list)
        and not is_conversation(value)
        and name != "schema.fields"
    ]
    if len(tables) == 1 and not _names_sides(lists, options):
        return lists[tables[0]]
    if len(tables) > 1 and not _names_sides(lists, options):
        raise several_lists(tables, file)
    return _zipped(lists, file, options) if _are_columns(fields, lists, options) else None


def several_lists(names: list[str], file: str) -> LingoError:
    return LingoError(
        f"{file} holds several lists of records ({', '.join(names[:10])}). Keep each in a file of its own."
    )


def _names_sides(fields: dict[str, Any], options: ReadOptions) -> bool:
    return len(fields) < 1000 and find_sides(tuple(fields), options) is not None


def _are_columns(fields: dict[str, Any], lists: dict[str, Any], options: ReadOptions) -> bool:
    others = {name: value for name, value in fields.items() if name not in lists}
    return _names_sides(lists, options) or bool(lists and not _names_sides(others, options))


def _zipped(lists: dict[str, Any], file: str, options: ReadOptions) -> Iterable[Any]:
    names = list(lists)
    sides = [names[at] for at in find_sides(tuple(names), options) or range(len(names))]
    if len({len(lists[name]) for name in sides}) > 1:
        counts = ", but ".join(f"{len(lists[name])} under {name!r}" for name in sides[:5])
        raise LingoError(f"{file} has lists of unequal length, which cannot be paired: {counts}.")
    count = len(lists[sides[0]])
    columns = {name: values for name, values in lists.items() if len(values) == count}
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
