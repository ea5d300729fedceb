"""Tiny models and tokenizers of the real transformers classes, learnt from synthetic text. No download."""

import io
import json
from pathlib import Path

import sentencepiece as spm
import tokenizers
import torch
import transformers as hf
from support import write_pairs
from tokenizers import pre_tokenizers

from examples.toy_corpus import toy_pairs
from lingo_dm import NMTDataModule

SOURCES, TARGETS = map(list, zip(*toy_pairs(600, 7), strict=True))
OTHER_TEXT = [
    "translate English to German French: user assistant <>/|_[]=#!?\"'()-+*.\n\n",
    "Привет, мир.\n",
] * 20
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
INST = "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}[INST] {{ m.content | trim }} [/INST]{% else %} {{ m.content | trim }} {{ eos_token }}{% endif %}{% endfor %}"
ENCODER_DECODERS = ("t5", "marian", "marian_multi", "marian_separate", "m2m100", "nllb", "mbart", "mbart50")
DECODERS = ("gpt2", "qwen", "llama", "llama_chat")


def _sentencepiece(texts, kind="unigram"):
    model = io.BytesIO()
    spm.SentencePieceTrainer.train(
        sentence_iterator=iter(texts + OTHER_TEXT), model_writer=model, model_type=kind, vocab_size=200,
        hard_vocab_limit=False, character_coverage=1.0, minloglevel=2, num_threads=1,
    )  # fmt: skip
    processor = spm.SentencePieceProcessor(model_proto=model.getvalue())
    pieces = [(processor.id_to_piece(n), processor.get_score(n)) for n in range(len(processor))]
    return model.getvalue(), pieces


def _bpe(pre_tokenizer, special, alphabet=()):
    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    learner.pre_tokenizer = pre_tokenizer
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=600, special_tokens=special, initial_alphabet=list(alphabet), show_progress=False
    )
    learner.train_from_iterator([f"{text}\n" for text in SOURCES + TARGETS] + OTHER_TEXT, trainer)
    model = json.loads(learner.to_str())["model"]
    return {"vocab": model["vocab"], "merges": list(map(tuple, model["merges"]))}


def _write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return str(path)


