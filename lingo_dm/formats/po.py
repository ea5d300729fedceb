"""gettext catalogues (.po)."""

import gettext
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import polib

from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import direction, is_well_known, standard_code
from lingo_dm.core.rows import Chunk
from lingo_dm.files.locations import File
from lingo_dm.formats.charsets import as_declared
from lingo_dm.formats.collect import Note, Unit, collect_units
from lingo_dm.formats.lines import numbered_lines
from lingo_dm.formats.options import ReadOptions

_SEVERAL = 5  # a count whose plural form is the ordinary one, also in languages that have a dual


def read(file: File, options: ReadOptions) -> Iterator[Chunk]:
    catalogue = _parse(file, as_declared(file, options, rb"Content-Type:[^\n]*charset=([-\w]+)"))
    offered = _languages(catalogue, file)
    step = direction((options.src_lang, "") if options.source_only else options.languages, offered)
    into_english = standard_code(options.tgt_lang) == "en" and not options.source_only
    if not step or (into_english and not any(offered)):  # a msgid is usually English
        raise LingoError(
            f"{file.name} translates into {offered[1] or 'a language that it does not name'}, and was asked "
            f"for {options.src_lang!r} to {options.tgt_lang!r}. Set src_lang and tgt_lang to match, or "
            'give it a header line such as "Language: de\\n".'
        )
    note = Note("msgid and msgstr" if step > 0 else "msgstr and msgid")
    return collect_units(_units(catalogue, step, note), file.name, note, options)


def _parse(file: File, options: ReadOptions) -> Any:
    with tempfile.TemporaryDirectory() as folder:  # given text, polib would end lines at U+2028 too
        with open(path := os.path.join(folder, "copy.po"), "w", encoding="utf-8") as copy:
            for number, line in numbered_lines(file, options):
                if re.match(r'\s*(msg|")', line) and not re.fullmatch(r'[^"]*"(\\.|[^"\\])*+"\s*', line):
                    raise _not_po(file, f"line {number}")  # polib would drop its last character
                copy.write(line + "\n")
        try:
            return polib.pofile(path, encoding="utf-8")
        except (OSError, ValueError, KeyError) as error:
            raise _not_po(file, next(iter(re.findall(r"line \d+", str(error))), "an entry")) from error


def _not_po(file: File, place: str) -> LingoError:
    return LingoError(f"{file.name}, {place}: this is not gettext's syntax. Is the file complete?")


def _languages(catalogue: Any, file: File) -> tuple[str, str]:
    """From the header, or else from a name such as de.po or de/LC_MESSAGES/app.po."""
    named = re.search(r"(?:^|[/\\])([a-z]{2}(?:_\w+)?)(?:\.po|[/\\]LC_MESSAGES)", file.path)
    source = catalogue.metadata.get("X-Source-Language", "")
    target = catalogue.metadata.get("Language") or (named[1] if named and is_well_known(named[1]) else "")
    source, target = (re.split("[@.]", code)[0] for code in (source, target))  # sr@latin
    return source if standard_code(source) else "", target


def _units(catalogue: Any, step: int, note: Note) -> Iterator[Unit]:
    form_for = _plural_rule(catalogue.metadata.get("Plural-Forms", ""))
    for entry in catalogue:
        if entry.obsolete:
            note.counts["obsolete entries passed over"] += 1
            continue
        pairs = [(entry.msgid, entry.msgstr)]
        if entry.msgid_plural:
            forms, one, several = entry.msgstr_plural, form_for(1), form_for(_SEVERAL)
            pairs = [(entry.msgid, forms.get(one, "")), (entry.msgid_plural, forms.get(several, ""))]
            note.counts["further plural form(s) passed over"] += len(forms.keys() - {one, several})
        attributes = {
            "msgctxt": entry.msgctxt or "",
            "comment": entry.comment,
            "translator_comment": entry.tcomment,
            "references": " ".join(":".join(filter(None, place)) for place in entry.occurrences),
            "flags": ", ".join(entry.flags),
        }
        for msgid, msgstr in pairs:
            note.counts["fuzzy translation(s) left empty"] += entry.fuzzy
            src, tgt = (msgid, "" if entry.fuzzy else msgstr)[::step]
            yield max(entry.linenum, 1), src, tgt, attributes


def _plural_rule(header: str) -> Callable[[int], int]:
    with suppress(ValueError, ZeroDivisionError):
        rule = gettext.c2py(header.partition("plural=")[2].strip("; "))
        rule(1), rule(_SEVERAL)
        return rule
    return lambda count: int(count != 1)
