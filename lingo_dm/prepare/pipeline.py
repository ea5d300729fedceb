"""The steps in order."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from typing import Any

from lingo_dm.cleaning.pair_filter import fresh_copy
from lingo_dm.cleaning.rules import rules_for
from lingo_dm.core.workers import open_executor
from lingo_dm.prepare import sentences
from lingo_dm.prepare.align import align
from lingo_dm.prepare.clean import clean
from lingo_dm.prepare.finish import finish
from lingo_dm.prepare.normalize import normalize
from lingo_dm.prepare.read import read
from lingo_dm.settings import DataSettings
from lingo_dm.store.cache import Cache
from lingo_dm.store.folder import Prepared
from lingo_dm.store.parts import Part, numbered
from lingo_dm.vocab import Vocabs


def prepare(settings: DataSettings, vocabs: Vocabs | None = None, corpora: Sequence[Part] = ()) -> Prepared:
    """The prepared folder for these settings. Only the steps that the cache lacks are run.

    `vocabs`, those of a checkpoint, take the place of the ones that the settings ask for. The `corpora` of an
    earlier preparation are used as they are, so that users' code does not run a second time.
    """
    settings.require_data(has_vocabs=vocabs is not None)
    cache, recipe = Cache(settings.cache_dir), settings.recipe(vocabs)
    with cache.explaining_errors(), open_executor(settings.scheduler) as executor:
        parts = corpora or numbered(list(_corpora(settings, vocabs, recipe.uses_pieces, cache, executor)))
        return finish(parts, recipe, cache, executor)


def _corpora(
    settings: DataSettings, vocabs: Vocabs | None, uses_pieces: bool, cache: Cache, executor: Executor
) -> Iterator[Part]:
    copies: dict[int, Any] = {}  # each filter is copied once for the run
    for source, part in settings.sources():
        cleaning, training = settings.cleaning_of(source), part.role == "train"
        filters = [fresh_copy(one, copies) for one in cleaning.filters]
        policy = settings.on_misaligned if training or settings.on_misaligned == "ignore" else "warn"

        part = read(part, source, policy != "repair" and not source._is_running_text, cache, executor)
        options = policy, cleaning.keep_merged, cleaning.drop_non_translations
        if source._is_running_text:
            part = sentences.pair(sentences.split(part, cache), *options, cache)
        else:
            part = align(part, *options, cache, executor)
        part = normalize(part, settings.normalizers(vocabs), uses_pieces, cache, executor)
        for one in (part, part.reversed()) if source.both_directions else (part,):
            for rules in rules_for(cleaning, filters, one.direction) if training else ():
                one = clean(one, rules, cache, executor)
            yield one
