"""Whether the two sides of a corpus are in step, and where they are not."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.diagnosis.evidence import FEWEST_ROWS, FileSpan, margins, rival_column
from lingo_dm.alignment.diagnosis.offsets import Run, offsets_at
from lingo_dm.alignment.diagnosis.result import NOISY, Diagnosis, ProfileBin, Sample, SuspectRange, Verdict
from lingo_dm.alignment.diagnosis.row_lexicon import REACH
from lingo_dm.alignment.diagnosis.sensitivity import LEAST_LEAD, detection_limit, unclear_ranges
from lingo_dm.alignment.diagnosis.tracking import Tracking, track_offsets
from lingo_dm.alignment.features.measures import lengths_of, measure_rows
from lingo_dm.alignment.features.sampling import spread_out, take
from lingo_dm.alignment.features.statistics import CERTAIN, certainty, correlation
from lingo_dm.alignment.frames import column_of, text_column
from lingo_dm.alignment.scoring import NoiseEstimate, estimate_noise
from lingo_dm.core.rows import ROWS
from lingo_dm.core.workers import open_executor

if TYPE_CHECKING:
    import pandas as pd

_COPIED = 0.9  # of the rows; a list of names may well hold fewer copies
_CHAINED = 0.25  # of the rows; dialogues of three turns already give twice as many
# The pair score may fail to learn the words of a small corpus. If nearly all rows fit their own targets
# and no neighbour's, its word alone refuses nothing.
_ENOUGH_FOR_WORDS, _FITTING = 300, 0.05
_PROFILE_BINS = 200
_RANGES_WITH_SAMPLES = 100
_NAME_OR_NUMBER = re.compile(r"\d+|\b[A-ZÀ-ÞΑ-ΩА-Я][^\W\d]{2,3}")


def diagnose_alignment(frame: "pd.DataFrame", src_col: str = "src", tgt_col: str = "tgt") -> Diagnosis:
    """Say whether the two columns are in step, and at which row positions they are not."""
    texts = [text_column(frame, name) for name in (src_col, tgt_col)]
    lines, zeros = np.arange(1, len(frame) + 1), np.zeros(len(frame), np.int32)
    rows = pa.table([*texts, lines, lines, zeros, zeros], schema=ROWS)
    return diagnose_rows(rows, measure_rows(rows), [("", "")])


def shuffle_target_side(frame: "pd.DataFrame", tgt_col: str = "tgt", seed: int = 0) -> "pd.DataFrame":
    """A copy in which no target stays in its row: what a broken corpus looks like."""
    order = np.random.default_rng(seed).permutation(len(frame))
    donors = np.empty_like(order)
    donors[order] = np.roll(order, 1)
    shuffled = frame.copy()
    shuffled[tgt_col] = column_of(frame, tgt_col).array.take(donors)
    return shuffled


def diagnose_rows(rows: pa.Table, measures: np.ndarray, files: list[tuple[str, str]]) -> Diagnosis:
    """Diagnose one whole corpus, given as a ROWS table with its `measure_rows`."""
    return track_and_diagnose(rows, measures, files)[1]


def track_and_diagnose(
    rows: pa.Table, measures: np.ndarray, files: list[tuple[str, str]]
) -> tuple[Tracking, Diagnosis]:
    """The diagnosis, with the runs and the evidence that a repair starts from."""
    with open_executor(None) as executor:
        noise = executor.submit(estimate_noise, rows)
        tracking = track_offsets(rows, measures)
        return tracking, _describe(tracking, noise.result(), files)


def _describe(tracking: Tracking, noise: NoiseEstimate, files: list[tuple[str, str]]) -> Diagnosis:
    sides, scores = tracking.evidence.model.sides, tracking.evidence.scores
    rows, (src, tgt) = sides.rows, sides.measures.T
    filled = lengths_of(src) > 0
    copied = np.count_nonzero(filled & (src == tgt))
    suspects = _suspects(tracking, files)
    telling, sample = sides.informative & (sides.bins[1] > 0), spread_out(len(rows), 20_000)
    sample = sample[telling[sample]]
    sampled = scores[sample]
    lead = margins(sampled)
    clear = certainty(lead) > CERTAIN and lead.mean() >= LEAST_LEAD
    mostly_noise = (noise.share or 0) > NOISY
    disputed = mostly_noise and clear and len(rows) < _ENOUGH_FOR_WORDS and tracking.evidence.noise < _FITTING
    noisy = mostly_noise and not disputed

    verdict: Verdict
    if _is_dialogue(tracking):
        verdict, suspects = "dialogue", []
    elif suspects and not (noisy and _is_scattered(suspects, scores)):
        verdict = "misaligned"
    elif copied >= max(FEWEST_ROWS, _COPIED * filled.sum()):
        verdict = "copied"
    elif noisy:
        verdict, suspects = "noisy", []
    else:
        verdict = "aligned" if clear and not disputed else "undecided"

    rival = rival_column(sampled)
    unclear = unclear_ranges(scores[:, REACH] - scores[:, rival], telling) if verdict == "aligned" else []
    longest = max(unclear, key=len, default=None)
    mispaired = np.random.default_rng(0).permutation(sample)
    few = sample[spread_out(len(sample), 300)]
    anchors = _anchors(rows["src"], few), _anchors(rows["tgt"], few)
    return Diagnosis(
        verdict=verdict,
        rows=len(rows),
        length_correlation=correlation(sides.bins[0, sample], sides.bins[1, sample]),
        mispaired_length_correlation=correlation(sides.bins[0, sample], sides.bins[1, mispaired]),
        anchor_agreement=_agreement(*anchors),
        mispaired_anchor_agreement=_agreement(anchors[0], anchors[1][::-1]),
        copied_rows=int(copied),
        suspects=suspects,
        undecided_rows=len(rows) if verdict == "undecided" else sum(map(len, unclear)),
        undecided_from=_origin(rows, longest.start, files) if longest else None,
        detection_limit=detection_limit(tracking.evidence, unclear) if verdict == "aligned" else None,
        profile=_profile(scores, rival),
        noise=noise,
    )


def _origin(rows: pa.Table, row: int, files: list[tuple[str, str]]) -> str:
    file, _ = files[rows["file"][row].as_py()]
    return f"{file}, line {rows['src_line'][row].as_py()}" if file else f"row {row}"


def _is_scattered(suspects: list[SuspectRange], scores: np.ndarray) -> bool:
    """Whether these ranges are only the stretches between the few translations of a noisy corpus."""
    if any(suspect.offset or suspect.extra_lines for suspect in suspects):
        return False
    return certainty(margins(scores[suspects[0].start : suspects[-1].stop])) > CERTAIN


def _is_dialogue(tracking: Tracking) -> bool:
    """Whether targets come back word for word in the next row's source, or the last one's.

    Such rows are in step, and yet no translations. A list of names that has slipped looks the same,
    but there the rows that are not copied fit that neighbour too, wherever it has slipped.
    """
    sides = tracking.evidence.model.sides
    if len(sides) < FEWEST_ROWS or any(span.extra_lines for span, _ in tracking.files):
        return False
    rows = 1 + spread_out(len(sides) - 2, 400)

    def repeated(offset: int, rows: np.ndarray = rows) -> np.ndarray:
        src, tgt, _ = sides.words(rows, rows + offset)
        keys = [words.sentence_of_each_word() << 16 | words.hashes for words in (src, tgt)]
        missing = np.bincount(keys[1][~np.isin(keys[1], keys[0])] >> 16, minlength=len(rows))
        return (missing == 0) & (np.diff(tgt.starts) > 0)

    offset = max((-1, 1), key=lambda offset: repeated(offset, rows[spread_out(len(rows), 60)]).sum())
    chained = repeated(offset)
    if chained.mean() < _CHAINED or chained.sum() < 2 * repeated(0).sum():
        return False
    others, scores = rows[~chained & (offsets_at(tracking.runs, rows) == offset)], tracking.evidence.scores
    return certainty(scores[others, REACH + offset] - scores[others, REACH]) < CERTAIN


def _anchors(column: pa.ChunkedArray, rows: np.ndarray) -> list[set[str]]:
    """The names and numbers of these rows, but for those in most rows, which agree in any pairing."""
    anchors = [set(_NAME_OR_NUMBER.findall(text[:300])) for text in take(column, rows).to_pylist()]
    counts = Counter(anchor for found in anchors for anchor in found)
    common = {anchor for anchor, count in counts.items() if 2 * count > max(len(rows), FEWEST_ROWS)}
    return [found - common for found in anchors]


def _agreement(src: list[set[str]], tgt: list[set[str]]) -> float:
    pairs = list(zip(src, tgt, strict=True))
    return sum(len(a & b) for a, b in pairs) / max(sum(min(len(a), len(b)) for a, b in pairs), 1)


def _profile(scores: np.ndarray, rival: int) -> list[ProfileBin]:
    edges = np.linspace(0, len(scores), min(_PROFILE_BINS, -(-len(scores) // 10)) + 1).astype(int)
    means = [np.add.reduceat(scores[:, column], edges[:-1]) / np.diff(edges) for column in (REACH, rival)]
    return list(
        map(ProfileBin, edges[:-1].tolist(), edges[1:].tolist(), *np.round(means, 3).tolist(), strict=True)
    )


def _suspects(tracking: Tracking, files: list[tuple[str, str]]) -> list[SuspectRange]:
    rows, suspects = tracking.evidence.model.sides.rows, list[SuspectRange]()
    for span, runs in tracking.files:
        for start, stop, offset in _ranges(span, runs):
            shown = min(stop - start, 3) if len(suspects) < _RANGES_WITH_SAMPLES else 0
            middle = start + min((stop - start - shown) // 2, 5)  # clear of the uncertain edge
            samples = [
                Sample(row["src_line"], row["src"] or "", row["tgt"] or "")
                for row in rows.select(["src_line", "src", "tgt"]).slice(middle, shown).to_pylist()
            ]
            lines = rows["src_line"][start].as_py(), rows["src_line"][stop - 1].as_py()
            src_file, tgt_file = files[rows["file"][start].as_py()]
            extra = span.extra_lines if stop == span.stop else 0
            suspects.append(SuspectRange(start, stop, src_file, tgt_file, *lines, offset, extra, samples))
    return suspects


def _ranges(span: FileSpan, runs: list[Run]) -> Iterator[Run]:
    """The rows of a file that are not in step, or that one side has too many, at their commonest offset."""
    shorter = min(span.src_stop, span.tgt_stop)
    runs = [run._replace(stop=min(run.stop, shorter)) for run in runs if run.start < shorter]
    if span.extra_lines:
        runs.append(Run(shorter, span.stop, None))
    for in_step, group in groupby(runs, lambda run: run.offset == 0):
        if not in_step:
            chain, rows_at = list(group), Counter[int | None]()
            for run in chain:
                rows_at[run.offset] += run.size if run.offset else 0
            yield Run(chain[0].start, chain[-1].stop, rows_at.most_common(1)[0][0])
