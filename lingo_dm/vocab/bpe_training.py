"""Learning BPE's merges from word counts (Sennrich et al. 2016), with SentencePiece's limits on a piece."""

import heapq
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import byte_lengths, kernel, strings, text_array, text_bytes
from lingo_dm.core.text import SPACE_MARK
from lingo_dm.core.units import split_units
from lingo_dm.vocab.counting import Counts, merged

_LONGEST_PIECE = 16  # characters, as in SentencePiece
_KANA = ("HIRAGANA", "KATAKANA")  # Japanese words mix them with Chinese characters
_TSHEG = "\u0f0b"  # stands between the syllables of a Tibetan word

_CELL = np.dtype([(name, np.int32) for name in ("symbol", "before", "after", "pair", "weight")])
_PAIR = np.dtype([("count", np.int64), ("start", np.int32), ("stop", np.int32)])
_NO_PAIR = 0


def learn_pieces(counted: Counts, alphabet: list[str], most: int) -> list[str]:
    """At most so many pieces of several characters, in the order of their merges."""
    runs = _runs_of_one_script(counted)
    characters, indices, offsets = split_units(runs.units, by_character=True)
    numbers = pc.index_in(characters, strings(alphabet)).fill_null(-1).to_numpy()
    # A cell for each character. -1 stands around each run, and for a character that is not in the alphabet.
    symbols = np.insert(numbers[indices], offsets, -1)
    weights = np.repeat(np.append(0, runs.counts), np.append(1, np.diff(offsets) + 1))
    in_order = np.argsort(symbols.astype(np.min_scalar_type(-len(alphabet))), kind="stable").astype(np.int32)
    pieces = list(alphabet)
    for left, right in _learn(symbols, weights, in_order, len(alphabet), most).tolist():
        pieces.append(pieces[left] + pieces[right])
    return pieces[len(alphabet) :]


def _script(character: str) -> str | None:
    """Digits, punctuation and symbols count as one script. None for what goes with the character before."""
    category = unicodedata.category(character)
    if category in ("Mn", "Mc", "Me", "Lm", "Cf") or character == _TSHEG:
        return None
    name = unicodedata.name(character, "").removeprefix("HALFWIDTH ").partition(" ")[0]
    return "" if category[0] != "L" else "CJK" if name in _KANA else name


def _runs_of_one_script(counted: Counts) -> Counts:
    """The words, each after a space mark, cut where no piece may cross: "dog." into "dog" and "."."""
    is_word = pc.not_equal(counted.units, "")
    mark, nothing = strings([SPACE_MARK, ""])
    unmarked = pc.replace_substring(counted.units.filter(is_word), SPACE_MARK, "\0")
    words = pc.binary_join_element_wise(mark, unmarked, nothing)
    characters, indices, offsets = split_units(words, by_character=True)
    scripts = pa.array(list(map(_script, characters.to_pylist())), pa.string()).dictionary_encode()
    cuts = _cuts(scripts.indices.fill_null(-1).to_numpy(), byte_lengths(characters), indices, offsets)
    counts = counted.counts[is_word.to_numpy(zero_copy_only=False)][cuts[1, :-1]]
    return merged([Counts(text_array(text_bytes(words), cuts[0].copy()), counts, 0, 0)])


