"""Fine-tuning: the ids and inputs of a pretrained model, from its own transformers tokenizer.

It fills the package's two seams. `vocab` wraps the tokenizer as a Vocab, and `framing` is what an
encoder-decoder or a decoder-only model takes. `model` makes both from the `options`.

The ids are those of the tokenizer's own call on the whole text, prompt and chat template included
(`prompts`), with one exception: data that spells a special token stays text (`special_tokens`).
`encoding` gets them faster `by_word` where that is safe. transformers is imported on first use only.
"""

from lingo_dm.vocab.pretrained.model import PretrainedModel
from lingo_dm.vocab.pretrained.options import PretrainedOptions
from lingo_dm.vocab.pretrained.vocab import PretrainedVocab, TokenizerRecord

__all__ = ["PretrainedModel", "PretrainedOptions", "PretrainedVocab", "TokenizerRecord"]
