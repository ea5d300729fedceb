"""What the example model makes of Multi30k: training {bleu,slip,noise,multilingual,throughput}"""

import random
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import torch
import yaml
from lightning.pytorch import Trainer, seed_everything

from benchmarks.common import ROOT, print_table, public_data
from benchmarks.scoring_data import COPY, MISPAIRED, TRUNCATED, WRONG_LANGUAGE, clean, with_noise
from lingo_dm import Corpus, NMTDataModule, load_data, save_data
from lingo_dm.model import Translator

_STEPS = 800  # of each run in a comparison


def _config(name: str) -> dict:
    return yaml.safe_load((ROOT / "configs" / name).read_text())


def _multi30k(name: str) -> str:
    return f"{public_data()}/multi30k/{name}.{{lang}}.gz"


def _data(config: dict, **changes) -> NMTDataModule:
    local = {"train": _multi30k("train"), "val": 0, "test": _multi30k("test_2016_flickr")}
    return NMTDataModule(**{**config["data"], **local, **changes})


def _train(config: dict, dm: NMTDataModule, steps: int) -> tuple[Translator, dict, float]:
    seed_everything(0, verbose=False)
    model = Translator(**{**config["model"], "decay_steps": steps})
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    trainer, start = Trainer(**{**config["trainer"], "max_steps": steps}, **quiet), time.perf_counter()
    trainer.fit(model, dm)
    minutes = (time.perf_counter() - start) / 60
    return model, trainer.test(model, dm, verbose=False)[0], minutes


def bleu() -> None:
    config = _config("multi30k.yaml")
    _, scores, minutes = _train(config, _data(config, val=_multi30k("val")), config["trainer"]["max_steps"])
    print(f"test2016 BLEU {scores['test_bleu']:.1f}, after {minutes:.1f} minutes")


def slip() -> None:
    """The middle third of the targets stands one row too high."""
    config, frame = _config("multi30k.yaml"), load_data(_multi30k("train"), "en", "de")
    targets, third = list(frame.tgt), len(frame) // 3
    targets.insert(2 * third, targets.pop(third))
    with tempfile.TemporaryDirectory() as folder:
        save_data(frame.assign(tgt=targets), path := Path(folder, "slipped.{lang}"), "en", "de")
        runs = {
            policy: _train(config, _data(config, train=path, on_misaligned=policy), _STEPS)
            for policy in ("repair", "ignore")
        }
    print_table(
        ("on_misaligned", "BLEU"), [(policy, f"{run[1]['test_bleu']:.1f}") for policy, run in runs.items()]
    )


def noise() -> None:
    """A tenth of the targets each are mispaired, in French, near copies of the source, and cut in half."""
    config = _config("multi30k.yaml")
    german, french = (load_data(_multi30k("train"), "en", language) for language in ("de", "fr"))
    original = clean(german.src, german.tgt)
    shares = dict.fromkeys((MISPAIRED, WRONG_LANGUAGE, COPY, TRUNCATED), 0.1)
    noisy, rows = with_noise(original, shares, random.Random(0), list(french.tgt)), []
    for name, corpus, filtered in (
        ("clean", original, False),
        ("noisy", noisy, False),
        ("noisy", noisy, True),
    ):
        train = Corpus(german.assign(tgt=corpus.tgt), cleaning={"drop_non_translations": filtered})
        _, scores, _ = _train(config, dm := _data(config, train=train), _STEPS)
        rows.append((name, filtered, f"{len(dm.train_dataset):,}", f"{scores['test_bleu']:.1f}"))
    print_table(("corpus", "drop_non_translations", "pairs", "BLEU"), rows)


def multilingual() -> None:
    from py3langid import classify

    config = _config("multilingual.yaml")
    sets = {
        name: [Corpus(_multi30k(name), tgt_lang=language) for language in ("de", "fr")]
        for name in ("train", "test_2016_flickr")
    }
    dm = _data(config, train=sets["train"], test=sets["test_2016_flickr"])
    model, scores, _ = _train(config, dm, config["trainer"]["max_steps"])
    rows = []
    for language in ("de", "fr"):
        found = [
            classify(text)[0] for text in model.translate(dm.test_dataset.src_sentences[:1000], language)
        ]
        rows.append(
            (
                language,
                f"{scores[f'test_bleu_en-{language}']:.1f}",
                f"{found.count(language) / len(found):.1%}",
            )
        )
    print_table(("asked for", "BLEU", "in that language, by py3langid"), rows)


def throughput() -> None:
    """Real tokens a second, and the share of that time spent waiting for a batch."""
    config, device = _config("multi30k.yaml"), "cuda" if torch.cuda.is_available() else "cpu"
    rates = {}
    for label, budget in {
        "random": {"batch_size": 128, "bucketing": False},
        "bucketed": {"batch_size": 128},
        "2,048 tokens": {"max_tokens": 2048},
    }.items():
        dm, model = _data(config, **{"max_tokens": None, **budget}), Translator(**config["model"])
        Trainer(
            max_steps=2,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        ).fit(model, dm)
        optimizer, tokens, busy = torch.optim.Adam(model.to(device).parameters()), 0, 0.0
        start = time.perf_counter()
        for batch in islice(dm.train_dataloader(), 40):
            begun, batch = time.perf_counter(), batch.to(device)
            logits = model(batch.src, batch.decoder_input).flatten(0, 1)
            torch.nn.functional.cross_entropy(
                logits, batch.labels.flatten(), ignore_index=0, label_smoothing=0.1
            ).backward()
            optimizer.step()
            optimizer.zero_grad()
            tokens += int((~batch.src_padding_mask).sum() + (~batch.tgt_padding_mask).sum())
            busy += time.perf_counter() - begun
        elapsed = time.perf_counter() - start
        rates[label] = tokens / elapsed, 1 - busy / elapsed
    rows = [
        (label, f"{rate:,.0f}", f"{rate / rates['random'][0]:.2f}×", f"{waiting:.2%}")
        for label, (rate, waiting) in rates.items()
    ]
    print_table((f"batches ({device})", "tokens/s", "against random", "waiting for data"), rows)


if __name__ == "__main__":
    {run.__name__: run for run in (bleu, slip, noise, multilingual, throughput)}[sys.argv[1]]()
