"""Languages, prompts, limits, the report, and what is refused."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import transformers as hf
from support import module_of, pairs_of, write_pairs
from tiny_models import data_of, expected_rows, unpadded_rows
from tokenizers import normalizers

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoError, LingoWarning, NMTDataModule, PretrainedOptions, Vocab
from lingo_dm.vocab.pretrained.languages import language_tokens, model_code

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")


@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        (
            "nllb",
            "de=deu_Latn German=deu_Latn de-AT=deu_Latn zh=zho_Hans zh-TW=zho_Hant zh_Hant=zho_Hant ar=arb_Arab ary=ary_Arab",
        ),
        (
            "nllb",
            "no=nob_Latn nn=nno_Latn fa=pes_Arab fa-IR=pes_Arab prs=prs_Arab ko-KR=kor_Hang sw=swh_Latn ps=pbt_Arab tl=tgl_Latn",
        ),
        (
            "nllb",
            "sr=srp_Cyrl hr=hrv_Latn ms=zsm_Latn sq=als_Latn lv=lvs_Latn mn=khk_Cyrl ku=kmr_Latn tw=twi_Latn ak=aka_Latn yue=yue_Hant",
        ),
        (
            "mbart50",
            "en=en_XX eng_Latn=en_XX zh=zh_CN zh-Hans=zh_CN pt-BR=pt_XX ar=ar_AR de-CH=de_DE fil=tl_XX iw=he_IL",
        ),
        ("m2m100", "deu=de nb=no nso=ns zh-CN=zh ast=ast"),
        ("marian_multi", "de=deu fr-CA=fra zh=cmn_Hans"),
    ],
)
def test_language_codes(model_folder, kind, codes):
    known = language_tokens(hf.AutoTokenizer.from_pretrained(model_folder(kind)))
    expected = dict(one.split("=") for one in codes.split())
    assert {language: model_code(language, known) for language in expected} == expected


@pytest.mark.parametrize(
    ("kind", "language", "near"),
    [
        ("nllb", "gsw", "has: deu_Latn"),
        ("nllb", "sr-Latn", "has: srp_Cyrl"),
        ("nllb", "deu_Latin", "deu_Latn"),
        ("mbart", "germna", "has: de_DE"),
        ("m2m100", "nn", "has: .*no "),
        ("marian_multi", "es", "fra"),
        ("nllb", "tgt", "Set src_lang and tgt_lang"),
        ("t5", "tgt", "Set tgt_lang"),
    ],
)
def test_a_language_that_the_model_lacks(tmp_path, model_folder, kind, language, near):
    with pytest.raises(LingoError, match=near):
        data_of(tmp_path, model_folder(kind), train=toy_pairs(9), tgt_lang=language).prepare_data()


def test_models_without_codes_take_any_language(tmp_path, model_folder):
    dm = data_of(tmp_path, model_folder("gpt2"), train=toy_pairs(9), tgt_lang="simplified")
    assert dm.src_vocab.decode(dm.train_dataset[0][0]).startswith("translate English to simplified: ")


@pytest.mark.parametrize("kind", ["nllb", "mbart", "m2m100", "t5", "qwen"])
def test_both_directions_are_told_apart_in_generation_too(tmp_path, model_folder, kind):
    name = model_folder(kind)
    dm = data_of(tmp_path, name, train=Corpus(toy_pairs(4), both_directions=True), batch_size=8)
    pairs = pairs_of(dm.train_dataset)
    expected = [*expected_rows(name, pairs[:4]), *expected_rows(name, pairs[4:], "de", "en")]
    assert unpadded_rows(dm.train_dataloader()) == expected
    if kind not in ("t5", "qwen"):
        batch, model = dm.train_dataset.batch(range(8)), hf.AutoModelForSeq2SeqLM.from_pretrained(name)
        written = model.generate(**batch.generation_inputs, max_new_tokens=3, num_beams=2)
        place, label = (0, -1) if kind == "mbart" else (1, 0)
        assert written[:, place].tolist() == [labels[label] for _, labels in expected]


def test_warnings_about_languages_that_the_model_is_not_told(tmp_path, model_folder):
    train = [toy_pairs(9), Corpus(toy_pairs(9, 1), tgt_lang="fr")]
    with pytest.warns(LingoWarning) as caught:
        data_of(tmp_path, model_folder("marian"), train=train).prepare_data()
    messages = " ".join(str(one.message) for one in caught)
    assert (
        "whether to translate en-de or en-fr" in messages and "is de, but that of the data is fr" in messages
    )
    assert not data_of(tmp_path, model_folder("marian_multi"), train=train).report.warnings


@pytest.mark.parametrize("kind", ["gpt2", "qwen", "llama_chat"])
def test_a_decoder_gets_a_left_padded_prompt_and_the_answer(tmp_path, model_folder, kind):
    dm = data_of(
        tmp_path,
        model_folder(kind),
        30,
        val=10,
        predict=["Anna sees.", "", "Ben buys 3 red hats."],
        pad_to_multiple_of=4,
    )
    (batch,) = dm.val_dataloader()
    src, tgt = batch
    assert batch.src_padding_mask[:, 0].any() and not batch.src_padding_mask[:, -1].any()
    for row, (ids, labels) in enumerate(expected_rows(model_folder(kind), pairs_of(dm.val_dataset))):
        prompt, answer = (
            src[row][~batch.src_padding_mask[row]].tolist(),
            tgt[row][~batch.tgt_padding_mask[row]].tolist(),
        )
        assert answer == [label for label in labels if label != -100]
        assert prompt == ids[: labels.index(answer[0])]
    assert set(src[batch.src_padding_mask].tolist()) == {batch.src_pad_id}
    assert torch.equal(batch.generation_inputs["attention_mask"], (~batch.src_padding_mask).long())
    (batch,) = dm.predict_dataloader()
    assert torch.equal(batch["input_ids"], batch.src) and (batch.labels == -100).all()
    assert torch.equal(batch["attention_mask"], (~batch.src_padding_mask).long())
    with pytest.raises(LingoError, match=r"\*\*batch"):
        batch.decoder_input  # noqa: B018


@pytest.mark.parametrize("multiple", [1, 8])
@pytest.mark.parametrize("kind", ["t5", "qwen"])
def test_the_budget_counts_what_the_model_gets(tmp_path, model_folder, kind, multiple):
    dm = data_of(
        tmp_path, model_folder(kind), val=100, max_length=128, max_tokens=300, pad_to_multiple_of=multiple
    )
    for loader in (dm.train_dataloader(), dm.val_dataloader()):
        tensors = [one for batch in loader for one in dict(**batch).values()]
        assert 250 < max(one.numel() for one in tensors) <= 300
        assert not any(one.size(1) % multiple for one in tensors)
    real = sum(
        len(ids) + len(labels) * (kind == "t5") for ids, labels in unpadded_rows(dm.train_dataloader())
    )
    cells = sum(
        batch["input_ids"].numel() + batch.labels.numel() * (kind == "t5") for batch in dm.train_dataloader()
    )
    assert dm.report.to_dict()["epoch"]["padding"] == pytest.approx(1 - real / cells, abs=0.01)


def test_cutting_an_encoder_decoders_pairs_is_truncation(tmp_path, model_folder):
    dm = data_of(tmp_path, model_folder("nllb"), max_length=10, cleaning={"too_long": "cut"})
    sources, targets = zip(*pairs_of(dm.train_dataset), strict=True)
    expected = dm.tokenizer(list(sources), text_target=list(targets), max_length=10, truncation=True)
    assert unpadded_rows(dm.train_dataloader()) == list(zip(expected.input_ids, expected.labels, strict=True))
    assert len(sources) == 600 and dm.report.changed.change.eq("cut").sum() > 100


def test_cutting_keeps_the_prompt_and_some_of_both_sides(tmp_path, model_folder):
    options = PretrainedOptions(model_folder("qwen"), "Say in {tgt_name}: {src} [{domain}]")
    frame = pd.DataFrame(toy_pairs(600), columns=["en", "de"]).assign(
        domain=["toys", "a b c"] * 299 + ["x " * 40] * 2
    )
    settings = {"train": Corpus(frame, columns=["domain"]), "max_length": 44}
    dm = data_of(tmp_path, options, **settings, cleaning={"too_long": "cut"})
    assert dm.report.dropped.reason.tolist() == ["too_long"] * 2  # their prompts alone are too long
    rows = unpadded_rows(dm.train_dataloader())
    assert max(len(ids) for ids, _ in rows) == 44
    for (ids, _), (src, tgt, domain) in zip(rows, frame.values[:598], strict=True):
        question, answer = dm.tokenizer.decode(ids).split(f" [{domain}]<|im_end|>\n<|im_start|>assistant\n")
        assert answer.endswith("<|im_end|>\n") and question.startswith("<|im_start|>user\nSay in German: ")
        question, answer = question.partition(": ")[2], answer.removesuffix("<|im_end|>\n")
        assert question and src.startswith(question) and answer and tgt.startswith(answer.rstrip("\ufffd"))
    whole = data_of(tmp_path, options, **settings)
    assert len(whole.report.dropped) - 2 == len(dm.report.changed) > 50


def test_columns_in_a_prompt(tmp_path, model_folder):
    frame = pd.DataFrame(
        {"en": ["a", "b"], "de": ["c", "d"], "score": [0.25, 1.0], "note": ["<|endoftext|>", None]}
    )
    options = PretrainedOptions(model_folder("gpt2"), "{score:.1f}|{note}|{src_lang}>{tgt_lang} {src}\n")
    dm = data_of(tmp_path, options, train=Corpus(frame, columns=["score", "note"]), predict=["a"])
    assert dm.src_vocab.decode([dm.train_dataset[row][0] for row in (0, 1)]) == [
        "0.2|<|endoftext|>|en>de a",
        "1.0||en>de b",
    ]
    with pytest.raises(LingoError, match="column 'score'"):
        dm.predict_dataloader()
    with pytest.raises(LingoError, match="column 'note'"):
        data_of(tmp_path, options, train=Corpus(frame, columns=["score"])).prepare_data()


@pytest.mark.parametrize("kind", ["nllb", "qwen"])
def test_a_tag_needs_its_token(tmp_path, model_folder, kind):
    train, tokenizer = Corpus(toy_pairs(3), tag="bt"), hf.AutoTokenizer.from_pretrained(model_folder(kind))
    with pytest.raises(LingoError, match="no token <bt>"):
        data_of(tmp_path, tokenizer, train=train).prepare_data()
    tokenizer.add_tokens(["<bt>"], special_tokens=True)
    dm = data_of(tmp_path, tokenizer, train=train)
    opening = "eng_Latn<bt>" if kind == "nllb" else "<|im_start|>user\n<bt>translate"
    assert dm.tokenizer is tokenizer and tokenizer.decode(dm.train_dataset[0][0]).startswith(opening)
    assert getattr(tokenizer, "tgt_lang", None) != "deu_Latn"  # the user's own object is left as it was


@pytest.mark.parametrize(
    ("options", "settings", "message"),
    [
        ({}, {"vocab": {"sampling": 0.1}}, "vocab.sampling"),
        ({}, {"vocab": {"size": 500, "lowercase": True}}, "vocab.size, vocab.lowercase"),
        ({}, {"max_length": 5}, "max_length"),
        ({}, {"max_length": 100, "max_tokens": 100, "pad_to_multiple_of": 8}, "104"),
        ({"chat": True}, {}, "chat template"),
        ({"chat": "no"}, {}, "True or False"),
        ({"prompt": "translate:"}, {}, "where the source goes"),
        ({"prompt": "{src} {tgt}"}, {}, "follows the prompt"),
        ({"prompt": "{src} }"}, {}, "brace"),
        ({"prompt": "{src} {src.__class__}"}, {}, "column 'src.__class__'"),
        ({"promt": "{src}"}, {}, "Did you mean 'prompt'"),
        ({"tokenizer": 3}, {}, "hub name"),
        ({"tokenizer": "/no/such/folder"}, {}, "Cannot load"),
        ({"tokenizer": __file__}, {}, "Give the folder"),
    ],
)
def test_what_cannot_apply(tmp_path, model_folder, options, settings, message):
    with pytest.raises(LingoError, match=message):
        data_of(tmp_path, {"tokenizer": model_folder("t5"), **options}, 9, **settings).prepare_data()


def test_chat_templates_that_cannot_be_used_or_are_not_wanted(tmp_path, model_folder):
    tokenizer = hf.AutoTokenizer.from_pretrained(model_folder("qwen"))
    for template in ("{{ messages[0].content }}", "{{ messages | tojson }}", "{{ raise_exception('no') }}"):
        tokenizer.chat_template = template
        with pytest.raises(LingoError, match="chat template"):
            data_of(tmp_path, tokenizer, 9).prepare_data()
    dm = data_of(tmp_path, PretrainedOptions(tokenizer, chat=False), [("a", "b")])
    assert (
        tokenizer.decode(dm.train_dataset.batch([0])["input_ids"][0])
        == "translate English to German: a\nb<|im_end|>"
    )


def test_folders_with_only_a_tokenizer_or_only_a_config(tmp_path, model_folder):
    hf.AutoTokenizer.from_pretrained(model_folder("gpt2")).save_pretrained(tmp_path / "tokenizer")
    with pytest.raises(LingoError, match="decoder_only"):
        data_of(tmp_path, tmp_path / "tokenizer", 9).prepare_data()
    assert (
        len(data_of(tmp_path, PretrainedOptions(tmp_path / "tokenizer", decoder_only=True), 9).train_dataset)
        == 9
    )
    for kind in ("t5", "gpt2"):
        hf.AutoConfig.from_pretrained(model_folder(kind)).save_pretrained(tmp_path / kind)
        with pytest.raises(LingoError, match="tokenizer"):
            data_of(tmp_path, tmp_path / kind, 9).prepare_data()


def test_a_repositorys_code_is_never_run(tmp_path, model_folder):
    folder = Path(shutil.copytree(model_folder("gpt2"), tmp_path / "model"))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (folder / "config.json").write_text(
        json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
    )
    with pytest.raises(LingoError, match="decoder_only"):
        data_of(tmp_path, folder, 9).prepare_data()
    own = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    (folder / "tokenizer_config.json").write_text(json.dumps(own))
    with pytest.raises(LingoError, match="never runs"):
        data_of(tmp_path, folder, 9).prepare_data()
    assert not (tmp_path / "ran").exists()


def test_the_cache_goes_by_content(tmp_path, model_folder):
    train = write_pairs(tmp_path / "train", toy_pairs(20))

    def folder_of(pretrained):
        return data_of(tmp_path, pretrained, train=train).report.to_dict()["folder"]

    copy = Path(shutil.copytree(model_folder("qwen"), tmp_path / "copy"))
    tokenizer = hf.AutoTokenizer.from_pretrained(copy)
    tokenizer(["a"], truncation=True, max_length=3, padding=True)  # which leaves these settings behind
    first = folder_of(model_folder("qwen"))
    assert folder_of(copy) == folder_of(tokenizer) == first
    (copy / "chat_template.jinja").write_text("Hello " + tokenizer.chat_template)
    assert len({first, folder_of(copy), folder_of(PretrainedOptions(tokenizer, "{src}"))}) == 3
    tokenizer.backend_tokenizer.normalizer = normalizers.Replace("Z", "z")
    assert folder_of(tokenizer) != first


def test_the_report_has_each_language_and_warns_of_a_script(tmp_path, model_folder):
    chinese = [(src, f"安娜看见 {number} 顶帽子") for number, (src, _) in enumerate(toy_pairs(20, 1))]
    dm = data_of(tmp_path, model_folder("t5"), train=[toy_pairs(600), Corpus(chinese, tgt_lang="zh")])
    with pytest.warns(LingoWarning, match="cannot write the script of zh"):
        report = dm.report
    assert len(report.warnings) == 1 and "zh" in str(report) and "zh" in report.to_html()
    found = report.to_dict()["vocab"]
    for side, language, texts in [
        ("src", "en", dm.train_dataset.src_sentences[:]),
        ("tgt", "de", [tgt for _, tgt in toy_pairs(600)]),
        ("tgt", "zh", [tgt for _, tgt in chinese]),
    ]:
        ids = [one for row in dm.tokenizer(texts, add_special_tokens=False).input_ids for one in row]
        expected = {
            "tokens_per_word": len(ids) / len(" ".join(texts).split()),
            "unknown_rate": ids.count(2) / len(ids),
        }
        assert found[side]["languages"][language] == pytest.approx(expected)


def test_a_bare_sentencepiece_model_beside_a_tokenizer(tmp_path, model_folder):
    path = Path(model_folder("m2m100")) / "sentencepiece.bpe.model"
    for vocab in (path, {"src_model": path}):
        with pytest.raises(LingoError, match="pretrained="):
            module_of(tmp_path, 30, vocab=vocab).prepare_data()
    dm = module_of(tmp_path, 30, vocab=Vocab.load(path))
    assert len(dm.train_dataset)
    restored = NMTDataModule(dm.train, "en", "de", vocab=path)
    restored.load_state_dict(dm.state_dict())
    assert restored.train_dataset.tgt_vocab == dm.tgt_vocab
    copy = Path(shutil.copytree(path.parent, tmp_path / "copy"))
    dm.tgt_vocab.save(copy / "ours.model")
    assert module_of(tmp_path, 30, vocab=copy / "ours.model").tgt_vocab == dm.tgt_vocab
    with pytest.raises(LingoError, match="give `pretrained`"):
        dm.tokenizer  # noqa: B018


def test_export_writes_the_text_without_prompts(tmp_path, model_folder):
    data_of(tmp_path, model_folder("qwen"), 5).export(tmp_path / "out")
    assert (tmp_path / "out/train.en-de.en").read_text().splitlines() == [src for src, _ in toy_pairs(5)]


@pytest.mark.parametrize("is_prepared", [False, True])
def test_the_tokenizer_may_be_changed_in_place(tmp_path, model_folder, is_prepared):
    dm = data_of(tmp_path, model_folder("qwen"), 30)
    if is_prepared:
        dm.prepare_data()
    dm.tokenizer.add_tokens(["translate English"])
    dm.tokenizer.add_special_tokens({"pad_token": "[PAD]"})
    dm.tokenizer.chat_template = "Hello " + dm.tokenizer.chat_template
    changed = shutil.copytree(model_folder("qwen"), tmp_path / "changed")
    dm.tokenizer.save_pretrained(changed)
    pairs = list(zip(dm.train_dataset.src_sentences, dm.train_dataset.tgt_sentences, strict=True))
    assert unpadded_rows(dm.train_dataloader()) == list(expected_rows(changed, pairs))
    assert dm.src_vocab.pad_id == dm.tokenizer.pad_token_id
    fresh = data_of(tmp_path, model_folder("qwen"), 30)  # from the same cache
    assert unpadded_rows(fresh.train_dataloader()) == list(expected_rows(model_folder("qwen"), pairs))


def test_an_encoder_alone_does_not_say_the_kind_of_model(tmp_path, model_folder):
    folder = shutil.copytree(model_folder("gpt2"), tmp_path / "encoder")
    hf.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    hf.RobertaConfig(architectures=["RobertaForMaskedLM"]).save_pretrained(folder)
    with pytest.raises(LingoError, match="decoder_only"):
        data_of(tmp_path, folder, 30).prepare_data()
    assert len(data_of(tmp_path, PretrainedOptions(folder, decoder_only=False), 30).train_dataset) == 30


def test_a_batch_answers_as_transformers_own_does(tmp_path, model_folder):
    batch = next(iter(data_of(tmp_path, model_folder("gpt2"), 30).train_dataloader()))
    assert "labels" in batch and "decoder_input_ids" not in batch
    assert [name for name, one in batch.items() if one is batch[name]] == list(batch.keys())
