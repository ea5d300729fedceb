"""Many small line-parallel files as one block of text, since a chunk for each costs more than its rows."""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa

from lingo_dm.files.file import File
from lingo_dm.formats.lines import BOM, split_lines
from lingo_dm.formats.markup import may_be_markup
from lingo_dm.formats.options import MAX_ROW_BYTES


def plain_contents(files: Sequence[File]) -> list[bytes] | None:
    """The bytes of two local files, each ending in LF, if they hold as many lines and nothing odd.

    Any others are for the usual reader, which knows what to make of them or what to say.
    """
    contents = []
    for file in files:
        with suppress(OSError, UnicodeError), open(file.path, "rb", buffering=0) as stream:
            data = stream.readall()
            text = data.decode().removeprefix(BOM)
            is_odd = b"\0" in data or data.count(b"\r") != data.count(b"\r\n") or text.startswith(BOM)
            if len(data) < MAX_ROW_BYTES and not is_odd and not may_be_markup(text):
                contents.append(data if data.endswith(b"\n") else data + b"\n")
    return contents if len(contents) == 2 and contents[0].count(b"\n") == contents[1].count(b"\n") else None


def joined_lines(contents: Sequence[bytes], first: File) -> pa.Array:
    return split_lines(memoryview(b"".join(contents)), first, 1)
