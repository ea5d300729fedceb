"""Subword sampling that keeps to a batch plan."""

import numpy as np
import xxhash

from lingo_dm.core.arrays import scramble
from lingo_dm.core.errors import LingoError
from lingo_dm.store.token_ids import PackedPairs, pad
from lingo_dm.vocab import PieceVocab, Vocabs

_TRIAL_ROWS = 2000  # sampled once, to learn how much longer samples are
_DEVIATIONS = 3.5  # of headroom: about one sample in a thousand is too long and is drawn again


class SubwordSampling:
    """Sampled sentences are longer, by chance. The plan counts each at a limit, and samples keep to it.

    A sample depends on the seed, the epoch and the row, and on nothing else.
    """

    def __init__(self, packed: PackedPairs, vocabs: Vocabs, rate: float, max_length: int, seed: int) -> None:
        self._vocabs = [vocab for vocab in vocabs if isinstance(vocab, PieceVocab)]
        if len(self._vocabs) < 2:
            raise LingoError("vocab.sampling needs SentencePiece vocabularies on both sides. Set it to 0.")
        self._rate, self._seed = rate, seed
        rows = np.linspace(0, len(packed.pairs) - 1, _TRIAL_ROWS).astype(np.int64)
        matrices = pad(packed.ids, packed.pairs, rows, vocabs.src.pad_id, vocabs.tgt.pad_id, 1)
        self._limits = []  # for each side, by a sentence's ordinary length
        for side, name in enumerate(("src", "tgt")):
            lengths = packed.pairs[name][rows].astype(np.int64)
            seeds = self._seeds(np.arange(len(rows)), 0, side)
            roomy = np.full(len(rows), max_length)
            _, sampled = self._vocabs[side].lattice.sample(matrices[side], lengths, roomy, seeds, rate)
            growth = max(1.0, sampled.sum() / lengths.sum())
            variance = np.mean((sampled - growth * lengths) ** 2 / lengths)
            every = np.arange(packed.pairs[name].max() + 1)
            limits = np.ceil(growth * every + _DEVIATIONS * np.sqrt(variance * every)) + 1
            self._limits.append(np.minimum(limits, max_length).astype(np.int32))
        self.digest = xxhash.xxh3_64_hexdigest(np.concatenate(self._limits).data)

    def limits(self, side: int, lengths: np.ndarray) -> np.ndarray:
        return self._limits[side][lengths]

    def resample(
        self, side: int, ids: np.ndarray, lengths: np.ndarray, rows: np.ndarray, epoch: int, multiple: int
    ) -> np.ndarray:
        vocab, limits = self._vocabs[side], self.limits(side, lengths).astype(np.int64)
        seeds = self._seeds(rows, epoch, side)
        out, sizes = vocab.lattice.sample(ids, lengths.astype(np.int64), limits, seeds, self._rate)
        width = sizes.max(initial=0)
        ids = np.where(np.arange(width) < sizes[:, None], out[:, :width], vocab.pad_id)
        return (
            np.pad(ids, ((0, 0), (0, -width % multiple)), constant_values=vocab.pad_id)
            if width % multiple
            else ids
        )

    def _seeds(self, rows: np.ndarray, epoch: int, side: int) -> np.ndarray:
        return scramble(scramble(rows.astype(np.uint64), self._seed), 2 * epoch + side)
