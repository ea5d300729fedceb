"""What happens to the text and the counts of single rows."""

import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import module_of, pairs_of, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoWarning, PairFilter

SPACES = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace()]


def test_every_kind_of_white_space_is_tidied_wherever_it_stands(tmp_path):
    texts = [
        form.format(space, number)
        for number, space in enumerate(SPACES)
        for form in ("{0}a b {1}", "c{0}d {1}", "e f {1}{0}", "g {0}h {1}")
    ]
    rows = [(text, f"Zeile {number}") for number, text in enumerate(texts)]
    dm = module_of(tmp_path, train=rows, val=0, on_misaligned="ignore")
    assert list(dm.train_dataset.src_sentences) == [" ".join(text.split()) for text in texts]


@pytest.fixture(scope="module")
def vocab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocab")
    return module_of(folder, cache_dir=folder).src_vocab


@given(texts=st.lists(st.text(" \t\u2581\u3000\0aAnß中😀", max_size=40), min_size=1, max_size=5))
def test_a_long_list_is_encoded_as_its_texts_are_alone(vocab, texts):
    assert vocab.encode(texts + [""] * 5000)[: len(texts)] == list(map(vocab.encode, texts))


def test_a_very_long_word_is_trained_on(tmp_path):
    pairs = [*toy_pairs(200), *((f"{'中文' * 3000}{n}", f"{'zh' * 3000}{n}") for n in range(3))]
    dm = module_of(tmp_path, pairs, val=0, max_length=20_000, batch_size=4, on_misaligned="ignore")
    assert "中文" in dm.src_vocab


def test_given_sets_are_neither_cut_nor_repaired(tmp_path):
    pairs = toy_pairs(600, 1)
    targets = [de for _, de in pairs[:200] + pairs[201:400] + pairs[399:]]
    slipped = list(zip((en for en, _ in pairs), targets, strict=True))
    with pytest.warns(LingoWarning):
        dm = module_of(tmp_path, val=slipped, max_length=12, cleaning={"too_long": "cut"})
        assert pairs_of(dm.val_dataset) == slipped
    assert [dm.src_vocab.decode(src) for src, _ in dm.val_dataset] == [en for en, _ in slipped]


def test_the_report_counts_the_tokens_of_all_corpora(tmp_path):
    dm = module_of(tmp_path, train=[toy_pairs(300), toy_pairs(100, 1)])
    assert dm.report.to_dict()["vocab"]["src"]["tokens"] == sum(len(src) - 2 for src, _ in dm.train_dataset)


class NoHats(PairFilter):
    cache_version = 1

    def keep(self, src, tgt):
        return "Hüte" not in src


@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_each_direction_has_its_own_lines_and_its_own_filtering(tmp_path):
    pairs = toy_pairs(600)
    path = write_pairs(tmp_path / "both", pairs)
    lines = (tmp_path / "both.de").read_text("utf-8").splitlines(keepends=True)
    (tmp_path / "both.de").write_text("".join(lines[:100] + lines[101:]), "utf-8")
    dm = module_of(
        tmp_path, train=Corpus(path, both_directions=True), val=0, cleaning={"filters": [NoHats()]}
    )
    rows = dm.train_dataset.to_pandas()
    assert not rows.src.str.contains("Hüte").any() and rows.tgt.str.contains("Hüte").any()
    for language, own in rows.groupby("src_lang"):
        written = (tmp_path / f"both.{language}").read_text("utf-8").splitlines()
        assert [written[line - 1] for line in own.line] == own.src.tolist() and own.line.max() > 590


@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_held_out_text_stays_out_of_the_vocabulary_where_most_pairs_are_too_long(tmp_path):
    rng = random.Random(0)
    # Each row has a character of its own. Nine in ten also have a word that takes many tokens.
    texts = [f"{chr(0x4E00 + row) * 3} {rng.randbytes(40 if row % 10 else 1).hex()}" for row in range(600)]
    settings = {"vocab": {"size": 1200}, "max_length": 16, "val": 20, "on_misaligned": "ignore"}
    dm = module_of(tmp_path, [(text, f"{text}!") for text in texts], **settings)
    assert [text[0] in dm.src_vocab for text in dm.val_dataset.src_sentences] == [False] * 20
    assert any(text[0] in dm.src_vocab for text in dm.train_dataset.src_sentences)
