"""What only a large corpus or vocabulary meets, on small data."""

import pytest
from support import module_of, pairs_of, rows_of

from examples.toy_corpus import toy_pairs
from lingo_dm import LingoWarning


def test_several_shards_give_what_one_does(tmp_path, monkeypatch):
    pairs = toy_pairs(1500)
    targets = [de for _, de in pairs[:500] + pairs[501:900] + pairs[899:]]
    rows = [
        *zip((en for en, _ in pairs), targets, strict=True),
        *pairs[:40],
        ("", "leer"),
        ("a  b c", "x y z"),
    ]

    def prepared(name):
        with pytest.warns(LingoWarning, match="repaired"):
            dm = module_of(tmp_path, rows, test=20, cache_dir=tmp_path / name)
            sets = [dm.datasets(split)[""].to_pandas().to_dict() for split in ("train", "val", "test")]
        batches = [(batch.src.tolist(), batch.tgt.tolist()) for batch in dm.train_dataloader()]
        return sets, batches, dm.report.dropped.to_dict(), dm.report.changed.to_dict(), dm.vocabs

    whole = prepared("one")
    monkeypatch.setattr("lingo_dm.store.shards.SHARD_BYTES", 20_000)
    assert prepared("several") == whole
    assert len(list((tmp_path / "several").glob("read-*/0*.arrow"))) > 5


def test_ids_past_65536_are_kept(tmp_path):
    pairs = [tuple(" ".join(f"{side}{row}x{at}" for at in range(70)) for side in "st") for row in range(1000)]
    vocab = {"kind": "word", "size": 80_000}
    dm = module_of(tmp_path, pairs, vocab=vocab, val=0, on_misaligned="ignore")
    batches = list(dm.train_dataloader())
    assert max(int(batch.src.max()) for batch in batches) == 70_003
    decoded = [
        pair
        for batch in batches
        for pair in zip(dm.src_vocab.decode(batch.src), dm.tgt_vocab.decode(batch.tgt), strict=True)
    ]
    assert sorted(decoded) == sorted(pairs) == sorted(pairs_of(dm.train_dataset))


@pytest.mark.parametrize("sampling", [0, 0.1])
def test_the_report_counts_the_loaders_own_batches(tmp_path, sampling):
    dm = module_of(tmp_path, vocab={"size": 400, "sampling": sampling})
    assert dm.report.to_dict()["epoch"]["batches"] == len(rows_of(dm.train_dataloader()))


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_a_shard_of_which_no_row_is_kept(tmp_path, given):
    alone, copies = module_of(tmp_path), [(en, en) for en, _ in toy_pairs(50, 1)]
    settings = {"vocab": alone.src_vocab} if given else {}
    dm = module_of(tmp_path, train=[toy_pairs(400), toy_pairs(400), copies], **settings)
    assert pairs_of(dm.train_dataset) == pairs_of(alone.train_dataset)