@kernel
def _cuts(scripts: np.ndarray, sizes: np.ndarray, indices: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each run, and for the end: its first byte, and its word."""
    cuts, count, byte = np.empty((2, len(indices) + 1), np.int64), 0, 0
    for word in range(len(offsets) - 1):
        current = -1
        for at in range(offsets[word], offsets[word + 1]):
            script = scripts[indices[at]] if at > offsets[word] else -1
            cuts[0, count], cuts[1, count] = byte, word
            count += (at == offsets[word]) | (script != current) & (min(script, current) >= 0)
            byte, current = byte + sizes[indices[at]], current if script < 0 else script
    cuts[0, count] = byte
    return cuts[:, : count + 1]


@kernel
def _learn(
    symbols: np.ndarray, weights: np.ndarray, in_order: np.ndarray, letters: int, most: int
) -> np.ndarray:
    """The two symbols of each merge. `in_order` lists the cells by their symbols.

    The symbols are taken in turn: the letters, and then one for each merge. A pair is counted and its cells
    are listed in the turn of its newer symbol, and can only become rarer afterwards. So a merge visits only
    its own cells, and a count in the heap is at worst too high.
    """
    size, most = len(symbols), min(most, len(symbols))
    cells, pairs = np.empty(size, _CELL), np.empty(3 * size + 1, _PAIR)  # a merge makes two pairs at most
    for at in range(size):
        cell = cells[at]
        cell.symbol, cell.before, cell.after, cell.pair = symbols[at], at - 1, at + 1, _NO_PAIR
        cell.weight = min(weights[at], 2**31 - 1)
    listed, own, found = np.empty(3 * size, np.int32), np.empty(size, np.int32), np.empty((size, 2), np.int32)
    lengths, merges = np.ones(letters + most, np.int64), np.empty((most, 2), np.int64)
    latest = np.zeros((letters + most, 2), np.int64)  # each symbol's last pair as the right one, or the left
    heap, next_pair, next_listed, next_letter = [(0, _NO_PAIR)], _NO_PAIR + 1, 0, np.sum(symbols < 0)

    for symbol in range(letters + most):
        count = 0
        if symbol < letters:
            while next_letter < size and symbols[in_order[next_letter]] == symbol:
                own[count], count, next_letter = in_order[next_letter], count + 1, next_letter + 1
        else:
            negated, best = heapq.heappop(heap)
            while best != _NO_PAIR and -negated != pairs[best].count:
                if pairs[best].count > 0:
                    heapq.heappush(heap, (-pairs[best].count, best))
                negated, best = heapq.heappop(heap)
            if best == _NO_PAIR:
                return merges[: symbol - letters]
            merge = merges[symbol - letters]
            count = _merge(
                cells, pairs, listed[pairs[best].start : pairs[best].stop], best, symbol, merge, own
            )
            lengths[symbol] = lengths[merge[0]] + lengths[merge[1]]

        first_pair, new = next_pair, 0
        for at in own[:count]:
            for is_left in range(1 if symbol >= letters else 0, -1, -1):
                start = cells[at].before if is_left else at
                other = cells[start if is_left else cells[at].after].symbol
                if (
                    other < 0
                    or (is_left and other == symbol)
                    or lengths[other] + lengths[symbol] > _LONGEST_PIECE
                ):
                    continue
                if latest[other, is_left] < first_pair:
                    pairs[next_pair].count = pairs[next_pair].stop = 0
                    latest[other, is_left], next_pair = next_pair, next_pair + 1
                cells[start].pair = number = latest[other, is_left]
                pairs[number].count += cells[at].weight
                pairs[number].stop += 1
                found[new, 0], found[new, 1], new = number, start, new + 1
        for number in range(first_pair, next_pair):
            pair = pairs[number]
            pair.start, pair.stop, next_listed = next_listed, next_listed, next_listed + pair.stop
            heapq.heappush(heap, (-pair.count, number))
        for at in range(new):
            pair = pairs[found[at, 0]]
            listed[pair.stop], pair.stop = found[at, 1], pair.stop + 1
    return merges


@kernel
def _merge(
    cells: np.ndarray,
    pairs: np.ndarray,
    starts: np.ndarray,
    pair: int,
    symbol: int,
    merge: np.ndarray,
    own: np.ndarray,
) -> int:
    """Put `symbol` wherever the pair still stands. Lists those cells in `own`, and returns their number."""
    count = 0
    for at in starts:  # a loop without branches, so that the cache misses overlap
        own[count] = at
        count += cells[at].pair == pair
    standing, count = count, 0
    for at in own[:standing]:
        left = cells[at]
        if left.pair != pair:  # as the second pair of "aaa"
            continue
        before, right = cells[left.before], cells[left.after]
        merge[0], merge[1] = left.symbol, right.symbol
        pairs[before.pair].count -= left.weight
        pairs[right.pair].count -= left.weight
        before.pair = left.pair = right.pair = _NO_PAIR
        left.symbol, left.after, cells[right.after].before = symbol, right.after, at
        own[count], count = at, count + 1
    return count
