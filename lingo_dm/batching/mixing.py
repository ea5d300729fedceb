"""Which pairs an epoch draws from each corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np


def generator(*seeds: int) -> np.random.RandomState:
    """NumPy promises never to change this generator's stream, so a resume survives an upgrade."""
    return np.random.RandomState([seed >> shift & 0xFFFFFFFF for seed in seeds for shift in (0, 32)])


@dataclass(frozen=True)
class Mix:
    """Corpora that lie one after the other in a dataset, and how many pairs each gives to an epoch."""

    sizes: tuple[int, ...]
    draws: tuple[int, ...]

    @classmethod
    def weighted(cls, sizes: Sequence[int], weights: Sequence[float], temperature: float = 1.0) -> Mix:
        relative = np.array(sizes) / max(1, *sizes)
        wanted = np.array(weights) * relative ** (1 / temperature) * (relative > 0)
        wanted *= sum(sizes) / (wanted.sum() or 1)
        # Rounding the running total keeps the sum exact, and each count within one of its share.
        draws = np.diff(wanted.cumsum().round().astype(np.int64), prepend=0)
        return cls(tuple(sizes), tuple(draws.tolist()))

    def _corpora(self) -> Iterator[tuple[int, int, int, int]]:
        """Each corpus's first row, size, whole passes an epoch, and pairs beyond those."""
        start = 0
        for size, draws in zip(self.sizes, self.draws, strict=True):
            if size:
                yield start, size, *divmod(draws, size)
            start += size

    def draw(self, seed: int, epoch: int) -> np.ndarray:
        """The rows of one epoch. A corpus goes through its rows in a shuffled order, then in another."""
        row_type = np.int32 if sum(self.sizes) < 2**31 else np.int64
        drawn = [np.zeros(0, row_type)]
        for start, size, passes, extra in self._corpora():
            drawn.append(np.tile(np.arange(start, start + size, dtype=row_type), passes))
            taken, stop = epoch * extra, (epoch + 1) * extra
            while taken < stop:
                cycle, at = divmod(taken, size)
                order = np.arange(start, start + size, dtype=row_type)
                generator(seed, start, cycle).shuffle(order)
                drawn.append(order[at : at + stop - taken].copy())
                taken += len(drawn[-1])
        return np.concatenate(drawn)

    def worst_histogram(self, widths: np.ndarray) -> np.ndarray:
        """Pairs by width in an epoch that is at least as long, at every width, as any that can be drawn.

        The number of steps comes from this, so that it is the same in every epoch.
        """
        at_least = np.zeros(int(widths.max(initial=0)) + 1, np.int64)
        for start, size, passes, extra in self._corpora():
            own = np.bincount(widths[start : start + size], minlength=len(at_least))[::-1].cumsum()
            mean = own * extra / size
            # Bernstein's inequality: the chance of a draw beyond this is under e^-25.
            bound = np.ceil(mean + np.sqrt(50 * mean * (1 - own / size)) + 17).astype(np.int64)
            at_least += passes * own + np.minimum(np.maximum.accumulate(bound), np.minimum(extra, 2 * own))
        return np.diff(at_least, prepend=0)[::-1]
