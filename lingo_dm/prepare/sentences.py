"""The two steps that running text takes in place of `align`: split it into sentences, and pair those."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from lingo_dm.alignment import check_alignment
from lingo_dm.alignment.running_text import align_sentences, split_sentences
from lingo_dm.cleaning.normalize import apply_changes
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import SIDES, count_lines
from lingo_dm.core.text import has_space_mark, squeeze_spaces
from lingo_dm.core.workers import progress
from lingo_dm.prepare.align import findings, write_pairs
from lingo_dm.store.cache import Cache, Facts
from lingo_dm.store.parts import Part, list_shards
from lingo_dm.store.shards import spool, write_table

_MANY_UNPAIRED = 0.25  # sentences for each pair; about a tenth of the text


def split(part: Part, cache: Cache) -> Part:
    """From here on the report counts sentences, where it counts the lines of other corpora."""
    languages = part.direction[:2]

    def build(folder: Path) -> Facts:
        with progress(f"Splitting {part.name}"):
            rows = split_sentences(part.read(), part.files, *languages)
        if not len(rows):
            raise LingoError(f"{part.name} holds only blank lines. Check that it is the right file.")
        if part.role == "train":  # not before, since the splitter needs the line breaks in a cell
            rows, changed = apply_changes(rows, [("white_space", squeeze_spaces)])
            write_table(changed, folder / "changed.arrow")
        return {
            "shards": list_shards(spool([rows], folder)),
            "lines": count_lines(rows).tolist(),
            "has_space_marks": any(has_space_mark(rows[side]).any() for side in SIDES),
        }

    return part.then(cache.step("sentences-", part.key(*languages), build))


def pair(part: Part, policy: Any, keep_merged: bool, drops_non_translations: bool, cache: Cache) -> Part:
    """`policy`, a value of `on_misaligned`, applies to the pairs that are found."""

    def build(folder: Path) -> Facts:
        with progress(f"Aligning {part.name}"):
            found = align_sentences(part.read(), part.files, keep_merged)
        warnings = []
        if not keep_merged and len(found.dropped) > _MANY_UNPAIRED * len(found.rows):
            warnings.append(
                f"{part.name}: {len(found.dropped):,} sentences found no single partner. If its sides divide "
                'their sentences differently, set cleaning={"keep_merged": True}.'
            )
        if policy == "ignore":
            return {"warnings": warnings, **write_pairs(found, part.files, part.fact("lines"), folder)}
        with progress(f"Checking {part.name}"):
            options = policy, keep_merged, drops_non_translations
            check = check_alignment(found.rows, found.measures, part.files, *options)
        both = {
            field: pa.concat_tables([getattr(found, field), getattr(check, field)])
            for field in ("dropped", "joined", "repaired")
        }
        check = replace(check, **both, warnings=(*warnings, *check.warnings))
        return findings(check, part.files) | write_pairs(check, part.files, part.fact("lines"), folder)

    return part.then(cache.step("align-", part.key(policy, keep_merged, drops_non_translations), build))
