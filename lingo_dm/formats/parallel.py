"""Line-parallel text: one file for each language, paired by line number."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import byte_lengths, whole
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File, find_files, is_glob
from lingo_dm.formats.collect import empty_chunk
from lingo_dm.formats.lines import blank_out, file_lines, write_rows
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.read_ahead import read_ahead


def pair_files(src_location: str, tgt_location: str) -> list[tuple[File, File]]:
    """Pair the matches of two globs by what their wildcards matched, never by their order."""
    src_files, tgt_files = find_files(src_location), find_files(tgt_location)
    if len(src_files) == len(tgt_files) == 1 and not is_glob(src_location):
        pairs = [(src_files[0], tgt_files[0])]
    else:
        src, tgt = _by_wildcards(src_files, src_location), _by_wildcards(tgt_files, tgt_location)
        for files, others in ((src, tgt), (tgt, src)):
            for key, file in files.items():
                if key not in others:
                    raise LingoError(
                        f"{file.name} has no partner in the other language. "
                        "Add the missing file, or narrow the pattern."
                    )
        pairs = [(file, tgt[key]) for key, file in src.items()]
    if pairs[0][0].location == pairs[0][1].location:
        raise LingoError(f"{pairs[0][0].name} would be both sides. Give two different languages or files.")
    return pairs


def _by_wildcards(files: list[File], location: str) -> dict[tuple[str, ...], File]:
    parts = re.split(r"(\*\*/|\*+|\?|\[[^]]+\])", location)
    # A file system may respell the folders before the first wildcard, as it does "~".
    parts[0] = parts[0].rpartition("/")[2]
    wildcards = {"**/": "(.*)", "*": "([^/]*)", "**": "(.*)"}
    pattern = "".join(wildcards.get(p, "(.)") if i % 2 else re.escape(p) for i, p in enumerate(parts))
    matcher = re.compile(f"(?:^|/){pattern}$")
    by_key: dict[tuple[str, ...], File] = {}
    for file in files:
        match = matcher.search(file.location)
        key = match.groups() if match else (file.path,)
        if by_key.setdefault(key, file) is not file:
            raise LingoError(f"{file.name} and {by_key[key].name} cannot be told apart. Narrow the pattern.")
    return by_key


def read_parallel(src_file: File, tgt_file: File, options: ReadOptions) -> Iterator[Chunk]:
    """Where one file ends early, its side is null from there on."""
    if options.doc_col is not None:
        raise LingoError(
            f"{src_file.name} is plain text, which has no columns. Leave out doc_col, or use a table."
        )
    src_blocks, tgt_blocks = (read_ahead(file_lines(file, options)) for file in (src_file, tgt_file))
    src, tgt = next(src_blocks, None), next(tgt_blocks, None)
    if (src is None) != (tgt is None):
        empty, other = (src_file, tgt_file) if src is None else (tgt_file, src_file)
        raise LingoError(f"{empty.name} is empty, but {other.name} is not. Fetch or export it again.")
    line, is_level = 1, False
    while src is not None and tgt is not None:
        count = min(len(src), len(tgt))
        yield Chunk(src[:count], tgt[:count], np.arange(line, line + count), src_file.name, tgt_file.name)
        line, is_level = line + count, all(side[count - 1].as_py().strip() for side in (src, tgt))
        src, tgt = _rest(src, count, src_blocks), _rest(tgt, count, tgt_blocks)
    if src is None and tgt is None:
        return
    surplus: pa.Array = tgt if src is None else src
    longer, blocks = (tgt_file, tgt_blocks) if src is None else (src_file, src_blocks)
    blocks = chain([surplus], more := list(islice(blocks, 1)), blocks)
    if is_level and not more and not byte_lengths(pc.utf8_trim_whitespace(surplus)).any():
        # The text of both files ends on the same line, and an editor left blank lines after one.
        note = f"{len(surplus)} blank line(s) at the end of {longer.name} passed over"
        yield empty_chunk(src_file.name, tgt_file.name, note)
        return
    for lines in blocks:
        nulls = pa.nulls(len(lines), pa.large_string())
        sides = (nulls, lines) if src is None else (lines, nulls)
        yield Chunk(*sides, np.arange(line, line + len(lines)), src_file.name, tgt_file.name)
        line += len(lines)


def _rest(lines: pa.Array | None, used: int, blocks: Iterator[pa.Array]) -> pa.Array | None:
    return lines[used:] if lines is not None and len(lines) > used else next(blocks, None)


def require_equal_lengths(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Pass chunks through, unless two line-parallel files differ in length."""
    for (src_file, tgt_file), of_file in groupby(chunks, lambda chunk: (chunk.src_file, chunk.tgt_file)):
        src_lines = tgt_lines = 0
        for chunk in of_file:
            src_lines += len(chunk.src) - chunk.src.null_count
            tgt_lines += len(chunk.tgt) - chunk.tgt.null_count
            if src_lines == tgt_lines:
                yield chunk
        if src_lines != tgt_lines:
            raise LingoError(
                f"{src_file} has {src_lines} lines, but {tgt_file} has {tgt_lines}, so they cannot be paired "
                "line by line. `lingo-dm diagnose` shows where they part, and `lingo-dm prepare` repairs it."
            )


def write_parallel(tables: Iterable[pa.Table], streams: list[IO[bytes]]) -> int:
    changed = 0
    for number, table in enumerate(tables):
        for column, stream in zip(table.columns, streams, strict=False):
            if number == 0 and len(column) and column[0].as_py().startswith("\ufeff"):
                stream.write("\ufeff".encode())  # readers drop one byte-order mark
            texts, count = blank_out(whole(column), r"\r?\n|\r$")
            changed += count
            write_rows(stream, texts, "\n")
    return changed
