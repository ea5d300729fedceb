"""Multi30k English to German in the setting of Wu et al. (2021), who report 41.0 BLEU: published [STEPS]

It wants a GPU, and sacremoses. The text is lower-cased and tokenized as the shared task's was, so the
score is not comparable with cased sacreBLEU.
"""

import sys
import time
from collections import deque

import sacrebleu
import torch
from lightning.pytorch import Callback, Trainer, seed_everything
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from benchmarks.common import print_table, public_data
from lingo_dm import NMTDataModule, load_data
from lingo_dm.model import Translator

_MODEL = {"width": 128, "layers": 4, "feedforward": 256, "dropout": 0.3, "beam_size": 5}
_SCHEDULE = {"learning_rate": 0.005, "warmup_steps": 2000}
_AVERAGED_EPOCHS = 10


class _LastEpochs(Callback):
    def __init__(self) -> None:
        self.weights: deque = deque(maxlen=_AVERAGED_EPOCHS)

    def on_train_epoch_end(self, trainer, model) -> None:
        self.weights.append(torch.nn.utils.parameters_to_vector(model.parameters()).detach().cpu())


def _tokenized(name: str) -> list[tuple[str, str]]:
    frame, sides = load_data(f"{public_data()}/multi30k/{name}.{{lang}}.gz", "en", "de"), []
    for language, texts in (("en", frame.src), ("de", frame.tgt)):
        normalizer, tokenizer = MosesPunctNormalizer(language), MosesTokenizer(language)
        sides.append([tokenizer.tokenize(normalizer.normalize(t.lower()), return_str=True) for t in texts])
    return list(zip(*sides, strict=True))


def main(steps: int = 8000) -> None:
    seed_everything(0, verbose=False)
    vocab = {"size": 10_000, "shared": True}
    dm = NMTDataModule(_tokenized("train"), "en", "de", val=0, vocab=vocab, max_tokens=8192)
    model, last = Translator(**_MODEL, **_SCHEDULE), _LastEpochs()
    trainer = Trainer(
        devices=1,
        max_steps=steps,
        callbacks=[last],
        profiler="simple",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    start = time.perf_counter()
    trainer.fit(model, dm)
    elapsed, spent = time.perf_counter() - start, trainer.profiler.recorded_durations
    waited = sum(sum(spent[name]) for name in spent if name.endswith(("dataloader_next", ".batch_to_device")))

    torch.nn.utils.vector_to_parameters(torch.stack(list(last.weights)).mean(0), model.parameters())
    sources, references = zip(*_tokenized("test_2016_flickr"), strict=True)
    found = model.to(device := trainer.strategy.root_device).translate(sources)
    bleu = sacrebleu.corpus_bleu(found, [references], tokenize="none", force=True).score
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    print_table(
        ("device", "steps", "test2016 BLEU", "training", "waiting for data, and copying it"),
        [(name, steps, f"{bleu:.1f}", f"{elapsed:.0f} s", f"{waited / elapsed:.1%}")],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
