"""TEMPORARY shim"""

from typing import Any


def from_config(value: Any, base: type) -> Any:
    return value
