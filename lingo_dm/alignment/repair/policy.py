"""The alignment stage of preparation: diagnose, then repair, refuse or warn."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.alignment.diagnosis.diagnose import diagnose_rows
from lingo_dm.alignment.diagnosis.result import Diagnosis
from lingo_dm.alignment.diagnosis.slips import are_sentences, learn_evidence, sample_rows
from lingo_dm.alignment.repair.apply import REPAIRED, rebuild
from lingo_dm.alignment.repair.realign import pair_anew
from lingo_dm.core.errors import LingoError

_IGNORE = 'If this data is not translation, set on_misaligned="ignore".'
_TRIMMINGS = 3
_MOST_TRIMMED = 1 / 3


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
    before = diagnose_rows(rows, measures, files)
    if before.verdict == "misaligned" and on_misaligned == "repair":
        return _repair(rows, measures, files, before, keep_merged)
    for suspect in before.suspects:
        if suspect.extra_lines:
            raise LingoError(
                f"{suspect}. Line-parallel files need the same number of lines. "
                'Mend them with `lingo-dm align`; for training data, on_misaligned="repair" does it.'
                f"\n{before}"
            )
    warnings = []
    if not before.looks_aligned():
        finding = f"{_name(files)} is {before}"
        if on_misaligned == "raise":
            raise LingoError(f'{finding}\nSet on_misaligned="repair" to mend a slip. {_IGNORE}')
        warnings.append(finding)
    return AlignmentCheck(
        rows, rows[:0], rows[:0], pa.Table.from_batches([], REPAIRED), before, None, tuple(warnings)
    )


def _repair(
    rows: pa.Table, measures: np.ndarray, files: list[tuple[str, str]], before: Diagnosis, keep_merged: bool
) -> AlignmentCheck:
    pairing = pair_anew(rows, learn_evidence(measures), before.suspect_ranges, keep_merged)
    refusal = f"{_name(files)} cannot be repaired"
    too_little = "Its sides give too little evidence of where they part: mend the files by hand."
    sentences = are_sentences(measures[sample_rows(len(rows))])
    advice = f"{'Check that the two sides belong together.' if sentences else too_little} {_IGNORE}"
    for trimmings in range(_TRIMMINGS + 1):
        if 2 * pairing.rows_kept() < len(rows):
            kept = f"only {pairing.rows_kept():,} of {len(rows):,} rows would be kept"
            raise LingoError(f"{refusal}: {kept}. {advice}\n{before}")
        result = rebuild(rows, measures, files, pairing)
        after = diagnose_rows(result.rows, result.measures, files)
        if after.verdict != "misaligned":
            break
        # A few passages that are still suspect are left out: they are no reason to refuse all the rest.
        still_suspect = sum(stop - start for start, stop in after.suspect_ranges)
        if trimmings == _TRIMMINGS or still_suspect > _MOST_TRIMMED * after.rows:
            raise LingoError(f"{refusal}: it is still out of step afterwards. {advice}\n{after}")
        pairing = pairing.without(after.suspect_ranges)
    # In a word list, say, the lost line could be anywhere in the runs that were taken on trust.
    lost = (pc.sum(pc.binary_length(result.dropped[side])).as_py() for side in ("src", "tgt"))
    if after.verdict == "undecided" and (pairing.runs or not sentences) and any(lost):
        raise LingoError(f"{refusal}. {too_little}\n{before}")
    return AlignmentCheck(result.rows, result.dropped, result.joined, result.repaired, before, after)


def _name(files: list[tuple[str, str]]) -> str:
    more = f" (and {len(files) - 1:,} more)" if len(files) > 1 else ""
    return f"The corpus {' + '.join(dict.fromkeys(files[0]))}{more}"
