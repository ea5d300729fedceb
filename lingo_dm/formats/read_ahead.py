"""Lets reading, decompression and validation overlap with what follows them."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice


def read_ahead[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Fetch the next items in a thread while the caller works. A small file starts no thread."""
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if len(first) < 2:
        yield from first
        return
    with ThreadPoolExecutor(1, "lingo_dm-read") as thread:
        coming = [thread.submit(next, remaining, None) for _ in range(2)]
        while first:
            yield first.pop(0)
        while (item := coming.pop(0).result()) is not None:
            coming.append(thread.submit(next, remaining, None))
            yield item
