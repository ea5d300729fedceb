"""Text to ids and back, and ids to a model's inputs. Two of the package's four seams are here.

A *tokenizer* is a `Vocab`: words, characters and SentencePiece models are built in. A `Framing` puts
special tokens around each side's ids, and names the tensors that a model takes. Everything about tags,
the reserved tokens such as <2de> and <bt> that open a source, is in `tags`. `pretrained` fills both seams
from a transformers tokenizer.
"""

from lingo_dm.vocab.base import Vocab
from lingo_dm.vocab.framing import Frame, Framing
from lingo_dm.vocab.options import VocabOptions
from lingo_dm.vocab.pieces import PieceVocab
from lingo_dm.vocab.pretrained import PretrainedOptions
from lingo_dm.vocab.tags import Direction
from lingo_dm.vocab.vocabs import Vocabs
from lingo_dm.vocab.words import WordVocab

__all__ = [
    "Direction",
    "Frame",
    "Framing",
    "PieceVocab",
    "PretrainedOptions",
    "Vocab",
    "VocabOptions",
    "Vocabs",
    "WordVocab",
]
