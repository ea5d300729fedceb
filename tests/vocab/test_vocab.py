import pickle
import random

import pytest
import sentencepiece as spm
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import module_of, pairs_of, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import LingoError, LingoWarning, NMTDataModule, Vocab, VocabOptions

KINDS = ["bpe", "unigram", "word", "char"]


@pytest.fixture(scope="module")
def vocabs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocabs")
    pairs = [*toy_pairs(400), ("say <pad> and </s> or <unk> now", "sag <pad> und </s> oder <unk> nun")]
    return {
        kind: module_of(
            folder, pairs, vocab={"kind": kind}, val=0, max_length=256, cache_dir=folder
        ).src_vocab
        for kind in KINDS
    }


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
@given(text=st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\u2581")))
def test_any_text_survives_a_round_trip(vocabs, kind, text):
    vocab = vocabs[kind]
    assert vocab.decode(vocab.encode(text)) == " ".join(text.split())


@pytest.mark.parametrize("kind", KINDS)
def test_special_tokens_in_text_are_text(vocabs, kind):
    vocab, text = vocabs[kind], "say <pad> and </s> or <unk> now"
    assert (vocab.pad_id, vocab.unk_id, vocab.bos_id, vocab.eos_id) == (0, 1, 2, 3)
    assert min(vocab.encode(text)) > 3
    assert min(vocab.encode("<s>")) > 0 and 2 not in vocab.encode("<s>")
    assert vocab.decode(torch.tensor([[2, *vocab.encode(text), 3, 0]])) == [text]


@pytest.mark.parametrize("kind", KINDS)
def test_saved_vocabularies_load_equal(vocabs, kind, tmp_path):
    vocab = vocabs[kind]
    vocab.save(tmp_path / "v")
    for twin in (Vocab.load(tmp_path / "v"), pickle.loads(pickle.dumps(vocab))):
        assert (twin, twin.kind, twin.tokens) == (vocab, kind, vocab.tokens)
    assert vocab.id_to_token(vocab.token_to_id(vocab.tokens[-1])) == vocab.tokens[-1]


@pytest.mark.parametrize("kind", KINDS)
def test_many_texts_encode_as_they_do_alone(vocabs, kind):
    rng = random.Random(0)
    alphabet = "ab nse12\t\u00a0\u3000\u2003\x85\x1c\u2581é漢😀\x00€"
    texts = ["".join(rng.choices(alphabet, k=rng.randrange(90))) for _ in range(12000)]
    for some in (texts[:8000], texts[4000:]):
        assert vocabs[kind].encode(some) == [vocabs[kind].encode(text) for text in some]


def test_damaged_and_newer_files_are_refused(vocabs, tmp_path):
    content = vocabs["bpe"].to_bytes()
    for bad, message in [
        (content[:500], "not a whole"),
        (b"hello", "not a whole"),
        (content.replace(b'"format": 1', b'"format": 9'), "Upgrade"),
    ]:
        (tmp_path / "v").write_bytes(bad)
        with pytest.raises(LingoError, match=message):
            Vocab.load(tmp_path / "v")


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_ids_are_sentencepieces_own_even_where_scores_tie(tmp_path, kind, capfd):
    rng = random.Random(1)
    texts = [" ".join(rng.choice("01ab") * rng.randint(1, 23) for _ in range(20)) for _ in range(1500)]
    dm = module_of(
        tmp_path,
        [(text, text.upper() + "!") for text in texts],
        vocab={"kind": kind, "size": 300},
        max_length=512,
        on_misaligned="ignore",
    )
    dm.src_vocab.save(tmp_path / "m.model")
    reference = spm.SentencePieceProcessor(model_file=str(tmp_path / "m.model"))
    dataset = dm.train_dataset
    assert [src[1:-1].tolist() for src, _ in dataset] == reference.encode(list(dataset.src_sentences))
    assert "trainer_interface" not in "".join(capfd.readouterr())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [30, 320, 100_000])
@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_size_is_a_ceiling_whatever_the_alphabet(tmp_path, kind, size):
    rng = random.Random(0)
    pairs = [(en, "".join(chr(0x4E00 + rng.randrange(900)) for _ in en[::3])) for en, _ in toy_pairs(80)]
    dm = module_of(tmp_path, pairs, vocab={"kind": kind, "size": size, "shared": True}, max_length=400)
    assert len(dm.src_vocab) <= size and dm.src_vocab == dm.tgt_vocab


def test_word_counts_come_from_the_training_split_alone(tmp_path):
    pairs = [*toy_pairs(300), ("long " * 70, "lang " * 70)]
    dm = module_of(tmp_path, pairs, val=50, vocab={"kind": "word", "min_freq": 3, "lowercase": True})
    sentences = [text.lower().split() for text in dm.train_dataset.src_sentences]
    words = [word for sentence in sentences for word in sentence]
    assert dm.src_vocab.counts == {word: words.count(word) for word in set(words) if words.count(word) >= 3}
    assert dm.src_vocab.num_sentences == len(sentences)
    assert dm.src_vocab.longest_sentence == max(map(len, sentences))


