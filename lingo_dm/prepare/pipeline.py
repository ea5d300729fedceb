"""The stages in order: sources in, a prepared folder out."""

import shutil
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path

import numpy as np

from lingo_dm.cleaning import rules as filtering
from lingo_dm.core.errors import LingoError
from lingo_dm.core.workers import open_executor
from lingo_dm.prepare.cache_key import Inputs
from lingo_dm.prepare.encode import Encoded
from lingo_dm.prepare.read import Findings, take_in
from lingo_dm.prepare.split import Splitter
from lingo_dm.prepare.train_vocab import make_vocabs
from lingo_dm.prepare.write_report import write_report
from lingo_dm.report.usage import Usage
from lingo_dm.settings import DataSettings
from lingo_dm.store import cache
from lingo_dm.store import folder as store
from lingo_dm.store.ledger import SPLITS, Ledger
from lingo_dm.store.shards import Part, each_shard
from lingo_dm.store.token_ids import Vocabs


class _MoreInputs(Exception):
    """Reading brought more input files to light, so the folder needs another name."""


def prepare(settings: DataSettings, vocabs: Vocabs | None = None) -> store.Prepared:
    """The prepared folder for these settings, built if the cache lacks it. `vocabs` are used as they are."""
    if not (settings.train or (vocabs and dict in (type(settings.val), type(settings.test)))):
        raise LingoError(
            "There is no data: give `train`. To use a checkpoint's vocabularies instead, make the "
            "DataModule with NMTDataModule.load_from_checkpoint, and give val, test or predict files."
        )
    try:
        # A checkpoint's vocabularies usually came from this very data.
        if vocabs and settings.train and store.is_whole(folder := Inputs(settings).folder):
            usual = store.Prepared(folder)
            if usual.vocabs == vocabs:
                return usual
        with suppress(_MoreInputs):
            return _open_or_build(Inputs(settings, vocabs), may_restart=True)
        return _open_or_build(Inputs(settings, vocabs), may_restart=False)
    except OSError as error:
        raise LingoError(
            f"Cannot prepare the data in {cache.cache_root(settings.cache_dir)}: {error}. Free some space "
            "(`lingo-dm cache clear`), or set cache_dir to a folder that every process can write to."
        ) from error


def _open_or_build(inputs: Inputs, may_restart: bool) -> store.Prepared:
    folder, lease = inputs.folder, cache.Lease(inputs.folder)
    if not store.is_whole(folder):
        with cache.sole_builder(folder):
            if not store.is_whole(folder):  # another process may have built it meanwhile
                with cache.publishing(folder) as draft, open_executor(inputs.settings.scheduler) as executor:
                    _build(inputs, draft, executor, may_restart)
    return store.Prepared(folder, lease)


def _build(inputs: Inputs, folder: Path, executor: Executor, may_restart: bool) -> None:
    settings = inputs.settings
    (folder / "text").mkdir()
    (scratch := folder / "scratch").mkdir()

    parts, findings = _read(inputs, folder / "text", executor)
    inputs.require_unchanged()
    inputs.require_tags(parts)
    if may_restart and inputs.learn_of_other_files():
        raise _MoreInputs
    scan = filtering.scan(parts, executor)
    cleaned = filtering.clean(parts, scan, settings.cleaning, executor)
    ledger, vocabs, encoded = _split_and_encode(inputs, parts, scan, cleaned, scratch, executor)
    del scan

    usage = Usage(vocabs)
    sets: list[store.StoredSet] = []
    for split in SPLITS:
        own = [part for part in parts if part.role == split] or [
            part for part in parts if part.role == "train"
        ]
        for name in dict.fromkeys(part.set_name for part in own):
            sets.append(store.StoredSet(split, name, f"{split}-{len(sets)}"))
            members = [part for part in own if part.set_name == name]
            encoded.write_set(sets[-1], members, ledger, folder, settings.max_length, usage)
    shutil.rmtree(scratch)
    write_report(folder, parts, findings, ledger, encoded.widths > settings.max_length, usage)
    store.write_manifest(folder, vocabs, sets, [shard for _, shard, _ in each_shard(parts)])


def _read(inputs: Inputs, folder: Path, executor: Executor) -> tuple[list[Part], list[Findings]]:
    parts: list[Part] = []
    findings = []
    for number, (source, part) in enumerate(inputs.sources()):
        findings.append(
            take_in(source, part, inputs.settings, inputs.uses_pieces, folder / str(number), executor)
        )
        part.start = parts[-1].span.stop if parts else 0
        parts.append(part)
        if source.both_directions:
            parts.append(part.reversed())
            findings.append(Findings())
    return parts, findings


def _split_and_encode(
    inputs: Inputs, parts: list[Part], scan: np.ndarray, cleaned: Ledger, scratch: Path, executor: Executor
) -> tuple[Ledger, Vocabs, Encoded]:
    """Which pairs are too long depends on the vocabulary, which depends on the split, which depends on them.

    So the vocabulary is also kept from the rows next in line to be held out, and made again if too few were.
    """
    settings, options = inputs.settings, inputs.settings.vocab
    splitter = Splitter(parts, scan, inputs.amounts, settings.seed, settings.cleaning.drop_leakage)
    trains, drops = not all(inputs.existing), settings.cleaning.too_long == "drop"
    if drops and not any(inputs.existing):
        filtering.drop_plainly_too_long(cleaned, parts, scan, options.kind, settings.max_length)
    ledger, seen = cleaned, cleaned.rows("train")
    while True:
        _require_training_pairs(split := splitter.split(ledger), settings)
        at_risk = split.held_out() & cleaned.rows("train")
        at_risk[at_risk] = scan["chars"][at_risk].max(axis=1) + 4 > settings.max_length
        spare = min(int(at_risk.sum()), int(split.rows("train").sum()) // 10)
        wider = splitter.split(ledger, spare) if spare and drops and trains and options.has_pieces else split
        seen &= wider.rows("train")
        vocabs = inputs.vocabs or make_vocabs(parts, scan, seen, options, inputs.existing, executor)
        encoded = Encoded(parts, cleaned.kept(), vocabs, scratch, executor)
        # From `cleaned` again: the same vocabulary, from a checkpoint, must give the same split.
        ledger = cleaned.copy()
        ledger.move(drops & (encoded.widths > settings.max_length), "too_long")
        _require_training_pairs(split := splitter.split(ledger), settings)
        if not (trains and (seen & split.held_out()).any()):
            return split, vocabs, encoded


def _require_training_pairs(ledger: Ledger, settings: DataSettings) -> None:
    if settings.train and not ledger.rows("train").any():
        fates = ", ".join(f"{fate} {count:,}" for fate, count in ledger.tally().items())
        raise LingoError(
            f"No training pair is left ({fates}). Check the data and its columns, or switch the filter "
            "off in `cleaning`; for too_long, raise max_length."
        )
