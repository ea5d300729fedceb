"""The `lingo-dm` command. Each subcommand loads only what it needs."""

import os
import sys
from importlib import import_module

from lingo_dm.core.errors import LingoError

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
    arguments = sys.argv[1:] if argv is None else argv
    if not arguments or arguments[0] not in COMMANDS:
        asked_for_help = arguments[:1] in (["-h"], ["--help"])
        lines = [f"  {name:<9} {summary}" for name, (_, summary) in COMMANDS.items()]
        usage = "\n".join(["usage: lingo-dm COMMAND [--help]", "", *lines])
        print(usage, file=sys.stdout if asked_for_help else sys.stderr)
        return 0 if asked_for_help else 2
    module = import_module(f"lingo_dm.cli.{COMMANDS[arguments[0]][0]}")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # for class_path; last, so that it hides no installed module
    try:
        return module.run(arguments[0], arguments[1:])
    except (LingoError, OSError) as error:
        print(f"lingo-dm {arguments[0]}: {error}", file=sys.stderr)
        return 2
