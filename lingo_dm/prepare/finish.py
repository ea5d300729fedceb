"""The last step, on all corpora together: drop duplicates, split, train the vocabulary, encode, report."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lingo_dm.core.errors import LingoError
from lingo_dm.files.stamps import digest
from lingo_dm.prepare.duplicates import without_duplicates
from lingo_dm.prepare.scan import Scan
from lingo_dm.prepare.split import Splitter
from lingo_dm.prepare.split_encode import split_and_encode
from lingo_dm.prepare.write_report import write_report
from lingo_dm.prepare.write_sets import write_sets
from lingo_dm.report.notices import notices
from lingo_dm.store.cache import Cache, Facts
from lingo_dm.store.folder import Prepared, finish_folder
from lingo_dm.store.ledger import Ledger
from lingo_dm.store.parts import Part
from lingo_dm.store.recipe import Recipe


def finish(parts: Sequence[Part], recipe: Recipe, cache: Cache, executor: Executor) -> Prepared:
    def build(folder: Path) -> Facts:
        scan = Scan(parts, cache, executor)
        ledger = without_duplicates(Ledger.joined([part.ledger() for part in parts]), scan, executor)
        splitter = Splitter(parts, scan, recipe.val, recipe.test, recipe.seed)
        with cache.draft() as scratch:
            ledger, encoded = split_and_encode(splitter, ledger, recipe, cache, scratch, executor)
            sets, usage = write_sets(scan, ledger, encoded, recipe, folder, executor)
        warnings = list(splitter.warnings(ledger))
        if recipe.pretrained:
            warnings += dict.fromkeys(
                recipe.pretrained.doubts(one.direction for one in parts if one.role == "train")
            )
        warnings += [*notices(parts), *usage.warnings(), *usage.of_rare_entries(recipe)]
        write_report(
            folder, parts, ledger, sets, encoded.widths > recipe.max_length, usage.to_dict(), warnings
        )
        return finish_folder(folder, parts, encoded.vocabs, sets)

    if recipe.fixed and not recipe.pretrained:  # a checkpoint's vocabularies usually came from this very data
        with suppress(LingoError):  # the settings may name a model file that is gone
            step = (key := _key(parts, replace(recipe, fixed=None))) and cache.open(key)
            if step and (usual := Prepared(step, parts)).vocabs == recipe.fixed:
                return usual
    return Prepared(cache.step("", _key(parts, recipe), build), parts)


def _key(parts: Sequence[Part], recipe: Recipe) -> str | None:
    fingerprint = recipe.fingerprint()
    return fingerprint and parts[0].key(digest([part.to_facts() for part in parts], fingerprint))  # type: ignore[return-value]
