"""What a user's data or settings can cause."""

from importlib import import_module
from types import ModuleType


class LingoError(Exception):
    """The data or the settings are at fault. The message names the place and the remedy."""


class LingoWarning(UserWarning):
    """The run goes on, but the data deserves a look."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise LingoError(
            f"This needs the '{extra}' extra ({error}). "
            f'In a clone of lingo_dm, run: pip install ".[{extra}]"'
        ) from error
