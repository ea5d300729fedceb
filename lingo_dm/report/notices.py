"""What is odd in the data, though no rule drops it. Each notice has a count, an example and the remedy.

Training corpora are judged by a sample of fixed size, so the cost does not grow with them.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.cleaning.normalize import ENTITY, fix_mojibake, unescape_entities
from lingo_dm.cleaning.rules import is_visible
from lingo_dm.core.arrays import scramble, whole
from lingo_dm.core.rows import ROWS, SIDES
from lingo_dm.core.text import SPACE_MARK
from lingo_dm.report.sides import contradicts_languages, mirrors
from lingo_dm.store.parts import Part

_SAMPLE_ROWS = 2000  # shows what is in 1% of the rows about 20 times
_FEWEST_ROWS = 10  # of a corpus whose sides are compared, and of a loss that is worth a notice
_HEAVY_LOSS = 0.25  # of a corpus, by one rule; each of NTREX and Multi30k loses under 0.01 in all
_ODD_SHARE, _ODD_ROWS = 0.005, 2  # published corpora hold a stray entity or two
_PIECES_SHARE = 0.1  # nearly every sentence of a text in pieces shows it
_PLACEHOLDER_ROWS, _PLACEHOLDER_SHARE = 5, 0.05  # for a target that looks like one; for any target
_EXAMPLE_CHARACTERS = 60

_MAYBE_MOJIBAKE = (  # a lead byte of UTF-8 and then a continuation byte, read as
    "[Â-ô][\x80-¿ŒœŠšŸŽžƒˆ˜–—‘’‚“”„†‡•…‰‹›€™]"  # Windows-1252 or Latin-1,
    "|√[^\x01-\x7f]|‚Ä"  # Mac Roman,
    "|([РС][^\x01-\x7fА-я]){2}|вЂ"  # or Windows-1251
)
_PLACEHOLDER = (
    r"(?i)^(__+\w+__+|[<\[{#%]+[\w/ !?]+[>\]}%]*|null|nan|none|nil|n/a|todo|tbd|x{3,}|[-?_*#]+"
    r"|\\N|undefined|(un|not[ _])translated|no[ _]translation|translation[ _]missing|missing[ _]translation)$"
)
_LOSS_REMEDIES = {
    "too_long": "Raise max_length, or split the text into sentences with Corpus(split_sentences=True).",
    "duplicate": "Check that no file is given twice; cleaning.drop_duplicates=False keeps them.",
    "empty": "Check the columns, and that the text has been translated.",
    "copy": "Check the columns, and that the text is translated; cleaning.drop_copies=False keeps them.",
    "length_ratio": "Check that the sides are in step; cleaning.max_ratio=None keeps them.",
    "leakage": "Check that val and test are not part of train, or hold out less.",
    "malformed": "Check the corpus's delimiter and quoting.",
}


def heavy_losses(sources: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """From the report's entry for each source. What `where` leaves out is meant to go."""
    told = set()  # a corpus that is used in both directions has two entries
    for source in sources:
        for reason, count in source["dropped"].items():
            is_heavy = count >= max(_FEWEST_ROWS, _HEAVY_LOSS * source["read"])
            if is_heavy and reason != "where" and (source["name"], reason) not in told:
                told.add((source["name"], reason))
                row = source["samples"][reason][0]
                yield (
                    f"{source['name']}: {count:,} of {source['read']:,} rows are dropped as {reason}, "
                    f"such as {_example(row['file'], row['line'], row['src'] or row['tgt'])}. "
                    + _LOSS_REMEDIES.get(reason, "Corpus(cleaning=...) sets a corpus's own rules.")
                )


def notices(parts: Sequence[Part]) -> Iterator[str]:
    samples = [_Sample(part) for part in parts if not part.swapped]
    for sample in samples:
        yield from _empty_references(sample.part)
        yield from _damaged_text(sample)
        yield from _placeholder(sample)
    yield from _swapped_sides(samples)
    yield from _unicode_forms(samples)


class _Sample:
    def __init__(self, part: Part) -> None:
        self.part, size = part, part.span.stop - part.start
        # At random, since damage may come in every second row, but the same in every run.
        chosen = np.unique(scramble(np.arange(_SAMPLE_ROWS, dtype=np.uint64)) % np.uint64(size)).astype(
            np.int64
        )
        chosen, tables = np.arange(size) if size <= 2 * _SAMPLE_ROWS else chosen, []
        for shard in part.shards:
            tables.append(shard.read().select(ROWS.names).take(chosen[(chosen >= 0) & (chosen < shard.size)]))
            chosen = chosen - shard.size
        self.rows = pa.concat_tables(tables).combine_chunks()
        self.sides = [whole(self.rows[side]) for side in SIDES]
        self._of = f"{len(self.rows):,} {'rows' if len(self.rows) == size else 'sampled rows'}"

    def matching(self, pattern: str, change: Any = None) -> np.ndarray:
        """By side and row: whether the text has the pattern, and whether `change` would change it."""
        found = np.array([pc.match_substring_regex(side, pattern).to_numpy(False) for side in self.sides])
        for side, row in np.argwhere(found) if change else ():
            found[side, row] = change(text := self.sides[side][row].as_py()) != text
        return found

    def notice(self, found: np.ndarray, what: str, remedy: str) -> str:
        side, row = np.argwhere(found)[0]
        file = self.part.files[self.rows["file"][row].as_py()][side]
        line = self.rows[f"{SIDES[side]}_line"][row].as_py()
        return (
            f"{self.part.name}: {found.any(axis=0).sum():,} of {self._of} {what}, such as "
            f"{_example(file, line, self.sides[side][row].as_py())}. {remedy}"
        )


