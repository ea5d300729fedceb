"""Running text in, sentence pairs out: split paragraphs into sentences, then align those.

Sentences are aligned within a unit. A unit is one row of a table, whose two cells translate each
other, or one pair of text files, whose paragraphs need not correspond.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.alignment.aligner.documents import CONFIDENT, DEFAULT_MODEL, Bead, Method, align_documents
from lingo_dm.alignment.features.measures import measure_rows
from lingo_dm.alignment.repair.apply import Rebuilt, rebuild
from lingo_dm.alignment.repair.realign import Pairing
from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import standard_code, without_region
from lingo_dm.core.rows import SIDES

Document = tuple[list[str], list[str]]

_DOCUMENT = "lingo_dm.doc"  # keeps each row's `doc` while that column numbers the units
_BATCH = 20_000  # rows of units that are aligned at once, which bounds memory
_WIDE_SPACE = re.compile(r"[^\S\n ]")  # sentencex 1.0 crashes on some, such as a no-break space
# The splitter keeps a quotation in one piece, but only in the marks that it knows for that language, so
# two sides would be cut differently. It is shown a capital for an opening mark, and a space for others.
_OPENING_QUOTE = re.compile(r"""[„«「『]|(?<![^\s(])["“'‘»](?=\w)|(?<=[\u3000-\uffef])“""")
_OTHER_QUOTE = re.compile(r"""["“”»」』]|(?<!\w)['‘’]|['‘’](?!\w)""")
# Thai and Lao have no full stop. A space ends a sentence or a clause, and cutting there gives wrong pairs.
_UNMARKED = ("th", "lo")
# Marks that never open; those that may, if they stand between a sentence and a space; and French spacing.
_CLOSING_MARKS = re.compile(r"""(?:[”’)」』）]|(?<=\S)["'“‘«»›‹]+(?![^\s,.)])|\s?»(?![^\s,.]))+\.?""")
_WIDEST_WRAP = 132  # characters; no editor or mail program wraps at more
_FULL_LINE = 0.7  # of the wrapping width: a shorter line is a heading, or ends its paragraph


def split_sentences(rows: pa.Table, files: list[tuple[str, str]], src_lang: str, tgt_lang: str) -> pa.Table:
    """From ROWS of paragraphs to ROWS of sentences, in which `doc` numbers the units.

    The shorter side of a unit is padded with nulls, and each sentence keeps its paragraph's line.
    """
    in_table = np.array([src == tgt for src, tgt in files], bool)[rows["file"].to_numpy()]
    starts = np.flatnonzero(in_table | (np.diff(rows["doc"].to_numpy(), prepend=-1) != 0))
    texts, codes = [rows[side].to_pylist() for side in SIDES], list(map(without_region, (src_lang, tgt_lang)))
    if unmarked := [code for code in codes if standard_code(code) in _UNMARKED]:
        raise LingoError(
            f"Text in {unmarked[0]!r} does not mark where sentences end, so it cannot be split safely. Use "
            "its paragraphs whole, or split it with a tool for that language and align the sentences."
        )
    sentences: list[tuple[str | None, str | None]] = []
    origins: list[tuple[int, int, int]] = []  # the source's row, the target's row, and the unit
    for unit, (start, stop) in enumerate(pairwise([*starts.tolist(), len(rows)])):
        sides = [
            [
                (text, start + at)
                for at, paragraph in _paragraphs(side[start:stop])
                for text in _split(paragraph, code)
            ]
            or [("", start)] * bool(in_table[start])  # an empty cell stays, for cleaning to report
            for side, code in zip(texts, codes, strict=True)
        ]
        for src, tgt in zip_longest(*sides):
            sentences.append((src and src[0], tgt and tgt[0]))
            origins.append(((src or tgt)[1], (tgt or src)[1], unit))
    src_rows, tgt_rows, units = np.array(origins, np.int64).reshape(-1, 3).T
    # Taking the texts too would copy a paragraph for each of its sentences.
    others = rows.drop_columns(list(SIDES)).take(src_rows)
    columns = {name: others[name] for name in others.column_names}
    columns |= {"tgt_line": rows["tgt_line"].take(tgt_rows), "doc": pa.array(units), _DOCUMENT: others["doc"]}
    split = {
        side: pa.array([pair[at] for pair in sentences], pa.large_string()) for at, side in enumerate(SIDES)
    }
    return pa.table(split | columns)


def _paragraphs(lines: list[str | None]) -> Iterator[tuple[int, str]]:
    """Each paragraph with the position of its first line: one line, unless the text is hard-wrapped."""
    texts = [(line or "").strip() for line in lines]
    width, first = _wrapping_width(texts), 0
    for at, (text, following) in enumerate(pairwise([*texts, ""])):
        if not (width and following and len(text) >= _FULL_LINE * width):
            yield first, " ".join(texts[first : at + 1])
            first = at + 1


def _wrapping_width(lines: list[str]) -> int | None:
    """Text is wrapped if most lines that another follows are about as long as any, and end in a word."""
    followed = [line for line, following in pairwise(lines) if line and following]
    if len(followed) < 3:
        return None
    lengths = sorted(map(len, followed))
    width = lengths[len(lengths) * 19 // 20]
    unfinished = sum(
        len(line) >= 0.85 * width and (line[-1].isalnum() or line[-1] == ",") for line in followed
    )
    return width if 30 <= width <= _WIDEST_WRAP and 2 * unfinished > len(followed) else None


def _split(paragraph: str, language: str) -> list[str]:
    """The splitter says only where to cut, so whatever it does, the text stays as it is."""
    from sentencex import get_sentence_boundaries

    shown = _OTHER_QUOTE.sub(" ", _OPENING_QUOTE.sub("A", _WIDE_SPACE.sub(" ", paragraph)))
    ends = [0, len(paragraph)]
    for sentence in get_sentence_boundaries(language, shown):
        start, stop = sentence["start_index"], sentence["end_index"]
        ends.append(_past_closing_marks(paragraph, start + len(shown[start:stop].rstrip())))
    cuts = sorted(set(ends))
    return [text for start, stop in pairwise(cuts) if (text := paragraph[start:stop].strip())]


def _past_closing_marks(paragraph: str, cut: int) -> int:
    """The cut after the marks that close a quotation there, or 0 if its sentence goes on: "Why?" he said."""
    if not (marks := _CLOSING_MARKS.match(paragraph, cut)):
        return cut
    following = paragraph[marks.end() : marks.end() + 3].lstrip()[:1]
    return 0 if following.islower() or following in (",", "，") else marks.end()


def align_units(
    units: Sequence[Document], method: Method = "lexical", model: str = DEFAULT_MODEL
) -> list[list[Bead]]:
    """As `align_documents`; but a unit of one sentence a side is a pair on its author's word."""
    plain = [len(src) == len(tgt) == 1 for src, tgt in units]
    # The plain pairs are aligned too, if anything is, since the lexicon learns from them.
    aligned = [[] for _ in units] if all(plain) else align_documents(units, method, model)
    return [
        [Bead((0,), (0,), 1.0)] if is_plain else beads for is_plain, beads in zip(plain, aligned, strict=True)
    ]


def is_kept(
    bead: Bead, keep_merged: bool, min_confidence: float = CONFIDENT, is_whole_unit: bool = False
) -> bool:
    """A bead that holds a whole unit is the pair as it was given, so it needs no `keep_merged`."""
    fits = keep_merged or is_whole_unit or len(bead.src) == len(bead.tgt) == 1
    return bool(bead.src and bead.tgt) and fits and bead.confidence >= min_confidence


def align_sentences(rows: pa.Table, files: list[tuple[str, str]], keep_merged: bool) -> Rebuilt:
    """Pair the sentences that `split_sentences` gave.

    Each sentence stands once in the result's rows, dropped or joined. `doc` is the document again.
    """
    spans = np.array(list(_kept_spans(rows, keep_merged)), np.int64).reshape(-1, 4)
    if not len(spans):
        raise LingoError(
            f"No sentences of {' + '.join(dict.fromkeys(files[0]))} could be paired. Check that its sides "
            'belong together. If they divide sentences differently, set cleaning={"keep_merged": True}.'
        )
    rows = rows.set_column(rows.column_names.index("doc"), "doc", rows[_DOCUMENT]).drop_columns([_DOCUMENT])
    found = rebuild(rows, measure_rows(rows), files, Pairing.of(spans))
    # Two sentences share a row only by their positions. So those left out are listed apart, each with its
    # own line, and only merged pairs count as made anew.
    dropped, record = found.dropped, found.repaired
    lone = [
        dropped.set_column(at, SIDES[at], pa.nulls(len(dropped), pa.large_string())).filter(
            dropped[SIDES[1 - at]].is_valid()
        )
        for at in (1, 0)
    ]
    merged = (pc.field("src_count") > 1) | (pc.field("tgt_count") > 1)
    return found._replace(dropped=pa.concat_tables(lone), repaired=record.filter(merged))


def _kept_spans(rows: pa.Table, keep_merged: bool) -> Iterator[tuple[int, int, int, int]]:
    """(source start, source stop, target start, target stop) of each pair, in row positions."""
    starts = np.flatnonzero(np.diff(rows["doc"].to_numpy(), prepend=-1, append=-1))
    batches = np.unique(starts[:-1] * (len(rows) // _BATCH + 1) // max(len(rows), 1), return_index=True)[1]
    for first, last in pairwise([*batches, len(starts) - 1]):
        edges = starts[first : last + 1].tolist()
        src, tgt = (rows[side][edges[0] : edges[-1]].to_pylist() for side in SIDES)
        units = [
            tuple(
                [text for text in side[start - edges[0] : stop - edges[0]] if text is not None]
                for side in (src, tgt)
            )
            for start, stop in pairwise(edges)
        ]
        for start, beads in zip(edges, align_units(units), strict=False):  # type: ignore[arg-type]
            for bead in beads:
                if is_kept(bead, keep_merged, is_whole_unit=len(beads) == 1):
                    yield (
                        start + bead.src[0],
                        start + bead.src[-1] + 1,
                        start + bead.tgt[0],
                        start + bead.tgt[-1] + 1,
                    )
