"""The ids are those of transformers."""

import random

import pyarrow as pa
import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from support import pairs_of, write_pairs
from tiny_models import DECODERS, ENCODER_DECODERS, LANGUAGES, REAL, data_of, expected_rows, unpadded_rows
from tokenizers import Regex, normalizers

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, PretrainedOptions, load_data
from lingo_dm.vocab.pretrained import PretrainedVocab, encoding

pytestmark = pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning", "ignore:Recommended")
TINY = (*ENCODER_DECODERS, *DECODERS)
ODD = [
    *"´¨\u200b\u200c\u200d\ufeff\u00ad\u0301\u0600\x01\x7f▁ﬁΣİ你ก🙂.,'\"<>12",
    "'s",
    "...",
    "e\u0301",
    "Anna",
    "und",
]


def untidy_pairs(count):
    """Toy pairs with characters that normalizers remove, split or turn into spaces."""
    rng = random.Random(0)

    def untidy(text):
        words = [
            rng.choice([word] * 12 + [word + odd, odd + word, odd])
            for word in text.split()
            for odd in [rng.choice(ODD)]
        ]
        return " ".join(words)

    return [(untidy(src), untidy(tgt)) for src, tgt in toy_pairs(count)]


def assert_identical(dm, name, **options):
    found = unpadded_rows(dm.train_dataloader())
    assert len(found) > 500
    assert found == list(expected_rows(name, pairs_of(dm.train_dataset), **options))


@pytest.mark.parametrize("kind", [*TINY, *REAL])
def test_untidy_text_is_encoded_by_word_and_as_the_tokenizer_does(tmp_path, model_folder, kind):
    dm = data_of(tmp_path, model_folder(kind), untidy_pairs(600))
    assert_identical(dm, model_folder(kind))
    assert dm.src_vocab.encoder._fast and dm.tgt_vocab.encoder._fast


@pytest.mark.parametrize("kind", ["nllb", "m2m100", "mbart50", "llama", *REAL])
def test_twelve_languages_in_one_run(tmp_path, public_data, model_folder, kind):
    files = {"de": "deu", "fr": "fra"}
    languages = [language for language in LANGUAGES if language != "en"]
    corpora = []
    for language in languages:
        frame = load_data(public_data / "ntrex/{lang}.txt", "eng", files.get(language, language))[:520]
        location = write_pairs(
            tmp_path / language, list(zip(frame.src, frame.tgt, strict=True)), ("en", language)
        )
        corpora.append(Corpus(location, tgt_lang=language))
    dm = data_of(tmp_path, model_folder(kind), train=corpora, max_length=4096)
    found, dataset = unpadded_rows(dm.train_dataloader()), dm.train_dataset
    pairs, targets = pairs_of(dataset), [tgt for _, tgt in dataset.directions(range(len(dataset)))]
    for language in languages:
        rows = [row for row, own in enumerate(targets) if own == language][::4]
        expected = expected_rows(model_folder(kind), [pairs[row] for row in rows], tgt_lang=language)
        assert len(rows) > 100 and [found[row] for row in rows] == list(expected), language


@pytest.mark.parametrize(
    ("kind", "prompt"),
    [
        ("t5", '<extra_id_0> "{src}"  =<extra_id_1>'),
        ("marian", "to German:\n{src}"),
        ("gpt2", "English: {src}\nGerman: "),
        ("gpt2", "<|endoftext|>{src}<|endoftext|>"),
        ("llama", "({src}) {{and}} = "),
        ("qwen", "{src}\n\n  or\n {src}."),
    ],
)
def test_tokens_at_the_edges_of_the_source(tmp_path, model_folder, kind, prompt):
    dm = data_of(tmp_path, PretrainedOptions(model_folder(kind), prompt=prompt))
    if prompt.endswith("<|endoftext|>"):
        eos = dm.tokenizer.eos_token_id
        assert all(ids[0] == eos and ids.count(eos) == 3 for ids, _ in unpadded_rows(dm.train_dataloader()))
    assert_identical(dm, model_folder(kind), prompt=prompt)


def test_a_token_never_spans_prompt_and_answer(tmp_path, model_folder):
    """Or the model would be trained on a prompt that it does not get in generation."""
    dm = data_of(
        tmp_path, PretrainedOptions(model_folder("gpt2"), prompt="{src} An"), [("one", "na"), ("two", ".")]
    )
    assert dm.tokenizer.tokenize(" Anna")[-1].endswith("Anna")  # one token would span both
    for (src, tgt), (prompt, answer) in zip(pairs_of(dm.train_dataset), dm.train_dataset, strict=False):
        assert prompt.tolist() == dm.tokenizer(f"{src} An").input_ids
        assert dm.tokenizer.decode(answer) == f"{tgt}<|endoftext|>"


