import signal
from collections import Counter

import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint
from support import Recorder, module_of, python, quiet_trainer, tiny_translator, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoWarning

WHEN = {
    "step": {"every_n_train_steps": 1},
    "validation": {"save_on_train_epoch_end": False},
    "epoch": {"save_on_train_epoch_end": True},
}


def run(folder, dm, when=None, ckpt_path=None, **settings):
    callbacks = (
        {
            "callbacks": [
                ModelCheckpoint(
                    folder / "saved", "{step}", save_top_k=-1, auto_insert_metric_name=False, **WHEN[when]
                )
            ]
        }
        if when
        else {}
    )
    model = Recorder()
    quiet_trainer(folder, **{"max_epochs": 3, **callbacks, **settings}).fit(model, dm, ckpt_path=ckpt_path)
    return model


def mixture(folder):
    pairs = toy_pairs(200)
    train = [Corpus(write_pairs(folder / "a", pairs[:40]), weight=3), write_pairs(folder / "b", pairs[40:])]
    return {"train": train, "vocab": {"size": 400, "sampling": 0.1}}


@pytest.mark.parametrize("when", WHEN)
@pytest.mark.parametrize("data", ["plain", "workers", "fresh workers", "mixture"])
def test_every_checkpoint_resumes_exactly(tmp_path, when, data):
    settings = {
        "plain": {},
        "workers": {"num_workers": 2},
        "fresh workers": {"num_workers": 2, "persistent_workers": False},
        "mixture": mixture(tmp_path),
    }[data]
    whole = run(tmp_path, module_of(tmp_path, 200, **settings), when, val_check_interval=0.5)
    saved = sorted((tmp_path / "saved").iterdir(), key=lambda path: int(path.stem))
    assert len(saved) >= 3
    for path in saved[:: 1 if data == "plain" or when != "step" else 4]:
        resumed = run(tmp_path, module_of(tmp_path, 200, **settings), ckpt_path=path, val_check_interval=0.5)
        assert resumed.seen == whole.seen[int(path.stem) :]
        assert resumed.epochs == whole.epochs[int(path.stem) :]
        assert torch.equal(resumed.weight, whole.weight)


def test_the_order_holds_after_max_steps_and_with_limited_epochs(tmp_path):
    whole = run(tmp_path, module_of(tmp_path)).seen
    model, trainer = Recorder(), quiet_trainer(tmp_path, max_steps=5)
    trainer.fit(model, module_of(tmp_path))
    trainer.save_checkpoint(tmp_path / "cut.ckpt")
    resumed = run(tmp_path, module_of(tmp_path), ckpt_path=tmp_path / "cut.ckpt").seen
    assert len(resumed) > len(whole) / 2 and model.seen + resumed == whole[: 5 + len(resumed)]
    assert run(tmp_path, module_of(tmp_path), limit_train_batches=7).seen == whole[:21]


@pytest.mark.parametrize("budget", [{"max_tokens": 256}, {"max_tokens": 1500}, {"batch_size": 9}])
@pytest.mark.parametrize("when", WHEN)
def test_another_budget_goes_on_with_the_unseen_pairs(tmp_path, budget, when):
    whole = run(
        tmp_path,
        module_of(tmp_path),
        when,
        max_epochs=1,
        val_check_interval=4 if when == "validation" else None,
    )
    for path in list((tmp_path / "saved").iterdir()):
        resumed = run(tmp_path, module_of(tmp_path, **budget), ckpt_path=path, max_epochs=2)
        step = int(path.stem)
        steps = zip(whole.epochs[:step] + resumed.epochs, whole.seen[:step] + resumed.seen, strict=True)
        assert Counter((epoch, row) for epoch, (rows, _, _) in steps for row in rows) == Counter(
            (epoch, row) for epoch in range(2) for row in range(380)
        )
        assert resumed.validations >= len(set(resumed.epochs))