def _example(file: str, line: int, text: str) -> str:
    return f"{file}, line {line}: {text[:_EXAMPLE_CHARACTERS] + '…' * (len(text) > _EXAMPLE_CHARACTERS)!r}"


def _empty_references(part: Part) -> Iterator[str]:
    rows = part.read() if part.role != "train" else ROWS.empty_table()
    if len(empty := rows.filter(~is_visible(whole(rows["tgt"])))):
        first = empty.slice(0, 1).to_pylist()[0]
        yield (
            f"{part.name}: {len(empty):,} of {len(rows):,} references in {part.role} are empty, such as "
            f"that of {_example(part.files[first['file']][0], first['src_line'], first['src'])}. They "
            "lower every score: fill them in, or remove their rows."
        )


def _damaged_text(sample: _Sample) -> Iterator[str]:
    least = max(_ODD_ROWS, _ODD_SHARE * len(sample.rows))
    for name, what, pattern, change in (
        (
            "mojibake",
            "hold mojibake (UTF-8 that was read in another encoding)",
            _MAYBE_MOJIBAKE,
            fix_mojibake,
        ),
        ("html_entities", "hold HTML entities", ENTITY, unescape_entities),
    ):
        # The quick test comes first, so that clean text does not load ftfy.
        if sample.matching(pattern).any(axis=0).sum() >= least:
            found = sample.matching(pattern, change)
            if found.any(axis=0).sum() >= least:
                yield sample.notice(found, what, f'Add "{name}" to normalize.')
    if sample.part.fact("has_space_marks"):  # as read, since a SentencePiece vocabulary takes the marks out
        steps = tuple(step for step in sample.part.steps if not step.name.startswith("normalize"))
        sample = _Sample(replace(sample.part, steps=steps))
    found = sample.matching(f"{SPACE_MARK}|\\S@@ ")
    if found.any(axis=0).sum() >= max(_ODD_ROWS, _PIECES_SHARE * len(sample.rows)):
        remedy = "Give the plain text, or keep the pieces as they are with vocab={'kind': 'word'}."
        yield sample.notice(found, "are already cut into subword pieces", remedy)


def _placeholder(sample: _Sample) -> Iterator[str]:
    """A target of many different sources. Labels, as in classification, all have many."""
    pairs = sample.rows.filter(pc.not_equal(sample.rows["tgt"], "")).select(SIDES).to_pydict()
    sources = Counter(tgt for _, tgt in dict.fromkeys(zip(pairs["src"], pairs["tgt"], strict=True)))
    are_sentences = 2 * len(sources) > sources.total() - max(sources.values(), default=0) > _FEWEST_ROWS
    for target, count in sources.most_common(_FEWEST_ROWS):
        is_common = are_sentences and count >= max(_FEWEST_ROWS, _PLACEHOLDER_SHARE * len(sample.rows))
        if is_common or (count >= _PLACEHOLDER_ROWS and re.match(_PLACEHOLDER, target)):
            found = np.array(
                [np.zeros(len(sample.rows), bool), pc.equal(sample.sides[1], target).to_numpy(False)]
            )
            remedy = "If it is a placeholder, leave those rows out with `where` or a filter."
            yield sample.notice(found, "have one and the same target", remedy)
            return


def _swapped_sides(samples: Sequence[_Sample]) -> Iterator[str]:
    samples = [sample for sample in samples if len(sample.rows) >= _FEWEST_ROWS]
    findings = {sample: contradicts_languages(sample.sides, sample.part.direction[:2]) for sample in samples}
    for sample, is_swapped in findings.items():
        alike = [
            one
            for one in samples
            if str(one.part.direction) == str(sample.part.direction) and not findings[one]
        ]
        largest = max(
            alike,
            key=lambda one: (findings[one] is False, one.part.span.stop - one.part.start),
            default=sample,
        )
        if is_swapped:
            evidence = "its languages, {} to {}".format(*sample.part.direction)
        elif is_swapped is None and largest is not sample and mirrors(sample.sides, largest.sides):
            evidence = largest.part.name
        else:
            continue
        found = np.array([[True], [False]]).repeat(len(sample.rows), axis=1)
        remedy = "Exchange its src_col and tgt_col, its two files, or src_lang and tgt_lang."
        yield sample.notice(found, f"seem to have swapped sides, against {evidence}; with sources", remedy)


def _unicode_forms(samples: Sequence[_Sample]) -> Iterator[str]:
    """A letter with an accent is one character in NFC and two in NFD, which a vocabulary keeps apart."""
    forms = {sample: _decomposed(sample) for sample in samples} if len(samples) > 1 else {}
    for sample, (decomposed, composed) in forms.items():
        for other, (other_decomposed, other_composed) in forms.items():
            differ = (decomposed.sum(axis=1) > composed) & (other_composed > other_decomposed.sum(axis=1))
            if differ.any():
                what = f"are in Unicode form NFD, while {other.part.name} ({other.part.role}) is in NFC"
                yield sample.notice(decomposed & differ[:, None], what, 'Add "nfc" to normalize.')
                break


def _decomposed(sample: _Sample) -> tuple[np.ndarray, np.ndarray]:
    """The texts that NFC would shorten, by side and row; and by side, how many only NFD would change."""
    decomposed, composed = np.zeros((2, 2, len(sample.rows)), bool)
    for side, row in np.argwhere(sample.matching(r"[^\x00-\x7f]")):
        text = sample.sides[side][row].as_py()
        decomposed[side, row] = len(unicodedata.normalize("NFC", text)) < len(text)
        composed[side, row] = len(unicodedata.normalize("NFD", text)) > len(text)
    return decomposed, (composed & ~decomposed).sum(axis=1)