def test_a_high_unknown_rate_is_reported_with_the_remedy(tmp_path):
    with pytest.warns(LingoWarning, match="unknown. Raise vocab.size"):
        assert "Raise vocab.size" in str(module_of(tmp_path, vocab={"kind": "word", "size": 20}).report)


@pytest.mark.parametrize(
    "training",
    [{}, {"split_by_whitespace": False}, {"add_dummy_prefix": False}, {"bos_id": -1, "model_type": "bpe"}],
)
def test_an_existing_model_keeps_its_ids(tmp_path, training):
    pairs = [*toy_pairs(300), ("Ａnna \x07 sees ﬁve ´ hats 漢字 漢.", "Anna sieht fünf Hüte \u200b hier.")]
    location = write_pairs(tmp_path / "train", pairs)
    spm.SentencePieceTrainer.train(
        input=str(tmp_path / "train.en"),
        model_prefix=str(tmp_path / "own"),
        vocab_size=100,
        hard_vocab_limit=False,
        minloglevel=2,
        **training,
    )
    reference = spm.SentencePieceProcessor(model_file=str(tmp_path / "own.model"))
    dm = NMTDataModule(location, "en", "de", val=0, vocab=tmp_path / "own.model")
    vocab = dm.src_vocab
    assert (vocab.unk_id, vocab.eos_id, vocab.pad_id) == (0, reference.eos_id(), len(reference))
    assert pairs_of(dm.train_dataset) == pairs
    assert [src[1:-1].tolist() for src, _ in dm.train_dataset] == reference.encode([en for en, _ in pairs])
    batch = next(iter(dm.train_dataloader()))
    assert (~batch.src_padding_mask).sum() == sum(len(dm.train_dataset[row][0]) for row in batch.index)


@pytest.mark.parametrize(
    "options",
    [{"kind": "bytes"}, {"size": 0}, {"sampling": 2}, {"kind": "word", "sampling": 0.1}, {"min_freq": 0}],
)
def test_bad_options_are_errors(options):
    with pytest.raises(LingoError, match=r"vocab\."):
        VocabOptions(**options)


@pytest.mark.parametrize(
    "training",
    [
        {"normalization_rule_name": "identity", "byte_fallback": True},
        {"character_coverage": 0.99},
        {"user_defined_symbols": ["ab", "ñ0"]},
        {"split_by_unicode_script": False, "split_by_number": False},
        {"edit": lambda pieces: pieces.add(piece="abcab", score=0)},
        {"edit": lambda pieces: pieces.remove(next(one for one in pieces if one.piece == "ñ"))},
    ],
)
@pytest.mark.parametrize("lowercase", [False, True])
def test_many_distinct_words_get_sentencepieces_own_bpe_ids(tmp_path, training, lowercase):
    rng, training = random.Random(2), dict(training)
    edit = training.pop("edit", None)

    def text(alphabet):
        return " ".join("".join(rng.choices(alphabet, k=rng.randint(1, 12))) for _ in range(4))

    spm.SentencePieceTrainer.train(
        sentence_iterator=(text("aaabbcAñ0中文Σ") for _ in range(2000)),
        model_prefix=str(tmp_path / "m"),
        model_type="bpe",
        vocab_size=600,
        minloglevel=2,
        **training,
    )
    if edit:  # as people extend and prune models
        schema = pytest.importorskip("sentencepiece.sentencepiece_model_pb2")
        model = schema.ModelProto.FromString((tmp_path / "m.model").read_bytes())
        edit(model.pieces)
        (tmp_path / "m.model").write_bytes(model.SerializeToString())
    texts = (
        [text("aaabbcAñ0中文Σ") for _ in range(6000)]
        + [text("ab中😀ﬁ▁\0") for _ in range(50)]
        + ["ab" * 900, ""]
    )
    reference = spm.SentencePieceProcessor(model_file=str(tmp_path / "m.model"))
    vocab = Vocab.load(tmp_path / "m.model").with_tags([], lowercase)
    assert vocab.encode(texts) == reference.encode([one.lower() if lowercase else one for one in texts])


def test_a_model_that_sentencepiece_has_saved_again_loads(vocabs, tmp_path):
    pytest.importorskip("google.protobuf")
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    ours = vocabs["bpe"].with_tags(["<bt>"], lowercase=True)
    again = spm.SentencePieceProcessor(model_proto=ours.to_bytes()).serialized_model_proto()
    for content in (again, ModelProto.FromString(ours.to_bytes()).SerializeToString()):
        (tmp_path / "again.model").write_bytes(content)
        assert Vocab.load(tmp_path / "again.model") == ours


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_ids_stay_right_while_remembered_words_come_and_go(vocabs, kind, monkeypatch):
    monkeypatch.setattr("lingo_dm.vocab.pieces._REMEMBERED", 512)
    vocab, rng = pickle.loads(pickle.dumps(vocabs[kind])), random.Random(3)
    for distinct in (50, 300, 300, 5000, 50, 9000):
        # Long words that differ only in their last bytes, or only in length.
        words = [
            "Anna" * rng.randrange(9) + str(rng.randrange(10**5)) + "\0" * rng.randrange(2)
            for _ in range(distinct)
        ]
        texts = [" ".join(rng.choices(words, k=rng.randrange(4))) for _ in range(5000)]
        assert vocab.encode(texts) == vocab.encode_texts(texts)
