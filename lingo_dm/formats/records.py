"""Rows that are Python objects: what JSON parses to, and what a custom source yields."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from lingo_dm.core.rows import Chunk
from lingo_dm.formats.collect import Malformed, Note, Row, collect
from lingo_dm.formats.columns import choose_columns
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.values import cell_text, flatten

Record = tuple[int, Any] | Malformed  # the line and the value
SAMPLE_RECORDS = 100  # whose fields are taken for the file's columns


@dataclass(frozen=True)
class Fields:
    """The keys of the source, the target and perhaps the document."""

    keys: list[str]
    note: str
    width: int

    def rows(self, records: Iterable[Record], as_text: Callable[[Any], str]) -> Iterator[Row | Malformed]:
        for record in records:
            if isinstance(record, Malformed):
                yield record
                continue
            line, value = record
            try:
                yield line, [cell if type(cell) is str else as_text(cell) for cell in self._cells(value)]
            except ValueError as error:
                yield Malformed(line, str(error), repr(value))

    def _cells(self, value: Any) -> Sequence[Any]:
        # The two usual shapes need no flattening.
        if type(value) is dict and self.keys[0] in value and self.keys[1] in value and len(self.keys) == 2:
            return value[self.keys[0]], value[self.keys[1]]
        if type(value) is tuple and len(value) == self.width == 2 and self.keys == ["0", "1"]:
            return value
        fields = _named(value)
        if self.keys[0] not in fields and self.keys[1] not in fields:
            raise ValueError(f"the record has neither {self.keys[0]!r} nor {self.keys[1]!r}")
        if isinstance(value, list | tuple) and len(value) != self.width:
            raise ValueError(f"{len(value)} values where {self.width} are expected")
        for key in self.keys:
            if key not in fields and any(name.startswith(f"{key}.") for name in fields):
                raise ValueError(f"{key!r} holds a record, not text")
        return [fields.get(key) for key in self.keys]


def _named(value: Any) -> dict[str, Any]:
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if not isinstance(value, dict | list | tuple | Mapping):
        raise ValueError(f"a pair or a record with named fields is expected, not {type(value).__name__}")
    return flatten(value)


def choose_fields(sample: Iterable[Record], file: str, options: ReadOptions) -> Fields:
    names: dict[str, None] = {}
    for record in sample:
        with suppress(ValueError):  # reported when its row is read
            found = {} if isinstance(record, Malformed) else _named(record[1])
            if not names or ("0" not in names and "0" not in found):  # of pairs, the first sets the width
                names.update(dict.fromkeys(found))
    if not names:
        return Fields(["src", "tgt"], "", 2)
    keys = list(names)
    layout = choose_columns(keys, file, options)
    return Fields([keys[at] for at in layout.used], layout.note, len(keys))


def read_records(
    records: Iterable[Record], file: str, options: ReadOptions, as_text: Callable[[Any], str] = cell_text
) -> Iterator[Chunk]:
    """Chunks from `(line, record)` tuples. A record is a `(src, tgt)` pair, or a dict with named fields."""
    records = iter(records)
    sample = list(islice(records, SAMPLE_RECORDS))
    fields = choose_fields(sample, file, options)
    yield from collect(fields.rows(chain(sample, records), as_text), file, Note(fields.note), options)
