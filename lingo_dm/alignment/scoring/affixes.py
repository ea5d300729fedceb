"""Text that every line of a side starts or ends with, such as a task prefix or a language tag.

It has no translation, so it would count against every pair.
"""

import re
from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.alignment.features.sampling import spread_out
from lingo_dm.core.arrays import number_array

_SAMPLE = 50  # distinct lines; fewer can share their first word by chance
_EXCEPTIONS = 2  # at either end of the sorted sample
_LONGEST = 200  # characters


def without_affixes(texts: pa.Array) -> pa.Array:
    lines = set(texts.take(number_array(spread_out(len(texts), 2 * _SAMPLE))).to_pylist()) - {None, ""}
    if len(lines) < _SAMPLE:
        return texts
    prefix = _shared_words([line[:_LONGEST] for line in lines])
    suffix = _shared_words([line[:-_LONGEST:-1] for line in lines])[::-1]
    if not prefix and not suffix:
        return texts
    return pc.replace_substring_regex(texts, f"^{re.escape(prefix)}|{re.escape(suffix)}$", "")


def _shared_words(lines: list[str]) -> str:
    """With the space after them. Marks alone do not count: tokenized sentences all end in " ."."""
    lines = sorted(lines)
    low, high = (lines[at].split(" ")[:-1] for at in (_EXCEPTIONS, -1 - _EXCEPTIONS))
    shared = "".join(
        f"{word} " for word, _ in takewhile(lambda two: two[0] == two[1], zip(low, high, strict=False))
    )
    return shared if any(map(str.isalpha, shared)) else ""
