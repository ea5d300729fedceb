"""File formats: from a file to chunks of pairs, and from tables of pairs to a file.

A format is its suffixes, a reader and perhaps a writer:

    read(file, options) -> Iterator[Chunk]
    write(tables, stream, options) -> the number of texts that it had to change

A reader gets one `File`, which hides globs, URLs, archives and compression. Most readers only parse:
they hand `(line, record)` tuples to `read_records`, which finds the two sides, applies `on_malformed`
and makes the chunks. A writer gets at least one Arrow table, with `src` and `tgt` as its first columns,
and a binary stream, which is compressed and put in place for it.

To add a format to the package, write its module and give it a line in `registry.FORMATS`. From outside
the package, call `register_format`.
"""

from lingo_dm.formats.collect import Malformed
from lingo_dm.formats.lines import numbered_lines
from lingo_dm.formats.records import read_records
from lingo_dm.formats.registry import register_format

__all__ = ["Malformed", "numbered_lines", "read_records", "register_format"]
