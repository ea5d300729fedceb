"""The batches of one training epoch, for all ranks at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lingo_dm.batching.cutting import Budget, cut_by_count, cut_by_tokens, fewest_batches
from lingo_dm.batching.mixing import Mix, generator
from lingo_dm.core.arrays import kernel
from lingo_dm.core.errors import LingoError
from lingo_dm.vocab.framing import round_up

_FEW_BATCHES = 8  # of one width; with fewer, shuffling ties would hardly vary them
_REACH = 32  # rows; swapping further adds padding
_COST_JITTER = 0.03  # lets batches of other lengths share a step, at little cost in balance


@dataclass(frozen=True)
class Epoch:
    order: np.ndarray  # rows of the dataset
    starts: np.ndarray  # (steps, ranks): where each batch lies in `order`
    stops: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def batch(self, step: int, rank: int) -> np.ndarray:
        return self.order[self.starts[step, rank] : self.stops[step, rank]]

    def rows_from(self, step: int) -> np.ndarray:
        """The rows of all ranks from this step on."""
        edges = np.zeros(len(self.order) + 1, np.int8)
        edges[self.starts[step:]] += 1
        edges[self.stops[step:]] -= 1
        return self.order[edges[:-1].cumsum(dtype=np.int8) > 0]


@dataclass(frozen=True, eq=False)
class Plan:
    src_lengths: np.ndarray
    tgt_lengths: np.ndarray
    mix: Mix
    budget: Budget
    seed: int = 0
    world_size: int = 1

    @cached_property
    def _keys(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's width and how much longer its source is, in 16 bits where they fit."""
        src, tgt = (round_up(one, self.budget.multiple) for one in (self.src_lengths, self.tgt_lengths))
        longest = max(src.max(initial=0), tgt.max(initial=0))
        small: type[np.signedinteger] = np.int16 if longest < 2**15 else np.int32
        src, tgt = src.astype(small), tgt.astype(small)
        return np.maximum(src, tgt), src - tgt

    @cached_property
    def _pairs_a_batch(self) -> int:
        """0 where it varies. Unbucketed, only a number that suits the longest pair is always safe."""
        if self.budget.batch_size or self.budget.bucketing:
            return self.budget.batch_size
        return max(1, self.budget.max_tokens // int(self._keys[0].max(initial=1)))

    @cached_property
    def steps(self) -> int:
        """The same in every epoch and on every rank."""
        return self._steps_for(self.mix.worst_histogram(self._keys[0]))

    def _steps_for(self, histogram: np.ndarray) -> int:
        pairs = int(histogram.sum())
        if self._pairs_a_batch:
            batches = -(-pairs // self._pairs_a_batch)
        else:
            batches = fewest_batches(histogram, self.budget.max_tokens)
        steps = -(-batches // self.world_size)
        if not pairs or pairs < steps * self.world_size:
            raise LingoError(
                f"{pairs:,} training pairs cannot give each of {self.world_size} ranks the same number of "
                "batches without repeating some. Use fewer devices, more data or larger batches."
            )
        return steps

    def epoch(self, number: int) -> Epoch:
        return self._arrange(self.mix.draw(self.seed, number), number, self.steps)

    def rest_of_epoch(self, number: int, rows: np.ndarray) -> Epoch:
        return self._arrange(rows, number, self._steps_for(np.bincount(self._keys[0][rows])))

    def _arrange(self, order: np.ndarray, number: int, steps: int) -> Epoch:
        random = generator(self.seed, number)
        histogram = np.bincount(self._keys[0].take(order))
        if self.budget.bucketing:
            # Pairs of one width are sorted by the difference between their sides: rising in one width
            # and falling in the next, so that a batch which spans both has little padding.
            signs = (-1) ** ((histogram > 0).cumsum() + number)
            order = _sorted_by(order, self._keys[0], -1)
            stop = 0
            for width in np.flatnonzero(histogram)[::-1].tolist():  # one width at a time fits the cache
                start, stop = stop, stop + histogram[width]
                order[start:stop] = self._by_difference(order[start:stop], width, int(signs[width]), random)
        else:
            random.shuffle(order)
        if self._pairs_a_batch:
            sizes = cut_by_count(len(order), self._pairs_a_batch, self.world_size)
        else:
            sizes = cut_by_tokens(histogram, self.budget.max_tokens, steps * self.world_size)
        stops = sizes.cumsum()
        starts = stops - sizes
        batches = np.arange(len(sizes))
        if self.world_size > 1:
            # Ranks wait for each other, so a step takes batches of like cost.
            src, tgt = self.widths(order, starts)
            cost = (
                sizes * (src + tgt + np.maximum(src, tgt)) * random.uniform(1, 1 + _COST_JITTER, len(sizes))
            )
            batches = np.argsort(cost, kind="stable")
        grid = batches.reshape(steps, self.world_size)[random.permutation(steps)]
        return Epoch(order, starts[grid], stops[grid])

    def _by_difference(
        self, rows: np.ndarray, width: int, sign: int, random: np.random.RandomState
    ) -> np.ndarray:
        """Pairs of one width, sorted by how much longer their source is, with ties shuffled."""
        rows = _sorted_by(rows.take(random.permutation(len(rows))), self._keys[1], sign)
        batch = self._pairs_a_batch or self.budget.max_tokens // width
        if len(rows) < _FEW_BATCHES * batch:  # too few ties to vary the batches, so neighbours are swapped
            keys = np.arange(len(rows)) + random.uniform(0, min(batch, _REACH), len(rows))
            rows = rows[np.argsort(keys, kind="stable")]
        return rows

    def widths(self, order: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The padded source and target width of the batches that begin at the ascending `starts`."""
        widths, differences = self._keys[0][order], self._keys[1][order]
        src = np.maximum.reduceat(widths + np.minimum(differences, 0), starts)
        tgt = np.maximum.reduceat(widths - np.maximum(differences, 0), starts)
        return src.astype(np.int64), tgt.astype(np.int64)

    def padding(self) -> float:
        """The share of the first epoch's tokens that are padding."""
        epoch = self.epoch(0)
        starts = np.sort(epoch.starts, axis=None)
        padded = np.diff(starts, append=len(epoch.order)) @ sum(self.widths(epoch.order, starts))
        real = self.src_lengths[epoch.order].sum(dtype=np.int64) + self.tgt_lengths[epoch.order].sum(
            dtype=np.int64
        )
        return float(1 - real / padded)


@kernel
def _sorted_by(rows: np.ndarray, keys: np.ndarray, sign: int) -> np.ndarray:
    """A stable counting sort of at least one row, by `sign * keys[row]`."""
    own, ordered = np.empty(len(rows), keys.dtype), np.empty_like(rows)
    for at in range(len(rows)):
        own[at] = sign * keys[rows[at]]
    lowest = np.int64(own.min())
    places = np.zeros(own.max() - lowest + 2, np.int64)
    for key in own:
        places[key - lowest + 1] += 1
    places = places.cumsum()
    for at in range(len(rows)):
        ordered[places[own[at] - lowest]] = rows[at]
        places[own[at] - lowest] += 1
    return ordered
