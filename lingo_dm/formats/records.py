"""Rows that are Python objects: what JSON parses to, and what a custom source yields."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from lingo_dm.core.rows import Chunk
from lingo_dm.formats.carried import from_values
from lingo_dm.formats.collect import FurtherColumns, Malformed, Note, Row, collect
from lingo_dm.formats.columns import choose_sides, further_columns, holds_text, position
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.row_languages import require_languages
from lingo_dm.formats.values import cell_text, flatten

Record = tuple[int, Any] | Malformed  # the line and the value
SAMPLE_RECORDS = 100  # among whose fields the two sides are found


class Fields:
    """Finds the keys of the source and the target in a sample, and takes rows from records by them."""

    def __init__(self, sample: Iterable[Record], file: str, options: ReadOptions) -> None:
        self.file, self.options, self.further = file, options, FurtherColumns(file, options)
        self.codes: list[str] = []  # the keys of each record's two languages
        self.sample: dict[str, list[Any]] = {}  # the values under each key
        for record in sample:
            with suppress(ValueError):  # reported when its row is read
                found = {} if isinstance(record, Malformed) else self._named(record[1])
                if not self.sample or ("0" not in self.sample and "0" not in found):  # the first pair decides
                    for name, value in found.items():
                        self.sample.setdefault(name, []).append(value)
        names = list(self.sample)
        self.keys, self.note = ["src", "tgt"], Note()
        if names:
            texts = [at for at, values in enumerate(self.sample.values()) if _hold_text(values)]
            layout = choose_sides(names, texts, file, options)
            self.keys, self.note = [names[layout.src], names[layout.tgt]], Note(layout.note)
            self.codes = [names[at] for at in layout.codes]
            if options.doc_col is not None:
                (at,) = further_columns(names, file, replace(options, columns=()))
                self.keys.append(names[at])

    def sampled_key(self, column: str) -> str | None:
        at = position(column, list(self.sample))
        return None if at is None else list(self.sample)[at]

    def rows(self, records: Iterable[Record], as_text: Callable[[Any], str]) -> Iterator[Row | Malformed]:
        for record in records:
            if isinstance(record, Malformed):
                yield record
                continue
            line, value = record
            try:
                cells = [cell if type(cell) is str else as_text(cell) for cell in self._cells(value)]
                if self.options.columns:
                    cells += self.further.pick(self._named(value), self.options.columns)
                if self.codes:
                    found = list(map(self._named(value).get, self.codes))
                    require_languages(found, self.file, line, self.options)
                yield line, cells
            except ValueError as error:
                yield Malformed(line, str(error), repr(value))

    def _cells(self, value: Any) -> Sequence[Any]:
        # The two usual shapes need no flattening.
        if type(value) is dict and self.keys[0] in value and self.keys[1] in value and len(self.keys) == 2:
            return value[self.keys[0]], value[self.keys[1]]
        if type(value) is tuple and len(value) == len(self.sample) == 2 and self.keys == ["0", "1"]:
            return value
        fields = self._named(value)
        if self.keys[0] not in fields and self.keys[1] not in fields:
            raise ValueError(f"the record has neither {self.keys[0]!r} nor {self.keys[1]!r}")
        if "0" in fields and isinstance(value, list | tuple) and len(value) != len(self.sample):
            raise ValueError(f"{len(value)} values where {len(self.sample)} are expected")
        for key in self.keys:
            if key not in fields and any(name.startswith(f"{key}.") for name in fields):
                raise ValueError(f"{key!r} holds a record, not text")
        return [fields.get(key) for key in self.keys]

    def _named(self, value: Any) -> dict[str, Any]:
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            value = value._asdict()
        if isinstance(value, str) and self.options.source_only:
            return {"src": value}
        if not isinstance(value, dict | list | tuple | Mapping):
            raise ValueError(f"a pair or a record with named fields is expected, not {type(value).__name__}")
        return flatten(value)


def _hold_text(values: list[Any]) -> bool:
    return holds_text([value for value in values if isinstance(value, str)])


def read_records(
    records: Iterable[Record], file: str, options: ReadOptions, as_text: Callable[[Any], str] = cell_text
) -> Iterator[Chunk]:
    """Chunks from `(line, record)` tuples. A record is a `(src, tgt)` pair, or a dict with named fields."""
    records = iter(records)
    sample = list(islice(records, SAMPLE_RECORDS))
    fields = Fields(sample, file, options)
    rows = fields.rows(chain(sample, records), as_text)
    yield from collect(rows, file, fields.note, options, from_values)
    fields.further.require_all()
