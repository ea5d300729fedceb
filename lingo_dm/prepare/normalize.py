"""The third step, which most corpora skip: change the text as the vocabulary needs it."""

from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path

from lingo_dm.cleaning.normalize import Change, apply_changes, replace_space_marks
from lingo_dm.core.workers import run_all
from lingo_dm.store.cache import Cache, Facts
from lingo_dm.store.parts import Part, list_shards
from lingo_dm.store.shards import Shard, write_table


def normalize(part: Part, for_pieces: bool, cache: Cache, executor: Executor) -> Part:
    changes = {"space_mark": replace_space_marks} if for_pieces and part.fact("has_space_marks") else {}

    def build(folder: Path) -> Facts:
        calls = ((shard, changes, folder) for shard in part.shards)
        return {"shards": list_shards(run_all(executor, f"Normalizing {part.name}", _rewrite, calls))}

    return part.then(cache.step("normalize-", part.key(list(changes)), build)) if changes else part


def _rewrite(shard: Shard, changes: Mapping[str, Change], folder: Path) -> Shard:
    rows, changed = apply_changes(shard.read(), changes)
    name = Path(shard.path).name.removeprefix("tidied-")
    write_table(rows, folder / name)
    write_table(changed, folder / f"changed-{name}")
    return Shard(str(folder / name), len(rows))
