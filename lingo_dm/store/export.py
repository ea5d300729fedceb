"""The cleaned splits as one table, or with the vocabularies as plain files for other toolkits."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import fsspec
import numpy as np
import pyarrow as pa

from lingo_dm.core.errors import LingoError
from lingo_dm.core.rows import SIDES
from lingo_dm.files.atomic import atomic_write, refuse_to_overwrite
from lingo_dm.formats.options import CHUNK_ROWS
from lingo_dm.formats.registry import is_writable
from lingo_dm.formats.writing import write_tables
from lingo_dm.store.folder import Prepared
from lingo_dm.store.shards import select_rows
from lingo_dm.vocab import PieceVocab

_LISTING = ".lingo_dm_export.json"  # the files of the last export, which the next may remove
_TEXT_FILE = re.compile(r"(train|val|test)\..+-.+\..+")


def export(prepared: Prepared, path: str, inputs: Sequence[str]) -> None:
    if is_writable(path):
        refuse_to_overwrite([path], inputs)
        directions = {part.direction[:2] for part in prepared.parts}
        if len(directions) > 1 and ".tmx" in path.lower():
            raise LingoError("This TMX would give one pair of languages for several. Export another format.")
        write_tables(_tables(prepared), path, *min(directions))
    else:
        _export_folder(prepared, path, inputs)


def _tables(prepared: Prepared) -> Iterator[pa.Table]:
    for stored in prepared.sets:
        for rows in prepared.split(stored.split)[stored.name].labelled_shards():
            yield rows.append_column(
                "split", pa.repeat(pa.scalar(stored.split, pa.large_string()), len(rows))
            )


def _export_folder(prepared: Prepared, folder: str, inputs: Sequence[str]) -> None:
    """Write SPLIT[.SET].SRC-TGT.LANG for each set and direction, and each side's vocabulary."""
    texts, files = list(_sets(prepared)), {}
    for side, vocab in zip(SIDES, prepared.vocabs, strict=True):
        if vocab.kind == "pretrained":  # the tokenizer belongs with its model
            continue
        files[f"{side}.{'model' if isinstance(vocab, PieceVocab) else 'json'}"] = vocab.to_bytes()
        files[f"{side}.tokens"] = "".join(f"{token}\n" for token in vocab.tokens).encode()
    if any(src == tgt for _, (src, tgt), _ in texts):
        raise LingoError("To export, give src_lang and tgt_lang different names: they name the files.")
    names = [*(f"{stem}.{language}" for stem, languages, _ in texts for language in languages), *files]
    refuse_to_overwrite([f"{folder}/{name}" for name in names], inputs)
    _remove_earlier_export(folder, names, inputs)
    for name, content in {_LISTING: json.dumps(names).encode(), **files}.items():
        with atomic_write(f"{folder}/{name}") as file:
            file.write(content)
    for stem, languages, rows in texts:
        batches = select_rows(prepared.text.select(SIDES), rows).to_batches(CHUNK_ROWS)
        write_tables((pa.table(batch) for batch in batches), f"{folder}/{stem}.{{lang}}", *languages)


def _remove_earlier_export(folder: str, kept: Sequence[str], inputs: Sequence[str]) -> None:
    """Its test set may now be part of train. Files that no export wrote are never removed."""
    filesystem, root = fsspec.url_to_fs(folder)
    present = (
        {path.rpartition("/")[2] for path in filesystem.ls(root, False)} if filesystem.isdir(root) else set()
    )
    outdated = present - set(kept)
    if _LISTING in present:
        with suppress(ValueError, TypeError):
            outdated &= set(json.loads(filesystem.cat_file(f"{root}/{_LISTING}")))
            refuse_to_overwrite([f"{folder}/{name}" for name in outdated], inputs)
            for name in outdated:
                filesystem.rm_file(f"{root}/{name}")
    elif "src.tokens" in present and (doubtful := sorted(filter(_TEXT_FILE.fullmatch, outdated))):
        raise LingoError(
            f"{folder} holds {', '.join(doubtful)} of an earlier export, whose pairs may now be in another "
            "split. Remove them, or export to an empty folder."
        )


def _sets(prepared: Prepared) -> Iterator[tuple[str, tuple[str, str], np.ndarray]]:
    """The name, the languages and a mask of the rows of each pair of files."""
    for stored in prepared.sets:
        rows, start = prepared.split(stored.split)[stored.name].pairs["row"], 0
        by_direction: dict[tuple[str, str], np.ndarray] = {}
        for size, _, src_lang, tgt_lang in (segment for segment in stored.segments if segment.size):
            chosen = by_direction.setdefault((src_lang, tgt_lang), np.zeros(len(prepared.text), np.bool_))
            chosen[rows[start : start + size]] = True
            start += size
        stem = ".".join(filter(None, (stored.split, re.sub(r"[/\\{}]", "_", stored.name))))
        for languages, chosen in by_direction.items():
            yield f"{stem}.{'-'.join(languages)}", languages, chosen
