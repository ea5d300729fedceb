"""The evidence of sentence lengths, after Gale and Church (1993), as tables over binned lengths."""

from dataclasses import dataclass
from functools import cache

import numpy as np

PER_E_FOLD = 32  # bins, so each is 3% wide: far finer than translations vary
_PADDING = 4  # keeps the ratio of two very short lines from looking extreme
BIN_OF_LENGTH = np.rint(PER_E_FOLD * np.log1p(np.arange(0x10000) / _PADDING)).astype(np.int32)
BINS = int(BIN_OF_LENGTH[-1]) + 1
_LOG_LENGTH = (np.arange(BINS) / PER_E_FOLD + np.log(_PADDING)).astype(np.float32)

_TAILS = 5.0  # Student's degrees of freedom: translations stray further than a normal curve allows
USUAL_SPREAD = 0.12  # assumed until pairs say otherwise
_PRIOR_PAIRS = 10  # how many pairs that assumption is worth


def length_bins(lengths: np.ndarray) -> np.ndarray:
    return BIN_OF_LENGTH[np.minimum(lengths, len(BIN_OF_LENGTH) - 1)]


def _relative_spread(src: np.ndarray, tgt: np.ndarray) -> np.ndarray:
    """Variance grows with length, so ratios tighten; the floor stands for a translator's style."""
    return np.sqrt(0.25 + 60 * np.exp(-(src + tgt) / 2))


@cache
def _spread_of_bins() -> np.ndarray:
    return _relative_spread(_LOG_LENGTH[:, None], _LOG_LENGTH[None, :])


@dataclass(frozen=True)
class LengthModel:
    """The distribution of log(target length / source length) in translations."""

    shift: float
    spread: float = USUAL_SPREAD  # for sentences of about 80 letters

    @classmethod
    def guess(cls, src_bins: np.ndarray, tgt_bins: np.ndarray) -> LengthModel:
        """From two bags of sentences, with no knowledge of which goes with which."""
        src, tgt = src_bins[src_bins > 0], tgt_bins[tgt_bins > 0]
        return cls(float(tgt.mean() - src.mean()) / PER_E_FOLD if len(src) and len(tgt) else 0.0)

    def refit(self, src_bins: np.ndarray, tgt_bins: np.ndarray, weights: np.ndarray) -> LengthModel:
        """From pairs, each weighted by the chance that it is a translation."""
        src, tgt = _LOG_LENGTH[src_bins], _LOG_LENGTH[tgt_bins]
        scale = _relative_spread(src, tgt)
        shift, spread = self.shift, self.spread
        for _ in range(4):
            errors = (tgt - src - shift) / scale
            robust = weights * (_TAILS + 1) / (_TAILS + (errors / spread) ** 2)
            shift += float((robust * errors / scale).sum() / ((robust / scale**2).sum() + 1))
            squares = (robust * errors**2).sum() + _PRIOR_PAIRS * USUAL_SPREAD**2
            spread = max(float(np.sqrt(squares / (weights.sum() + _PRIOR_PAIRS))), 0.04)
        return LengthModel(shift, spread)

    def log_density(self) -> np.ndarray:
        """By (source bin, target bin), up to a constant."""
        src, tgt = _LOG_LENGTH[:, None], _LOG_LENGTH[None, :]
        scale = self.spread * _spread_of_bins()
        return -(_TAILS + 1) / 2 * np.log1p(((tgt - src - self.shift) / scale) ** 2 / _TAILS) - np.log(scale)

    def log_ratios(self, src_bins: np.ndarray, tgt_bins: np.ndarray) -> np.ndarray:
        """By (source bin, target bin): a translation against a chance pairing of these sentences."""
        density = self.log_density()
        by_src, by_tgt = chance_density(density, tgt_bins), chance_density(density.T, src_bins)
        return density - (by_src[:, None] + by_tgt[None, :]) / 2


def chance_density(log_density: np.ndarray, partner_bins: np.ndarray) -> np.ndarray:
    """By bin: the log of the mean density with a partner drawn at random."""
    shares = np.bincount(partner_bins, minlength=BINS) + 1 / BINS
    return np.log((np.exp(log_density) * (shares / shares.sum()).astype(np.float32)).sum(axis=1))
