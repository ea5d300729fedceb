"""How the kept text uses its vocabularies: lengths, unknown tokens, tokens a word."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lingo_dm.core.arrays import kernel
from lingo_dm.store.ledger import SPLITS
from lingo_dm.store.recipe import Recipe
from lingo_dm.vocab import Direction, PieceVocab, Vocab, Vocabs, WordVocab
from lingo_dm.vocab.framing import SideIds
from lingo_dm.vocab.training import SMALLEST_SIZE_WITH_BYTES

HIGH_UNKNOWN_RATE = 0.02  # about one in every other sentence
_RARE = 5  # an entry that is trained on less often keeps an embedding that is close to random


def count_tokens(side: SideIds, rows: np.ndarray, size: int) -> np.ndarray:
    """How often each id of a vocabulary of this size stands in the text of the masked rows."""
    offsets, counts = side.ids.offsets.to_numpy(), np.zeros(size, np.int64)
    head, tail = (0 if edge is None else edge for edge in (side.head, side.tail))
    _count(side.ids.values.to_numpy(), (offsets[:-1] + head)[rows], (offsets[1:] - tail)[rows], counts)
    return counts


@kernel
def _count(ids: np.ndarray, starts: np.ndarray, stops: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(starts)):
        for at in range(np.uint64(starts[row]), np.uint64(stops[row])):
            counts[ids[at]] += 1


class Usage:
    def __init__(self, vocabs: Vocabs) -> None:
        self._vocabs = vocabs
        # For each side and language: tokens, unknown tokens and words.
        self._languages: list[dict[str, np.ndarray]] = [{}, {}]
        self._tokens = {split: [np.zeros(len(vocab), np.int64) for vocab in vocabs] for split in SPLITS}
        self._lengths = [np.zeros(0, np.int64) for _ in vocabs]  # of the training split

    def add(
        self,
        split: str,
        direction: Direction,
        words: Sequence[int] | None,
        tokens: Sequence[np.ndarray],
        lengths: Sequence[np.ndarray],
    ) -> None:
        """For each side of some rows: how often it has each token, and each length.

        A pretrained tokenizer's tokens do not show where words begin, so it needs their number too.
        """
        for side, found in enumerate(tokens):
            self._tokens[split][side] += found
            if words is not None:
                totals = self._languages[side].setdefault(direction[side], np.zeros(3, np.int64))  # type: ignore[arg-type]
                totals += found.sum(), _unknown(self._vocabs[side], found), words[side]
            if split == "train":
                shorter, longer = sorted((self._lengths[side], lengths[side]), key=len)
                self._lengths[side] = longer + np.pad(shorter, (0, len(longer) - len(shorter)))

    def to_dict(self) -> dict[str, Any]:
        return {name: self._describe(side) for side, name in enumerate(("src", "tgt"))}

    def _describe(self, side: int) -> dict[str, Any]:
        vocab, train = self._vocabs[side], self._tokens["train"][side]
        counts = {split: both[side] for split, both in self._tokens.items() if both[side].any()}
        byte_ids = vocab.byte_ids if isinstance(vocab, PieceVocab) else np.zeros(0, int)
        languages = self._languages[side]
        tokens, words = train.sum(), _words(vocab, train, int(self._lengths[side].sum()))
        if languages:
            tokens, _, words = np.sum(list(languages.values()), axis=0)
        return {
            "kind": vocab.kind,
            "size": len(vocab),
            "used": int(np.count_nonzero(train)),
            "tokens": int(train.sum()),
            "tokens_per_word": float(tokens / max(1, words)),
            "unknown_rate": {split: float(_unknown(vocab, own) / own.sum()) for split, own in counts.items()},
            "byte_rate": {split: float(own[byte_ids].sum() / own.sum()) for split, own in counts.items()},
            "lengths": self._lengths[side].tolist(),
            "languages": {
                language: {
                    "tokens_per_word": float(own[0] / max(1, own[2])),
                    "unknown_rate": float(own[1] / max(1, own[0])),
                }
                for language, own in languages.items()
            },
        }

    def warnings(self) -> list[str]:
        found = []
        for vocab, side, described in zip(
            self._vocabs, ("source", "target"), self.to_dict().values(), strict=True
        ):
            rate, split = max(
                ((rate, split) for split, rate in described["unknown_rate"].items()), default=(0, "")
            )
            found += [
                f"{own['unknown_rate']:.1%} of the {side} tokens in {language} are unknown: the tokenizer "
                f"cannot {'read' if side == 'source' else 'write'} the script of {language}, or some of its "
                "letters. Choose a model that was pretrained on this language."
                for language, own in described["languages"].items()
                if own["unknown_rate"] > HIGH_UNKNOWN_RATE
            ]
            if rate > HIGH_UNKNOWN_RATE and not described["languages"]:
                remedy = (
                    'Raise vocab.size, lower vocab.min_freq, or use kind="bpe", which has no unknown tokens.'
                    if isinstance(vocab, WordVocab)
                    else f"Train a vocabulary on this data, of size {SMALLEST_SIZE_WITH_BYTES} or more."
                )
                found.append(f"{rate:.1%} of the {side} tokens in {split} are unknown. {remedy}")
        return found

    def of_rare_entries(self, recipe: Recipe) -> Iterator[str]:
        """Only where the user chose the size: the default is a ceiling that suits large corpora."""
        if not recipe.vocab.size:
            return
        src, tgt = self._tokens["train"]
        counted = (
            {"shared": src + tgt}
            if recipe.vocab.shared and len(src) == len(tgt)
            else {"source": src, "target": tgt}
        )
        found = []
        for (name, counts), vocab, given in zip(counted.items(), self._vocabs, recipe.existing, strict=False):
            ordinary = np.ones(len(vocab), np.bool_)
            ordinary[[*vocab.silent_ids, vocab.unk_id, *getattr(vocab, "byte_ids", ())]] = False
            rare = np.flatnonzero(ordinary & (counts < _RARE))
            if not given and 2 * len(rare) > ordinary.sum():
                found.append(f"{len(rare):,} of the {name} vocabulary's {ordinary.sum():,} learnt entries")
                example, enough = vocab.id_to_token(rare[-1]), len(vocab) - len(rare)
        if found:
            yield (
                f"{' and '.join(found)} occur fewer than {_RARE} times in train, such as {example!r}, "
                f"and will hardly be learnt. Lower vocab.size, to about {enough:,}."
            )


def _unknown(vocab: Vocab, counts: np.ndarray) -> int:
    """A tokenizer of bytes has no unknown token, or names its end token as that."""
    return 0 if vocab.unk_id in (-1, vocab.eos_id) else counts[vocab.unk_id]


def _words(vocab: Vocab, counts: np.ndarray, sentences: int) -> int:
    if isinstance(vocab, PieceVocab):
        return counts[vocab.starts_word].sum()
    if vocab.kind == "char":
        return sentences + (counts[vocab.token_to_id(" ")] if " " in vocab else 0)
    return counts.sum()
