"""Line-parallel text: one file for each language, paired by line number."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import byte_lengths, whole
from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File, find_side, is_glob, without_repeats
from lingo_dm.formats.collect import empty_chunk
from lingo_dm.formats.lines import BOM, as_mask, blank_out, ends_lines_with_cr, file_lines, write_rows
from lingo_dm.formats.markup import has_markup, read_marked_up
from lingo_dm.formats.options import ReadOptions
from lingo_dm.formats.read_ahead import read_ahead

_BLANKS_NAMED = 3


def pair_files(src_location: str, tgt_location: str, options: ReadOptions) -> list[tuple[File, File]]:
    """Pair the matches of two globs by what their wildcards matched, never by their order."""
    src_files, tgt_files = (
        find_side(src_location, options.src_lang),
        find_side(tgt_location, options.tgt_lang),
    )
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
    return without_repeats(pairs)


def _by_wildcards(files: list[File], location: str) -> dict[tuple[str, ...], File]:
    parts = re.split(r"(\*\*/|\*+|\?|\[[^]]+\])", location.replace(os.sep, "/"))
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


def read_parallel(src_file: File, tgt_file: File, options: ReadOptions, is_plain: bool) -> Iterator[Chunk]:
    """Where one file ends early, its side is null from there on. `is_plain` reads markup as text."""
    src_blocks, tgt_blocks = (read_ahead(file_lines(file, options)) for file in (src_file, tgt_file))
    src, tgt = next(src_blocks, None), next(tgt_blocks, None)
    if (src is None) != (tgt is None):
        empty, other = (src_file, tgt_file) if src is None else (tgt_file, src_file)
        raise LingoError(f"{empty.name} is empty, but {other.name} is not. Fetch or export it again.")
    if src is not None and not is_plain and has_markup(src_file, src) | has_markup(tgt_file, tgt):
        both = [chain([src], src_blocks), chain([tgt], tgt_blocks)]
        yield from read_marked_up([src_file, tgt_file], both, options)
        return
    if options.further:
        raise LingoError(
            f"{src_file.name} is plain text, which has no column {options.further[0]!r}. "
            "Leave out doc_col, columns and where, or use a table."
        )
    if src is not None:
        yield from paired(src_file, tgt_file, chain([src], src_blocks), chain([tgt], tgt_blocks), 1)


def paired(
    src_file: File, tgt_file: File, src_blocks: Iterator[pa.Array], tgt_blocks: Iterator[pa.Array], line: int
) -> Iterator[Chunk]:
    """The rest of two files, from the same line of each."""
    src, tgt, is_level = next(src_blocks, None), next(tgt_blocks, None), False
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


def read_one_side(file: File, options: ReadOptions) -> Iterator[Chunk]:
    """Text to translate. Blank lines keep their place."""
    blocks, line = file_lines(file, options), 1
    for lines in blocks:
        if line == 1 and has_markup(file, lines):
            yield from read_marked_up([file], [chain([lines], blocks)], options)
            return
        yield Chunk(lines, lines, np.arange(line, line + len(lines)), file.name, file.name)
        line += len(lines)


def require_equal_lengths(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Pass chunks through, unless two line-parallel files differ in length."""
    for files, of_file in groupby(chunks, lambda chunk: (chunk.src_file, chunk.tgt_file)):
        counts = [0, 0]
        lone_blanks: tuple[list[int], list[int]] = [], []  # the first lines that are blank on one side only
        for chunk in of_file:
            blank = [_is_blank(texts) for texts in (chunk.src, chunk.tgt)] if files[0] != files[1] else []
            for side, texts in enumerate((chunk.src, chunk.tgt)):
                counts[side] += len(texts) - texts.null_count
                if blank and len(lone_blanks[side]) <= _BLANKS_NAMED:
                    lone_blanks[side].extend(chunk.line[blank[side] & ~blank[1 - side]][: _BLANKS_NAMED + 1])
            if counts[0] == counts[1]:
                yield chunk
        if counts[0] != counts[1]:
            longer = int(counts[1] > counts[0])
            blanks = [f"line {line}" for line in lone_blanks[longer]]
            named = ", ".join(blanks[:_BLANKS_NAMED] + ["..."] * (len(blanks) > _BLANKS_NAMED))
            raise LingoError(
                f"{files[0]} has {counts[0]} lines, but {files[1]} has {counts[1]}, so they cannot be paired "
                "line by line. "
                + (f"{files[longer]} is blank where the other is not, at {named}. " if blanks else "")
                + "`lingo-dm diagnose` shows where they part, and `lingo-dm prepare` repairs it."
            )


def _is_blank(texts: pa.Array) -> np.ndarray:
    is_space = pc.or_(pc.utf8_is_space(texts), pc.invert(pc.binary_length(texts).cast(pa.bool_())))
    return as_mask(pc.and_kleene(is_space, texts.is_valid()))


def write_parallel(tables: Iterable[pa.Table], streams: list[IO[bytes]]) -> int:
    changed = 0
    for number, table in enumerate(tables):
        if number == 0 and (further := table.column_names[2:]):
            warnings.warn(f"Line-parallel files leave out {', '.join(further)}.", LingoWarning, stacklevel=4)
        for column, stream in zip(table.columns, streams, strict=False):
            texts, count = blank_out(whole(column), r"\r?\n|\r$")
            if number == 0 and ends_lines_with_cr("\n".join([*texts[:1000].to_pylist(), ""])[: 1 << 16]):
                texts, count = blank_out(whole(column), r"\r\n|[\r\n]")
            changed += count
            if number == 0 and len(texts) and texts[0].as_py().startswith(BOM):
                stream.write(
                    BOM.encode()
                )  # readers drop one byte-order mark from a file, and one from a line
            if pc.starts_with(texts, BOM).true_count:
                texts = pc.replace_substring_regex(texts, f"^{BOM}", 2 * BOM)
            write_rows(stream, texts, "\n")
    return changed
