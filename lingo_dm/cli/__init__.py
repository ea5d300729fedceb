"""The `lingo-dm` command.

Each subcommand is a module with `run(command, arguments)`, imported only when it is called, so that those
which need no torch start at once. `main` does what they share: a mistake in the data or the settings is one
message and status 2, Ctrl-C is status 130 with no traceback, and no credential reaches standard error.
"""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from contextlib import redirect_stderr
from importlib import import_module
from typing import Any, TextIO

from lingo_dm.core.errors import LingoError
from lingo_dm.files.credentials import without_credentials
from lingo_dm.files.failures import os_reason

_INTERRUPTED = 130  # what shells report for Ctrl-C: 128 + SIGINT
_SECONDS_TO_CLEAN_UP = 1  # enough to remove half-written files, and short enough to feel like at once

# name: (module, summary)
COMMANDS = {
    "prepare": ("prepare", "check, repair, clean and encode a corpus, and write the report"),
    "diagnose": ("diagnose", "say whether the two sides of a corpus are in step, and where not"),
    "align": ("align", "align two texts sentence by sentence"),
    "convert": ("convert", "write a corpus in another format"),
    "cache": ("cache", "list or clear prepared folders"),
    "fit": ("trainer", "train the example model"),
    "validate": ("trainer", "score a checkpoint on the validation data"),
    "test": ("trainer", "score a checkpoint on the test data"),
    "predict": ("trainer", "translate a file with a checkpoint"),
}


def main(argv: list[str] | None = None) -> int:
    """Without `argv`, this is the program: it reads sys.argv, and may end the process."""
    arguments = sys.argv[1:] if argv is None else argv
    if not arguments or arguments[0] not in COMMANDS:
        asked_for_help = arguments[:1] in (["-h"], ["--help"])
        lines = [f"  {name:<9} {summary}" for name, (_, summary) in COMMANDS.items()]
        usage = "\n".join(["usage: lingo-dm COMMAND [--help]", "", *lines])
        print(usage, file=sys.stdout if asked_for_help else sys.stderr)
        return 0 if asked_for_help else 2
    command, module = arguments[0], COMMANDS[arguments[0]][0]
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # for class_path; last, so that it hides no installed module
    if argv is not None:
        with redirect_stderr(_WithoutCredentials(sys.stderr)):
            return _run(module, command, arguments[1:])
    sys.stderr = _WithoutCredentials(sys.stderr)  # to the end, for the traceback of an uncaught error
    if module != "trainer":  # Lightning may have a checkpoint to save, and other ranks to stop
        _leave_soon_after_interrupt()
    if (status := _run(module, command, arguments[1:])) == _INTERRUPTED:
        atexit._run_exitfuncs()  # these remove temporary files
        sys.stdout.flush()
        os._exit(status)  # a normal exit would wait for threads
    return status


def _run(module: str, command: str, arguments: list[str]) -> int:
    try:
        return import_module(f"lingo_dm.cli.{module}").run(command, arguments)
    except BaseException as error:
        if _is_interrupt(error):
            return _INTERRUPTED
        if not isinstance(error, LingoError | OSError):
            raise
        print(
            f"lingo-dm {command}: {os_reason(error) if isinstance(error, OSError) else error}",
            file=sys.stderr,
        )
        return 2


def _is_interrupt(error: BaseException | None) -> bool:
    """Lightning answers Ctrl-C with a SystemExit, and an import that is under way with an ImportError."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _is_interrupt(error.__context__))


def _leave_soon_after_interrupt() -> None:
    """Python raises KeyboardInterrupt only between calls, and one call to compiled code may take minutes."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())  # each signal's number is written there at once

    def watch() -> None:
        while receiver.recv(1)[0] != signal.SIGINT:
            pass
        time.sleep(_SECONDS_TO_CLEAN_UP)
        os._exit(_INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()


class _WithoutCredentials:
    """Standard error, where parsers and libraries quote the arguments that they were given."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(without_credentials(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
