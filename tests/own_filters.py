"""Filters that other processes can import."""

import os
import signal

from lingo_dm import PairFilter


class KillsAWorker(PairFilter):
    cache_version = 1  # so that it runs on the workers

    def keep(self, src, tgt):
        if marker := os.environ.get("KILL_ONCE"):
            try:
                os.mkdir(marker)
            except FileExistsError:
                return True
            os.kill(os.getpid(), signal.SIGKILL)
        return True


class Without(PairFilter):
    def __init__(self, word: str):
        self.word = word

    def keep(self, src, tgt):
        return self.word not in src
