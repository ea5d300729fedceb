"""The cleaned splits and the vocabularies as plain files, for other toolkits."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from lingo_dm.core.errors import LingoError
from lingo_dm.files.atomic import atomic_write, refuse_to_overwrite
from lingo_dm.sources import save_data
from lingo_dm.store.folder import Prepared
from lingo_dm.store.shards import select_rows
from lingo_dm.vocab import PieceVocab


def export(prepared: Prepared, folder: str, inputs: Sequence[str]) -> None:
    """Write SPLIT[.SET].SRC-TGT.LANG for each set and direction, and each side's vocabulary."""
    texts = {
        f"{folder}/{stem}.{'-'.join(languages)}": (languages, rows)
        for stem, languages, rows in _sets(prepared)
    }
    files = {}
    for side, vocab in zip(("src", "tgt"), prepared.vocabs, strict=True):
        files[f"{folder}/{side}.{'model' if isinstance(vocab, PieceVocab) else 'json'}"] = vocab.to_bytes()
        files[f"{folder}/{side}.tokens"] = "".join(f"{token}\n" for token in vocab.tokens).encode()
    if any(src == tgt for (src, tgt), _ in texts.values()):
        raise LingoError("To export, give src_lang and tgt_lang different names: they name the files.")
    written = [f"{stem}.{language}" for stem, (languages, _) in texts.items() for language in languages]
    refuse_to_overwrite([*written, *files], inputs)
    for stem, (languages, rows) in texts.items():
        wanted = np.zeros(len(prepared.text), np.bool_)
        wanted[rows] = True
        save_data(select_rows(prepared.text.select(["src", "tgt"]), wanted), f"{stem}.{{lang}}", *languages)
    for path, content in files.items():
        with atomic_write(path) as file:
            file.write(content)


def _sets(prepared: Prepared) -> Iterator[tuple[str, tuple[str, str], np.ndarray]]:
    for stored in prepared.sets:
        packed = prepared.split(stored.split)[stored.name]
        by_direction: dict[tuple[str, str], list[np.ndarray]] = {}
        start = 0
        for size, _, src_lang, tgt_lang in packed.segments:
            if size:
                by_direction.setdefault((src_lang, tgt_lang), []).append(
                    packed.pairs["row"][start : start + size]
                )
            start += size
        stem = ".".join(filter(None, (stored.split, re.sub(r"[/\\{}]", "_", stored.name))))
        for languages, rows in by_direction.items():
            yield stem, languages, np.concatenate(rows)
