"""The tests that a run must pass before any row is suspected. What is not disproved stays in step."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np

from lingo_dm.alignment.diagnosis.evidence import Evidence, FileSpan, between, merged
from lingo_dm.alignment.diagnosis.gaps import close_gap, with_far_runs
from lingo_dm.alignment.diagnosis.offsets import BREAK_COST, PROBE, Run, best_runs
from lingo_dm.alignment.diagnosis.row_lexicon import REACH
from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.features.sampling import spread_out
from lingo_dm.alignment.features.statistics import CERTAIN, certainty

_SUPPORT = 7.0  # nats for a run's own pairs: about one good sentence, which chance seldom gives
_FAINT = 4.0  # nats: the least gain of a slip that is tested together with others
_FAINT_SUPPORT = 2.0  # for its own pairs: a false one costs a few rows, and not the verdict
_AROUND = 24  # rows on either hand of a faint slip, which must fit as they stand
_POOLED = 4.6  # odds of 100 to 1 for all faint slips together, since the test is run once for each file
EDGE = 3.0  # nats, or odds of 20 to 1, that a break lies behind a pair
_WIDEST_EDGE = 500  # rows that are looked at for it, which bounds the time
_VERY_MANY, _ENOUGH = 200, 5000  # rows, over which a true offset wins steadily even in a word list
_LINE_COST = 1.5  # nats for each line without a partner but the first: lines are mostly lost one at a time
_MOST_AGAINST = 3.0  # nats against the old pairs for each nat of the new; a true slip has about one
_SWAP = 0.7  # nats, for taking half of all short slips to be swaps
_LONGEST_BREAK = 4  # rows without a partner that are still one break, such as a few merged lines


def proven_runs(
    evidence: Evidence, runs: list[Run], spans: list[FileSpan]
) -> list[tuple[FileSpan, list[Run]]]:
    """From the likeliest runs through a corpus, those of each file that the evidence bears out."""
    runs, files = _without_unproven(evidence, runs), []
    starts = [run.start for run in runs]
    for span in spans:
        inside = runs[bisect_right(starts, span.start) - 1 : bisect_left(starts, span.src_stop)]
        inside = [Run(max(run.start, span.start), min(run.stop, span.src_stop), run.offset) for run in inside]
        ending = without_blank_tail(evidence.model.sides, span)
        inside = _with_gaps_closed(evidence, ending, list(with_far_runs(evidence, span, inside)))
        if tied := {run for run in inside if _is_tied(evidence, run)}:
            inside = [run._replace(offset=None) if run in tied else run for run in inside]
            inside = _with_gaps_closed(evidence, ending, inside)
        files.append((span, _with_doubtful_edges(evidence, _with_fainter_slips(evidence, inside))))
    return files


def _with_gaps_closed(evidence: Evidence, span: FileSpan, runs: list[Run]) -> list[Run]:
    return merged([close_gap(evidence, *each) for each in between(span, runs)])


def without_blank_tail(sides: Sides, span: FileSpan) -> FileSpan:
    """Files whose text ends on the same line differ only in blank lines, which are no sign of a slip."""
    if not span.extra_lines:
        return span
    src, tgt = (len(np.trim_zeros(bins[span.start : span.stop], "b")) for bins in sides.bins)
    shorter = min(span.src_stop, span.tgt_stop)
    return FileSpan(span.start, shorter, shorter) if src == tgt else span


def _without_unproven(evidence: Evidence, runs: list[Run]) -> list[Run]:
    """Unproven runs become gaps, and that goes for a few rows that fit in place by chance too."""
    chains, gains = _chains(evidence, runs, _SUPPORT)
    # Where slips are common, each is likelier: the e-BH procedure of Wang and Ramdas (2022).
    needed = evidence.proof
    passing = np.flatnonzero(np.sort(gains)[::-1] >= needed - np.log1p(np.arange(len(gains))))
    needed -= np.log1p(passing.max(initial=0))
    proven = []
    for chain, gain in zip(chains, gains, strict=True):
        several = sum(bool(run.offset) for run in chain) > 1
        for run in chain:
            # A long run cannot ride on the others of its chain: among terse rows it may be mere drift.
            alone = not _in_slip(run) or (several and run.size >= PROBE)
            standing = max(evidence.support(run._replace(offset=0)), 0) if run.offset else 0
            holds = (evidence.support(run) - standing if alone else gain) >= needed
            proven.append(run if holds else run._replace(offset=None))
    # Nor can a run that ends its chain at a long gap, since nothing beyond bears it out.
    for order in (range(len(proven)), range(len(proven))[::-1]):
        gap = 0
        for at in order:
            if (run := proven[at]).offset and gap >= PROBE and evidence.support(run) < needed:
                run = proven[at] = run._replace(offset=None)
            gap = gap + run.size if run.offset is None else 0
    return proven


def _is_tied(evidence: Evidence, run: Run) -> bool:
    """Over very many rows, chance alone adds up to a large gain, where two offsets fit about as well.

    They do if each source stands beside several translations in turn.
    """
    if not run.offset or abs(run.offset) > REACH or run.size < _VERY_MANY:
        return False
    scores = evidence.scores[run.start + spread_out(run.size, _ENOUGH)]
    leads = scores[:, REACH + run.offset, None] - np.delete(scores, REACH + run.offset, axis=1)
    return min(map(certainty, leads.T)) < CERTAIN


def gain_of_lone_slip(rows: int) -> float:
    """The least that a short slip must gain, if it is the only one among so many rows."""
    return _POOLED + float(np.log(rows)) + 1


def _chains(evidence: Evidence, runs: list[Run], least_support: float) -> tuple[list[list[Run]], list[float]]:
    """The runs in groups, of which each is one slip or no slip at all, and the gain of each."""
    chains = [list(chain) for _, chain in groupby(runs, _in_slip)]
    gaps = {edge for run in runs if run.offset is None and not _in_slip(run) for edge in run[:2]}
    return chains, [
        _gain(evidence, chain, least_support, bool({chain[0].start, chain[-1].stop} & gaps))
        for chain in chains
    ]


def _in_slip(run: Run) -> bool:
    return run.size <= _LONGEST_BREAK if run.offset is None else run.offset != 0


def _with_fainter_slips(evidence: Evidence, runs: list[Run]) -> list[Run]:
    """Short slips that prove too little one by one. A file with one is likely to have more.

    So they are tested together, with those that are proven: whether the file slips at their rate.
    """
    proven = sum(0 < abs(run.offset or 0) <= REACH and run.size < PROBE for run in runs)
    found = [each for run in runs if run.offset == 0 for each in _faint_slips(evidence, run)]
    if not found:
        return runs
    gains, rows = np.sort([gain for gain, _ in found])[::-1], runs[-1].stop - runs[0].start
    counts = np.arange(1, len(gains) + 1)
    # Each slip pays for its place among the rows, and 1 nat more: by chance, the best few average that much.
    odds = np.cumsum(gains) - counts * (np.log(rows / counts) + 1)
    if odds.max() >= _POOLED + np.log(len(evidence.scores) / rows):
        proven += counts[odds.argmax()]
    if not proven:
        return runs
    edges = {run.start: run.offset for run in runs}
    for gain, chain in found:
        if gain >= np.log(rows / proven):
            edges |= {run.start: run.offset for run in chain} | {chain[-1].stop: 0}
    return [Run(start, stop, edges[start]) for start, stop in pairwise([*sorted(edges), runs[-1].stop])]


def _faint_slips(evidence: Evidence, run: Run) -> Iterator[tuple[float, list[Run]]]:
    """The chains of runs that could be slips within a run at offset 0, each after its gain."""
    start, stop = run.start + REACH, run.stop - REACH  # the margins keep a slip's targets within the run
    scores = evidence.scores[start : max(start, stop)]
    found = best_runs(scores, np.full(len(scores), (_FAINT - _LINE_COST) / 2, np.float32), _LINE_COST)
    runs = [Run(start + first, start + last, offset) for first, last, offset in found]
    for chain, gain in zip(*_chains(evidence, runs, _FAINT_SUPPORT), strict=True):
        if gain >= _FAINT and not _may_be_drift(evidence, chain):
            yield gain, chain


def _may_be_drift(evidence: Evidence, chain: list[Run]) -> bool:
    """In a passage that the model cannot read, such as a glossary, the best path wanders by chance."""
    sizes = [run.size for run in chain if run.offset]
    start, stop = chain[0].start, chain[-1].stop
    around = Run(max(start - _AROUND, 0), start, 0), Run(stop, stop + _AROUND, 0)
    wanders = (len(sizes) > 1 and sum(sizes) >= PROBE) or any(_is_tied(evidence, run) for run in chain)
    return wanders or sum(map(evidence.support, around)) < 0


def _with_doubtful_edges(evidence: Evidence, runs: list[Run]) -> list[Run]:
    """Among terse rows a slip has no sharp end. It takes in the rows that could as well belong to it."""
    placed, found = [run for run in runs if run.offset is not None], {}
    for pair in pairwise(placed):
        for run, slip, way in ((*pair, -1), (*pair[::-1], 1)):
            rows = np.asarray(range(run.start, run.stop)[::way][:_WIDEST_EDGE])
            if run.offset == 0 and 0 < abs(slip.offset or 0) <= REACH and evidence.model.sides.terse[rows[0]]:
                # Where sources have no partner, it is the targets that would go over to the slip.
                offset = slip.offset or 0
                rivals = rows - offset if offset * way > 0 else rows
                lead = np.cumsum(evidence.scores[rows, REACH] - evidence.scores[rivals, REACH + offset])
                found[run, way] = int(np.flatnonzero(np.append(0, lead) < EDGE)[-1])
    pieces = []
    for run in runs:
        start = run.start + found.get((run, 1), 0)
        stop = max(run.stop - found.get((run, -1), 0), start)
        pieces += [Run(run.start, start, None), Run(start, stop, run.offset), Run(stop, run.stop, None)]
    return merged(pieces)


def _gain(evidence: Evidence, chain: list[Run], least_support: float, beside_gap: bool) -> float:
    """By how much the offsets of these runs beat the rows as they stand, if their pairs are translations."""
    shifted = [(start, stop, offset) for start, stop, offset in chain if offset]
    if not shifted:
        return 0.0
    pairs = np.concatenate([evidence.scores[start:stop, REACH + offset] for start, stop, offset in shifted])
    leads = pairs - np.concatenate([evidence.scores[start:stop, REACH] for start, stop, _ in shifted])
    closing = _closing_support(evidence, chain, *shifted[0]) if len(shifted) == 1 else 0.0
    pairs, leads = np.append(pairs, closing), np.append(leads, closing)
    support = pairs.sum() - BREAK_COST * (len(shifted) - 1)
    # One pair is no slip: scattered noise puts a target beside its source now and then.
    if support < least_support or pairs.sum() <= pairs.max() or leads.sum() <= leads.max():
        return 0.0
    if len(shifted) == 1 and not closing and _is_one_pair(evidence.model.sides, *shifted[0]):
        return 0.0
    standing = evidence.support(Run(chain[0].start, chain[-1].stop, 0))
    if beside_gap:  # in an unrelated passage any offset beats the rows as they stand
        standing = max(standing, 0)
    # So it does in one that the model cannot read. There the new pairs hardly fit either.
    standing = max(standing, -_MOST_AGAINST * support)
    lines = max(abs(shifted[0][2]), sum(run.size for run in chain if run.offset is None))
    return float(support - standing - _LINE_COST * (lines - 1))


def _is_one_pair(sides: Sides, start: int, stop: int, offset: int) -> bool:
    """However often it is repeated."""
    src, tgt = sides.repeats
    return bool(src[start + 1 : stop].all() and tgt[start + offset + 1 : stop + offset].all())


def _closing_support(evidence: Evidence, chain: list[Run], start: int, stop: int, offset: int) -> float:
    """For the lines left over at the two ends of a short slip, which are a pair if lines changed places."""
    first, way = (stop, -1) if offset > 0 else (start + offset, 1)
    closing = Run(first, first + abs(offset), way * (stop - start))
    if stop - start > REACH or closing.start < chain[0].start or closing.stop > chain[-1].stop:
        return 0.0
    # A translator may move a clause to the next line. Then one of the two still fits best as it stands.
    runs = closing, Run(start, stop, offset)
    if any(evidence.support(run) <= evidence.support(run._replace(offset=0)) for run in runs):
        return 0.0
    return max(evidence.support(closing) - _SWAP, 0)
