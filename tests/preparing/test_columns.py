"""Rows keep their columns, their origin, and their own corpus's rules."""

import math
from collections import Counter

import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Recorder, module_of, pairs_of, quiet_trainer

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoError, LingoWarning, NMTDataModule, NMTDataset, load_data

PAIRS = toy_pairs(600)
FRAME = pd.DataFrame(PAIRS[:400], columns=["en", "de"]).assign(
    score=[row / 400 for row in range(400)], row=range(400), site=["a", "b"] * 200
)
WRITERS = {
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_columns_follow_their_rows_into_batches_and_frames(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("lingo_dm.store.shards.SHARD_BYTES", 10_000)
    WRITERS[suffix](FRAME, path := tmp_path / f"crawl.{suffix}")
    crawl = Corpus(path, columns=["score", "site"], where=[("row", ">=", 100)], both_directions=True)
    dm = module_of(
        tmp_path,
        train=[Corpus(PAIRS[400:], name="gold", tag="x"), crawl],
        num_workers=(suffix == "tsv" and 1) or 0,
    )
    expected = {text: (score, site) for en, de, score, _, site in FRAME.to_numpy() for text in (en, de)}
    for loader in (dm.train_dataloader(), dm.val_dataloader()):
        frame = loader.dataset.to_pandas()
        assert list(frame) == [
            "src",
            "tgt",
            "corpus",
            "file",
            "line",
            "src_lang",
            "tgt_lang",
            "tag",
            "doc",
            "score",
            "site",
        ]
        assert list(frame.src) == loader.dataset.src_sentences
        for batch in loader:
            carried = zip(
                batch.index.tolist(), batch.columns["score"].tolist(), batch.columns["site"], strict=True
            )
            for row, score, site in carried:
                if frame.corpus[row] == "gold":
                    assert math.isnan(score) and site is None and frame.tag[row] == "x"
                else:
                    assert (score, site) == expected[frame.src[row]] == (frame.score[row], frame.site[row])
                    assert frame.line[row] == round(score * 400) + 1 + (suffix == "tsv")
    assert Counter(dm.report.dropped.reason)["where"] == 200 and dm.report.rows_read == 1000


def test_a_repaired_row_carries_the_columns_of_its_source(tmp_path):
    slipped = FRAME.assign(de=[*FRAME.de[:100], *FRAME.de[101:200], FRAME.de[100], *FRAME.de[200:]])
    with pytest.warns(LingoWarning, match="repaired"):
        frame = module_of(tmp_path, train=Corpus(slipped, columns=["row"]), val=0).train_dataset.to_pandas()
    assert len(frame) > 390 and list(zip(frame.src, frame.tgt, strict=True)) == [
        PAIRS[row] for row in frame.row
    ]


CONDITIONS = st.one_of(
    st.tuples(
        st.just("score"),
        st.sampled_from(["<", "<=", ">", ">=", "==", "=", "!="]),
        st.sampled_from([0, 0.25, 0.5]),
    ),
    st.tuples(st.just("site"), st.sampled_from(["in", "not in"]), st.sampled_from([["a"], ["b", "c"]])),
    st.tuples(st.just("row"), st.sampled_from(["in", "not in"]), st.just([1, 2, 3])),
)


@settings(max_examples=30)
@given(st.lists(st.lists(CONDITIONS, min_size=1, max_size=2), min_size=1, max_size=2))
@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_where_keeps_what_pyarrow_keeps(tmp_path_factory, where):
    path = tmp_path_factory.mktemp("where") / "a.parquet"
    FRAME.assign(
        score=FRAME.score.where(FRAME.row % 7 > 0), site=FRAME.site.where(FRAME.row % 5 > 0)
    ).to_parquet(path)
    assert (
        list(load_data(path, "en", "de", where=where).src)
        == pq.read_table(path, filters=where)["en"].to_pylist()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "score > 1"}, "Give a list"),
        ({"where": [("score", "like", 1)]}, "Give a list"),
        ({"where": [("site", ">", 1)]}, "cannot compare the column 'site'"),
        ({"where": [("score", ">", 1)]}, "all its 400 rows fail"),
        ({"columns": ["scor"]}, "score"),
        ({"cleaning": {"max_ration": 2}}, "Did you mean 'max_ratio'"),
    ],
)
def test_mistakes_are_named(tmp_path, options, message):
    with pytest.raises(LingoError, match=message):
        module_of(tmp_path, train=Corpus(FRAME, **options)).prepare_data()


