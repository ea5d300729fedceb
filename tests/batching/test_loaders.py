import pickle

import pytest
import torch
from support import module_of, rows_of, write_pairs
from torch.utils.data import DataLoader, Subset

from examples.toy_corpus import toy_pairs
from lingo_dm import BucketBatchSampler, LingoError, NMTDataModule, NMTDataset, collate_fn


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"batch_size": 16},
        {"bucketing": False},
        {"batch_size": 16, "bucketing": False},
        {"num_workers": 2},
    ],
)
def test_each_pass_is_a_new_epoch_of_every_pair(tmp_path, settings):
    dm = module_of(tmp_path, 1000, **settings)
    loader = dm.train_dataloader()
    epochs = [list(loader), list(loader), list(dm.train_dataloader())]
    for epoch in epochs:
        assert len(epoch) == len(loader)
        assert sorted(torch.cat([batch.index for batch in epoch]).tolist()) == list(range(950))
        assert all(
            len(src) <= 16 if dm.batch_size else max(src.numel(), tgt.numel()) <= 512 for src, tgt in epoch
        )
    first, second, third = ({frozenset(rows) for rows in rows_of(epoch)} for epoch in epochs)
    assert len(first & second) < len(first) / 4 and len(first & third) < len(first) / 4

    again = module_of(tmp_path, 1000, **{**settings, "num_workers": 0}).train_dataloader()
    next(iter(again))
    assert [rows_of(again) for _ in epochs] == [rows_of(epoch) for epoch in epochs]


def test_a_batch_holds_its_rows_padded_after_eos(tmp_path):
    dm = module_of(tmp_path, bucketing=False)
    batch = next(iter(dm.train_dataloader()))
    for place, row in enumerate(batch.index):
        for padded, ids in zip(batch, dm.train_dataset[row], strict=True):
            assert padded.dtype == ids.dtype == torch.int64 and (ids[0], ids[-1]) == (2, 3)
            assert padded[place].tolist() == ids.tolist() + [0] * (padded.size(1) - len(ids))
        assert dm.tgt_vocab.decode(batch.tgt[place]) == dm.train_dataset.tgt_sentences[row]
    assert torch.equal(batch.decoder_input[:, 1:], batch.labels[:, :-1])
    assert torch.equal(batch.tgt_padding_mask, batch.tgt == 0) and batch.tgt_padding_mask.any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_tokens": 63}, "below max_length"),
        ({"max_tokens": 512, "batch_size": 4}, "not both"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_bad_budgets_are_errors(tmp_path, settings, message):
    with pytest.raises(LingoError, match=message):
        module_of(tmp_path, **settings)


def test_a_dataset_stands_alone_in_a_plain_loader(tmp_path):
    pairs = [*toy_pairs(100), ("", "leer")]
    dataset = NMTDataset(write_pairs(tmp_path / "a", pairs), src_lang="en", tgt_lang="de")
    assert dataset.src_vocab.kind == "word" and dataset.src_sentences[-2:] == [en for en, _ in pairs[-2:]]
    sampler = BucketBatchSampler(dataset, max_tokens=128)
    for loader in (
        DataLoader(dataset, batch_sampler=sampler, collate_fn=collate_fn),
        DataLoader(dataset, 7, True, collate_fn=collate_fn),
    ):
        decoded = {
            row: text
            for batch in loader
            for row, text in zip(batch.index.tolist(), dataset.tgt_vocab.decode(batch.tgt), strict=True)
        }
        assert decoded == {row: de for row, (_, de) in enumerate(pairs)}
    assert list(sampler) != list(sampler)
    fast, slow = (
        next(iter(DataLoader(Subset(dataset, [5, 9]), 2, collate_fn=collate_fn))),
        collate_fn([dataset[5], dataset[9]]),
    )
    assert torch.equal(fast.src, slow.src) and fast.index.tolist() == slow.index.tolist() == [5, 9]
    assert len(next(iter(DataLoader(dataset, 3, collate_fn=list)))) == 3


def test_a_worker_is_sent_paths_and_not_data(tmp_path):
    small, large = (
        module_of(tmp_path / str(size), size, vocab={"kind": "char"}, max_length=256).train_dataset
        for size in (300, 6000)
    )
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 1000
    assert pickle.loads(pickle.dumps(large)).src_sentences[5000] == large.src_sentences[5000]


def test_a_loader_resumes_without_a_trainer(tmp_path):
    loader = module_of(tmp_path, num_workers=2).train_dataloader()
    rows_of(loader)
    batches = iter(loader)
    next(batches), next(batches)
    resumed = module_of(tmp_path).train_dataloader()
    resumed.load_state_dict(loader.state_dict())
    assert [rows_of(resumed), rows_of(resumed)] == [rows_of(batches), rows_of(loader)]


def test_padding_on_multi30k(public_data):
    dm = NMTDataModule(public_data / "multi30k/train.{lang}.gz", "en", "de", vocab={"size": 8000})
    masks = [
        mask for batch in dm.train_dataloader() for mask in (batch.src_padding_mask, batch.tgt_padding_mask)
    ]
    padding = sum(mask.sum().item() for mask in masks) / sum(mask.numel() for mask in masks)
    assert padding < 0.05 and dm.report.to_dict()["epoch"]["padding"] == pytest.approx(padding)
    assert len(dm.report.dropped) < 0.002 * 29000


def test_set_epoch_gives_that_epochs_batches(tmp_path):
    dataset = module_of(tmp_path).train_dataset
    in_order, jumping = (BucketBatchSampler(dataset, max_tokens=256) for _ in range(2))
    epochs = [list(map(list, in_order)) for _ in range(4)]
    assert epochs[0] != epochs[2]
    for epoch in (2, 0, 2):
        jumping.set_epoch(epoch)
        assert list(map(list, jumping)) == epochs[epoch]
    assert list(map(list, jumping)) == epochs[3]


def test_a_position_of_a_newer_format_is_refused(tmp_path):
    loader = module_of(tmp_path).train_dataloader()
    with pytest.raises(LingoError, match=r"(?i)upgrade"):
        loader.load_state_dict({**loader.state_dict(), "format": 99})
        next(iter(loader))


def test_every_bit_of_the_seed_counts(tmp_path):
    first, second = (module_of(tmp_path, val=0, seed=seed).train_dataloader() for seed in (1, 1 + 2**32))
    assert rows_of(first) != rows_of(second)
