"""What a loader hands to a model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from lingo_dm.core.errors import LingoError
from lingo_dm.vocab import Framing


@dataclass(eq=False)
class Batch:
    """Pairs as int64 tensors, batch first: BOS, the ids, EOS, then padding.

    It unpacks as `src, tgt`, and as `**batch` gives the inputs that its framing names. A pretrained
    tokenizer puts its own special tokens; for a decoder-only model, `src` is the left-padded prompt and
    `tgt` the answer.
    """

    src: Tensor
    tgt: Tensor
    index: Tensor  # the rows of the dataset
    src_pad_id: int = 0
    tgt_pad_id: int = 0
    framing: Framing = Framing()  # noqa: RUF009
    columns: dict[str, Any] = field(default_factory=dict)  # carried ones: tensors of numbers, else lists
    lengths: Tensor | None = None  # (rows, 2), where the pad id cannot tell them
    tensors: dict[str, Tensor] = field(default_factory=dict)  # what the framing has arranged

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.src, self.tgt))

    def keys(self) -> Iterable[str]:
        self._inputs = self.framing.model_inputs(self)  # `**` asks for the keys, and then for each value
        return self._inputs.keys()

    def __getitem__(self, name: str) -> Tensor:
        return (vars(self).get("_inputs") or self.framing.model_inputs(self))[name]

    def __contains__(self, name: object) -> bool:
        return name in self.framing.model_inputs(self)

    def items(self) -> Iterable[tuple[str, Tensor]]:
        return self.framing.model_inputs(self).items()

    @property
    def src_padding_mask(self) -> Tensor:
        """True at padding, as `nn.Transformer` takes it."""
        if self.lengths is None:
            return self.src == self.src_pad_id
        mask = _beyond(self.lengths[:, :1], self.src)
        return mask.flip(1) if self.framing.pads_source_left else mask

    @property
    def tgt_padding_mask(self) -> Tensor:
        return self.tgt == self.tgt_pad_id if self.lengths is None else _beyond(self.lengths[:, 1:], self.tgt)

    @property
    def decoder_input(self) -> Tensor:
        if "labels" in self.tensors:
            raise LingoError(
                "This batch is for a pretrained model, which shifts its labels itself. Call model(**batch), "
                "as examples/finetune.py does, or leave `pretrained` out."
            )
        return self.tgt[:, :-1]

    @property
    def decoder_padding_mask(self) -> Tensor:
        return self.decoder_input == self.tgt_pad_id

    @property
    def labels(self) -> Tensor:
        """The token that follows each position of `decoder_input`; for a pretrained model, its own labels."""
        return self.tensors["labels"] if "labels" in self.tensors else self.tgt[:, 1:].contiguous()

    @property
    def generation_inputs(self) -> dict[str, Any]:
        """For `model.generate(**batch.generation_inputs)`: the prompts, and each row's target language."""
        return self.framing.generation_inputs(self)

    def to(self, device: torch.device | str, non_blocking: bool | None = None) -> Batch:
        if non_blocking is None:
            non_blocking = torch.device(device).type == "cuda"
        return self._map(lambda tensor: tensor.to(device, non_blocking=bool(non_blocking)))

    def pin_memory(self) -> Batch:
        return self._map(Tensor.pin_memory)

    def _map(self, change: Callable[[Tensor], Tensor]) -> Batch:
        columns = {
            name: change(one) if isinstance(one, Tensor) else one for name, one in self.columns.items()
        }
        return replace(
            self,
            src=change(self.src),
            tgt=change(self.tgt),
            index=change(self.index),
            columns=columns,
            lengths=None if self.lengths is None else change(self.lengths),
            tensors={name: change(one) for name, one in self.tensors.items()},
        )


def _beyond(lengths: Tensor, ids: Tensor) -> Tensor:
    return torch.arange(ids.size(1), device=ids.device) >= lengths
