"""Vectors of sentences and of their tokens, from a sentence-transformers model."""

from collections.abc import Callable
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lingo_dm.core.errors import LingoError, import_extra

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_DEPTH = 2 / 3  # of the layer that gives the tokens' vectors: the last ones blur a sentence's tokens together
_CHUNK = 256  # sentences whose padded outputs are held at once

Encoder = Callable[[list[str]], np.ndarray]  # from texts to vectors of length 1


class Encoded(NamedTuple):
    sentences: np.ndarray  # vectors of length 1, like the tokens'
    tokens: list[np.ndarray]  # by sentence: (token, dimension)


def load_model(name: str) -> SentenceTransformer:
    """By name or by folder."""
    library = import_extra("sentence_transformers", "embedding")
    try:
        return library.SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise LingoError(f"Cannot load the embedding model {name!r}: {error}") from error


def load_encoder(name: str) -> Encoder:
    return partial(load_model(name).encode, normalize_embeddings=True, show_progress_bar=False)


def encode_with_tokens(model: SentenceTransformer, texts: list[str]) -> Encoded:
    special: list[int] = []
    if transformer := model.transformers_model:
        transformer.config.output_hidden_states, special = True, model.tokenizer.all_special_ids
    distinct, sentences, tokens = sorted(dict.fromkeys(texts), key=len), {}, {}  # sorting saves padding
    with model.register_forward_hook(_keep_one_layer):
        for chunk in batched(distinct, _CHUNK, strict=False):
            outputs: Any = model.encode(list(chunk), output_value=None, show_progress_bar=False)
            for text, output in zip(chunk, outputs, strict=True):
                sentences[text] = unit(output["sentence_embedding"].float().cpu().numpy())
                tokens[text] = _token_vectors(output, special).astype(np.float16)
    return Encoded(np.array([sentences[text] for text in texts]), [tokens[text] for text in texts])


def unit(vectors: np.ndarray) -> np.ndarray:
    """At length 1. A vector of zeros stays so."""
    return vectors / (np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None] + 1e-9)


def _keep_one_layer(_model: Any, _inputs: Any, outputs: Any) -> None:
    if layers := outputs.pop("all_layer_embeddings", None):
        outputs["token_embeddings"] = layers[round(_DEPTH * (len(layers) - 1))]


def _token_vectors(output: Any, special: list[int]) -> np.ndarray:
    if "token_embeddings" not in output:  # a model of static embeddings
        return np.zeros((0, 1))
    ids, mask = (output[name].cpu().numpy() for name in ("input_ids", "attention_mask"))
    return unit(output["token_embeddings"].float().cpu().numpy()[(mask > 0) & ~np.isin(ids, special)])
