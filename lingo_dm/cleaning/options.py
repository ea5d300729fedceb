"""Which rules to apply."""

from dataclasses import dataclass, field
from typing import Literal

from lingo_dm.cleaning.pair_filter import PairFilter, as_filter
from lingo_dm.core.errors import LingoError
from lingo_dm.core.validation import require_choice, require_flags, require_type


@dataclass(frozen=True)
class CleaningOptions:
    """What to drop from the training data. Val and test files are never filtered.

    Args:
        drop_empty: Pairs with an empty side.
        drop_duplicates: All but the first of equal pairs.
        drop_copies: Pairs whose target is the source.
        max_ratio: Pairs with one side this many times longer than is usual in their corpus; null is off.
        drop_leakage: Training pairs that share a sentence with val or test.
        too_long: Whether pairs over `max_length` are dropped, or cut with EOS kept.
        keep_merged: In a repair, also keep pairs that join several lines.
        drop_non_translations: Pairs whose words do not match, by a lexicon learnt from their corpus.
        drop_wrong_language: Pairs with a side in another language (needs the langid extra).
        filters: Your own: PairFilter objects, or functions `f(src, tgt) -> bool`.
    """

    drop_empty: bool = True
    drop_duplicates: bool = True
    drop_copies: bool = True
    max_ratio: float | None = 3.0
    drop_leakage: bool = True
    too_long: Literal["drop", "cut"] = "drop"
    keep_merged: bool = False
    drop_non_translations: bool = False
    drop_wrong_language: bool = False
    filters: list[PairFilter] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_flags("cleaning", self)
        require_choice("cleaning.too_long", self.too_long, ("drop", "cut"))
        if self.max_ratio is not None and not (
            isinstance(self.max_ratio, int | float) and self.max_ratio > 1
        ):
            raise LingoError(
                f"cleaning.max_ratio must be above 1, or None for off; it is {self.max_ratio!r}."
            )
        require_type("cleaning.filters", self.filters, list | tuple, "a list of filters")
        object.__setattr__(self, "filters", [as_filter(one) for one in self.filters])
