"""Keeping weights and vocabularies together, in a form that loads with `weights_only=True`."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from lingo_dm.core.errors import LingoError
from lingo_dm.vocab import Vocab, Vocabs

FORMAT_VERSION = 1
_FORMAT_KEY = "lingo_dm_format"
_TRAINED_WITH: WeakKeyDictionary[torch.nn.Module, Vocabs] = WeakKeyDictionary()


def vocabs_to_state(vocabs: Vocabs) -> Tensor:
    """Bytes: the size of the source's vocabulary file, that file, and the target's unless it is the same."""
    src, tgt = vocabs.src.to_bytes(), b"" if vocabs.src == vocabs.tgt else vocabs.tgt.to_bytes()
    return torch.from_numpy(np.frombuffer(len(src).to_bytes(8, "little") + src + tgt, np.uint8).copy())


def vocabs_from_state(state: Tensor) -> Vocabs:
    content = state.to("cpu", torch.uint8).numpy().tobytes()  # averaging checkpoints makes floats of it
    end = 8 + int.from_bytes(content[:8], "little")
    src = Vocab.from_bytes(content[8:end])
    return Vocabs(src, Vocab.from_bytes(content[end:]) if content[end:] else src)


def data_state(vocabs: Vocabs, position: dict[str, Any] | None) -> dict[str, Any]:
    return {_FORMAT_KEY: FORMAT_VERSION, "vocabs": vocabs_to_state(vocabs), "place": position}


def vocabs_in(state: Mapping[str, Any]) -> Vocabs:
    if state[_FORMAT_KEY] > FORMAT_VERSION:
        raise LingoError(
            f"This checkpoint's data has format {state[_FORMAT_KEY]}. Upgrade lingo_dm to read it."
        )
    return vocabs_from_state(state["vocabs"])


def find_data_state(checkpoint: Mapping[str, Any]) -> dict[str, Any] | None:
    return next(
        (value for value in checkpoint.values() if isinstance(value, dict) and _FORMAT_KEY in value), None
    )


def remember_vocabs(module: torch.nn.Module, vocabs: Vocabs) -> None:
    _TRAINED_WITH[module] = vocabs


def vocabs_of_module(module: torch.nn.Module) -> Vocabs | None:
    """Its `vocabs` attribute, or else those with which it was trained or restored in this process."""
    own = getattr(module, "vocabs", None)
    return own if isinstance(own, Vocabs) else _TRAINED_WITH.get(module)
