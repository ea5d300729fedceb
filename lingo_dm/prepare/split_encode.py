"""The split and the vocabulary, which depend on each other.

Held-out text must not reach the vocabulary, so the split comes first. But only the vocabulary says which
pairs are too long, and a held-out pair that is too long is replaced by the next in line. So the
vocabulary is trained without those next in line too. Should they not suffice, it is trained again without
the pairs that did move up. That takes a `max_length` which most pairs exceed.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from lingo_dm.prepare.encode import Encoded, encode
from lingo_dm.prepare.scan import Scan
from lingo_dm.prepare.split import Splitter
from lingo_dm.prepare.train_vocab import make_vocabs
from lingo_dm.store.cache import Cache
from lingo_dm.store.ledger import Ledger
from lingo_dm.store.parts import Part, by_row
from lingo_dm.store.recipe import Recipe
from lingo_dm.vocab.tags import needed_tags, opening_tags, require_tags

_MOST_SPARE = 0.1  # of the training pairs: the vocabulary must have text left to learn from
_USUAL_FRAME = 4  # tokens: BOS, two tags and EOS


def split_and_encode(
    splitter: Splitter, cleaned: Ledger, recipe: Recipe, cache: Cache, scratch: Path, executor: Executor
) -> tuple[Ledger, Encoded]:
    """The final fate of each row, and the ids. For a given vocabulary, the split is always the same."""
    parts, scan = splitter.parts, splitter.scan
    directions = [part.direction for part in parts if part.role == "train"]
    tags = needed_tags(directions, [] if recipe.fixed else recipe.vocab.extra_tags)
    if recipe.fixed and not recipe.pretrained:  # whose framing tells it the language and the tag
        require_tags(tags, recipe.fixed.src.tags)
    is_cut = by_row(parts, lambda part: part.handling.cut_too_long)

    def split_without(too_long: np.ndarray, spare: int = 0) -> Ledger:
        ledger = cleaned.copy()
        ledger.move(too_long & ~is_cut, "too_long")
        return splitter.split(ledger, spare)

    too_long, vocab_rows = _surely_too_long(parts, scan, recipe, tags), cleaned.rows("train")
    split = split_without(too_long)
    while True:
        spare = _spare_rows(split, cleaned.rows("train") & ~is_cut, scan, recipe)
        vocab_rows &= (split_without(too_long, spare) if spare else split).rows("train")
        vocabs = recipe.fixed or make_vocabs(
            parts, scan, vocab_rows, recipe.vocab, recipe.existing, tags, scratch, executor
        )
        encoded = encode(parts, cleaned.kept(), vocabs, recipe, cache, scratch, executor)
        expected, too_long = too_long, encoded.widths > recipe.max_length
        is_cut &= ~encoded.uncuttable
        if (((expected != too_long) | encoded.uncuttable) & cleaned.rows("train")).any():
            split = split_without(too_long)
        if all(recipe.existing) or not (vocab_rows & split.held_out()).any():
            return split, encoded


def _surely_too_long(parts: Sequence[Part], scan: Scan, recipe: Recipe, tags: list[str]) -> np.ndarray:
    """A first guess: in a vocabulary that is trained here, a word is at least one token."""
    too_long = np.zeros(parts[-1].span.stop, np.bool_)
    unit = "chars" if recipe.vocab.kind == "char" else "words"
    for part, span, sizes in scan.shards() if not any(recipe.existing) else ():
        if part.role == "train":
            src = sizes[f"src_{unit}"] + len(opening_tags(part.direction, tags))
            too_long[span] = np.maximum(src, sizes[f"tgt_{unit}"]) + 2 > recipe.max_length  # with BOS and EOS
    return too_long


def _spare_rows(split: Ledger, droppable: np.ndarray, scan: Scan, recipe: Recipe) -> int:
    """One for each held-out pair that may turn out too long, at worst a token for each character."""
    held = split.held_out() & droppable
    if all(recipe.existing) or not recipe.vocab.has_pieces or not held.any():
        return 0
    characters = np.maximum(*scan.take(held, "src_chars", "tgt_chars"))
    at_risk = np.count_nonzero(characters + _USUAL_FRAME > recipe.max_length)
    return min(int(at_risk), int(np.count_nonzero(split.rows("train")) * _MOST_SPARE))
