"""`lingo-dm fit`, `validate`, `test` and `predict`: LightningCLI around the example model."""

import inspect
import pickle
import sys
from collections.abc import Sequence
from typing import Any

import torch.distributed as dist
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Callback
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from lingo_dm.batching.batch import Batch
from lingo_dm.core.errors import LingoError
from lingo_dm.datamodule.hooks import NMTDataModule
from lingo_dm.files.atomic import atomic_write, refuse_to_overwrite
from lingo_dm.model import Translator


class TranslationWriter(Callback):
    """Gathers every rank's translations into one file, a line for each input line, in input order."""

    def __init__(self, path: str | None) -> None:
        self.path = path
        self._lines: dict[int, str] = {}

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Sequence[str],
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._lines.update(zip(batch.index.tolist(), outputs, strict=True))

    def on_predict_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        shares: list[Any] = [self._lines] * trainer.world_size
        if trainer.world_size > 1:
            dist.all_gather_object(shares, self._lines)
        if trainer.is_global_zero:
            lines = {row: line for share in shares for row, line in share.items()}
            content = "".join(lines[row] + "\n" for row in sorted(lines)).encode()
            if self.path is None:
                sys.stdout.buffer.write(content)
            else:
                with atomic_write(self.path) as file:
                    file.write(content)


class _CLI(LightningCLI):
    def _prepare_subcommand_parser(
        self, klass: type, subcommand: str, **kwargs: Any
    ) -> LightningArgumentParser:
        parser = super()._prepare_subcommand_parser(klass, subcommand, **kwargs)
        if subcommand == "predict":
            parser.add_argument(
                "--output", type=str | None, help="Where translations go; by default, standard output."
            )
        return parser

    def _parse_ckpt_path(self) -> None:
        """Lightning gives the checkpoint the last word on the model. It needs that only on the shape."""
        command = self.config.subcommand
        given, defaults = self.config[command].model.clone(), inspect.signature(Translator).parameters
        try:
            super()._parse_ckpt_path()
        except (pickle.UnpicklingError, EOFError, RuntimeError, IndexError, KeyError) as error:
            path = self.config[command].ckpt_path
            raise LingoError(f"{path} is not a whole checkpoint of `lingo-dm fit`. Give another.") from error
        typed = {argument.partition("=")[0] for argument in sys.argv}
        for name in defaults.keys() - {"width", "layers", "heads", "feedforward"}:
            if given[name] != defaults[name].default or f"--model.{name}" in typed:
                self.config[command].model[name] = given[name]

    def before_instantiate_classes(self) -> None:
        config = self.config[self.subcommand]
        if self.subcommand != "fit" and not config.ckpt_path:
            raise LingoError(
                "Give the weights to use: --ckpt_path lightning_logs/version_0/checkpoints/NAME.ckpt"
            )
        if self.subcommand == "predict":
            config.return_predictions = False
            config.trainer.logger = False
            self.save_config_callback = None
            if config.output is None:  # the bar writes to standard output too
                config.trainer.enable_progress_bar = False

    def before_fit(self) -> None:
        if not self.datamodule.train:
            raise LingoError("There is no training data: give --data.train, or a --config that has it.")

    def before_predict(self) -> None:
        config = self.config["predict"]
        if config.output:
            refuse_to_overwrite([config.output], [*self.datamodule.input_locations(), str(config.ckpt_path)])
        self.trainer.callbacks.append(TranslationWriter(config.output))  # type: ignore[attr-defined]


def run(command: str, argv: list[str]) -> int:
    # Lightning starts the other ranks from sys.argv, and objects to arguments that come two ways.
    original, sys.argv = sys.argv, [sys.argv[0], command, *argv]
    try:
        _CLI(
            Translator,
            NMTDataModule,
            seed_everything_default=0,
            save_config_kwargs={"overwrite": True},
            parser_kwargs={"prog": "lingo-dm"},
            auto_configure_optimizers=False,
        )
    finally:
        sys.argv = original
    return 0
