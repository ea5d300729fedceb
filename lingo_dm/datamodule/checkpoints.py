"""Keeping weights and vocabularies together, in a form that loads with `weights_only=True`."""

import json
import warnings
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from lingo_dm.core.errors import LingoError, LingoWarning
from lingo_dm.sources.class_path import plain
from lingo_dm.vocab import Vocab, Vocabs
from lingo_dm.vocab.pretrained import PretrainedModel

FORMAT_VERSION = 2
UNKNOWN_VOCABS = (
    "It is not known which vocabularies these weights were trained with, so the data has its own. "
    "If the corpus has changed since, the results mean nothing. Give the Trainer `ckpt_path`, or add "
    "lingo_dm.CarriesVocabs to the module's bases."
)
_FORMAT_KEY = "lingo_dm_format"
_SIZE_BYTES = 8
_TRAINED_WITH: WeakKeyDictionary[torch.nn.Module, Vocabs] = WeakKeyDictionary()


class CarriesVocabs:
    """Put this before LightningModule among your module's bases, and it keeps its vocabularies.

    A DataModule encodes with the module's `vocabs`, so weights from `load_from_checkpoint` never meet others.
    If you override one of the two hooks below, call it.
    """

    vocabs: Vocabs | None = None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)  # type: ignore[misc]
        if self.vocabs and not find_data_state(checkpoint):
            checkpoint["lingo_dm"] = data_state(self.vocabs, None)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)  # type: ignore[misc]
        if state := find_data_state(checkpoint):
            self.vocabs = vocabs_in(state)


def vocabs_to_state(vocabs: Vocabs) -> Tensor:
    """Bytes, as floats: a mean of checkpoints then gives them back, where a sum of bytes would overflow.

    Four files, each after its size: nothing, the source's vocabulary, the target's unless it is the same, and
    JSON. Format 1 has the source's size, the source's vocabulary, and the target's unless it is the same.
    """
    src, tgt = vocabs.src.to_bytes(), b"" if vocabs.src == vocabs.tgt else vocabs.tgt.to_bytes()
    facts = {"directions": vocabs.directions, "normalize": plain(vocabs.normalize)}
    training = json.dumps({**facts, "pretrained": vocabs.pretrained} if vocabs.pretrained else facts).encode()
    content = b"".join(len(file).to_bytes(_SIZE_BYTES, "little") + file for file in (b"", src, tgt, training))
    return torch.from_numpy(np.frombuffer(content, np.uint8).astype(np.float32))


def vocabs_from_state(state: Tensor) -> Vocabs:
    rest, files = state.cpu().float().round().to(torch.uint8).numpy().tobytes(), list[bytes]()
    while len(files) < 4 and not any(files[:1]):
        end = _SIZE_BYTES + int.from_bytes(rest[:_SIZE_BYTES], "little")
        files.append(rest[_SIZE_BYTES:end])
        rest = rest[end:]
    src, tgt, training = (files[0], rest, b'{"directions": [], "normalize": []}') if files[0] else files[1:]
    try:
        first = Vocab.from_bytes(src)
        vocabs, facts = Vocabs(first, Vocab.from_bytes(tgt) if tgt else first), json.loads(training)
        vocabs.pretrained = facts.pop("pretrained", None)
        return vocabs.trained_on(**facts)
    except (LingoError, ValueError) as error:
        raise LingoError(
            "The checkpoint's vocabularies cannot be read. If it is a mean of checkpoints, they must all "
            f"have the same vocabularies. {error}"
        ) from error


def with_tokenizer(trained: Vocabs, model: PretrainedModel | None) -> Vocabs:
    """The weights' vocabularies, with the tokenizer itself in place of its record. Another one is refused."""
    saved = trained.pretrained
    if model is None:
        if saved:
            raise LingoError(
                f"These weights were trained with the pretrained tokenizer {saved['tokenizer']}. "
                "Give it as `pretrained`."
            )
        return trained
    if not saved:
        raise LingoError("This model was trained with a vocabulary of its own. Leave `pretrained` out.")
    if trained != model.vocabs:
        raise LingoError(
            f"These weights were trained with another pretrained tokenizer: {saved['tokenizer']}, with "
            f"{len(trained.src):,} tokens. {model.name} has {len(model.vocabs.src):,}, and gives other ids. "
            "Give the first as `pretrained`, with any tokens that were added to it."
        )
    now = model.vocabs.pretrained or {}
    for name in ("special_tokens", "chat_template"):
        if saved[name] and now[name] and saved[name] != now[name]:
            raise LingoError(
                f"These weights were trained with another pretrained tokenizer: {saved['tokenizer']} then "
                f"differed in its {name.replace('_', ' ')} from {model.name} now. Give it as `pretrained`, "
                "with the changes that were made to it."
            )
    for name in ("prompt", "decoder_only", "chat"):
        if saved[name] != now[name]:
            warnings.warn(
                f"These weights were trained with pretrained.{name}={saved[name]!r}, but it is now "
                f"{now[name]!r}.",
                LingoWarning,
                stacklevel=1,
            )
    return model.vocabs.trained_on(trained.directions, trained.normalize)


def data_state(vocabs: Vocabs, position: dict[str, Any] | None) -> dict[str, Any]:
    return {_FORMAT_KEY: FORMAT_VERSION, "vocabs": vocabs_to_state(vocabs).to(torch.uint8), "place": position}


def vocabs_in(state: Mapping[str, Any]) -> Vocabs:
    if state[_FORMAT_KEY] > FORMAT_VERSION:
        raise LingoError(
            f"This checkpoint's data has format {state[_FORMAT_KEY]}. Upgrade lingo_dm to read it."
        )
    return vocabs_from_state(state["vocabs"])


def find_data_state(checkpoint: Mapping[str, Any]) -> dict[str, Any] | None:
    """Lightning files it under the DataModule's class name, which a subclass or a parent does not share."""
    return next(
        (value for value in checkpoint.values() if isinstance(value, dict) and _FORMAT_KEY in value), None
    )


def remember_vocabs(module: torch.nn.Module, vocabs: Vocabs) -> None:
    _TRAINED_WITH[module] = vocabs
    if isinstance(module, CarriesVocabs) or isinstance(getattr(module, "vocabs", None), Vocabs):
        module.vocabs = vocabs  # type: ignore[assignment]


def vocabs_of_module(module: torch.nn.Module) -> Vocabs | None:
    """Its `vocabs` attribute, or else those with which it was trained or restored in this process."""
    own = getattr(module, "vocabs", None)
    return own if isinstance(own, Vocabs) else _TRAINED_WITH.get(module)
