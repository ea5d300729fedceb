"""The one Executor that runs every step over shards, and the progress shown while it does."""

import os
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from queue import SimpleQueue
from typing import Any

from tqdm import tqdm

from lingo_dm.core.errors import LingoError, import_extra

_QUIET_SECONDS = 2  # shorter steps show no bar


class _Threads(Executor):
    """Unlike ThreadPoolExecutor's, these threads do not hold up Ctrl-C while SentencePiece trains."""

    def __init__(self) -> None:
        self._cores = os.process_cpu_count()
        self._tasks: SimpleQueue[Any] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._is_closed = False

    def submit[Result](self, function: Callable[..., Result], /, *arguments: Any) -> Future[Result]:  # type: ignore[override]
        future: Future[Result] = Future()
        self._tasks.put((future, function, arguments))
        if len(self._threads) < (self._cores or 1):
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()
        return future

    def _work(self) -> None:
        while (task := self._tasks.get()) and not self._is_closed:
            try:
                task[0].set_result(task[1](*task[2]))
            except BaseException as error:
                task[0].set_exception(error)
            del task  # or an idle thread would keep its last result in memory

    def __exit__(self, kind: Any, *_: Any) -> None:
        self._is_closed = True
        for _thread in self._threads:
            self._tasks.put(None)
        for thread in self._threads if kind is not KeyboardInterrupt else ():
            thread.join()


class _Dask(Executor, ExitStack):  # type: ignore[misc]
    """Connects at the first task, so that a run from the cache needs no scheduler."""

    __exit__ = ExitStack.__exit__  # type: ignore[assignment]

    def __init__(self, scheduler: str | None) -> None:
        """With None, it is the scheduler of the worker that this runs on."""
        super().__init__()
        self._scheduler = scheduler

    @cached_property
    def submit(self) -> Any:  # type: ignore[override]
        distributed = import_extra("distributed", "dask")
        if self._scheduler is None:  # the waiting task gives up its place, so one worker is enough
            return self.enter_context(distributed.worker_client()).get_executor(pure=False).submit
        try:
            client = self.enter_context(distributed.Client(self._scheduler, set_as_default=False))
        except (OSError, ValueError) as error:
            raise LingoError(
                f"No Dask scheduler answers at {self._scheduler}. Start one, or unset scheduler."
            ) from error
        return client.get_executor(pure=False).submit


def open_executor(scheduler: str | None) -> Executor:
    """For a `with` block: threads on the cores that this process may use, or a Dask scheduler's workers."""
    return _Threads() if scheduler is None else _Dask(scheduler)


def open_inner_executor() -> Executor:
    """For a task that has tasks of its own: the cluster if it runs on a Dask worker, and else threads."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            distributed.get_worker()
            return _Dask(None)
    return _Threads()


@contextmanager
def progress(step: str) -> Iterator[tqdm]:
    """On a terminal, a bar whose clock keeps running through one long call. In a log, one line."""
    finished = threading.Event()
    with tqdm(desc=step, unit="shard", delay=_QUIET_SECONDS, miniters=0, leave=False, disable=None) as bar:
        if bar.disable:
            print(f"lingo_dm: {step}", file=sys.stderr, flush=True)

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


def run_all[Result](
    executor: Executor, step: str, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]
) -> Generator[Result]:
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


def run_one[Result](
    executor: Executor, step: str, function: Callable[..., Result], *arguments: Any
) -> Result:
    (result,) = run_all(executor, step, function, [arguments])
    return result
