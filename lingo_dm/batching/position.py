"""The steps of one epoch after another, and a position among them that can be saved."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from lingo_dm.batching.cutting import Budget
from lingo_dm.batching.plan import Epoch, Plan
from lingo_dm.core.errors import LingoError, LingoWarning

FORMAT_VERSION = 2
_FORMAT_1_CHANGES = (
    " (the lingo_dm that wrote the checkpoint had other rules for what is held out, for leakage, duplicates "
    "and repair, and for a weight of 0; see CHANGELOG.md)"
)
# The keys of a stored position.
_DATA, _STAGES, _BATCHING = "deck", "legs", "shape"


class Schedule:
    """Steps are counted as the caller counts them; `position` says where in the data one such count is.

    An epoch may be resumed with another budget or world size, even several times. A position lists each
    such stage with the steps taken in it. Planning the stages again gives the pairs not yet seen, so no
    list of rows is ever stored.
    """

    def __init__(self, plan: Plan, data: str, position: dict[str, Any] | None = None) -> None:
        self.plan = plan
        self._data = {"data": data, "seed": plan.seed, "draws": list(plan.mix.draws)}
        self._batching = {**asdict(plan.budget), "world_size": plan.world_size}
        if plan.budget.multiple == 1:  # as in the positions that were stored before there was one
            del self._batching["multiple"]
        self._first_epoch = self._origin = 0
        self._stages: list[dict[str, Any]] = []
        self._rest: Epoch | None = None  # of the first epoch, if it was begun in another stage
        self._latest: tuple[int, Epoch] | None = None
        self.replanned = False
        if position is not None:
            self._resume(position)

    def _resume(self, position: dict[str, Any]) -> None:
        if position["format"] > FORMAT_VERSION:
            raise LingoError(
                f"This checkpoint's data state has format {position['format']}. Upgrade lingo_dm."
            )
        self._first_epoch, self._origin = position["epoch"], position["count"]
        *earlier, last = position[_STAGES]
        self.replanned = position[_DATA] != self._data or last[_BATCHING] != self._batching
        if not self.replanned:
            self._stages, self._origin = earlier, self._origin - last["steps"]
        else:
            self._stages = [stage for stage in position[_STAGES] if stage["steps"]]
        if position[_DATA] != self._data:
            reason = "the training data, its seed or its mix has changed"
            reason += _FORMAT_1_CHANGES if position["format"] == 1 else ""
            if self._stages:
                self._start_next_epoch(reason)
            else:
                warnings.warn(f"Since this checkpoint, {reason}.", LingoWarning, 2)
        elif self._stages:
            try:
                self._rest = self._plan_rest()
            except LingoError:
                self._start_next_epoch("too few of its pairs are left for all ranks")

    def _plan_rest(self) -> Epoch:
        rows = None
        for stage in self._stages:
            batching = dict(stage[_BATCHING])
            plan = replace(self.plan, world_size=batching.pop("world_size"), budget=Budget(**batching))
            epoch = (
                plan.epoch(self._first_epoch) if rows is None else plan.rest_of_epoch(self._first_epoch, rows)
            )
            rows = epoch.rows_from(stage["steps"])
        assert rows is not None
        return self.plan.rest_of_epoch(self._first_epoch, rows)

    def _start_next_epoch(self, reason: str) -> None:
        warnings.warn(f"The interrupted epoch cannot go on: {reason}. Starting the next.", LingoWarning, 2)
        self._first_epoch, self._stages = self._first_epoch + 1, []

    def locate(self, count: int) -> tuple[int, int, int]:
        """The epoch, the steps taken in it and the steps left in it."""
        steps = max(0, count - self._origin)
        if self._rest is not None:
            if steps < len(self._rest):
                return self._first_epoch, steps, len(self._rest) - steps
            steps += self.plan.steps - len(self._rest)
        epochs, steps = divmod(steps, self.plan.steps)
        return self._first_epoch + epochs, steps, self.plan.steps - steps

    def position(self, count: int) -> dict[str, Any]:
        epoch, steps, _ = self.locate(count)
        stages = [
            *(self._stages if epoch == self._first_epoch else []),
            {_BATCHING: self._batching, "steps": steps},
        ]
        return {"format": FORMAT_VERSION, "count": count, "epoch": epoch, _STAGES: stages, _DATA: self._data}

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
