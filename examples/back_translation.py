"""Back-translation: train the reverse model, translate German text with it, and mix that in under a tag.

python -m examples.back_translation [STEPS]
"""

import sys

from lightning.pytorch import Trainer, seed_everything

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, NMTDataModule
from lingo_dm.model import Translator

SETTINGS = {"vocab": {"size": 500, "shared": True}, "max_tokens": 512}


def train(data: NMTDataModule, steps: int) -> Translator:
    model = Translator(
        width=64, layers=2, feedforward=128, learning_rate=0.006, warmup_steps=100, decay_steps=steps
    )
    trainer = Trainer(
        max_steps=steps, gradient_clip_val=1, limit_val_batches=0, logger=False, enable_checkpointing=False
    )
    trainer.fit(model, data)
    return model


def main(steps: int = 1000, size: int = 1000) -> tuple[Translator, NMTDataModule]:
    seed_everything(0)
    pairs = toy_pairs(2 * size)  # synthetic
    parallel, german = pairs[:size], [de for _, de in pairs[size:]]

    reverse = train(NMTDataModule([(de, en) for en, de in parallel], "de", "en", **SETTINGS), steps)
    english = reverse.translate(german, beam_size=1)

    # The tag tells the model that these sources are machine-made, and keeps them out of val and test.
    synthetic = Corpus(list(zip(english, german, strict=True)), tag="bt", name="back-translated")
    data = NMTDataModule([Corpus(parallel, name="parallel"), synthetic], "en", "de", **SETTINGS)
    model = train(data, steps)

    source = data.val_dataset.src_sentences[0]
    print(data.report, source, *model.translate([source]), sep="\n")  # real text is translated with no tag
    return model, data


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
