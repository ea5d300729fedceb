"""The settings that a run leaves behind: its config.yaml, and those in its checkpoints."""

import os
import pickle
from collections.abc import Iterator, Mapping
from enum import Enum
from itertools import count
from typing import Any

import yaml
from jsonargparse import Namespace
from lightning.fabric.utilities.cloud_io import get_filesystem
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.cli import SaveConfigCallback
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.utilities import rank_zero_info

from lingo_dm.core.errors import LingoError
from lingo_dm.files.atomic import atomic_write
from lingo_dm.files.credentials import HIDDEN, is_secret_name, without_credentials

_SPLITS = {"validate": "val", "test": "test", "predict": "predict"}
_ARGUMENTS = ("init_args", "dict_kwargs")  # under these keys stand the arguments of a class


class SaveConfig(SaveConfigCallback):
    """Saves the config without credentials, and never in the place of another file.

    With no logger it goes to the working folder, where a config.yaml is most likely the user's own.
    """

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        folder = trainer.log_dir  # every rank must ask, since it is broadcast
        if not trainer.is_global_zero:
            return
        config = yaml.safe_load(self.parser.dump(self.config, skip_none=False))
        config["data"] = self.config.data  # the parser may dump a list or a class as one string
        if config["ckpt_path"] is None:
            del config["ckpt_path"]  # or it would undo a --ckpt_path that is typed before --config
        content = yaml.safe_dump(_without_secrets(config), sort_keys=False, allow_unicode=True).encode()
        for number in count(1):
            path = f"{folder}/config{f'-{number}' if number > 1 else ''}.yaml"
            if (present := _content(path)) is None:
                with atomic_write(path) as file:
                    file.write(content)
            if present in (None, content):
                rank_zero_info(f"The settings are saved in {path}")
                return


def _content(path: str) -> bytes | None:
    filesystem = get_filesystem(path)
    return filesystem.cat_file(path) if filesystem.exists(path) else None


def _without_secrets(value: Any, name: str = "", is_argument: bool = False) -> Any:
    """In plain types. Only a class's arguments are judged by their names: a val set may be called `auth`."""
    if isinstance(value, Namespace | dict):
        items = (value.as_dict() if isinstance(value, Namespace) else value).items()
        is_argument |= name in _ARGUMENTS
        return {
            key: _without_secrets(item, str(key), is_argument) for key, item in items if key != "__path__"
        }
    if isinstance(value, list | tuple | set):
        return [_without_secrets(item, name, is_argument) for item in value]
    if isinstance(value, int | float | None):
        return value
    text = value.name if isinstance(value, Enum) else str(value)
    return HIDDEN if is_argument and is_secret_name(name) else without_credentials(text)


def texts_in(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each string or path in nested settings, with its dotted key."""
    value = value.as_dict() if isinstance(value, Namespace) else value
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from texts_in(item, f"{key}.{name}".lstrip("."))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item, key)
    elif isinstance(value, str | os.PathLike):
        yield key, str(os.fspath(value))


def settings_in(path: str, weights_only: bool) -> dict[str, dict[str, Any]]:
    """The arguments of the model and of the data that a checkpoint was trained with."""
    try:
        checkpoint = TorchCheckpointIO().load_checkpoint(path, weights_only=weights_only)
        sections = {
            "model": checkpoint["hyper_parameters"],
            "data": checkpoint.get("datamodule_hyper_parameters", {}),
        }
    except (pickle.UnpicklingError, EOFError, RuntimeError, IndexError, KeyError, TypeError) as error:
        raise LingoError(f"{path} is not a whole checkpoint of `lingo-dm fit`. Give another.") from error
    return {
        section: {name: value for name, value in arguments.items() if not name.startswith("_")}
        for section, arguments in sections.items()
    }


def inherited_data(command: str, saved: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Those of a checkpoint's data settings that `command` needs, and that the user has not given."""
    if command not in _SPLITS:
        return {}
    unwanted = {"scheduler", "pin_memory"}  # these were the other machine's
    if not os.path.isdir(saved.get("cache_dir") or ""):
        unwanted.add("cache_dir")
    if given.keys() & {"max_tokens", "batch_size"}:
        unwanted |= {"max_tokens", "batch_size"}
    split = _SPLITS[command]
    is_held_out = isinstance({**saved, **given}.get(split), int | float | None)
    if command == "predict" or not (is_held_out or given.get("train")):  # then no training file is needed
        unwanted |= {"train", "val", "test", "vocab", "cleaning"} - {split}
    inherited = {name: value for name, value in saved.items() if name not in unwanted | given.keys()}
    for group in {"vocab", "cleaning"} & given.keys() & saved.keys() - unwanted:
        inherited[group] = {name: value for name, value in saved[group].items() if name not in given[group]}
    return inherited
