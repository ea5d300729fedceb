"""A small translator that shows the DataModule at work, and can be copied as a start for your own.

`network` holds the layers, an nn.Transformer. `translator` is the LightningModule around it: it takes its
vocabularies from the DataModule and saves them with its weights, so that a checkpoint alone can translate.
`decoding` is the beam search, `metrics` gives scores that do not depend on batches or ranks, and `long_rows`
keeps a very long sentence from using up the memory.

    Translator.load_from_checkpoint("last.ckpt").translate(["Good morning."])
"""

from lingo_dm.model.metrics import BLEU, ChrF
from lingo_dm.model.translator import Translator

__all__ = ["BLEU", "ChrF", "Translator"]
