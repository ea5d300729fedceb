"""From a source to shards on disk: read, tidy the white space, diagnose and repair."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.alignment import Diagnosis, check_alignment, measure_rows
from lingo_dm.core.arrays import text_buffers
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import DROPPED, RowNumbering
from lingo_dm.core.text import SPACE_MARK, squeeze_spaces
from lingo_dm.core.workers import progress, run_all
from lingo_dm.settings import DataSettings
from lingo_dm.sources import DataSource, require_equal_lengths
from lingo_dm.store.shards import Part, Shard, spool, write_table


@dataclass
class Findings:
    """What the report says of one source beyond the fates of its rows."""

    notes: dict[str, str] = field(default_factory=dict)
    left_out: list[pa.Table] = field(default_factory=list)  # DROPPED
    changed: list[pa.Table] = field(default_factory=list)  # file number, line, change
    repaired: pa.Table | None = None
    before: Diagnosis | None = None
    after: Diagnosis | None = None
    warnings: list[str] = field(default_factory=list)


def take_in(
    source: DataSource, part: Part, settings: DataSettings, for_pieces: bool, stem: Path, executor: Executor
) -> Findings:
    """Fill `part` with the source's rows."""
    training = part.role == "train"
    policy = settings.on_misaligned if training or settings.on_misaligned == "ignore" else "warn"
    chunks = source.chunks(settings.src_lang, settings.tgt_lang)
    numbering = RowNumbering()
    tables = numbering.tables(chunks if policy == "repair" else require_equal_lengths(chunks))

    def tasks() -> Iterator[tuple[Shard, bool, bool, bool]]:
        for shard in spool(tables, stem):
            yield shard, training, training and for_pieces, policy != "ignore"

    findings, measures = Findings(numbering.notes, numbering.skipped), []
    for shard, measured, changed in run_all(executor, f"Reading {part.name}", _tidy, tasks()):
        part.shards.append(replace(shard, squeezed=training))
        measures.append(measured)
        findings.changed += changed
    part.files = numbering.files
    if not part.shards:
        raise LingoError(f"{part.name} holds no pairs. Check that it is the right file, and not empty.")
    if policy != "ignore":
        all_measures = np.concatenate(measures)
        measures.clear()
        _check(part, all_measures, policy, settings.cleaning.keep_merged, stem, findings)
    in_use = {shard.path for shard in part.shards}
    for path in stem.parent.glob(f"{stem.name}-*"):
        if str(path) not in in_use:
            path.unlink()
    return findings


def _tidy(
    shard: Shard, keep_tidied: bool, replace_marks: bool, measure: bool
) -> tuple[Shard, np.ndarray, list[pa.Table]]:
    table, changes = shard.read(), []
    for position, side in enumerate(("src", "tgt")):
        stored = text = table[side].combine_chunks()
        found = {}
        if replace_marks:
            found["space_mark"] = _has_mark(stored)
            text = pc.replace_substring(text, SPACE_MARK, " ") if found["space_mark"].any() else text
        text, found["white_space"] = squeeze_spaces(text)
        if any(rows.any() for rows in found.values()):
            table = table.set_column(position, side, pc.if_else(stored.is_valid(), text, None))
            for change, rows in found.items():
                places = table.select(["file", "src_line"]).filter(rows)
                changes.append(places.append_column("change", pa.repeat(change, len(places))))
    if keep_tidied and changes:
        # Under a new name, so that a task that is run twice finds the same input.
        shard = replace(shard, path=shard.path.removesuffix(".arrow") + "-tidied.arrow")
        write_table(table, shard.path)
    return shard, measure_rows(table) if measure else np.zeros(0), changes if keep_tidied else []


def _has_mark(texts: pa.Array) -> np.ndarray:
    data, offsets = text_buffers(texts)
    first, second, third = SPACE_MARK.encode()
    places = offsets[0] + np.flatnonzero(data[offsets[0] : offsets[-1]] == first)
    places = places[(data[places + 1] == second) & (data[places + 2] == third)]
    return np.bincount(np.searchsorted(offsets, places, side="right") - 1, minlength=len(texts)) > 0


def _check(
    part: Part, measures: np.ndarray, policy: str, keep_merged: bool, stem: Path, findings: Findings
) -> None:
    rows = part.read()
    with progress(f"Checking {part.name}"):
        check = check_alignment(rows, measures, part.files, policy, keep_merged)  # type: ignore[arg-type]
    findings.warnings += check.warnings
    findings.before, findings.after, findings.repaired = check.before, check.after, check.repaired
    lost = check.dropped
    names = pa.array([name for pair in part.files for name in pair], pa.large_string())
    file = names.take(2 * lost["file"].to_numpy() + lost["src"].is_null().to_numpy())
    texts = [lost[side].fill_null("") for side in ("src", "tgt")]
    findings.left_out.append(
        pa.table([file, lost["src_line"], pa.repeat("unaligned", len(lost)), *texts], DROPPED.names)
    )
    if check.rows is not rows:
        part.shards = list(spool([check.rows], stem.with_name(f"{stem.name}-repaired")))
        findings.warnings.append(
            f"{part.name} was out of step and has been repaired: {len(check.repaired):,} pairs made anew, "
            f"{len(check.dropped):,} lines left out. See report.repaired and report.dropped."
        )
