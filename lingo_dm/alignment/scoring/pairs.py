"""A score for every row, block by block, so that time is linear and memory is bounded."""

from itertools import batched
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.aligner.documents import DEFAULT_MODEL
from lingo_dm.alignment.aligner.encoder import Encoder, load_encoder
from lingo_dm.alignment.features.measures import distinct_pairs, measure_sentences
from lingo_dm.alignment.features.sampling import take
from lingo_dm.alignment.features.word_ids import Map, Side, split_words
from lingo_dm.alignment.frames import text_column
from lingo_dm.alignment.scoring.affixes import without_affixes
from lingo_dm.alignment.scoring.classifier import CLASSES, log_likelihoods, posteriors
from lingo_dm.alignment.scoring.domains import is_terse, split_domains
from lingo_dm.alignment.scoring.features import pair_features
from lingo_dm.alignment.scoring.similarity import embedding_scores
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
_BLOCKS_AT_ONCE = 8  # each takes about 300 MB
_NETWORK_ROWS = 2000  # go through the classifier at once, so that its hidden layer stays in the cache
_TRUNCATED = CLASSES.index("truncated")
_HEADWORD_DISCOUNT = 0.7  # of the evidence; what remains still shows one word beside a whole sentence
_RUN = 64  # consecutive rows that go to one block: they share their names and topic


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
    rows = pa.table([text_column(frame, name) for name in (src_col, tgt_col)], SIDES)
    return _score_rows(rows, load_encoder(model) if method == "embedding" else None)


def find_non_translations(rows: pa.Table) -> np.ndarray:
    """For each row of a table with the columns src and tgt: whether `drop_non_translations` drops it."""
    return _score_rows(rows) < THRESHOLD


def score_block(
    src: pa.Array, tgt: pa.Array, each_side: Map = map, encode: Encoder | None = None, quick: bool = False
) -> np.ndarray:
    """The scores of some rows, by what can be learnt from them. A pair with an empty side gets 0."""
    # A pair that stands many times is scored once, or it would pass for what is usual in the corpus.
    distinct, copies = distinct_pairs(measure_sentences(src), measure_sentences(tgt))
    src, tgt = (without_affixes(side.take(number_array(distinct))) for side in (src, tgt))
    sides, scores = split_words(src, tgt, each_side), np.zeros(len(src))
    filled = np.flatnonzero((np.diff(sides[0].starts) > 0) & (np.diff(sides[1].starts) > 0))
    if len(filled) < len(src):
        sides = sides[0].take(filled), sides[1].take(filled)
    for members in filter(len, split_domains(*sides, each_side)):
        own = sides if len(members) == len(filled) else (sides[0].take(members), sides[1].take(members))
        features = pair_features(own[0], own[1], each_side, quick, len(members) / len(filled))
        likelihoods, rows = _likelihoods(features, *own, each_side), filled[members]
        terse = any(is_terse(side.lengths) for side in own)
        if encode:
            src_vectors, tgt_vectors = (
                encode(side.take(number_array(rows)).to_pylist()) for side in (src, tgt)
            )
            likelihoods += embedding_scores(src_vectors, tgt_vectors, posteriors(likelihoods, terse)[:, 0])
        scores[rows] = posteriors(likelihoods, terse)[:, 0]
    return scores[copies]


def _likelihoods(features: np.ndarray, src: Side, tgt: Side, each_side: Map) -> np.ndarray:
    """Their logs, by (row, class)."""
    batches = np.array_split(features, len(src) // _NETWORK_ROWS + 1)
    likelihoods = np.concatenate(list(each_side(log_likelihoods, batches)))
    # A dictionary's entry, a headword beside a few meanings, looks like a sentence that was cut off.
    headwords = (np.diff(src.starts) == 1) | (np.diff(tgt.starts) == 1)
    excess = np.maximum(likelihoods[headwords, _TRUNCATED] - likelihoods[headwords, 0], 0)
    likelihoods[headwords, _TRUNCATED] -= _HEADWORD_DISCOUNT * excess
    return likelihoods


def _score_rows(rows: pa.Table, encode: Encoder | None = None) -> np.ndarray:
    size = sum(int(byte_lengths(chunk).sum()) for side in SIDES for chunk in rows[side].chunks)
    runs = np.arange(0, len(rows), _RUN)
    blocks = min(max(-(-len(rows) // _BLOCK_ROWS), -(-size // _BLOCK_BYTES)), len(runs))
    scores = np.zeros(len(rows))

    def score(block: int) -> None:
        # Runs are dealt out in turn, so each block is like the whole, even in a sorted corpus.
        members = (runs[block::blocks, None] + np.arange(_RUN)).ravel()
        members = members[members < len(rows)]
        src, tgt = (take(rows[side], members) for side in SIDES)
        with open_executor(None) as sides:
            scores[members] = score_block(src, tgt, sides.map, encode)

    at_once = 1 if encode else _BLOCKS_AT_ONCE  # an encoder has threads of its own
    with open_executor(None) as executor:
        for group in batched(range(blocks), at_once, strict=False):
            list(executor.map(score, group))
    return scores
