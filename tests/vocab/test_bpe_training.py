"""The BPE that is trained here, against the definition and against SentencePiece's own trainer."""

import io
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
import sentencepiece as spm
from hypothesis import given, settings
from hypothesis import strategies as st
from support import module_of

from lingo_dm import load_data

AS_IT_IS = {"val": 0, "on_misaligned": "ignore", "max_tokens": 4096, "max_length": 4096}


def trained(folder, sentences, size):
    cleaning = {"drop_duplicates": False, "max_ratio": None}
    pairs = [(sentence, "-") for sentence in sentences]
    return module_of(Path(folder), pairs, vocab={"size": size}, cleaning=cleaning, **AS_IT_IS).src_vocab


def merges_of(vocab):
    return [token for token in vocab.tokens[260:] if len(token) > 1]


def joined(word, pair):
    symbols = []
    for symbol in word:
        if symbols[-1:] == [pair[0]] and symbol == pair[1]:
            symbols[-1] += symbol
        else:
            symbols.append(symbol)
    return symbols


@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.text("abc", min_size=1, max_size=9), min_size=1, max_size=40))
def test_each_merge_is_a_commonest_pair_until_none_is_left(words):
    with tempfile.TemporaryDirectory() as folder:
        vocab = trained(folder, [" ".join(words)], 1000)
    cut = [list(f"▁{word}") for word in words]
    for piece in merges_of(vocab):
        counts = Counter(pair for word in cut for pair in pairwise(word))
        pair = max((pair for pair in counts if "".join(pair) == piece), key=counts.get)
        assert counts[pair] == max(counts.values())
        cut = [joined(word, pair) for word in cut]
    assert [vocab.id_to_token(one) for one in vocab.encode(" ".join(words))] == [word for (word,) in cut]


@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_a_piece_keeps_to_one_script_and_sixteen_characters(tmp_path):
    whole = ["हिन्दी", "食べるコーヒー", "cafe\u0301", "བོད་སྐད", "12.5%"]
    vocab = trained(tmp_path, [" ".join([*whole, "dog. abcабв <s> <0x41> a\0b", "x" * 40])] * 3, 1000)
    assert {f"▁{word}" for word in whole} | {"▁dog", "▁abc", "абв"} <= set(vocab.tokens)
    assert not {"▁dog.", "▁abcабв", "▁<s>"} & set(vocab.tokens)
    assert max(map(len, vocab.tokens)) == 16 and len(set(vocab.tokens)) == len(vocab)


@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
@pytest.mark.parametrize("language", ["deu", "arb", "hin", "jpn", "tha", "zho-CN"])
def test_unseen_text_takes_as_many_tokens_as_with_sentencepieces_trainer(tmp_path, public_data, language):
    lines = [
        " ".join(line.split()) for line in load_data(public_data / "ntrex/{lang}.txt", language, "eng").src
    ]
    model = io.BytesIO()
    spm.SentencePieceTrainer.train(
        sentence_iterator=iter(lines[:1800]),
        model_writer=model,
        model_type="bpe",
        vocab_size=4000,
        byte_fallback=True,
        character_coverage=0.9999,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    vocabs = trained(tmp_path, lines[:1800], 4000), spm.SentencePieceProcessor(model_proto=model.getvalue())
    ours, theirs = (sum(map(len, vocab.encode(lines[1800:]))) for vocab in vocabs)
    assert ours == pytest.approx(theirs, rel=0.01)
