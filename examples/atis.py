"""The example model on a custom source, predicting the intent of ATIS flight queries.

python -m examples.atis FOLDER
"""

import sys

from lightning.pytorch import Trainer, seed_everything

from examples.atis_source import AtisSource
from lingo_dm import CleaningOptions, NMTDataModule, VocabOptions
from lingo_dm.model import Translator

STEPS = 700


def main(folder: str) -> None:
    seed_everything(0)
    data = NMTDataModule(
        train=AtisSource(folder, "train"),
        val=0.25,
        test=AtisSource(folder, "test"),
        vocab=VocabOptions(kind="word"),
        # Labels are not translations, and repeated queries are part of this data set.
        on_misaligned="ignore",
        cleaning=CleaningOptions(
            drop_duplicates=False, drop_copies=False, max_ratio=None, drop_leakage=False
        ),
        batch_size=64,
        bucketing=False,
    )
    model = Translator(
        width=64, layers=1, feedforward=128, learning_rate=0.01, warmup_steps=50, decay_steps=STEPS
    )
    Trainer(max_steps=STEPS, check_val_every_n_epoch=4, logger=False, enable_checkpointing=False).fit(
        model, data
    )

    test = data.test_dataset
    predicted = model.translate(list(test.src_sentences))
    right = sum(guess == intent for guess, intent in zip(predicted, test.tgt_sentences, strict=True))
    print(f"{data.report}\n\nIntent accuracy {right / len(test):.1%} on {len(test)} test queries")


if __name__ == "__main__":
    main(*sys.argv[1:])
