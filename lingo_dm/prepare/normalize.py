"""The third step, which most corpora skip: change the text as the user asks, and as the vocabulary needs."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import starmap
from pathlib import Path

from lingo_dm.cleaning.normalize import (
    Change,
    Normalizer,
    apply_changes,
    name_of,
    normalized,
    replace_space_marks,
)
from lingo_dm.core.text import squeeze_spaces
from lingo_dm.core.workers import progress, run_all
from lingo_dm.sources.user_code import identity
from lingo_dm.store.cache import Cache, Facts
from lingo_dm.store.parts import Part, list_shards
from lingo_dm.store.shards import Shard, write_table


def normalize(
    part: Part, normalizers: Sequence[Normalizer], for_pieces: bool, cache: Cache, executor: Executor
) -> Part:
    changes: list[tuple[str, Change]] = [(name_of(one), partial(normalized, one)) for one in normalizers]
    if part.role == "train":  # val and test stay as written, but for what the user asks
        changes += [("white_space", squeeze_spaces)] * bool(normalizers)
        changes += [("space_mark", replace_space_marks)] * (
            for_pieces and bool(changes or part.fact("has_space_marks"))
        )
    fingerprints = list(map(_fingerprint, normalizers))

    def build(folder: Path) -> Facts:
        step, calls = f"Normalizing {part.name}", [(shard, changes, folder) for shard in part.shards]
        if all(fingerprints):
            return {"shards": list_shards(run_all(executor, step, _rewrite, calls))}
        with progress(step):
            return {"shards": list_shards(starmap(_rewrite, calls))}

    key = part.key(fingerprints, len(changes)) if all(fingerprints) else None
    return part.then(cache.step("normalize-", key, build)) if changes else part


def _fingerprint(normalizer: Normalizer) -> str | None:
    if isinstance(normalizer, str):
        return normalizer
    return None if getattr(normalizer, "cache_version", None) is None else identity(normalizer)


def _rewrite(shard: Shard, changes: Sequence[tuple[str, Change]], folder: Path) -> Shard:
    rows, changed = apply_changes(shard.read(), changes)
    name = Path(shard.path).name
    write_table(rows, folder / name)
    write_table(changed, folder / f"changed-{name}")
    return Shard(str(folder / name), len(rows))
