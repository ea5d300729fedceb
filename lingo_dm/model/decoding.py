"""Batched beam search; a beam of one is greedy search."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention

from lingo_dm.model.network import Network
from lingo_dm.vocab import Vocab

# A translation stops at three times its source's tokens plus ten, which real ones stay well below. The limit
# follows from its own source, so that a sentence is translated alike in any batch.
_GROWTH, _SLACK = 3, 10


class StepDecoder:
    """The decoder one position at a time, keeping the keys and values that nn.Transformer works out anew."""

    def __init__(self, network: Network, src: Tensor) -> None:
        self.network, self.layers = network, network.transformer.decoder.layers
        memory, padding = network.encode(src)
        self.visible = ~padding[:, None, None, :]
        self.source = [_project(layer.multihead_attn, memory, 1, 3) for layer in self.layers]
        self.past: list[Tensor] = []

    def step(self, tokens: Tensor) -> Tensor:
        """Log-probabilities of what follows `tokens`, which is (sentences, beams)."""
        position = self.past[0].size(3) if self.past else 0
        states = self.network.embed(self.network.tgt_embedding, tokens.reshape(-1, 1), position)
        for number, layer in enumerate(self.layers):
            projected = _project(layer.self_attn, layer.norm1(states), 0, 3)
            if position:
                self.past[number] = torch.cat([self.past[number], projected[1:]], 3)
            else:
                self.past.append(projected[1:])
            states = states + _attend(layer.self_attn, projected[0], self.past[number], None)
            # A sentence's beams are queries side by side, so its source is kept once.
            queries = _project(layer.multihead_attn, layer.norm2(states).view(*tokens.shape, -1), 0, 1)[0]
            states = states + _attend(
                layer.multihead_attn, queries, self.source[number], self.visible
            ).view_as(states)
            states = states + layer.linear2(layer.activation(layer.linear1(layer.norm3(states))))
        logits = self.network.logits(self.network.transformer.decoder.norm(states))
        return logits.float().log_softmax(-1).view(*tokens.shape, -1)

    def keep(self, sentences: Tensor, hypotheses: Tensor) -> None:
        self.past = [past.index_select(1, hypotheses) for past in self.past]
        if len(sentences) < len(self.visible):
            self.visible = self.visible[sentences]
            self.source = [source.index_select(1, sentences) for source in self.source]


def _project(attention: nn.MultiheadAttention, states: Tensor, first: int, last: int) -> Tensor:
    """Some of query, key and value, as (kind, batch, head, position, feature)."""
    rows = slice(first * attention.embed_dim, last * attention.embed_dim)
    projected = linear(states, attention.in_proj_weight[rows], attention.in_proj_bias[rows])
    return projected.unflatten(2, (last - first, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)


def _attend(attention: nn.MultiheadAttention, queries: Tensor, memory: Tensor, mask: Tensor | None) -> Tensor:
    mixed = scaled_dot_product_attention(queries, memory[0], memory[1], mask)
    return attention.out_proj(mixed.transpose(1, 2).flatten(2))


@torch.no_grad()
def search(network: Network, src: Tensor, vocab: Vocab, beam_size: int) -> list[list[int]]:
    """For each source, the ids with the best mean log-probability that the search finds."""
    results: list[list[int]] = [[] for _ in src]
    if not len(src):
        return results
    decoder, device = StepDecoder(network, src), src.device
    banned = sorted(vocab.silent_ids - {vocab.eos_id})
    sentences = torch.arange(len(src), device=device)
    limits = (src != network.src_pad_id).sum(1) * _GROWTH + _SLACK
    tokens = torch.full((len(src), 1, 1), vocab.bos_id, device=device)
    scores = torch.zeros(len(src), 1, dtype=torch.float32, device=device)
    best = torch.full((len(src),), -torch.inf, dtype=torch.float32, device=device)
    while len(sentences):
        length, beams = tokens.size(2), tokens.size(1)
        following = decoder.step(tokens[:, :, -1])
        following[:, :, banned] = -torch.inf
        totals = following.add_(scores[:, :, None]).flatten(1)
        # Twice the beam, so that a full beam goes on even if every hypothesis can end here.
        scores, choices = totals.topk(min(2 * beam_size, totals.size(1)))
        parents, words = choices // len(vocab), choices % len(vocab)
        ends = (words == vocab.eos_id) | (length >= limits)[:, None]

        ended, which = (scores / length).masked_fill(~ends, -torch.inf)[:, :beam_size].max(1)
        better = (ended > best).nonzero()[:, 0]
        winners = torch.cat(
            [tokens[better, parents[better, which[better]]], words[better, which[better], None]], 1
        )
        for sentence, ids in zip(sentences[better].tolist(), winners.tolist(), strict=True):
            results[sentence] = ids
        best = torch.maximum(best, ended)

        scores, going = scores.masked_fill(ends, -torch.inf).topk(min(beam_size, scores.size(1)))
        alive = (scores[:, 0] / length > best).nonzero()[:, 0]
        parents, words = parents.gather(1, going)[alive], words.gather(1, going)[alive]
        tokens = torch.cat([tokens[alive[:, None], parents], words[:, :, None]], 2)
        if beam_size > 1 or len(alive) < len(sentences):
            decoder.keep(alive, (alive[:, None] * beams + parents).flatten())
        sentences, limits, scores, best = sentences[alive], limits[alive], scores[alive], best[alive]
    return results
