"""A loss that weights each pair by a score which its corpus carries.

python -m examples.weighted_loss [STEPS]
"""

import sys

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Trainer, seed_everything
from torch.nn.functional import cross_entropy

from examples.toy_corpus import toy_pairs
from lingo_dm import Batch, Corpus, NMTDataModule
from lingo_dm.model import Translator


class WeightedTranslator(Translator):
    def training_step(self, batch: Batch, batch_idx: int) -> torch.Tensor:
        logits = self(**batch).transpose(1, 2)
        losses = cross_entropy(logits, batch.labels, ignore_index=batch.tgt_pad_id, reduction="none").sum(1)
        weights = batch.columns["score"].float().nan_to_num(1.0)  # a corpus with no score counts in full
        return (weights * losses).sum() / (batch.labels != batch.tgt_pad_id).sum()


def make_data() -> NMTDataModule:
    pairs = toy_pairs(2000)  # synthetic, as are the scores; `score_pairs` gives real ones
    crawl = pd.DataFrame(pairs[500:], columns=["en", "de"])
    crawl["score"] = np.random.default_rng(0).random(len(crawl))
    corpora = [
        Corpus(pairs[:500], name="gold"),
        Corpus(crawl, name="crawl", columns=["score"], where=[("score", ">", 0.2)], hold_out=False),
    ]
    return NMTDataModule(corpora, "en", "de", vocab={"size": 500, "shared": True}, max_tokens=512)


def main(steps: int = 1000) -> tuple[Translator, NMTDataModule]:
    seed_everything(0)
    model = WeightedTranslator(
        width=64, layers=2, feedforward=128, learning_rate=0.006, warmup_steps=100, decay_steps=steps
    )
    trainer = Trainer(max_steps=steps, gradient_clip_val=1, logger=False, enable_checkpointing=False)
    trainer.fit(model, data := make_data())
    return model, data


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
