"""Sentence alignment of documents given as lists of strings."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa

from lingo_dm.alignment.aligner.embedding import EmbeddingEvidence
from lingo_dm.alignment.aligner.encoder import encode_with_tokens, load_model
from lingo_dm.alignment.aligner.evidence import Evidence
from lingo_dm.alignment.aligner.passes import align_sides
from lingo_dm.alignment.aligner.word_evidence import WordEvidence
from lingo_dm.alignment.features.word_ids import split_words
from lingo_dm.core.errors import LingoError

Method = Literal["length", "lexical", "embedding"]
METHODS = get_args(Method)
CONFIDENT = 0.9  # over 96% of such beads agree with people's alignments (docs/documents.md)
DEFAULT_MODEL = "sentence-transformers/LaBSE"


class Bead(NamedTuple):
    """Source and target sentences that translate each other. One side is empty for a lone sentence."""

    src: tuple[int, ...]
    tgt: tuple[int, ...]
    confidence: float  # the posterior probability of exactly this bead


def align_documents(
    documents: Iterable[tuple[Sequence[str], Sequence[str]]],
    method: Method = "lexical",
    model: str = DEFAULT_MODEL,
) -> list[list[Bead]]:
    """For each (source sentences, target sentences), beads that hold every sentence once, in order.

    Give all documents of a language pair in one call: they share what is learnt.
    `model` is the sentence-transformers model of the `embedding` method.
    """
    if method not in METHODS:
        raise LingoError(f"Unknown alignment method {method!r}. Choose one of: {', '.join(METHODS)}.")
    src_texts, tgt_texts, corners = _concatenate(documents)
    src, tgt = split_words(_to_arrow(src_texts), _to_arrow(tgt_texts))
    evidence: list[Evidence] = [WordEvidence(src, tgt)] if method == "lexical" else []
    if method == "embedding" and src_texts and tgt_texts:
        encoder = load_model(model)
        vectors = (encode_with_tokens(encoder, texts) for texts in (src_texts, tgt_texts))
        # The vectors know most of what the words do, so the words count for less.
        evidence = [WordEvidence(src, tgt, weight=0.2), EmbeddingEvidence(src, tgt, *vectors)]
    return [
        [
            Bead(tuple(range(*span[:2])), tuple(range(*span[2:])), confidence)
            for span, confidence in zip(path.spans.tolist(), path.confidence.tolist(), strict=True)
        ]
        for path in align_sides(src, tgt, corners, evidence)
    ]


def align_one_to_one(
    source: Sequence[str],
    target: Sequence[str],
    method: Method = "lexical",
    min_confidence: float = CONFIDENT,
) -> list[tuple[str, str]]:
    """The confident 1-1 pairs of one document, as text."""
    source, target = _sentences(source), _sentences(target)
    return [
        (source[bead.src[0]], target[bead.tgt[0]])
        for bead in align_documents([(source, target)], method)[0]
        if len(bead.src) == len(bead.tgt) == 1 and bead.confidence >= min_confidence
    ]


def _concatenate(
    documents: Iterable[tuple[Sequence[str], Sequence[str]]],
) -> tuple[list[str], list[str], np.ndarray]:
    src: list[str] = []
    tgt: list[str] = []
    corners = [(0, 0)]
    for document in documents:
        if len(document) != 2:
            raise LingoError("Give a list of documents, each a pair (source sentences, target sentences).")
        src += _sentences(document[0])
        tgt += _sentences(document[1])
        corners.append((len(src), len(tgt)))
    return src, tgt, np.array(corners)


def _sentences(side: Sequence[str]) -> list[str]:
    if isinstance(side, str):
        raise LingoError("Each side of a document is a list of sentences, not one string. Split it first.")
    return list(side)


def _to_arrow(sentences: list[str]) -> pa.Array:
    try:
        texts = pa.array(sentences, pa.large_string())
    except (pa.ArrowException, UnicodeError) as error:
        raise LingoError(f"Every sentence must be a string of valid Unicode: {error}") from error
    if texts.null_count:
        raise LingoError('Every sentence must be a string, not None. An empty line is "".')
    return texts