def test_where_comes_before_the_rules_and_each_corpus_has_its_own(tmp_path):
    odd = [("Same", "Same"), ("Twice", "Zweimal"), ("Twice", "Zweimal"), ("x " * 200, "y " * 200)]
    frame = pd.DataFrame([*PAIRS[:100], *odd, ("", "")], columns=["en", "de"]).assign(row=range(105))
    lenient = {"drop_copies": False, "drop_duplicates": False, "too_long": "cut", "filters": []}
    train = [
        Corpus(frame, where=[("row", "<", 104)], name="crawl"),
        Corpus(odd, cleaning=lenient, name="glossary"),
    ]
    dm = module_of(tmp_path, train=train, val=0, cleaning={"filters": [lambda src, _: src != PAIRS[0][0]]})
    assert sorted(dm.report.dropped.reason) == ["<lambda>", "copy", "duplicate", "too_long", "where"]
    assert set(dm.report.dropped.file) == {"crawl"} and pairs_of(dm.train_dataset)[-4:-1] == odd[:3]


@pytest.mark.parametrize("name", ["all.parquet", "all.tsv.gz", "all.jsonl", "all.xlsx"])
def test_one_table_holds_every_split(tmp_path, name):
    dm = module_of(tmp_path, train=Corpus(FRAME, columns=["score"]), test=30)
    dm.export(tmp_path / name)
    for split in ("train", "val", "test"):
        read = load_data(tmp_path / name, columns=["score", "line"], where=[("split", "==", split)])
        kept = dm.datasets(split)[""].to_pandas()
        assert read.to_numpy().tolist() == kept[["src", "tgt", "score", "line"]].to_numpy().tolist()
    with pytest.raises(LingoError, match="is an input"):
        module_of(tmp_path, train=tmp_path / name).export(tmp_path / name)


def test_a_column_with_a_name_of_ours_is_kept_apart():
    dataset = NMTDataset(
        Corpus(FRAME.rename(columns={"site": "tag"}), columns=["tag"]), src_lang="en", tgt_lang="de"
    )
    assert dataset.batch([1, 0]).columns == {"tag": ["b", "a"]}
    assert dataset.to_pandas().tag.isna().all() and list(dataset.to_pandas().carried_tag) == list(FRAME.site)


def test_columns_and_conditions_come_back_from_a_checkpoint(tmp_path):
    FRAME.to_parquet(path := tmp_path / "a.parquet")
    dm = module_of(
        tmp_path,
        train=Corpus(path, columns=["row"], where=[("site", "in", {"a"})], cleaning={"max_ratio": 2}),
    )
    trainer = quiet_trainer(tmp_path, max_steps=1)
    trainer.fit(Recorder(), dm)
    trainer.save_checkpoint(tmp_path / "a.ckpt")
    batch = next(
        iter(NMTDataModule.load_from_checkpoint(tmp_path / "a.ckpt", weights_only=True).val_dataloader())
    )
    assert batch.columns["row"].dtype == torch.int64 and not (batch.columns["row"] % 2).any()


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        (("row", ">", "390"), 9),
        (("score", "<", "1e-2"), 4),
        (("score", "==", "0.50"), 1),
        (("row", "in", FRAME.row[:3]), 3),
        (("row", "in", ["1", "007"]), 1),
        (("half", ">=", 398), 2),
        (("hash", "<", 5), 1),
    ],
)
def test_where_compares_numbers_as_numbers(condition, kept):
    hashes = pd.Series([0, *[2**63] * 399], dtype="uint64")
    frame = FRAME.assign(half=FRAME.row.astype("float16"), hash=hashes)
    assert len(load_data(frame, "en", "de", where=[condition])) == kept


def test_long_ids_with_gaps_keep_every_digit(tmp_path):
    ids = [None if row % 7 == 0 else 10**17 + row for row in range(100)]
    rows = (f"{en}\t{de}\t{number or ''}\n" for (en, de), number in zip(toy_pairs(100), ids, strict=True))
    (path := tmp_path / "a.tsv").write_text("en\tde\tkey\n" + "".join(rows))
    dm = module_of(tmp_path, train=Corpus(path, columns=["key"]), val=0, cleaning={"drop_duplicates": False})
    for frame in (load_data(path, "en", "de", columns=["key"]), dm.train_dataset.to_pandas()):
        assert frame.key.dropna().tolist() == list(filter(None, ids))
    batch = next(iter(dm.train_dataloader()))
    assert batch.columns["key"] == [ids[row] for row in batch.index]
