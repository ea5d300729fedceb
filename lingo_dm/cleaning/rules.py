"""Running the cleaning rules and the noise filters over all training data."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cache
from typing import Any

import numpy as np

from lingo_dm.alignment import find_non_translations
from lingo_dm.cleaning.options import (
    SCAN,
    CleaningOptions,
    PairFilter,
    drop_duplicates,
    drop_unfit,
    scan_rows,
)
from lingo_dm.core.errors import LingoError, import_extra
from lingo_dm.core.languages import without_region
from lingo_dm.core.workers import progress, run_all
from lingo_dm.store.ledger import Ledger
from lingo_dm.store.shards import Part, Shard, each_shard, tags_of

_LANGUAGE_ODDS = 50  # how many times likelier another language must be; close ones are easily confused


def scan(parts: Sequence[Part], executor: Executor) -> np.ndarray:
    scanned = np.empty(parts[-1].span.stop, SCAN)
    shards = list(each_shard(parts))
    results = run_all(executor, "Cleaning", _scan, ((shard, part.direction) for part, shard, _ in shards))
    for result, (_, _, span) in zip(results, shards, strict=True):
        scanned[span] = result
    return scanned


def _scan(shard: Shard, direction: str) -> np.ndarray:
    return scan_rows(shard.sides(), direction)


def clean(parts: Sequence[Part], scanned: np.ndarray, options: CleaningOptions, executor: Executor) -> Ledger:
    ledger = Ledger(len(scanned))
    for part in parts:
        if part.role != "train":
            ledger.move(True, part.role, part.span)
            continue
        drop_unfit(ledger, part, scanned, options)
        if options.drop_non_translations:
            with progress(f"Scoring {part.name}"):
                ledger.move(find_non_translations(part.read()), "non_translation", part.span)
        filters = [(type(own).__name__, own) for own in options.filters]
        if options.drop_wrong_language:
            filters.insert(0, ("wrong_language", _LanguageFilter(part.src_lang, part.tgt_lang)))
        for reason, pair_filter in filters:
            shards = list(each_shard([part]))
            calls = [(shard, ledger.rows("train", span), pair_filter) for _, shard, span in shards]
            for rejected, (_, _, span) in zip(run_all(executor, reason, _reject, calls), shards, strict=True):
                ledger.move(rejected, reason, span)
    if options.drop_duplicates:
        drop_duplicates(ledger, scanned)
    return ledger


def drop_plainly_too_long(
    ledger: Ledger, parts: Sequence[Part], scan: np.ndarray, kind: str, max_length: int
) -> None:
    """A word is at least one token. Dropping these pairs first keeps them out of the vocabulary."""
    language_tag = any(tag.startswith("<2") for tag in tags_of(parts))
    for part in parts:
        units = scan["chars" if kind == "char" else "words"][part.span]
        src_frame = 2 + language_tag + bool(part.tag)
        ledger.move(
            (units[:, 0] + src_frame > max_length) | (units[:, 1] + 2 > max_length), "too_long", part.span
        )


def _reject(shard: Shard, rows: np.ndarray, pair_filter: PairFilter) -> np.ndarray:
    rejected = rows.copy()
    src, tgt = (side.to_pylist() for side in shard.sides(rows))
    rejected[rows] = [not keep for keep in map(pair_filter.keep, src, tgt)]
    return rejected


@cache
def _identifier() -> Any:
    langid = import_extra("py3langid.langid", "langid")
    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)


class _LanguageFilter(PairFilter):
    def __init__(self, *languages: str) -> None:
        self.codes = list(map(without_region, languages))
        for language, code in zip(languages, self.codes, strict=True):
            if code not in _identifier().labels:
                raise LingoError(
                    f"cleaning.drop_wrong_language does not know the language {language!r}. Set src_lang "
                    f"and tgt_lang to codes from: {' '.join(sorted(_identifier().labels))}."
                )

    def keep(self, src: str, tgt: str) -> bool:
        return all(map(self._could_be, (src, tgt), self.codes))

    @staticmethod
    def _could_be(text: str, code: str) -> bool:
        likeliest, chance = _identifier().classify(text)
        return likeliest == code or chance < _LANGUAGE_ODDS * dict(_identifier().rank(text))[code]
