"""The steps in order."""

from collections.abc import Iterator
from concurrent.futures import Executor

from lingo_dm.cleaning.pair_filter import fresh_copy
from lingo_dm.cleaning.rules import rules_for
from lingo_dm.core.workers import open_executor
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


def prepare(
    settings: DataSettings, vocabs: Vocabs | None = None, earlier: Prepared | None = None
) -> Prepared:
    """The prepared folder for these settings. Only the steps that the cache lacks are run.

    `vocabs`, those of a checkpoint, take the place of the ones that the settings ask for. The corpora of an
    `earlier` preparation are used as they are, so that users' code does not run a second time.
    """
    settings.require_data(has_vocabs=vocabs is not None)
    cache, recipe = Cache(settings.cache_dir), settings.recipe(vocabs)
    with cache.explaining_errors(), open_executor(settings.scheduler) as executor:
        if earlier and settings.recipe(earlier.vocabs).uses_pieces == recipe.uses_pieces:
            parts = earlier.parts
        else:
            parts = numbered(list(_corpora(settings, recipe.uses_pieces, cache, executor)))
        return finish(parts, recipe, cache, executor)


def _corpora(settings: DataSettings, uses_pieces: bool, cache: Cache, executor: Executor) -> Iterator[Part]:
    cleaning = settings.cleaning
    filters = [fresh_copy(one) for one in cleaning.filters]
    for source, part in settings.sources():
        training = part.role == "train"
        policy = settings.on_misaligned if training or settings.on_misaligned == "ignore" else "warn"
        part = read(part, source, policy != "repair", cache, executor)
        part = align(part, policy, cleaning.keep_merged, cleaning.drop_non_translations, cache, executor)
        part = normalize(part, training and uses_pieces, cache, executor)
        for one in (part, part.reversed()) if source.both_directions else (part,):
            for rules in rules_for(cleaning, filters, one.direction) if training else ():
                one = clean(one, rules, cache, executor)
            yield one
