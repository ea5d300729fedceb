import warnings

import pytest
import torch
from lightning.pytorch.callbacks import BasePredictionWriter, LambdaCallback, WeightAveraging
from lightning.pytorch.tuner import Tuner
from support import Recorder, module_of, quiet_trainer, rows_of, tiny_translator
from torch.utils.data import DataLoader

from lingo_dm import collate_fn


@pytest.fixture(autouse=True)
def no_warnings():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    lightnings_own = (
        "LeafSpec",
        "support sharding model layers",
        "GPU available",
        "no accelerator is found",
        "worker processes in total",
        "fork()",
        "weights_only",
    )
    assert not [
        str(one.message) for one in caught if not any(text in str(one.message) for text in lightnings_own)
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"fast_dev_run": True},
        {
            "limit_train_batches": 3,
            "limit_val_batches": 1,
            "limit_test_batches": 1,
            "num_sanity_val_steps": 2,
        },
        {"val_check_interval": 5, "limit_train_batches": 0.5},
        {"callbacks": [WeightAveraging()], "limit_train_batches": 3},
        {"precision": "bf16-mixed", "limit_train_batches": 2},
        {"precision": "bf16-true", "limit_train_batches": 2},
    ],
)
def test_the_example_model_runs_with(tmp_path, settings):
    dm, model = module_of(tmp_path, val=4, test=4, predict=tmp_path / "new.en"), tiny_translator()
    (tmp_path / "new.en").write_text("Anna sees 3 hats.\n")
    trainer = quiet_trainer(tmp_path, max_epochs=1, **settings)
    trainer.fit(model, dm)
    assert 0 < trainer.callback_metrics["val_loss"] < 20
    assert 0 < trainer.test(model, dm, verbose=False)[0]["test_loss"] < 20
    assert len(trainer.predict(model, dm)[0]) == 1


def fitted(folder, dm, **settings):
    model, trainer = Recorder(), quiet_trainer(folder, **{"max_epochs": 2, **settings})
    trainer.fit(model, dm)
    return model.seen


def test_peeking_reloading_and_workers_change_nothing(tmp_path):
    expected = fitted(tmp_path, module_of(tmp_path))
    dm = module_of(tmp_path)
    loader = dm.train_dataloader()
    random_state = torch.get_rng_state()
    assert rows_of(loader) + rows_of(loader) == [rows for rows, _, _ in expected]
    next(iter(module_of(tmp_path, num_workers=1).train_dataloader()))
    assert torch.equal(random_state, torch.get_rng_state())
    assert fitted(tmp_path, dm) == fitted(tmp_path, dm, reload_dataloaders_every_n_epochs=1) == expected
    assert fitted(tmp_path, module_of(tmp_path, num_workers=1, pin_memory=True)) == expected
    assert fitted(tmp_path, module_of(tmp_path, pin_memory=True)) == expected
    with pytest.warns(UserWarning, match="no `val_dataloader`"):
        assert fitted(tmp_path, module_of(tmp_path).train_dataloader()) == expected


def test_spawned_workers_give_the_same_batches(tmp_path):
    loaders = [
        module_of(tmp_path, vocab={"size": 400, "sampling": 0.1}, num_workers=workers).train_dataloader()
        for workers in (0, 1)
    ]
    loaders[1].multiprocessing_context = "spawn"
    assert all(torch.equal(one.src, other.src) for one, other in zip(*loaders, strict=True))


def test_overfitting_repeats_the_same_batches(tmp_path):
    seen = fitted(tmp_path, module_of(tmp_path), overfit_batches=2, max_epochs=3)
    assert seen == seen[:2] * 3 and len(seen[0][0]) > 1


def test_the_estimate_of_steps_is_exact(tmp_path):
    estimates = []
    asking = LambdaCallback(
        on_fit_start=lambda trainer, _: estimates.append(trainer.estimated_stepping_batches)
    )
    seen = fitted(tmp_path, module_of(tmp_path), callbacks=[asking])
    assert estimates == [len(seen)] and seen == fitted(tmp_path, module_of(tmp_path))


def test_the_tuner_finds_a_batch_size_and_leaves_the_run_whole(tmp_path):
    dm, model, trainer = module_of(tmp_path), Recorder(), quiet_trainer(tmp_path, max_epochs=1)
    size = Tuner(trainer).scale_batch_size(model, datamodule=dm, init_val=4, max_trials=3)
    model.seen.clear()
    trainer.fit(model, dm)
    assert max(len(rows) for rows, _, _ in model.seen) == size > 4
    assert sorted(row for rows, _, _ in model.seen for row in rows) == list(range(380))


def test_the_tuner_finds_a_learning_rate(tmp_path):
    model, dm, trainer = tiny_translator(), module_of(tmp_path, val=0), quiet_trainer(tmp_path, max_epochs=1)
    assert len(Tuner(trainer).lr_find(model, datamodule=dm, num_training=25).results["lr"]) > 10
    trainer.fit(model, dm)
    assert trainer.global_step == len(dm.train_dataloader())


def test_a_prediction_writer_is_told_the_rows(tmp_path):
    written = []

    class Writer(BasePredictionWriter):
        def write_on_batch_end(self, trainer, module, prediction, batch_indices, batch, *_):
            assert list(batch_indices) == batch.index.tolist() and len(prediction) == len(batch_indices)
            written.extend(batch_indices)

    (tmp_path / "new.en").write_text("Anna sees 3 hats.\n\n" * 5)
    model, dm = tiny_translator(), module_of(tmp_path, predict=tmp_path / "new.en", batch_size=4)
    quiet_trainer(tmp_path, max_steps=1, limit_val_batches=0).fit(model, dm)
    quiet_trainer(tmp_path, callbacks=[Writer()]).predict(model, dm)
    assert written == list(range(10))


def test_the_example_model_takes_plain_loaders(tmp_path):
    dm, trainer = module_of(tmp_path, val=4), quiet_trainer(tmp_path, max_epochs=1)
    trainer.fit(
        tiny_translator(),
        *(DataLoader(dataset, 64, collate_fn=collate_fn) for dataset in (dm.train_dataset, dm.val_dataset)),
    )
    assert trainer.callback_metrics["val_loss"] > 0


def test_batches_follow_the_tensor_parallel_group_and_not_the_rank(tmp_path, monkeypatch):
    def seen(group):
        shares = {"num_replicas": 2, "rank": group}  # how ModelParallelStrategy describes its mesh
        monkeypatch.setattr("lightning.pytorch.Trainer.distributed_sampler_kwargs", shares)
        model, dm = Recorder(), module_of(tmp_path)
        quiet_trainer(tmp_path, max_epochs=1, limit_val_batches=0).fit(model, dm)
        return [row for rows, *_ in model.seen for row in rows], len(dm.train_dataset)

    (first, size), (second, _) = seen(0), seen(1)
    assert sorted(first + second) == list(range(size))
