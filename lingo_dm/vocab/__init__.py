"""Text to ids and back: one interface over word, character and SentencePiece vocabularies."""

from lingo_dm.vocab.base import Vocab, language_tag
from lingo_dm.vocab.options import VocabOptions
from lingo_dm.vocab.pieces import PieceVocab
from lingo_dm.vocab.words import WordVocab

__all__ = ["PieceVocab", "Vocab", "VocabOptions", "WordVocab", "language_tag"]
