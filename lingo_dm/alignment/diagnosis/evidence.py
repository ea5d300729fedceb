"""The scores of a corpus, the files that it is made of, and the ways in which the tests read them."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.diagnosis.offsets import (
    Run,
)
from lingo_dm.alignment.diagnosis.row_lexicon import REACH
from lingo_dm.alignment.diagnosis.row_model import RowModel

FEWEST_ROWS = 20  # that carry evidence; with fewer nothing can be learnt, and no row is suspected
_SLIP = 7.0  # nats: odds of 1,000 to 1 on a whole corpus; the clean ones of the benchmark stay below it


class FileSpan(NamedTuple):
    """The rows of one file or pair of files. The shorter side stops before the rows do."""

    start: int
    src_stop: int
    tgt_stop: int

    @property
    def stop(self) -> int:
        return max(self.src_stop, self.tgt_stop)

    @property
    def extra_lines(self) -> int:
        return self.tgt_stop - self.src_stop


class Evidence(NamedTuple):
    model: RowModel
    scores: np.ndarray  # by (row, offset from -REACH to REACH), with `noise` allowed for
    noise: float  # the share of rows in step that score like chance

    def support(self, run: Run) -> float:
        """For a run within REACH."""
        if run.offset is None:
            return 0.0
        return float(self.scores[run.start : run.stop, REACH + run.offset].sum())

    @property
    def proof(self) -> float:
        """The nats that prove an offset. Each row is one more chance of a false alarm."""
        return _SLIP + float(np.log(len(self.scores) + 1))


def merged(runs: list[Run]) -> list[Run]:
    groups = [list(group) for _, group in groupby((run for run in runs if run.size), lambda run: run.offset)]
    return [Run(group[0].start, group[-1].stop, group[0].offset) for group in groups]


def between(span: FileSpan, runs: list[Run]) -> list[tuple[int, Run, int]]:
    """Each run, with the offsets before and after it. A file starts at 0 and ends at its extra lines."""
    runs = merged(runs)
    offsets = [0, *(run.offset or 0 for run in runs), span.extra_lines]
    return list(zip(offsets, runs, offsets[2:], strict=False))


def rival_column(scores: np.ndarray) -> int:
    """Some corpora alternate long and short rows, so the harder of two neighbours is the one to beat."""
    return REACH + max((1, 2), key=lambda offset: scores[:, REACH + offset].sum())


def margins(scores: np.ndarray) -> np.ndarray:
    """By row: how much better it fits its own target than that neighbour."""
    return scores[:, REACH] - scores[:, rival_column(scores)]
