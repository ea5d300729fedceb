"""A check on offsets that a model may only have confirmed because it was learnt at them.

Terse rows often follow a template: last Monday, this Monday, next Monday, last Tuesday. A model that has
learnt such rows at a wrong offset confirms that offset, whichever rows it holds out. One that has learnt from
each rival offset alike does not.
"""

from collections import Counter

import numpy as np

from lingo_dm.alignment.diagnosis.evidence import Evidence, FileSpan
from lingo_dm.alignment.diagnosis.offsets import PROBE, Run, with_noise
from lingo_dm.alignment.diagnosis.training import TRAINING_LETTERS, sample_rows, within_corpus
from lingo_dm.alignment.features.statistics import certainty

_RIVALS, _MOST_ROWS = 3, 0.75  # offsets that a model can learn from at once, and their least share of rows
_PASSAGE = 100  # rows that are judged together; fewer show too little in a word list
_CLEAR = 2.0  # standard errors: a passage that passes by chance is only learnt from, and not yet trusted
_ENOUGH_TO_LEARN = 0.2  # of the rows: a model of fewer knows too few of the words


def rival_offsets(spans: list[FileSpan], runs: list[Run]) -> list[int]:
    """The commonest offsets. Empty where there are many: each then teaches too little to confirm itself."""
    rows_at = Counter({span.extra_lines: 1 for span in spans})
    for run in runs:
        if run.offset is not None and run.size >= PROBE:
            rows_at[run.offset] += run.size
    rivals = dict(rows_at.most_common(_RIVALS))
    return list(rivals) if sum(rivals.values()) > _MOST_ROWS * rows_at.total() else []


def undisputed_runs(evidence: Evidence, rivals: list[int]) -> list[Run]:
    """The passages in which one of these offsets clearly beats the others. Empty if those are too few."""
    sides = evidence.model.sides
    rows = sample_rows(sides, TRAINING_LETTERS // len(rivals))
    rows = rows[sides.informative[rows]]
    src, tgt = np.repeat(rows, len(rivals)), (rows[:, None] + rivals).ravel()
    impartial = evidence.model.with_words_of(*within_corpus(sides, src, tgt))
    scores = with_noise(impartial.pair_scores(src, tgt), evidence.noise).reshape(-1, len(rivals))
    runs = []
    for passage in np.array_split(np.arange(len(rows)), len(rows) // _PASSAGE + 1):
        *_, second, best = scores[passage].sum(axis=0).argsort()
        if certainty(scores[passage, best] - scores[passage, second]) >= _CLEAR:
            runs.append(Run(int(rows[passage[0]]), int(rows[passage[-1]]) + 1, rivals[best]))
    return runs if sum(run.size for run in runs) >= _ENOUGH_TO_LEARN * len(sides) else []
