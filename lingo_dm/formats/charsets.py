"""Which encoding a file is read in, and where it is not in that one. Nothing is guessed from statistics."""

import codecs
import re
from dataclasses import replace

from lingo_dm.core.errors import LingoError
from lingo_dm.files.locations import File
from lingo_dm.formats.options import CHUNK_BYTES, ReadOptions

# Byte-order marks, the longer first, and how XML without one begins.
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    b"<\0?\0": "utf-16-le",
    b"\0<\0?": "utf-16-be",
}
# UTF-16 without a byte-order mark can be valid UTF-8, with a NUL beside each letter.
_UNMARKED_UTF16 = re.compile(rb"\0?(?:[^\0]\0){4}")


def encoding_of(file: File, start: bytes, options: ReadOptions) -> str:
    """A byte-order mark decides. Otherwise `encoding` holds for the files that are not UTF-8."""
    if marked := next((name for mark, name in _MARKS.items() if start.startswith(mark)), None):
        return marked
    if options.is_utf8:
        if _UNMARKED_UTF16.match(start):
            raise _not_in("utf-8", file, 1)
        return "utf-8"
    if b"\0" in "\n".encode(options.encoding):  # UTF-16 or UTF-32
        return options.encoding if b"\0" in start or (b"\n" not in start and b"<" not in start) else "utf-8"
    return "utf-8" if _is_mostly_utf8(file) else options.encoding


def as_declared(file: File, options: ReadOptions, declaration: bytes) -> ReadOptions:
    """Unless `encoding` is set, use the one that the pattern `declaration` finds at the file's start."""
    if not options.is_utf8:
        return options
    with file.open() as stream:
        found = re.search(declaration, stream.read(1 << 14))
    try:
        return replace(options, encoding=found[1].decode()) if found else options
    except LingoError:  # no encoding's name, such as the CHARSET of a template
        return options


def _is_mostly_utf8(file: File) -> bool:
    """Text in another encoding seldom holds one valid sequence of UTF-8, and never more than invalid ones."""
    valid = invalid = 0
    with file.open() as stream:
        for text in codecs.iterdecode(iter(lambda: stream.read(1 << 16), b""), "utf-8", "surrogateescape"):
            if not text.isascii():
                decoded = text.encode(errors="ignore").decode()
                invalid += len(text) - len(decoded)
                valid += len(decoded) - len(decoded.encode("ascii", "ignore"))
            if valid + invalid > 10_000:
                break
    return valid >= max(invalid, 1)


def encoding_error(file: File, encoding: str) -> LingoError:
    """Reads the file again to find the line, so that a sound file does not pay for counting."""
    line = 1
    with file.open() as stream:
        try:
            for text in codecs.iterdecode(iter(lambda: stream.read(CHUNK_BYTES), b""), encoding):
                line += text.count("\n")
        except UnicodeDecodeError as error:
            line += error.object[: error.start].decode(encoding, "replace").count("\n")
        except UnicodeError:
            pass  # a missing byte-order mark has no position
    if encoding == "utf-8" and _is_mostly_utf8(file):
        return LingoError(
            f"{file.name}, line {line}: this line is damaged or in another encoding, in a file that is "
            "otherwise UTF-8. Mend the line; setting `encoding` would garble the rest."
        )
    return _not_in(encoding, file, line)


def _not_in(encoding: str, file: File, line: int) -> LingoError:
    return LingoError(
        f"{file.name}, line {line}: this is not {encoding} text. Set `encoding` to the one that the file "
        "was saved in, such as encoding='cp1252' or encoding='utf-16-le', or save it as UTF-8."
    )
