"""The one Executor that runs every chunk-wise step, and the progress shown while it does."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from tqdm import tqdm

from lingo_dm.core.errors import LingoError, import_extra

Result = TypeVar("Result")

_QUIET_SECONDS = 2  # shorter steps show nothing


@contextmanager
def open_executor(scheduler: str | None) -> Iterator[Executor]:
    """Threads on the cores that this process may use, or the workers of a Dask scheduler."""
    if scheduler is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        pool = ThreadPoolExecutor(cores)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except OSError as error:
        raise LingoError(
            f"No Dask scheduler answers at {scheduler}. Start one, or unset scheduler."
        ) from error
    with client:
        yield client.get_executor(pure=False)


@contextmanager
def progress(step: str, total: int | None = None, unit: str = "chunk") -> Iterator[tqdm]:
    """A bar whose clock keeps running through one long call."""
    finished = threading.Event()
    with tqdm(desc=step, total=total, unit=unit, delay=_QUIET_SECONDS, miniters=0, leave=False) as bar:

        def tick() -> None:
            while not finished.wait(1):
                bar.update(0)

        clock = threading.Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield bar
        finally:
            finished.set()
            clock.join()


def run_all(
    executor: Executor, step: str, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]
) -> Generator[Result, None, None]:
    """Results in the order of the calls, each let go of once it is handed over."""
    with progress(step) as bar:
        futures: list[Future[Result]] = []
        for arguments in calls:
            futures.append(executor.submit(function, *arguments))
            bar.total = len(futures)
        futures.reverse()
        while futures:
            yield futures.pop().result()
            bar.update()
