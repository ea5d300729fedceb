"""Every public function and command, on one corpus, each beside what a user would do otherwise.

A row is (what, our seconds, the peer's name, its seconds).
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd
import sentencepiece as spm
import torch
from lightning.pytorch import Trainer
from torch.utils.data import DataLoader

import lingo_dm
from benchmarks import recipe
from benchmarks.common import in_fresh_process, seconds
from lingo_dm import BucketBatchSampler, NMTDataModule, NMTDataset, collate_fn
from lingo_dm.model import Translator

Row = tuple[str, float, str, float | None]
LANGUAGES = ("en", "de")
_BATCHES = 200


def _peer(name: str, path: Path) -> float | None:
    python = os.environ.get("PEERS_PYTHON")
    return (
        in_fresh_process("benchmarks.peers", name, path, python=python, HF_HUB_OFFLINE="1")["seconds"]
        if python
        else None
    )


def _paths(prefix: str) -> list[str]:
    return [f"{prefix}.{language}" for language in LANGUAGES]


def first_batch(location: object, **settings) -> float:
    with tempfile.TemporaryDirectory() as cache:
        dm = NMTDataModule(location, *LANGUAGES, batch_size=128, cache_dir=cache, **settings)
        return seconds(lambda: next(iter(dm.train_dataloader())))


def recipe_first_batch(prefix: str, folder: Path, kind: str = "bpe") -> float:
    return seconds(lambda: next(iter(recipe.recipe_loader(_paths(prefix), folder, kind))))


def files(prefix: str, folder: Path, repeats: int) -> Iterator[Row]:
    def by_hand() -> pd.DataFrame:
        return pd.DataFrame(dict(zip(("src", "tgt"), map(recipe.read_lines, _paths(prefix)), strict=True)))

    frame = lingo_dm.parallel_txt_to_dataframe(*_paths(prefix))
    yield (
        "`parallel_txt_to_dataframe`",
        seconds(lambda: lingo_dm.parallel_txt_to_dataframe(*_paths(prefix)), repeats),
        "lines into pandas",
        seconds(by_hand, repeats),
    )
    ours, theirs = folder / "ours.tsv", folder / "theirs.tsv"
    yield (
        "`save_data`, TSV",
        seconds(lambda: lingo_dm.save_data(frame, ours), repeats),
        "pandas",
        seconds(lambda: frame.to_csv(theirs, sep="\t", index=False), repeats),
    )
    yield (
        "`load_data`, TSV",
        seconds(lambda: lingo_dm.load_data(theirs), repeats),
        "pandas",
        seconds(lambda: pd.read_csv(theirs, sep="\t"), repeats),
    )
    lingo_dm.save_data(frame, lines := folder / "ours.jsonl")
    yield (
        "`load_data`, JSON Lines",
        seconds(lambda: lingo_dm.load_data(lines), repeats),
        "datasets",
        _peer("read_json_lines", lines),
    )
    yield "`diagnose_alignment`", seconds(lambda: lingo_dm.diagnose_alignment(frame), repeats), "", None
    yield (
        "`shuffle_target_side`",
        seconds(lambda: lingo_dm.shuffle_target_side(frame), repeats),
        "pandas",
        seconds(lambda: frame.assign(tgt=frame.tgt.sample(frac=1).array), repeats),
    )


def aligning(prefix: str, folder: Path) -> Iterator[Row]:
    src, tgt = (recipe.read_lines(path)[:500] for path in _paths(prefix))
    (folder / "documents.json").write_text(json.dumps([(src, tgt)]))
    nltk = _peer("gale_church", folder / "documents.json")
    for method in ("length", "lexical"):
        yield (
            f"`align_documents`, {method}, 500 lines",
            seconds(lambda m=method: lingo_dm.align_documents([(src, tgt)], m), 2),
            "NLTK",
            nltk,
        )
    yield (
        "`align_one_to_one`, 500 lines",
        seconds(lambda: lingo_dm.align_one_to_one(src, tgt), 2),
        "NLTK",
        nltk,
    )


def _by_words(prefix: str) -> DataLoader:
    sides = []
    for path in _paths(prefix):
        ids: dict[str, int] = {}
        sides.append(
            [
                [2, *(ids.setdefault(word, len(ids) + 4) for word in line.split()), 3]
                for line in recipe.read_lines(path)
            ]
        )
    return recipe.loader_of(list(zip(*sides, strict=True)))


def preparing(prefix: str, folder: Path) -> Iterator[Row]:
    location = f"{prefix}.{{lang}}"
    yield "first batch, BPE", first_batch(location), "recipe", recipe_first_batch(prefix, folder)
    models = [str(folder / f"{side}.model") for side in ("src", "tgt")]

    def by_existing() -> None:
        sides = (
            spm.SentencePieceProcessor(model).encode(recipe.read_lines(path), num_threads=2)
            for model, path in zip(models, _paths(prefix), strict=True)
        )
        next(iter(recipe.loader_of(list(zip(*sides, strict=True)))))

    yield (
        "first batch, existing models",
        first_batch(location, vocab=models),
        "recipe, untrained",
        seconds(by_existing),
    )
    words = seconds(lambda: next(iter(_by_words(prefix))))
    yield "first batch, words", first_batch(location, vocab={"kind": "word"}), "a dict of words", words
    yield (
        "`NMTDataset(path)`",
        seconds(lambda: NMTDataset(location, src_lang="en", tgt_lang="de")),
        "a dict of words",
        words,
    )


def _pass(loader: DataLoader) -> float:
    return seconds(lambda: sum(1 for _ in islice(loader, _BATCHES)), 3)


def _prepared(prefix: str, folder: Path, **vocab) -> tuple[NMTDataModule, list, list[list[str]]]:
    """The DataModule, its SentencePiece models, and the text of the batches that are timed."""
    dm = NMTDataModule(f"{prefix}.{{lang}}", *LANGUAGES, batch_size=128, cache_dir=folder, vocab=vocab)
    models = [spm.SentencePieceProcessor(model_proto=own.to_bytes()) for own in dm.vocabs]
    sides = dm.train_dataset.src_sentences, dm.train_dataset.tgt_sentences
    return dm, models, [side[: 128 * _BATCHES] for side in sides]


def loading(prefix: str, folder: Path) -> Iterator[Row]:
    dm, models, texts = _prepared(prefix, folder)
    dataset, encoded = (
        dm.train_dataset,
        list(map(spm.SentencePieceProcessor.encode, models, texts, strict=True)),
    )
    lists = _pass(recipe.loader_of(list(zip(*encoded, strict=True))))
    sampler = BucketBatchSampler(dataset, batch_size=128)
    loaders = {
        "`train_dataloader`": dm.train_dataloader(),
        "`BucketBatchSampler` in a plain DataLoader": DataLoader(
            dataset, batch_sampler=sampler, collate_fn=collate_fn
        ),
        "`ds[i]` in a plain DataLoader": DataLoader(
            dataset, 128, True, collate_fn=lambda rows: collate_fn(list(rows))
        ),
    }
    yield from ((what, _pass(loader), "recipe", lists) for what, loader in loaders.items())
    for name, given in (("encode", texts[0]), ("decode", encoded[0])):
        ours, theirs = (seconds(partial(getattr(own, name), given), 3) for own in (dm.src_vocab, models[0]))
        yield f"`vocab.{name}`, a list", ours, "SentencePiece", theirs


def _sample_each(models: list, rate: float, pairs: list) -> tuple:
    encode = partial(spm.SentencePieceProcessor.encode, enable_sampling=True, alpha=rate, nbest_size=-1)
    return recipe.collate([list(map(encode, models, pair, strict=True)) for pair in pairs])


def sampling(prefix: str, folder: Path) -> Iterator[Row]:
    for kind, rate in (("bpe", 0.1), ("unigram", 0.2)):
        dm, models, texts = _prepared(prefix, folder, kind=kind, sampling=rate)
        plain = DataLoader(
            list(zip(*texts, strict=True)), 128, True, collate_fn=partial(_sample_each, models, rate)
        )
        yield (
            f"sampled subwords, {kind}",
            _pass(dm.train_dataloader()),
            "SentencePiece's sampler",
            _pass(plain),
        )


def _python(*arguments: object, cwd: Path) -> float:
    line = [sys.executable, *map(str, arguments)]
    return seconds(lambda: subprocess.run(line, cwd=cwd, check=True, capture_output=True))


def command(*arguments: object, cwd: Path) -> float:
    return _python("-m", "lingo_dm", *arguments, cwd=cwd)


def commands(prefix: str, folder: Path) -> Iterator[Row]:
    ours = partial(command, cwd=folder)
    by_pandas = "import pandas; pandas.read_table('theirs.tsv').to_json('p', orient='records', lines=True)"
    yield (
        "`lingo-dm convert`",
        ours("convert", "theirs.tsv", "c.jsonl"),
        "pandas",
        _python("-c", by_pandas, cwd=folder),
    )
    yield "`lingo-dm diagnose`", ours("diagnose", *_paths(prefix)), "", None
    data = {"train": f"{prefix}.{{lang}}", "src_lang": "en", "tgt_lang": "de", "cache_dir": "for_command"}
    yield "`lingo-dm prepare`", ours("prepare", f"--data={json.dumps(data)}"), "", None
    yield "`lingo-dm cache`", ours("cache", "--cache_dir=for_command"), "", None


@torch.no_grad()
def _plain_beam_search(model: Translator, src: torch.Tensor, beam: int, steps: int) -> None:
    """The usual loop over nn.Transformer: the whole prefix again at each step, every sentence to the end."""
    network = model.eval().network
    memory, padding = (tensor.repeat_interleave(beam, 0) for tensor in network.encode(src))
    tokens = torch.full((len(memory), 1), 2)
    scores = torch.tensor([0.0] + [-torch.inf] * (beam - 1)).repeat(len(src), 1)
    for size in range(1, steps + 1):
        future = torch.ones(size, size, dtype=torch.bool).triu(1)
        states = network.transformer.decoder(
            network.embed(network.tgt_embedding, tokens), memory, future, memory_key_padding_mask=padding
        )
        following = network.logits(states[:, -1]).log_softmax(1)
        scores, choices = (scores.view(-1, 1) + following).view(len(src), -1).topk(beam)
        parents = (choices // following.size(1) + torch.arange(len(src))[:, None] * beam).flatten()
        tokens = torch.cat([tokens[parents], (choices % following.size(1)).view(-1, 1)], 1)


def searching(prefix: str, folder: Path) -> Iterator[Row]:
    dm, model = (
        NMTDataModule(
            f"{prefix}.{{lang}}", *LANGUAGES, vocab={"size": 5000}, max_tokens=512, cache_dir=folder
        ),
        Translator(128, 3, 4, 512),
    )
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    Trainer(max_steps=1, limit_val_batches=0, accelerator="cpu", **quiet).fit(model, dm)
    sentences = dm.train_dataset.src_sentences[:32]
    steps = max(map(len, dm.tgt_vocab.encode(model.translate(sentences))))
    plain = seconds(lambda: _plain_beam_search(model, dm.train_dataset.batch(range(32)).src, 4, steps))
    yield (
        "beam search, 32 sentences, untrained",
        seconds(lambda: model.translate(sentences)),
        "a plain nn.Transformer loop",
        plain,
    )
