"""Diagnosis for a DataFrame."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.diagnosis.diagnose import diagnose_rows
from lingo_dm.alignment.diagnosis.result import Diagnosis
from lingo_dm.alignment.features.measures import measure_rows
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import ROWS

if TYPE_CHECKING:
    import pandas as pd


def diagnose_alignment(frame: "pd.DataFrame", src_col: str = "src", tgt_col: str = "tgt") -> Diagnosis:
    """Say whether the two columns are in step, and at which row positions they are not."""
    sides = [_column(frame, name).astype("string").fillna("") for name in (src_col, tgt_col)]
    lines, zeros = np.arange(1, len(frame) + 1), np.zeros(len(frame), np.int32)
    texts = [pa.array(side, pa.large_string()) for side in sides]
    rows = pa.table([*texts, lines, lines, zeros, zeros], schema=ROWS)
    return diagnose_rows(rows, measure_rows(rows), [("", "")])


def shuffle_target_side(frame: "pd.DataFrame", tgt_col: str = "tgt", seed: int = 0) -> "pd.DataFrame":
    """A copy in which no target stays in its row: what a broken corpus looks like."""
    order = np.random.default_rng(seed).permutation(len(frame))
    donors = np.empty_like(order)
    donors[order] = np.roll(order, 1)
    shuffled = frame.copy()
    shuffled[tgt_col] = _column(frame, tgt_col).array.take(donors)
    return shuffled


def _column(frame: "pd.DataFrame", name: str) -> "pd.Series":
    if name not in frame.columns:
        raise LingoError(f"No column {name!r} among {list(frame.columns)}. Set src_col and tgt_col.")
    return frame[name]
