"""pad_to_multiple_of, with vocabularies of our own."""

import warnings

import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from support import Recorder, module_of, quiet_trainer

from lingo_dm import LingoError


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"vocab": {"kind": "word"}},
        {"vocab": {"size": 400, "sampling": 0.1}},
        {"bucketing": False},
        {"batch_size": 9},
    ],
)
def test_widths_are_rounded_up_within_the_budget(tmp_path, settings):
    dm = module_of(tmp_path, val=40, predict=["Anna sees.", ""], pad_to_multiple_of=8, **settings)
    for loader in (dm.train_dataloader(), dm.val_dataloader(), dm.predict_dataloader()):
        rows = []
        for batch in loader:
            rows += batch.index.tolist()
            for ids, mask in ((batch.src, batch.src_padding_mask), (batch.tgt, batch.tgt_padding_mask)):
                assert ids.size(1) % 8 == 0 and not mask[:, -8].all()
                assert ids.numel() <= 512 or "batch_size" in settings
            if not dm.vocab.sampling:
                assert torch.equal(
                    batch.src[0][~batch.src_padding_mask[0]], loader.dataset[rows[-len(batch.src)]][0]
                )
        assert sorted(rows) == list(range(len(loader.dataset)))


def test_there_are_few_shapes(tmp_path):
    def shapes(multiple):
        loader = module_of(
            tmp_path,
            3000,
            vocab={"kind": "char"},
            max_length=256,
            max_tokens=1024,
            pad_to_multiple_of=multiple,
        ).train_dataloader()
        return {(*batch.src.shape, batch.tgt.size(1)) for _ in range(3) for batch in loader}

    assert len(shapes(16)) <= 30 < len(shapes(1)) / 4


def test_an_epoch_goes_on_with_another_multiple(tmp_path):
    first, second = Recorder(), Recorder()
    saving = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=3, save_top_k=-1)
    quiet_trainer(tmp_path, max_epochs=1, callbacks=[saving]).fit(
        first, module_of(tmp_path, pad_to_multiple_of=16)
    )
    dm = module_of(tmp_path)
    with warnings.catch_warnings(action="ignore"):
        quiet_trainer(tmp_path, max_epochs=1).fit(second, dm, ckpt_path=tmp_path / "step=3.ckpt")
    seen = [row for rows, *_ in first.seen[:3] + second.seen for row in rows]
    assert sorted(seen) == list(range(len(dm.train_dataset)))


@pytest.mark.parametrize("multiple", [0, 2.5, 1024])
def test_multiples_that_cannot_be_kept(tmp_path, multiple):
    with pytest.raises(LingoError, match="pad_to_multiple_of"):
        module_of(tmp_path, pad_to_multiple_of=multiple)
