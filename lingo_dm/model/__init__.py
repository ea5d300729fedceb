"""A small nn.Transformer translator that shows the DataModule at work."""

from lingo_dm.model.metrics import BLEU, ChrF
from lingo_dm.model.translator import Translator

__all__ = ["BLEU", "ChrF", "Translator"]
