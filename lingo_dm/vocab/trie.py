"""Finding a model's pieces in a text, from compiled code."""

from typing import Any, NamedTuple

import numpy as np

from lingo_dm.core.arrays import kernel

ROOT = 0


class Pieces(NamedTuple):
    spellings: np.ndarray  # empty for a piece that must stay as it is
    offsets: np.ndarray
    starts_word: np.ndarray
    scores: np.ndarray
    edges: np.ndarray  # as `build_trie` gives these two
    piece_at: np.ndarray
    merges: np.ndarray  # a hash table of BPE's: two pieces, then the rank and the id of what they make


def build_trie(spellings: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A trie in a hash table, and the piece that ends at each node, or -1.

    Slot n is node n. It holds 256 * parent + byte, or -1 if it is free.
    """
    nodes = len(spellings) + 1
    for _ in range(2):  # the first build counts the nodes, so that the second is small enough to cache
        slots = 1 << (2 * nodes).bit_length()
        edges, piece_at = np.full((2, slots), -1, np.int32 if 256 * slots <= 1 << 31 else np.int64)
        edges[ROOT] = -2
        _enter(spellings, offsets, edges, piece_at)
        nodes = int(np.count_nonzero(edges != -1))
    return edges, piece_at


@kernel
def step(edges: np.ndarray, node: int, byte: int) -> int:
    """The node's child for this byte, or the free slot where it would be."""
    key = node * 256 + byte
    slot = (key * 0x2545F4914F6CDD1D >> 32) & (len(edges) - 1)
    while edges[slot] != key and edges[slot] != -1:
        slot = (slot + 1) & (len(edges) - 1)
    return slot


@kernel
def _enter(spellings: np.ndarray, offsets: np.ndarray, edges: np.ndarray, piece_at: np.ndarray) -> None:
    for piece in range(len(offsets) - 1):
        node = ROOT
        for at in range(offsets[piece], offsets[piece + 1]):
            child = step(edges, node, spellings[at])
            edges[child], node = node * 256 + spellings[at], child
        if node != ROOT:
            piece_at[node] = piece


@kernel
def piece_of(pieces: Pieces, text: np.ndarray, start: int, stop: int) -> Any:
    """-1 if no piece is spelt so."""
    node = ROOT
    for at in range(start, stop):
        node = step(pieces.edges, node, text[at])
        if pieces.edges[node] == -1:
            break
    return np.int64(pieces.piece_at[node])
