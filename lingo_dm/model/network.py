"""The layers: nn.Transformer with tied embeddings."""

import math

import torch
from torch import Tensor, nn

from lingo_dm.vocab import Vocabs


class Network(nn.Module):
    """The output layer is the target embedding, and so is the source's where the vocabulary is shared."""

    def __init__(
        self, vocabs: Vocabs, width: int, layers: int, heads: int, feedforward: int, dropout: float
    ) -> None:
        super().__init__()
        self.width, self.src_pad_id = width, vocabs.src.pad_id
        self.tgt_embedding = nn.Embedding(len(vocabs.tgt), width)
        self.src_embedding = (
            self.tgt_embedding if vocabs.src == vocabs.tgt else nn.Embedding(len(vocabs.src), width)
        )
        for embedding in (self.src_embedding, self.tgt_embedding):
            nn.init.normal_(embedding.weight, std=width**-0.5)
        self.dropout = nn.Dropout(dropout)
        # Normalizing first trains at a high learning rate with little warm-up.
        layer = nn.TransformerEncoderLayer(width, heads, feedforward, 0.0, batch_first=True, norm_first=True)
        encoder = nn.TransformerEncoder(layer, layers, nn.LayerNorm(width), enable_nested_tensor=False)
        self.transformer = nn.Transformer(
            width,
            heads,
            layers,
            layers,
            feedforward,
            0.0,
            custom_encoder=encoder,
            batch_first=True,
            norm_first=True,
        )
        # As in the original paper, only what joins the residual stream is dropped out.
        for name, module in self.transformer.named_modules():
            if name.endswith(("dropout1", "dropout2", "dropout3")):
                module.p = dropout

    def embed(self, embedding: nn.Embedding, ids: Tensor, first_position: int = 0) -> Tensor:
        """Scaled embeddings plus sinusoidal positions, as in Vaswani et al. (2017)."""
        # In float32 whatever the precision: bfloat16 cannot tell position 257 from 256.
        exact: dict = {"dtype": torch.float32, "device": ids.device}
        positions = torch.arange(first_position, first_position + ids.size(1), **exact)
        rates = torch.exp(torch.arange(0, self.width, 2, **exact) * (-math.log(1e4) / self.width))
        angles = positions[:, None] * rates
        vectors = embedding(ids) * self.width**0.5
        return self.dropout(vectors + torch.cat([angles.sin(), angles.cos()], 1).to(vectors.dtype))

    def encode(self, src: Tensor) -> tuple[Tensor, Tensor]:
        """The encoder's states, and where they are padding."""
        padding = src == self.src_pad_id
        return self.transformer.encoder(
            self.embed(self.src_embedding, src), src_key_padding_mask=padding
        ), padding

    def forward(self, src: Tensor, decoder_input: Tensor) -> Tensor:
        """Logits for the token after each position."""
        memory, padding = self.encode(src)
        size = decoder_input.size(1)
        future = torch.ones(size, size, dtype=torch.bool, device=src.device).triu(1)
        states = self.embed(self.tgt_embedding, decoder_input)
        # Target padding needs no mask: it comes last, so the causal mask hides it.
        states = self.transformer.decoder(
            states, memory, tgt_mask=future, memory_key_padding_mask=padding, tgt_is_causal=True
        )
        return self.logits(states)

    def logits(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.tgt_embedding.weight)
