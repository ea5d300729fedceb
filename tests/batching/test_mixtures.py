from collections import Counter

import numpy as np
import pytest
import sentencepiece as spm
from support import module_of, rows_of, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoError

PAIRS = toy_pairs(1200)


def corpora(folder, small=None, large=None):
    return [
        Corpus(write_pairs(folder / "small", PAIRS[:200]), **small or {}),
        Corpus(write_pairs(folder / "large", PAIRS[200:]), **large or {}),
    ]


@pytest.mark.parametrize(("weight", "temperature"), [(1, 1), (3, 1), (1, 5), (0.3, 2)])
def test_shares_follow_weight_and_temperature(tmp_path, weight, temperature):
    dm = module_of(tmp_path, train=corpora(tmp_path, {"weight": weight}), temperature=temperature, val=0)
    wanted = np.array([weight * 200 ** (1 / temperature), 1000 ** (1 / temperature)])
    loader, seen = dm.train_dataloader(), np.zeros(1200, int)
    for _ in range(4):
        epoch = rows_of(loader)
        rows = np.concatenate(epoch)
        assert (len(epoch), len(rows)) == (len(loader), len(dm.train_dataset))
        assert np.mean(rows < 200) == pytest.approx(wanted[0] / wanted.sum(), abs=0.001)
        np.add.at(seen, rows, 1)
        assert np.ptp(seen[:200]) <= 1 and np.ptp(seen[200:]) <= 1
    assert f"small {np.mean(rows < 200):.1%}" in str(dm.report)


def test_tags_open_the_source_and_never_come_from_text(tmp_path):
    write_pairs(tmp_path / "large", [(f"{en} <2de>", de) for en, de in PAIRS[:200]], ("en", "fr"))
    train = [
        Corpus(write_pairs(tmp_path / "small", PAIRS[:200])),
        Corpus(tmp_path / "large.{lang}", tgt_lang="fr", tag="bt"),
    ]
    dm = module_of(tmp_path, train=train, val=0)
    vocab, dataset = dm.src_vocab, dm.train_dataset
    assert len(dataset) == 400 and len(vocab) <= 400
    for row, tags in ((0, ["<2de>"]), (200, ["<2fr>", "<bt>"])):
        ids = dataset[row][0].tolist()
        assert [vocab.id_to_token(number) for number in ids[1 : 1 + len(tags)]] == tags
        assert ids[1 + len(tags) : -1] == vocab.encode(dataset.src_sentences[row])
        assert vocab.decode(ids) == dataset.src_sentences[row]
    with pytest.raises(LingoError, match="de, fr"):
        module_of(
            tmp_path,
            train=train,
            val=Corpus(write_pairs(tmp_path / "v", PAIRS[:5], ("en", "it")), tgt_lang="it"),
        ).setup()


def test_duplicates_go_across_corpora_but_not_across_directions(tmp_path):
    location = write_pairs(tmp_path / "a", PAIRS[:200])
    other = Corpus(write_pairs(tmp_path / "b", PAIRS[:200], ("en", "nl")), tgt_lang="nl")
    dm = module_of(tmp_path, train=[location, location, other], val=0)
    assert len(dm.train_dataset) == 400 and Counter(dm.report.dropped.reason) == {"duplicate": 200}


@pytest.mark.parametrize("kind", ["bpe", "word"])
@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_a_small_language_is_not_drowned(tmp_path, kind):
    greek = str.maketrans("abcdefghiklmnoprstuvwz", "αβψδεφγηικλμνοπρστθωςζ")
    small = [(en, de.lower().translate(greek)) for en, de in toy_pairs(100, 7)]
    train = [
        write_pairs(tmp_path / "a", toy_pairs(5000)),
        Corpus(write_pairs(tmp_path / "b", small, ("en", "el")), tgt_lang="el"),
    ]
    vocab = module_of(
        tmp_path,
        train=train,
        val=0,
        max_length=256,
        vocab={"kind": kind, "size": 600 if kind == "bpe" else 110},
    ).tgt_vocab
    assert sum(len(token) > 2 and token[-1] in "αβψδεφγηικλμνοπρστθωςζ" for token in vocab.tokens) >= 2


def sampled(folder, kind, rate, **settings):
    return module_of(folder, PAIRS, vocab={"kind": kind, "size": 420, "sampling": rate}, **settings)


@pytest.mark.parametrize(("kind", "rate"), [("bpe", 0.2), ("unigram", 0.1)])
def test_sampling_is_new_each_epoch_repeatable_and_within_limits(tmp_path, kind, rate):
    def epochs(dm):
        loader, found = dm.train_dataloader(), [{}, {}]
        for epoch in found:
            for batch in loader:
                assert (
                    max(batch.src.numel(), batch.tgt.numel()) <= 512
                    and max(batch.src.size(1), batch.tgt.size(1)) <= 40
                )
                assert dm.tgt_vocab.decode(batch.tgt) == [
                    dm.train_dataset.tgt_sentences[row] for row in batch.index
                ]
                epoch.update(
                    (row, [one for one in ids if one])
                    for row, ids in zip(batch.index.tolist(), batch.src.tolist(), strict=True)
                )
        return found

    dm = sampled(tmp_path, kind, rate, max_length=40)
    first, second = epochs(dm)
    assert (
        len(first) == len(dm.train_dataset)
        and sum(first[row] != second[row] for row in first) > len(first) / 2
    )
    assert epochs(sampled(tmp_path, kind, rate, max_length=40, num_workers=2)) == [first, second]
    for batch in dm.val_dataloader():
        assert (~batch.src_padding_mask).sum() == sum(len(dm.val_dataset[row][0]) for row in batch.index)


@pytest.mark.parametrize(("kind", "rate"), [("bpe", 0.1), ("bpe", 0.5), ("unigram", 0.1), ("unigram", 0.4)])
def test_samples_are_distributed_as_sentencepieces(tmp_path, kind, rate):
    dm = sampled(tmp_path, kind, rate, max_length=256)
    loader = dm.train_dataloader()
    ours = Counter(
        number for _ in range(8) for batch in loader for number in batch.tgt.flatten().tolist() if number > 3
    )
    reference = spm.SentencePieceProcessor(model_proto=dm.tgt_vocab.to_bytes())
    samples = reference.encode(
        list(dm.train_dataset.tgt_sentences) * 8, enable_sampling=True, alpha=rate, nbest_size=-1
    )
    theirs = Counter(number for ids in samples for number in ids)
    assert ours.total() == pytest.approx(theirs.total(), rel=0.01)
    assert sum(abs(ours[number] - theirs[number]) for number in ours | theirs) / theirs.total() < 0.04
