"""Whether proposed pairs are kept: by words alone, under a dictionary that was learnt from other rows.

Lengths have no say, since they helped to choose, and in sorted text they agree with any choice.
Pairs are judged in groups that follow each other at one offset, as one short pair shows too little.
Terse rows have too few words. Their other signs count in a group so long that each half can check the other.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.alignment.diagnosis.evidence import Evidence, FileSpan
from lingo_dm.alignment.diagnosis.offsets import PROBE, with_noise
from lingo_dm.alignment.diagnosis.row_lexicon import REACH
from lingo_dm.alignment.diagnosis.row_model import RowModel
from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.diagnosis.slips import EDGE
from lingo_dm.alignment.features.lengths import length_bins
from lingo_dm.alignment.features.measures import lengths_of, measure_rows
from lingo_dm.alignment.features.sampling import spread_out, take
from lingo_dm.alignment.features.statistics import certainty
from lingo_dm.alignment.scoring import find_non_translations

_BETTER = 3.0  # nats, or odds of 20 to 1
_STEADY = 1.6  # standard errors in each half: chance does it in both once in 300 times
# Terse rows must show twice as much. Their evidence is less well calibrated, and a mistake takes many rows.
_TERSE_CAUTION = 2.0
_CHECKED = 2000  # terse pairs of one group; more would not change the outcome
_CHECKED_SENTENCES = 200  # likewise
_HALVED = 100  # pairs, from which each half of a group has evidence enough to stand alone
# Among shuffled lines, one true pair can carry its wrong neighbours, and sentences on one topic can pass for
# a pair. So in a short stray group each pair must beat chance by itself, and so must a few others.
_SHORT, _FEWEST = 8, 4
_STRAY = 1.0  # nats for each such pair: a shared topic gives a little
_CONTEXT = 3000  # other pairs, for the pair score to learn from
_MANY_MERGES = 5  # one merge in 30 loses its other half, so fewer leave hardly any such pair
_SENTENCE_BREAK = r'(\PL|\pL{3})[.!?؟।]["”»“)]? +\S|[。！？].{3}'  # but not the stop in "Mr. X"
_TOO_LONG = 2.2  # median deviations: this finds 3 in 5 halves, and takes 1 sound pair in 250
_NEARBY, _MANY_MISFITS = 60, 5  # rows, and misfits among them beyond twice what is usual in the corpus
_FIRST_REACH = 4  # pairs read from each end of a group; most ends are settled by then


def confirmed(
    evidence: Evidence, partners: np.ndarray, spans: list[FileSpan], suspected: np.ndarray
) -> np.ndarray:
    """By source row, given its proposed target row or -1."""
    kept, outranked = partners >= 0, _outranked(evidence, partners)
    doubted = [(rows, offset) for rows, offset, _, _ in _groups(partners, spans) if offset]
    in_place = np.flatnonzero(suspected & (partners == np.arange(len(partners))))
    doubted += [(rows, 0) for rows in np.split(in_place, np.flatnonzero(np.diff(in_place) > 1) + 1)]
    for (rows, _), better in zip(doubted, _beat_the_old_pairs(evidence, doubted), strict=True):
        kept[rows] = better
    ends = [
        # Where sources have no partner, one of those would take over the target.
        (rows[::way], offset, rival, offset - rival if way * (rival - offset) > 0 else 0)
        for rows, offset, before, after in _groups(np.where(kept, partners, -1), spans)
        for way, rival in ((1, before), (-1, after))
        if rival != offset
    ]
    for (rows, *_), count in zip(ends, _uncertain_pairs(evidence.model, ends), strict=True):
        kept[rows[:count]] = False
    partners = np.where(kept, partners, -1)
    short = [group for span in spans for group in _strays(partners, span)]
    for (rows, _), scores in zip(short, _scores(evidence.model.word_scores, short), strict=True):
        kept[rows] = (scores >= _STRAY) & (np.count_nonzero(scores > 0) >= _FEWEST)
    kept[outranked] = False
    return kept


def refuted(sides: Sides, partners: np.ndarray, near_breaks: np.ndarray, merges: int) -> np.ndarray:
    """The source rows near breaks whose new pair is no translation, or half of one where lines were merged.

    A merge and a lost line can cancel out. That leaves one wrong pair inside a group, which vouches for it.
    """
    paired = np.flatnonzero(partners >= 0)
    new = near_breaks[(partners[near_breaks] >= 0) & (partners[near_breaks] != near_breaks)]
    if merges >= _MANY_MERGES and 2 * len(near_breaks) > len(paired):
        # Breaks are everywhere, and a pair that is back in its own row is so by chance.
        new = np.union1d(new, paired[~sides.terse[paired]])
    if not len(new):
        return new
    src = np.union1d(new, paired[spread_out(len(paired), _CONTEXT)])
    pairs = pa.table({"src": take(sides.rows["src"], src), "tgt": take(sides.rows["tgt"], partners[src])})
    wrong = find_non_translations(pairs)
    if merges >= _MANY_MERGES:
        wrong |= _has_extra_sentence(pairs)
    return np.intersect1d(new, src[wrong])


def _outranked(evidence: Evidence, partners: np.ndarray) -> np.ndarray:
    """New pairs in passages where many sources fit another target instead, as when lines changed places.

    Every other pair may then be right, which is enough to carry a group.
    """
    offsets = partners - np.arange(len(partners))
    rows = np.flatnonzero((partners >= 0) & (np.abs(offsets) <= REACH))
    own, best = evidence.scores[rows, REACH + offsets[rows]], reduce(np.maximum, evidence.scores.T)[rows]
    misfits = rows[(best > 0) & (best - own >= _BETTER) & (own < 0)]
    nearby = np.searchsorted(misfits, rows + _NEARBY // 2) - np.searchsorted(misfits, rows - _NEARBY // 2)
    terse = evidence.model.sides.terse[rows]  # a glossary has many misfits by chance
    usual = np.where(terse, *(np.median(np.append(nearby[kind], 0)) for kind in (terse, ~terse)))
    crowded = nearby >= _MANY_MISFITS + 2 * usual
    return rows[crowded & (offsets[rows] != 0) & ((own < best) | (own < _BETTER))]


def _has_extra_sentence(pairs: pa.Table) -> np.ndarray:
    """Whether one side has more sentences than the other, and is too long as well."""
    src, tgt = (pc.count_substring_regex(side, _SENTENCE_BREAK).to_numpy() for side in pairs.columns)
    ratios = -np.diff(length_bins(lengths_of(measure_rows(pairs))))[:, 0]
    excess = ratios - np.median(ratios)
    return np.sign(src - tgt) * excess > _TOO_LONG * max(np.median(np.abs(excess)), 1)


def _groups(partners: np.ndarray, spans: list[FileSpan]) -> list[tuple[np.ndarray, int, int, int]]:
    """The source rows of each group and its offset, then the offsets before and after it."""
    groups: list[tuple[np.ndarray, int, int, int]] = []
    for span in spans:
        rows = span.start + np.flatnonzero(partners[span.start : span.src_stop] >= 0)
        if len(rows):
            members = np.split(rows, np.flatnonzero(np.diff(partners[rows] - rows)) + 1)
            offsets = [0, *(int(partners[each[0]] - each[0]) for each in members), span.extra_lines]
            groups += zip(members, offsets[1:], offsets, offsets[2:], strict=False)
    return groups


def _strays(partners: np.ndarray, span: FileSpan) -> Iterator[tuple[np.ndarray, int]]:
    """The short groups that leave an offset to which the rows then return: no lost line calls for them."""
    for short, chain in groupby(_groups(partners, [span]), lambda group: len(group[0]) < _SHORT):
        groups = list(chain)
        before, after = groups[0][2], groups[-1][3]
        if short and before == after:
            yield from ((rows, offset) for rows, offset, _, _ in groups if offset not in (0, before))


def _caution(model: RowModel, rows: np.ndarray) -> float:
    """The factor on the evidence that these rows must show."""
    return _TERSE_CAUTION if 2 * model.sides.terse[rows].sum() > len(rows) else 1.0


def _scores(
    score: Callable[[np.ndarray, np.ndarray], np.ndarray], groups: list[tuple[np.ndarray, int]]
) -> list[np.ndarray]:
    """For each (source rows, offset), all in one pass."""
    if not groups:
        return []
    src = np.concatenate([rows for rows, _ in groups])
    tgt = np.concatenate([rows + offset for rows, offset in groups])
    return np.split(score(src, tgt), np.cumsum([len(rows) for rows, _ in groups])[:-1])


def _beat_the_old_pairs(evidence: Evidence, groups: list[tuple[np.ndarray, int]]) -> list[bool]:
    """Whether each group is likelier than chance, and than its rows as they stood.

    A long group got its offset from these same words. So its odd rows and its even rows must each prove
    that offset by themselves: whichever half is taken to have chosen it, the other confirms it.
    """
    terse = evidence.model.sides.terse
    samples = [
        (rows[spread_out(len(rows), _CHECKED if terse[rows].any() else _CHECKED_SENTENCES)], offset)
        for rows, offset in groups
    ]
    sizes = np.array([len(rows) for rows, _ in samples], int)
    score = partial(evidence.model.pair_scores, by_surface=np.repeat(sizes >= _HALVED, sizes))
    new, old = _scores(score, samples), _scores(score, [(rows, 0) for rows, _ in samples])
    verdicts = []
    for (rows, offset), *both in zip(samples, new, old, strict=True):
        proposed, standing = (with_noise(scores, evidence.noise) for scores in both)
        gains = proposed - standing if offset else proposed
        needed = _STEADY * _caution(evidence.model, rows)
        steady = len(rows) < _HALVED or min(certainty(gains[::2]), certainty(gains[1::2])) >= needed
        verdicts.append(steady and min(proposed.sum(), gains.sum()) >= _BETTER)
    return verdicts


def _uncertain_pairs(model: RowModel, ends: list[tuple[np.ndarray, int, int, int]]) -> np.ndarray:
    """For each (rows from the end inwards, offset, offset beyond that end, shift of the sources
    there): how many could have either.

    The break lies behind once some pairs in a row clearly prefer the group's own offset.
    """
    counts, pending, reach = np.zeros(len(ends), int), list(range(len(ends))), _FIRST_REACH
    while pending:
        unsettled = [ends[end] for end in pending]
        own = _scores(model.pair_scores, [(rows[:reach], offset) for rows, offset, _, _ in unsettled])
        rival = _scores(
            model.pair_scores, [(rows[:reach] + shift, beyond) for rows, _, beyond, shift in unsettled]
        )
        for end, gains in zip(pending, map(np.subtract, own, rival, strict=True), strict=True):
            totals = np.append(0, np.cumsum(gains))
            needed = EDGE * _caution(model, ends[end][0][:PROBE])
            lowest = np.minimum.accumulate(totals)
            proven = np.append(totals - lowest >= needed, True).argmax()
            counts[end] = len(gains) if proven == len(totals) else proven - 1
        pending = [end for end in pending if counts[end] == reach < len(ends[end][0])]
        reach *= 8
    return counts
