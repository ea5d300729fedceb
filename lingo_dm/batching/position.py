"""The endless run of steps through one epoch after another, and a place in it that can be saved."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from lingo_dm.batching.cutting import Budget
from lingo_dm.batching.plan import Epoch, Plan
from lingo_dm.core.errors import LingoError, LingoWarning

FORMAT_VERSION = 1


class Course:
    """Steps are counted as the caller counts them; `place` says where in the data one such count is.

    A place lists the legs of its epoch: each a budget, a world size and the steps taken with them.
    Planning those legs again gives the pairs not yet seen, so no list of rows is ever stored.
    """

    def __init__(self, plan: Plan, data: str, place: dict[str, Any] | None = None) -> None:
        self.plan = plan
        self._deck = {"data": data, "seed": plan.seed, "draws": list(plan.mix.draws)}
        self._shape = {**asdict(plan.budget), "world_size": plan.world_size}
        self._first_epoch = self._origin = 0
        self._legs: list[dict[str, Any]] = []
        self._rest: Epoch | None = None  # of the first epoch, if it was begun in another shape
        self._latest: tuple[int, Epoch] | None = None
        self.replanned = False
        if place is not None:
            self._take_up(place)

    def _take_up(self, place: dict[str, Any]) -> None:
        if place["format"] > FORMAT_VERSION:
            raise LingoError(f"This checkpoint's data state has format {place['format']}. Upgrade lingo_dm.")
        self._first_epoch, self._origin = place["epoch"], place["count"]
        *earlier, last = place["legs"]
        self.replanned = place["deck"] != self._deck or last["shape"] != self._shape
        if not self.replanned:
            self._legs, self._origin = earlier, self._origin - last["steps"]
        else:
            self._legs = [leg for leg in place["legs"] if leg["steps"]]
        if self._legs and place["deck"] != self._deck:
            self._start_next_epoch("the training data, its seed or its mix has changed")
        elif self._legs:
            try:
                self._rest = self._plan_rest()
            except LingoError:
                self._start_next_epoch("too few of its pairs are left for all ranks")

    def _plan_rest(self) -> Epoch:
        rows = None
        for leg in self._legs:
            shape = dict(leg["shape"])
            plan = replace(self.plan, world_size=shape.pop("world_size"), budget=Budget(**shape))
            epoch = (
                plan.epoch(self._first_epoch) if rows is None else plan.rest_of_epoch(self._first_epoch, rows)
            )
            rows = epoch.rows_from(leg["steps"])
        assert rows is not None
        return self.plan.rest_of_epoch(self._first_epoch, rows)

    def _start_next_epoch(self, reason: str) -> None:
        warnings.warn(f"The interrupted epoch cannot go on: {reason}. Starting the next.", LingoWarning, 2)
        self._first_epoch, self._legs = self._first_epoch + 1, []

    def locate(self, count: int) -> tuple[int, int, int]:
        """The epoch, the steps taken in it and the steps left in it."""
        steps = max(0, count - self._origin)
        if self._rest is not None:
            if steps < len(self._rest):
                return self._first_epoch, steps, len(self._rest) - steps
            steps += self.plan.steps - len(self._rest)
        epochs, steps = divmod(steps, self.plan.steps)
        return self._first_epoch + epochs, steps, self.plan.steps - steps

    def place(self, count: int) -> dict[str, Any]:
        epoch, steps, _ = self.locate(count)
        legs = [*(self._legs if epoch == self._first_epoch else []), {"shape": self._shape, "steps": steps}]
        return {"format": FORMAT_VERSION, "count": count, "epoch": epoch, "legs": legs, "deck": self._deck}

    def batches(self, count: int, rank: int) -> Iterator[tuple[np.ndarray, int]]:
        """One rank's rows from this count on, each with its epoch."""
        while True:
            number, steps, left = self.locate(count)
            epoch = self._epoch(number)
            order, spans = (
                epoch.order,
                (epoch.starts[steps:, rank].tolist(), epoch.stops[steps:, rank].tolist()),
            )
            for start, stop in zip(*spans, strict=True):
                yield order[start:stop], number
            count += left

    def _epoch(self, number: int) -> Epoch:
        if number == self._first_epoch and self._rest is not None:
            return self._rest
        if self._latest is None or self._latest[0] != number:
            self._latest = None  # frees the old order before the new one is made
            self._latest = number, self.plan.epoch(number)
        return self._latest[1]
