"""The alignment stage of preparation: diagnose, then repair, refuse or warn."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.diagnosis.diagnose import track_and_diagnose
from lingo_dm.alignment.diagnosis.result import NOISY, Diagnosis
from lingo_dm.alignment.diagnosis.tracking import Tracking
from lingo_dm.alignment.repair.apply import REPAIRED, rebuild
from lingo_dm.alignment.repair.hidden_breaks import doubtful_pairs
from lingo_dm.alignment.repair.realign import Pairing, pair_anew
from lingo_dm.core.errors import LingoError
from lingo_dm.core.workers import open_inner_executor

_IGNORE = 'If this data is not translation, set on_misaligned="ignore".'
_LEAST_KEPT = 0.5  # of the rows; to lose more is not a repair, and the user should know before training
_DOUBTING_ROUNDS = 3  # in which terse pairs go on mere doubt; each round learns from cleaner rows
_ROUNDS = 6  # each leaves out what is still suspect; a corpus that needs more is not converging


@dataclass(frozen=True)
class AlignmentCheck:
    rows: pa.Table  # ROWS, without nulls
    dropped: pa.Table  # ROWS: the lines that are left out; the other side is null unless it goes too
    joined: pa.Table  # ROWS, likewise: the lines after the first of each merged side
    repaired: pa.Table  # REPAIRED: each pair that is made anew or merged
    before: Diagnosis
    after: Diagnosis | None  # None if nothing was repaired
    warnings: tuple[str, ...] = ()


def check_alignment(
    rows: pa.Table,
    measures: np.ndarray,
    files: list[tuple[str, str]],
    on_misaligned: Literal["repair", "raise", "warn"],
    keep_merged: bool = False,
    drops_non_translations: bool = False,
) -> AlignmentCheck:
    """Check one whole corpus: a ROWS table, its `measure_rows`, and the files that it came from."""
    tracking, before = track_and_diagnose(rows, measures, files)
    if before.verdict == "misaligned" and on_misaligned == "repair":
        with open_inner_executor() as executor:
            check = _repair(tracking, files, before, keep_merged, executor)
    else:
        check = AlignmentCheck(rows, rows[:0], rows[:0], pa.Table.from_batches([], REPAIRED), before, None)
    warning = _refuse_or_warn(check.after or before, _name(files), on_misaligned, drops_non_translations)
    return replace(check, warnings=(warning,) if warning else ())


def _refuse_or_warn(diagnosis: Diagnosis, name: str, on_misaligned: str, filtered: bool) -> str | None:
    """For the rows that would be used."""
    for suspect in diagnosis.suspects:
        if suspect.extra_lines:
            raise LingoError(
                f"{suspect}. Line-parallel files need the same number of lines. "
                'Mend them with `lingo-dm align`; for training data, on_misaligned="repair" does it.'
                f"\n{diagnosis}"
            )
    finding = f"{name} is {diagnosis}"
    if diagnosis.verdict in ("misaligned", "copied"):
        if on_misaligned == "raise":
            raise LingoError(f'{finding}\nSet on_misaligned="repair" to mend a slip. {_IGNORE}')
        return finding
    if diagnosis.verdict == "dialogue":
        return f"{name} looks like a {diagnosis.summary()}. Its rows are left as they are. {_IGNORE}"
    noise = diagnosis.noise_warning()
    if filtered or not noise:
        return None
    if diagnosis.verdict == "noisy" and on_misaligned != "warn":
        raise LingoError(f'{finding}\nTo train on it as it is, set on_misaligned="warn". {_IGNORE}')
    return f"{name} is noisy. {noise}"


def _repair(
    tracking: Tracking, files: list[tuple[str, str]], before: Diagnosis, keep_merged: bool, executor: Executor
) -> AlignmentCheck:
    rows, measures = tracking.evidence.model.sides.rows, tracking.evidence.model.sides.measures
    beads = pair_anew(tracking, before.suspect_ranges, keep_merged, executor)
    refusal = f"{_name(files)} cannot be repaired"
    advice = (
        "Its sides may not belong together, or may give too little evidence of where they part: "
        f"mend the files by hand. {_IGNORE}"
    )
    if (before.noise.share or 0) > NOISY and not any(s.offset or s.extra_lines for s in before.suspects):
        advice += (
            ' To keep only the pairs that score as translations, set on_misaligned="warn" and '
            'cleaning={"drop_non_translations": True}.'
        )
    if all(suspect.extra_lines and not suspect.offset for suspect in before.suspects):
        advice = f"One side may have been cut short: copy it again. {advice}"
    for attempt in range(_ROUNDS):
        kept = (beads[:, 1::2] - beads[:, ::2]).sum(axis=0).max()  # a merged pair counts for all its lines
        if kept < _LEAST_KEPT * len(rows):
            raise LingoError(
                f"{refusal}: only {kept:,} of {len(rows):,} rows would be kept. {advice}\n{before}"
            )
        result = rebuild(rows, measures, files, Pairing.of(beads))
        (evidence, _), after = track_and_diagnose(result.rows, result.measures, files)
        left_out = [np.arange(*span) for span in after.suspect_ranges]
        if attempt < _DOUBTING_ROUNDS and (terse := evidence.model.sides.terse).any():
            doubtful = doubtful_pairs(evidence.scores, beads, after.verdict == "undecided")
            left_out.append(doubtful[terse[doubtful]])
        if not any(map(len, left_out)):
            return AlignmentCheck(result.rows, result.dropped, result.joined, result.repaired, before, after)
        # A few passages that are still suspect are left out: they are no reason to refuse all the rest.
        beads = np.delete(beads, np.concatenate(left_out), axis=0)
    raise LingoError(f"{refusal}: it is still out of step afterwards. {advice}\n{after}")


def _name(files: list[tuple[str, str]]) -> str:
    more = f" (and {len(files) - 1:,} more)" if len(files) > 1 else ""
    return f"The corpus {' + '.join(dict.fromkeys(files[0]))}{more}"