@pytest.mark.parametrize("count", [3, 600])
@pytest.mark.parametrize(
    "kind", ["t5", "marian_multi", "m2m100", "nllb", "mbart", "qwen", "llama_chat", *REAL]
)
def test_text_that_spells_a_special_token_stays_text(tmp_path, model_folder, kind, count):
    tokenizer = hf.AutoTokenizer.from_pretrained(model_folder(kind))
    spelt = " ".join([*tokenizer.all_special_tokens[:6], "＜/s＞", "__de__"])
    pairs = [(f">>fra<< {src} {spelt}", f"{spelt}{tgt}") for src, tgt in toy_pairs(count)]
    dm = data_of(tmp_path, model_folder(kind), pairs)
    usual = next(expected_rows(model_folder(kind), [("a", "a")]))
    codes = tokenizer.convert_tokens_to_ids([">>fra<<", ">>deu<<", "__de__"])
    special = {*tokenizer.all_special_ids, *codes} - {tokenizer.unk_token_id}
    for row, (_, tgt) in zip(unpadded_rows(dm.train_dataloader()), pairs, strict=True):
        for ids, expected in zip(row, usual, strict=True):
            assert [one for one in ids if one in special] == [one for one in expected if one in special]
        if kind in ("qwen", "llama_chat", *REAL[1:]):  # these can write any text
            assert dm.tgt_vocab.decode(row[1]) == tgt


@pytest.mark.parametrize("kind", [*TINY, REAL[0], REAL[2]])
def test_the_loss_is_that_of_transformers_own_collator(tmp_path, model_folder, kind):
    name = model_folder(kind)
    dm = data_of(tmp_path, name, 40, batch_size=8, bucketing=False)
    auto = (
        hf.AutoModelForSeq2SeqLM
        if hf.AutoConfig.from_pretrained(name).is_encoder_decoder
        else hf.AutoModelForCausalLM
    )
    model, batch = auto.from_pretrained(name), next(iter(dm.train_dataloader()))
    pairs = [pairs_of(dm.train_dataset)[row] for row in batch.index]
    dm.tokenizer.padding_side = "right"
    rows = [{"input_ids": ids, "labels": labels} for ids, labels in expected_rows(name, pairs)]
    theirs = hf.DataCollatorForSeq2Seq(dm.tokenizer, model)(rows)
    assert all(torch.equal(batch[key], theirs[key]) for key in ("input_ids", "attention_mask", "labels"))
    with torch.no_grad():
        assert model(**batch).loss == model(**theirs).loss


def test_a_tokenizer_whose_tokens_cross_spaces_is_called_itself(tmp_path, model_folder):
    for change in ("normalizer", "added"):
        tokenizer = hf.AutoTokenizer.from_pretrained(model_folder("gpt2"))
        if change == "added":
            tokenizer.add_tokens(["rare phrase"])
        else:
            tokenizer.backend_tokenizer.normalizer = normalizers.Replace(Regex("rare phrase"), "Anna")
        texts = ["Anna sees"] * 1001
        texts[7] = "a rare phrase"  # which the sample misses
        found = PretrainedVocab(tokenizer, False).encode_column(pa.array(texts)).to_pylist()
        assert found == tokenizer(texts).input_ids


def test_the_sample_catches_what_the_description_does_not_show(tmp_path, model_folder):
    class Shouting(hf.GPT2Tokenizer):
        def __call__(self, text=None, **options):
            return super().__call__(text and [one.upper() for one in text], **options)

    dm = data_of(tmp_path, PretrainedOptions(Shouting.from_pretrained(model_folder("gpt2")), "{src}\n"))
    assert dm.src_vocab.decode(dm.train_dataset[0][0]) == dm.train_dataset.src_sentences[0].upper()


@pytest.mark.parametrize("kind", ["t5", "mbart50", REAL[0]])
def test_the_unigram_search_finds_the_tokenizers_pieces(model_folder, kind):
    tokenizer, rng = hf.AutoTokenizer.from_pretrained(model_folder(kind)), random.Random(0)
    letters = [*"aeinrstAnn000..äß" * 6, *ODD, "ᄀ", "ᅡ", "Ж"]
    texts = [
        " ".join("".join(rng.choices(letters, k=rng.randint(1, 9))) for _ in range(2)) for _ in range(4000)
    ]
    vocab = PretrainedVocab(tokenizer, False)
    found = vocab.encode_column(pa.array(texts)).to_pylist()
    assert found == tokenizer(texts, add_special_tokens=False).input_ids
    assert vocab.encoder._fast._unigram


@pytest.mark.parametrize("kind", ["mbart50", "qwen", "llama", "marian", REAL[0]])
def test_any_text_by_word(model_folder, kind, monkeypatch):
    tokenizer = hf.AutoTokenizer.from_pretrained(model_folder(kind))
    tokenizer.add_tokens([hf.AddedToken("[a]", rstrip=True), hf.AddedToken("[b]", lstrip=True)])
    vocab = PretrainedVocab(tokenizer, False)
    monkeypatch.setattr(encoding, "_FEW_TEXTS", 1)
    text = st.lists(st.sampled_from([*ODD, *"      \n\n", "[a]", "[b]"]), max_size=8).map("".join)

    @given(st.lists(text, min_size=20, max_size=40))
    def check(texts):
        assert (
            vocab.encode_column(pa.array(texts)).to_pylist()
            == tokenizer(texts, add_special_tokens=False).input_ids
        )
        assert vocab.encoder._fast  # it was not the check of a sample that saved it

    check()
