"""A score for every row, block by block, so that time is linear and memory is bounded."""

from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.aligner.documents import DEFAULT_MODEL
from lingo_dm.alignment.features.word_ids import split_words
from lingo_dm.alignment.scoring.classifier import log_likelihoods, posteriors
from lingo_dm.alignment.scoring.features import pair_features
from lingo_dm.core.arrays import byte_lengths, number_array
from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import SIDES
from lingo_dm.core.workers import open_executor

if TYPE_CHECKING:
    import pandas as pd

Method = Literal["lexical", "embedding"]
THRESHOLD = 0.5  # below it, a pair is likelier to be noise than a translation

# A block learns its own models. More rows than this would hardly improve them.
_BLOCK_ROWS, _BLOCK_BYTES = 50_000, 16_000_000
_RUN = 64  # consecutive rows that go to one block


def score_pairs(
    frame: "pd.DataFrame",
    method: Method = "lexical",
    model: str = DEFAULT_MODEL,
    src_col: str = "src",
    tgt_col: str = "tgt",
) -> np.ndarray:
    """For each row, the probability that it is a usable translation.

    Give one whole corpus of one language pair: the score learns from it, and adapts to how noisy it is.
    `model` is the sentence-transformers model of the `embedding` method.
    """
    if method not in get_args(Method):
        raise LingoError(f"Unknown scoring method {method!r}. Choose one of: {', '.join(get_args(Method))}.")
    return _score_rows(pa.table([_column(frame, name) for name in (src_col, tgt_col)], SIDES))


def find_non_translations(rows: pa.Table) -> np.ndarray:
    """For each row of a table with the columns src and tgt: whether `drop_non_translations` drops it."""
    return _score_rows(rows) < THRESHOLD


def score_block(src: pa.Array, tgt: pa.Array) -> np.ndarray:
    """The scores of a few thousand rows, by what can be learnt from them."""
    src_words, tgt_words = split_words(src, tgt)
    filled = np.flatnonzero((src_words.lengths > 0) & (tgt_words.lengths > 0))
    scores = np.zeros(len(src))
    if 0 < len(filled) < len(src):
        src_words, tgt_words = src_words.take(filled), tgt_words.take(filled)
    if len(filled):
        scores[filled] = posteriors(log_likelihoods(pair_features(src_words, tgt_words)))[:, 0]
    return scores


def take_texts(column: pa.ChunkedArray, rows: np.ndarray) -> pa.Array:
    """The texts of these rows, which are in order. Arrow's own `take` would first join all the chunks."""
    starts = np.cumsum([0, *map(len, column.chunks)])
    groups = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    pieces = [
        chunk.take(number_array(group - start))
        for chunk, group, start in zip(column.chunks, groups, starts, strict=False)
        if len(group)
    ]
    return pa.chunked_array(pieces, column.type).combine_chunks()


def _score_rows(rows: pa.Table) -> np.ndarray:
    size = sum(int(byte_lengths(chunk).sum()) for side in SIDES for chunk in rows[side].chunks)
    runs = np.arange(0, len(rows), _RUN)
    blocks = min(max(-(-len(rows) // _BLOCK_ROWS), -(-size // _BLOCK_BYTES)), len(runs))
    scores = np.zeros(len(rows))

    def score(block: int) -> None:
        # Runs are dealt out in turn, so each block is like the whole, even in a sorted corpus.
        members = (runs[block::blocks, None] + np.arange(_RUN)).ravel()
        members = members[members < len(rows)]
        scores[members] = score_block(*(take_texts(rows[side], members) for side in SIDES))

    with open_executor(None) as executor:
        list(executor.map(score, range(blocks)))
    return scores


def _column(frame: "pd.DataFrame", name: str) -> pa.Array:
    columns = list(getattr(frame, "columns", ()))
    if columns.count(name) != 1:
        raise LingoError(
            f"Give a DataFrame with one column named {name!r}, or set src_col and tgt_col. "
            f"This {type(frame).__name__} has the columns {columns}."
        )
    try:
        return pa.array(frame[name].astype("string"), pa.large_string())
    except (pa.ArrowException, UnicodeError) as error:
        raise LingoError(f"The column {name!r} must hold strings of valid Unicode: {error}") from error