def _numbered(*tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def _marian(kind, folder):
    (src, src_pieces), (tgt, tgt_pieces) = _sentencepiece(SOURCES), _sentencepiece(TARGETS)
    src_pieces, tgt_pieces = (sorted(piece for piece, _ in pieces[3:]) for pieces in (src_pieces, tgt_pieces))
    files = _write(folder / "a.spm", src), _write(folder / "b.spm", tgt)
    special = [
        "</s>",
        "<unk>",
        "<pad>",
        *([">>deu<<", ">>fra<<", ">>cmn_Hans<<"] if kind == "marian_multi" else []),
    ]
    vocab = _write(folder / "a.json", _numbered(*special, *src_pieces, *tgt_pieces))
    if kind == "marian_separate":
        own = _write(folder / "b.json", _numbered(*special, *tgt_pieces))
        return hf.MarianTokenizer(*files, vocab, own, separate_vocabs=True)
    return hf.MarianTokenizer(*files, vocab, source_lang="en", target_lang="mul" if "multi" in kind else "de")


def _tokenizer(kind, folder):
    if kind.startswith("marian"):
        return _marian(kind, folder)
    if kind in ("gpt2", "qwen"):
        alphabet, special = pre_tokenizers.ByteLevel.alphabet(), ["<|endoftext|>"]
        if kind == "gpt2":
            return hf.GPT2Tokenizer(**_bpe(pre_tokenizers.ByteLevel(False), special, alphabet))
        tokenizer = hf.Qwen2Tokenizer(
            **_bpe(hf.Qwen2Tokenizer().backend_tokenizer.pre_tokenizer, special, alphabet)
        )
        tokenizer.add_special_tokens({"eos_token": "<|im_end|>", "extra_special_tokens": ["<|im_start|>"]})
        tokenizer.chat_template = CHATML
        return tokenizer
    if kind.startswith("llama"):
        special = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
        tokenizer = hf.LlamaTokenizer(**_bpe(pre_tokenizers.Metaspace(), special), add_bos_token=True)
        tokenizer.chat_template = INST if kind == "llama_chat" else None
        return tokenizer
    fairseq = ["<s>", "<pad>", "</s>", "<unk>"]
    if kind == "nllb":
        return hf.NllbTokenizer(**_bpe(pre_tokenizers.Metaspace(), fairseq))
    model, pieces = _sentencepiece(SOURCES + TARGETS, "bpe" if kind == "m2m100" else "unigram")
    if kind == "m2m100":
        vocab = _write(folder / "a.json", _numbered(*fairseq, *sorted(piece for piece, _ in pieces)))
        return hf.M2M100Tokenizer(vocab, _write(folder / "a.spm", model))
    if kind == "t5":
        return hf.T5Tokenizer(
            [(token, 0.0) for token in ("<pad>", "</s>", "<unk>")] + pieces[3:], extra_ids=2
        )
    if kind == "mbart50":
        return hf.MBart50Tokenizer(pieces)
    return hf.MBartTokenizer([(token, 0.0) for token in fairseq] + pieces[3:])


def _model(kind, tokenizer):
    pad, eos = tokenizer.pad_token_id, tokenizer.eos_token_id
    ids = {"vocab_size": len(tokenizer) + 110, "pad_token_id": pad, "eos_token_id": eos, "bos_token_id": None}
    if kind in DECODERS:
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        if kind == "gpt2":
            return hf.GPT2LMHeadModel(hf.GPT2Config(n_embd=16, n_layer=1, n_head=2, **ids))
        if kind == "qwen":
            return hf.Qwen2ForCausalLM(hf.Qwen2Config(**sizes, **ids, num_key_value_heads=2))
        return hf.LlamaForCausalLM(hf.LlamaConfig(**sizes, **ids))
    if kind == "t5":
        config = hf.T5Config(
            d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2, decoder_start_token_id=pad, **ids
        )
        return hf.T5ForConditionalGeneration(config)
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    family = {"mar": hf.MarianConfig, "mba": hf.MBartConfig}.get(kind[:3], hf.M2M100Config)
    config = family(d_model=16, decoder_start_token_id=pad if "marian" in kind else eos, **sizes, **ids)
    return hf.AutoModelForSeq2SeqLM.from_config(config)


def save_tiny(kind, folder: Path):
    """A folder such as save_pretrained writes, with a tokenizer and a model of random weights."""
    (folder / "parts").mkdir(parents=True)
    tokenizer = _tokenizer(kind, folder / "parts")
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    _model(kind, tokenizer).save_pretrained(folder)
    return str(folder)


REAL = (
    "google-t5/t5-small",
    "facebook/bart-large-cnn",
    "distilbert/distilgpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)
# Written out here, so that the tests do not rest on the package's own mapping.
LANGUAGES = {
    "en": ("English", "eng_Latn", "en_XX"), "de": ("German", "deu_Latn", "de_DE"), "fr": ("French", "fra_Latn", "fr_XX"),
    "arb": ("Arabic", "arb_Arab", "ar_AR"), "fin": ("Finnish", "fin_Latn", "fi_FI"), "hin": ("Hindi", "hin_Deva", "hi_IN"),
    "jpn": ("Japanese", "jpn_Jpan", "ja_XX"), "rus": ("Russian", "rus_Cyrl", "ru_RU"), "spa": ("Spanish", "spa_Latn", "es_XX"),
    "swa": ("Swahili", "swh_Latn", "sw_KE"), "tha": ("Thai", "tha_Thai", "th_TH"), "tur": ("Turkish", "tur_Latn", "tr_TR"),
    "zho-CN": ("Chinese", "zho_Hans", "zh_CN"),
}  # fmt: skip


def data_of(folder, pretrained, pairs=600, **settings):
    """A DataModule that keeps these pairs, or so many toy pairs, as they are."""
    pairs = toy_pairs(pairs) if isinstance(pairs, int) else pairs
    cleaning = {"max_ratio": None, "drop_copies": False, **settings.pop("cleaning", {})}
    defaults = {"src_lang": "en", "tgt_lang": "de", "val": 0, "on_misaligned": "ignore", "max_length": 1024}
    if "train" not in settings:
        settings["train"] = write_pairs(folder / "train", pairs)
    return NMTDataModule(**{**defaults, **settings}, pretrained=pretrained, cleaning=cleaning)


def expected_rows(name, pairs, src_lang="en", tgt_lang="de", prompt=None):
    """The input_ids and labels of each pair, by transformers alone."""
    tokenizer, config = hf.AutoTokenizer.from_pretrained(name), hf.AutoConfig.from_pretrained(name)
    names, nllb, mbart = zip(LANGUAGES[src_lang], LANGUAGES[tgt_lang], strict=True)
    codes = {"NllbT": nllb, "MBart": mbart, "M2M10": [code[:2] for code in mbart]}.get(
        type(tokenizer).__name__[:5]
    )
    if codes:
        tokenizer.src_lang, tokenizer.tgt_lang = codes
    if prompt is None:
        asks = config.model_type == "t5" or not config.is_encoder_decoder
        prompt = f"translate {names[0]} to {names[1]}: {{src}}" if asks else "{src}"
        prompt += "" if config.is_encoder_decoder or tokenizer.chat_template else "\n"
    if getattr(tokenizer, "supported_language_codes", None):
        prompt = f">>{nllb[1][:3]}<< {prompt}"
    for src, tgt in pairs:
        question = prompt.format(src=src)
        if config.is_encoder_decoder:
            ids = tokenizer(question, text_target=tgt, verbose=False)
            yield ids.input_ids, ids.labels
            continue
        if tokenizer.chat_template:
            messages = [{"role": "user", "content": question}, {"role": "assistant", "content": tgt}]
            ids = tokenizer.apply_chat_template(messages)["input_ids"]
            start = len(tokenizer.apply_chat_template(messages[:1], add_generation_prompt=True)["input_ids"])
        else:
            ids = [*tokenizer(question + tgt, verbose=False).input_ids, tokenizer.eos_token_id]
            start = len(tokenizer(question.rstrip(" "), verbose=False).input_ids)
        stop = ids.index(tokenizer.eos_token_id, start) + 1
        yield ids, [-100] * start + ids[start:stop] + [-100] * (len(ids) - stop)


def unpadded_rows(loader):
    """The input_ids and labels that a model gets, in the dataset's order."""
    rows = {}
    for batch in loader:
        inputs = dict(**batch)
        assert list(inputs) == ["input_ids", "attention_mask", "labels"]
        for row, ids, mask, labels in zip(
            *(one.tolist() for one in (batch.index, *inputs.values())), strict=True
        ):
            size = sum(mask)
            assert mask == [1] * size + [0] * (len(ids) - size) and set(ids[size:]) <= {batch.src_pad_id}
            stop = size if labels[0] == -100 else sum(label != -100 for label in labels)
            assert set(labels[stop:]) <= {-100}
            rows[row] = ids[:size], labels[:stop]
    return [rows[row] for row in sorted(rows)]
