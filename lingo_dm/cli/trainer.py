"""`lingo-dm fit`, `validate`, `test` and `predict`: LightningCLI around the example model."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import torch.distributed as dist
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Callback
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from lingo_dm.batching.batch import Batch
from lingo_dm.cli.saved_settings import SaveConfig, inherited_data, settings_in, texts_in
from lingo_dm.core.errors import LingoError
from lingo_dm.datamodule.hooks import NMTDataModule
from lingo_dm.files.atomic import atomic_write, refuse_to_overwrite
from lingo_dm.files.credentials import HIDDEN, is_withheld
from lingo_dm.files.locations import require_usable, split_suffixes
from lingo_dm.files.streams import COMPRESSORS
from lingo_dm.model import Translator
from lingo_dm.model.translator import SHAPE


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

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # Not on_predict_end: Lightning skips that for an empty input, which would leave an old output.
        shares: list[Any] = [self._lines] * trainer.world_size
        if trainer.world_size > 1:
            dist.all_gather_object(shares, self._lines)
        if trainer.is_global_zero:
            lines = {row: line for share in shares for row, line in share.items()}
            content = "".join(lines[row] + "\n" for row in sorted(lines)).encode()
            if self.path is None:
                sys.stdout.buffer.write(content)
            else:
                compress = COMPRESSORS[split_suffixes(self.path)[1]]
                with atomic_write(self.path) as raw, compress(raw) as file:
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
        """A checkpoint's settings stand in for the defaults. It has the last word only on the shape."""
        command = self.config.subcommand
        config, parser = self.config[command], self._parser(command)
        self._inputs = _locations_in(config)
        path = str(config.ckpt_path or "")
        if not (os.path.isfile(path) or "://" in path):  # Lightning also takes "last" and "best"
            return
        require_usable(path)
        saved = settings_in(path, config.get("weights_only") is not False)
        # Together, since a {lang} on the command line may be filled by the checkpoint's languages.
        self._inputs = _locations_in([config, saved])
        given = parser.parse_args(sys.argv[2:], defaults=False).as_dict()
        given_model = given.get("model", {}).keys() - SHAPE
        inherited = {
            "model": {name: value for name, value in saved["model"].items() if name not in given_model},
            "data": inherited_data(command, saved["data"], given.get("data", {})),
        }
        self.config[command] = parser.parse_object(inherited, config)

    def before_instantiate_classes(self) -> None:
        config = self.config[self.subcommand]
        if self.subcommand != "fit" and not config.ckpt_path:
            raise LingoError(
                "Give the weights to use: --ckpt_path lightning_logs/version_0/checkpoints/NAME.ckpt"
            )
        if self.subcommand == "predict":
            config.data.train = config.data.val = config.data.test = None
            config.data.cleaning.filters = []
            config.return_predictions = False
            config.trainer.logger = False
            self.save_config_callback = None
            if config.output is None:  # the bar writes to standard output too
                config.trainer.enable_progress_bar = False
        for key, text in texts_in(config):
            # A corpus is asked for only if it is opened. A class would take the marker for its secret.
            if text == HIDDEN or (is_withheld(text) and not key.startswith("data.")):
                raise LingoError(
                    f"{key} holds a secret, and was not saved. Give it again, in place of {text}."
                )

    def before_fit(self) -> None:
        self.datamodule.require_complete()
        if not self.datamodule.train:
            raise LingoError("There is no training data: give --data.train, or a --config that has it.")

    def before_predict(self) -> None:
        output = self.config["predict"].output
        refuse_to_overwrite([output] if output else [], self._inputs)
        self.trainer.callbacks.append(TranslationWriter(output))  # type: ignore[attr-defined]


def _locations_in(settings: Any) -> list[str]:
    """Whatever may name an input: a corpus, a vocabulary, the checkpoint, or a config file."""
    texts = [(key, text) for key, text in texts_in(settings) if key != "output"]
    languages = {text for key, text in texts if key.endswith(("src_lang", "tgt_lang"))}
    return [text.replace("{lang}", language) for _, text in texts for language in languages or [""]]


def run(command: str, argv: list[str]) -> int:
    # Lightning starts the other ranks from sys.argv, and objects to arguments that come two ways.
    original, sys.argv = sys.argv, [sys.argv[0], command, *argv]
    try:
        _CLI(
            Translator,
            NMTDataModule,
            seed_everything_default=0,
            save_config_callback=SaveConfig,
            parser_kwargs={"prog": "lingo-dm"},
            auto_configure_optimizers=False,
        )
    finally:
        sys.argv = original
    if dist.is_available() and dist.is_initialized():
        # Now, since at exit gloo would wait for ever for a thread of its own that Python has stopped.
        dist.destroy_process_group()
    return 0
