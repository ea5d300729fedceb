"""A corpus on its way through preparation: the steps that it has been through."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lingo_dm.files.stamps import digest
from lingo_dm.store.cache import Cache, Step
from lingo_dm.store.ledger import SPLITS, Ledger
from lingo_dm.store.shards import Shard, concat_unlike, read_table
from lingo_dm.vocab import Direction

# Raise this with any change that makes a step give another result from the same inputs.
_REVISION = 6
LEDGER_FILE = "ledger"


class Handling(NamedTuple):
    """What the last step does with a corpus's rows."""

    drop_duplicates: bool = True
    drop_leakage: bool = True
    cut_too_long: bool = False
    may_hold_out: bool = True
    is_trained_on: bool = True  # it has a weight above 0


@dataclass(frozen=True)
class Part:
    """One source in one direction. A step takes a Part, and returns one with a further folder."""

    name: str
    role: str  # "train", or "val" or "test" for data that the user supplies as such
    group: int | str  # train: the position of its source; otherwise the name of its set
    direction: Direction
    handling: Handling
    steps: tuple[Step, ...] = ()
    swapped: bool = False  # the steps' text is from target to source
    start: int = 0  # rows are numbered through all parts of a run, in order

    def then(self, step: Step) -> Part:
        return replace(self, steps=(*self.steps, step))

    def key(self, *options: object) -> str:
        """For the next step: it depends on the last one, and on its own options."""
        return digest(_REVISION, [step.name for step in self.steps], self.swapped, options)

    def fact(self, name: str, default: Any = None) -> Any:
        """As the latest step that has it says."""
        return next((step.facts[name] for step in reversed(self.steps) if name in step.facts), default)

    def records(self, name: str) -> Iterator[pa.Table]:
        """The rows that the steps have listed as "dropped", "changed" or "repaired"."""
        return (read_table(path) for step in self.steps for path in sorted(step.folder.glob(f"{name}*")))

    @cached_property
    def shards(self) -> list[Shard]:
        """Those of the last step that wrote text."""
        step = next(step for step in reversed(self.steps) if "shards" in step.facts)
        return [
            Shard(str(step.folder / name), size, self.role == "train", self.swapped)
            for name, size in step.facts["shards"]
        ]

    @property
    def files(self) -> list[tuple[str, str]]:
        return [(tgt, src) if self.swapped else (src, tgt) for src, tgt in self.fact("files")]

    @property
    def set_name(self) -> str:
        return self.group if isinstance(self.group, str) else ""

    @cached_property
    def span(self) -> slice:
        return slice(self.start, self.start + sum(shard.size for shard in self.shards))

    def own_spans(self) -> Iterator[tuple[Shard, slice]]:
        """Each shard, and the numbers of its rows within this part."""
        start = 0
        for shard in self.shards:
            yield shard, slice(start, start := start + shard.size)

    def read(self) -> pa.Table:
        return concat_unlike([shard.read() for shard in self.shards])

    def ledger(self) -> Ledger:
        """What the cleaning rules have made of its rows so far."""
        if "fates" in self.steps[-1].facts:
            return Ledger(np.fromfile(self.steps[-1].folder / LEDGER_FILE, np.uint8), self.fact("fates"))
        return Ledger(np.full(self.span.stop - self.start, SPLITS.index(self.role), np.uint8))

    def reversed(self) -> Part:
        src_lang, tgt_lang, tag = self.direction
        return replace(self, direction=Direction(tgt_lang, src_lang, tag), swapped=True)

    def to_facts(self) -> dict[str, Any]:
        facts = {field.name: getattr(self, field.name) for field in fields(self)}
        return {**facts, "steps": [step.name for step in self.steps]}

    @classmethod
    def from_facts(cls, facts: dict[str, Any], cache: Cache) -> Part | None:
        """None if one of its steps is gone or damaged."""
        steps = tuple(filter(None, map(cache.open, facts["steps"])))
        part = cls(
            **{
                **facts,
                "direction": Direction(*facts["direction"]),
                "handling": Handling(*facts["handling"]),
                "steps": steps,
            }
        )
        return part if len(steps) == len(facts["steps"]) else None


def list_shards(shards: Iterable[Shard]) -> list[tuple[str, int]]:
    """For a step's facts, under "shards"."""
    return [(Path(shard.path).name, shard.size) for shard in shards]


def numbered(parts: Sequence[Part]) -> list[Part]:
    starts = np.cumsum([0, *(part.span.stop - part.start for part in parts)]).tolist()
    return [replace(part, start=start) for part, start in zip(parts, starts, strict=False)]


def by_row(parts: Sequence[Part], holds: Callable[[Part], bool]) -> np.ndarray:
    """For each row of a run, whether something holds for its part."""
    return np.repeat([holds(part) for part in parts], [part.span.stop - part.start for part in parts])


def each_shard(parts: Iterable[Part]) -> Iterator[tuple[Part, Shard, slice]]:
    """Every shard with its part and the numbers of its rows."""
    for part in parts:
        for shard, span in part.own_spans():
            yield part, shard, slice(part.start + span.start, part.start + span.stop)
