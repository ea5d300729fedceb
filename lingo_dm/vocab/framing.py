"""From the ids of a pair to what a model takes."""

from typing import Any, NamedTuple

import numpy as np

from lingo_dm.vocab.tags import Direction, opening_tags
from lingo_dm.vocab.vocabs import Vocabs


class Frame(NamedTuple):
    """The ids that stand around one side's text. Cutting a long text keeps them."""

    before: list[int]
    after: list[int]

    @property
    def size(self) -> int:
        return len(self.before) + len(self.after)


class Framing:
    """For an encoder and a decoder: BOS, any tags, the source and EOS; then BOS, the target and EOS.

    Subclass it for a model that wants other special tokens or other inputs.

    Attributes:
        cache_version: As for a DataSource: without it, a subclass's data is encoded at each preparation.
    """

    cache_version: Any = None

    def frames(self, vocabs: Vocabs, direction: Direction) -> tuple[Frame, Frame]:
        """For the source and for the target."""
        src, tgt = vocabs
        tags = [src.tag_id(tag) for tag in opening_tags(direction, src.tags)]
        return Frame([src.bos_id, *tags], [src.eos_id]), Frame([tgt.bos_id], [tgt.eos_id])

    def lengths(self, src: np.ndarray, tgt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the framed sides' lengths, those of the two sequences that limits and budgets count."""
        return src, tgt

    def model_inputs(self, batch: Any) -> dict[str, Any]:
        """The keyword arguments that `model(**batch)` gets."""
        return {"src": batch.src, "decoder_input": batch.decoder_input}
