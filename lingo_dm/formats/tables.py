"""Typed tables: Parquet, Arrow files, and data that is already in memory."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import byte_lengths, strings, whole
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.carried import from_column
from lingo_dm.formats.collect import Note, make_chunk
from lingo_dm.formats.columns import choose_sides, find_sides, further_columns
from lingo_dm.formats.options import CHUNK_BYTES, CHUNK_ROWS, ReadOptions
from lingo_dm.formats.read_ahead import read_ahead
from lingo_dm.formats.records import read_records
from lingo_dm.formats.row_languages import require_languages_of_all
from lingo_dm.formats.values import is_conversation

type Batch = pa.Table | pa.RecordBatch


def read_parquet(file: File, options: ReadOptions) -> Iterator[Chunk]:
    import pyarrow.parquet as pq

    with file.on_disk() as path, pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as parquet:

        def batches(keys: list[str]) -> Iterable[Batch]:
            return parquet.iter_batches(CHUNK_ROWS, columns=keys) if parquet.num_row_groups else []

        yield from _read(parquet.schema_arrow, batches, file.name, options)


def read_arrow(file: File, options: ReadOptions) -> Iterator[Chunk]:
    """Feather, or the Arrow stream that Hugging Face datasets saves."""
    with file.on_disk() as path, pa.OSFile(path) as stream:
        is_feather = stream.read(6) == b"ARROW1"
        stream.seek(0)
        reader = pa.ipc.open_file(stream) if is_feather else pa.ipc.open_stream(stream)
        batches = map(reader.get_batch, range(reader.num_record_batches)) if is_feather else reader
        yield from _read(reader.schema, lambda _: batches, file.name, options)


def write_parquet(tables: Iterable[pa.Table], stream: IO[bytes], options: ReadOptions) -> None:
    import pyarrow.parquet as pq

    _write(tables, lambda schema: pq.ParquetWriter(stream, schema, use_dictionary=False))


def write_arrow(tables: Iterable[pa.Table], stream: IO[bytes], options: ReadOptions) -> None:
    _write(tables, lambda schema: pa.ipc.new_file(stream, schema))


def _write(tables: Iterable[pa.Table], open_writer: Callable[[pa.Schema], Any]) -> None:
    first = next(remaining := iter(tables))
    with open_writer(first.schema) as writer:
        for table in filter(len, chain([first], remaining)):
            writer.write_table(table)


def is_table(value: object) -> bool:
    is_dataset = hasattr(value, "with_format") and hasattr(value, "features")
    return is_dataset or hasattr(value, "__arrow_c_stream__")


def read_in_memory(data: Any, name: str, options: ReadOptions) -> Iterator[Chunk]:
    if hasattr(data, "iloc"):
        return _read_frame(data, name, options)
    if hasattr(data, "with_format"):  # Hugging Face; its `data` would ignore `select` and `shuffle`
        has_transform = getattr(data, "format", {}).get("type") == "custom"  # which `with_format` would drop
        if data.features is None or has_transform:
            return read_records(enumerate(data, 1), name, options)
        return _read(
            data.features.arrow_schema, lambda _: data.with_format("arrow").iter(CHUNK_ROWS), name, options
        )
    table = pa.table(data)
    return _read(table.schema, lambda _: [table], name, options)


def _read_frame(frame: Any, name: str, options: ReadOptions) -> Iterator[Chunk]:
    columns = []
    for _, values in frame.items():
        try:
            columns.append(pa.array(values, from_pandas=True))
        except pa.ArrowException, UnicodeError, OverflowError:
            columns.append(values)
    names = [str(column) for column in frame.columns]
    mixed = [at for at, column in enumerate(columns) if hasattr(column, "iloc")]
    if not mixed:
        return read_in_memory(pa.table(columns, names=names), name, options)
    # A column of mixed types, as read from a spreadsheet, has no Arrow type.
    records = (dict(zip(names, row, strict=True)) for row in frame.itertuples(index=False, name=None))
    return read_records(enumerate(records, 1), name, options)


def flat_columns(batch: Batch) -> pa.Table:
    """Struct columns become columns named like "translation.en"."""
    table = pa.Table.from_batches([batch]) if isinstance(batch, pa.RecordBatch) else batch
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _read(
    schema: pa.Schema, batches: Callable[[list[str]], Iterable[Batch]], file: str, options: ReadOptions
) -> Iterator[Chunk]:
    flat = flat_columns(pa.Table.from_batches([], schema)).schema
    names, texts = flat.names, [at for at, kind in enumerate(flat.types) if _is_text(kind)]
    sides = find_sides(tuple(names), options) or range(len(names))
    if any(_is_conversation(flat.types[at]) for at in sides):
        records = (record for batch in batches(schema.names) for record in batch.to_pylist())
        yield from read_records(enumerate(records, 1), file, options)
        return
    layout = choose_sides(names, texts, file, options)
    keys = [names[at] for at in (*layout.used, *further_columns(names, file, options))]
    text_keys = keys[: len(keys) - len(options.columns)]
    if any(names.count(key) > 1 for key in keys):
        raise LingoError(f"{file} has two columns of one name among {keys}. Rename one.")
    row, codes = 1, [names[at] for at in layout.codes if at in texts]
    for batch in read_ahead(batches(list(dict.fromkeys(keys + codes)))):
        table = flat_columns(batch)
        if len(codes) == 2:
            found = [as_text(table[key], f"{file}, column {key!r}", row) for key in codes]
            require_languages_of_all(found, file, range(row, row + len(table)), options)
        for start in range(0, len(table), CHUNK_ROWS):
            part = table.slice(start, CHUNK_ROWS)
            columns = [as_text(part[key], f"{file}, column {key!r}", row) for key in text_keys]
            columns += [from_column(part[key]) for key in keys[len(text_keys) :]]
            for first, stop in _bounded(columns):
                rows = np.arange(row + first, row + stop)
                yield make_chunk(
                    [column[first:stop] for column in columns], rows, file, Note(layout.note), options
                )
            row += len(part)


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _is_conversation(kind: pa.DataType) -> bool:
    if not pa.types.is_nested(kind) or not pa.types.is_struct(message := kind.field(0).type):
        return False
    return is_conversation([dict.fromkeys(message.names)])


def _bounded(columns: list[pa.Array]) -> Iterator[tuple[int, int]]:
    share = np.cumsum(byte_lengths(columns[0]) + byte_lengths(columns[1])) // (4 * CHUNK_BYTES)
    edges = [0, *(np.flatnonzero(np.diff(share)) + 1).tolist(), len(share)]
    return pairwise(edges)


def as_text(column: pa.ChunkedArray, place: str, first_row: int) -> pa.Array:
    try:
        column = from_column(column).cast(pa.large_string())
    except pa.ArrowNotImplementedError as error:
        raise LingoError(
            f"{place} holds {column.type}, not text. Set src_col and tgt_col to the columns of text."
        ) from error
    except pa.ArrowInvalid:
        column = column.cast(pa.large_binary())
    texts = whole(column).view(pa.large_string())
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid as error:
        texts.view(pa.large_binary()).validate(full=True)
        stored = texts.view(pa.large_binary()).to_pylist()
        at = next(
            i for i, text in enumerate(stored) if text and text.decode(errors="ignore").encode() != text
        )
        raise LingoError(
            f"{place}, row {first_row + at}: this is not UTF-8 text. Mend its encoding."
        ) from error
    return pc.fill_null(texts, strings([""])[0]) if texts.null_count else texts