def test_other_data_starts_the_next_epoch_and_says_so(tmp_path):
    run(tmp_path, module_of(tmp_path), "step", max_steps=3)
    with pytest.warns(LingoWarning, match="Starting the next"):
        resumed = run(
            tmp_path,
            module_of(tmp_path, toy_pairs(300, 9)),
            ckpt_path=tmp_path / "saved/3.ckpt",
            max_epochs=1,
        )
    assert sorted(row for rows, _, _ in resumed.seen for row in rows) == list(range(285))


KILLED_RUN = """
import os, pathlib, torch
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint
from support import *
folder = pathlib.Path.cwd()
torch.manual_seed(0)
kill = LambdaCallback(on_before_backward=lambda trainer, *_: trainer.global_step == 11 and os.kill(os.getpid(), 9))
callbacks = [kill, ModelCheckpoint(folder, "last", every_n_train_steps=3, enable_version_counter=False)]
trainer = quiet_trainer(folder, max_epochs=3, callbacks=callbacks, accumulate_grad_batches=2, limit_val_batches=0)
trainer.fit(tiny_translator(), module_of(folder))
"""


def test_the_weights_are_the_same_after_a_real_kill(tmp_path):
    assert python("-c", KILLED_RUN, cwd=tmp_path, check=False).returncode == -signal.SIGKILL
    models = []
    for ckpt_path in (None, tmp_path / "last.ckpt"):
        torch.manual_seed(0)
        models.append(tiny_translator())
        trainer = quiet_trainer(tmp_path, max_epochs=3, accumulate_grad_batches=2, limit_val_batches=0)
        trainer.fit(models[-1], module_of(tmp_path), ckpt_path=ckpt_path)
    torch.testing.assert_close(*(model.state_dict() for model in models), rtol=0, atol=0)


class OneCycle(Recorder):
    def configure_optimizers(self):
        self.planned = self.trainer.estimated_stepping_batches
        return super().configure_optimizers()


@pytest.mark.parametrize("budget", [{"max_tokens": 512}, {"max_tokens": 256}, {"batch_size": 50}])
def test_asking_for_the_number_of_steps_does_not_disturb_a_resume(tmp_path, budget):
    first = run(tmp_path, module_of(tmp_path), "step", max_steps=5)
    trainer, model = quiet_trainer(tmp_path, max_epochs=1), OneCycle()
    trainer.fit(model, module_of(tmp_path, **budget), ckpt_path=tmp_path / "saved/4.ckpt")
    assert sorted(row for rows, _, _ in first.seen[:4] + model.seen for row in rows) == list(range(380))


@pytest.mark.parametrize("step", [0, 3, -1])
def test_a_requeue_in_mid_step_adds_no_step_then_or_later(tmp_path, step):
    whole = run(tmp_path, module_of(tmp_path, 200), max_epochs=2)
    step %= len(whole.seen) // 2
    requeue = LambdaCallback(
        on_before_backward=lambda trainer, *_: (
            trainer.global_step == step and trainer.save_checkpoint(tmp_path / "hpc.ckpt")
        )
    )
    quiet_trainer(tmp_path, max_epochs=1, callbacks=[requeue], enable_checkpointing=False).fit(
        Recorder(), module_of(tmp_path, 200)
    )
    resumed = run(tmp_path, module_of(tmp_path, 200), "step", tmp_path / "hpc.ckpt", max_epochs=2)
    assert (resumed.seen, resumed.epochs) == (whole.seen[step:], whole.epochs[step:])
    for path in (tmp_path / "saved").iterdir():
        later = run(tmp_path, module_of(tmp_path, 200), ckpt_path=path, max_epochs=2)
        assert (later.seen, later.epochs) == (whole.seen[int(path.stem) :], whole.epochs[int(path.stem) :])


def test_other_data_is_noted_at_the_end_of_an_epoch_too(tmp_path):
    run(tmp_path, module_of(tmp_path), "epoch", max_epochs=1)
    with pytest.warns(LingoWarning, match="data, its seed or its mix has changed"):
        run(tmp_path, module_of(tmp_path, 300), ckpt_path=next((tmp_path / "saved").iterdir()), max_epochs=2)
