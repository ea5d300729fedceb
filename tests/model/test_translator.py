import copy

import pytest
import sacrebleu
import torch
from gradients import GradientCheck
from support import module_of, quiet_trainer, tiny_translator, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoError, NMTDataset, collate_fn
from lingo_dm.model import BLEU, ChrF, Translator, long_rows
from lingo_dm.vocab import Vocabs

WORDS = dict(
    zip(
        ["one", "two", "three", "four", "five", "six"],
        ["eins", "zwei", "drei", "vier", "fünf", "sechs"],
        strict=True,
    )
)
COUNTING = [
    (" ".join(words), " ".join(map(WORDS.get, words)))
    for words in (
        [a, b, c, d][:size] for a in WORDS for b in WORDS for c in WORDS for d in WORDS for size in (3, 4)
    )
]


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    """A model that counts in German, or in upper-case English, as asked."""
    folder = tmp_path_factory.mktemp("learnt")
    shouted = Corpus(
        write_pairs(folder / "b", [(en, en.upper()) for en, _ in COUNTING], ("en", "xx")), tgt_lang="xx"
    )
    train = [write_pairs(folder / "a", COUNTING), shouted]
    dm = module_of(
        folder, train=train, val=0, test=60, vocab={"kind": "word"}, on_misaligned="ignore", cache_dir=folder
    )
    torch.manual_seed(0)
    model = tiny_translator(
        width=48, heads=4, feedforward=96, learning_rate=0.01, warmup_steps=30, decay_steps=400
    )
    quiet_trainer(folder, max_steps=400).fit(model, dm)
    return model, dm


def test_it_answers_in_the_language_asked_for(learnt):
    model, _ = learnt
    for beam_size in (1, 4):
        assert model.translate(["two six one", "", "four one five three"], "de", beam_size) == [
            "zwei sechs eins",
            "",
            "vier eins fünf drei",
        ]
        assert model.translate(["two six one"], "xx", beam_size) == ["TWO SIX ONE"]
    assert model.translate([], "de") == []
    with pytest.raises(LingoError, match="de, xx"):
        model.translate(["one"])


def test_scores_are_logged_by_direction(learnt, tmp_path):
    scores = quiet_trainer(tmp_path).test(*learnt, verbose=False)[0]
    assert min(scores["test_bleu_en-de"], scores["test_bleu_en-xx"], scores["test_chrf"]) > 90


def test_scores_equal_sacrebleus_and_ignore_the_batching(learnt, tmp_path):
    model, _ = learnt
    written = [
        (en, f" {de}  sieben" if row % 3 else de.title())
        for row, (en, de) in enumerate(COUNTING[:90:2] + COUNTING[1:90:4])
    ]
    sets = {
        "news": write_pairs(tmp_path / "news", written),
        "web": write_pairs(tmp_path / "web", COUNTING[:9]),
    }
    small, large = (
        quiet_trainer(tmp_path).test(
            model,
            module_of(tmp_path, train=None, test=sets, batch_size=size, on_misaligned="ignore"),
            verbose=False,
        )[0]
        for size in (3, 64)
    )
    assert small == pytest.approx(large, rel=1e-5)
    hypotheses, references = model.translate([en for en, _ in written], "de"), [[de for _, de in written]]
    assert small["test_bleu_news"] == pytest.approx(
        sacrebleu.corpus_bleu(hypotheses, references).score, rel=1e-5
    )
    assert small["test_chrf_news"] == pytest.approx(
        sacrebleu.corpus_chrf(hypotheses, references).score, rel=1e-5
    )
    assert small["test_loss_web"] < small["test_loss"] < small["test_loss_news"]


@pytest.mark.parametrize(("language", "tokenizer"), [("de", "13a"), ("zh-CN", "zh"), ("th", "char")])
def test_metrics_equal_sacrebleu_with_empty_hypotheses(language, tokenizer):
    references = [f"{de} 你好，世界" for _, de in toy_pairs(30)]
    hypotheses = [
        text.replace("und", "oder").replace("界", "间") if row % 3 else ""
        for row, text in enumerate(references)
    ]
    bleu, chrf = BLEU(language), ChrF()
    for metric in (bleu, chrf):
        metric.update(hypotheses[:7], references[:7])
        metric.update(hypotheses[7:], references[7:])
    assert bleu.compute() == pytest.approx(
        sacrebleu.corpus_bleu(hypotheses, [references], tokenize=tokenizer).score
    )
    assert chrf.compute() == pytest.approx(sacrebleu.corpus_chrf(hypotheses, [references]).score)


def test_greedy_search_follows_the_full_forward_pass(tmp_path):
    torch.manual_seed(0)
    dm, model = (
        module_of(tmp_path, vocab={"kind": "word"}, val=6),
        tiny_translator(layers=2, learning_rate=0.01),
    )
    quiet_trainer(tmp_path, max_steps=200, limit_val_batches=0).fit(model, dm)
    for (src, _), text in zip(
        dm.val_dataset, model.translate(list(dm.val_dataset.src_sentences), beam_size=1), strict=True
    ):
        ids = [2, *dm.tgt_vocab.encode(text)]
        logits = model.eval()(src[None], torch.tensor([ids]))[0, :-1]
        logits[:, [0, 2]] = -torch.inf
        assert len(ids) > 1 and logits.argmax(1).tolist() == ids[1:]


def test_an_accumulated_gradient_is_the_mean_over_its_tokens(tmp_path):
    check = GradientCheck()
    quiet_trainer(
        tmp_path,
        max_epochs=1,
        accumulate_grad_batches=4,
        limit_train_batches=7,
        limit_val_batches=0,
        callbacks=[check],
    ).fit(tiny_translator(), module_of(tmp_path, batch_size=16))
    assert len(check.errors) == 2 and max(check.errors) < 1e-5


def test_a_lower_cased_model_is_scored_against_lower_cased_references(tmp_path):
    shouted = [(en, de.upper()) for en, de in COUNTING]
    dm = module_of(
        tmp_path, shouted, val=0, test=20, vocab={"kind": "word", "lowercase": True}, on_misaligned="ignore"
    )
    model = tiny_translator()
    quiet_trainer(tmp_path, max_steps=1).fit(model, dm)
    model._generate = lambda batch, _: [
        dm.tgt_vocab.decode(ids.tolist()) for ids in batch.tgt
    ]  # a perfect model
    scores = quiet_trainer(tmp_path).test(model, dm, verbose=False)[0]
    assert (scores["test_bleu"], scores["test_chrf"]) == pytest.approx((100, 100))


def test_positions_are_exact_in_bfloat16(learnt, tmp_path):
    model, ids = copy.deepcopy(learnt[0]).eval(), torch.zeros(1, 600, dtype=torch.long)
    exact = model.network.embed(model.network.src_embedding, ids)
    trainer = quiet_trainer(tmp_path, precision="bf16-true")
    assert trainer.test(model, learnt[1], verbose=False)[0]["test_chrf"] > 90
    with trainer.precision_plugin.forward_context():
        rounded = model.network.embed(model.network.src_embedding, ids)
    assert rounded.dtype == torch.bfloat16 and (rounded - exact).abs().max() < 0.05


@pytest.mark.parametrize("side", [0, 1])
def test_a_huge_row_in_val_or_test_is_refused_before_any_work(side, learnt, tmp_path):
    pair = ["one", "eins"]
    pair[side] = f"{pair[side]} " * 48_000
    held_out = write_pairs(tmp_path / "huge", [*COUNTING[:2], pair, *COUNTING[2:9]])
    dm = module_of(
        tmp_path,
        COUNTING,
        val=held_out,
        test={"news": held_out},
        vocab={"kind": "word"},
        on_misaligned="ignore",
    )
    with pytest.raises(LingoError, match=r"test set news .*huge.en, line 3.* 48,00\d tokens .* 4,096"):
        quiet_trainer(tmp_path).test(learnt[0], dm)
    trainer = quiet_trainer(tmp_path, max_epochs=1)
    with pytest.raises(LingoError, match=r"val set .*line 3"):
        trainer.fit(tiny_translator(), dm)
    assert trainer.global_step == 0


def test_a_long_row_does_not_widen_the_rest_of_its_batch(learnt, tmp_path, monkeypatch):
    model, shapes = copy.deepcopy(learnt[0]), []
    model.network.src_embedding.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape))
    test = write_pairs(tmp_path / "long", [("one " * 60, "eins"), *COUNTING[:30]])
    dm = module_of(
        tmp_path, train=None, test=test, predict=tmp_path / "long.en", batch_size=64, on_misaligned="ignore"
    )

    def results():
        shapes.clear()
        return quiet_trainer(tmp_path).test(model, dm, verbose=False)[0], quiet_trainer(tmp_path).predict(
            model, dm
        )

    scores, translations = results()
    monkeypatch.setattr(long_rows, "_MAX_AREA", 64**2)
    assert results() == (pytest.approx(scores, rel=1e-4), translations)
    assert {rows for rows, width in shapes if width > 60} == {1}


@pytest.mark.parametrize("with_datamodule", [True, False])
def test_another_direction_is_refused(with_datamodule, tmp_path):
    dm, model = module_of(tmp_path, 60, val=0, vocab={"kind": "word"}), tiny_translator()
    trainer = quiet_trainer(tmp_path, max_steps=1)
    trainer.fit(model, dm if with_datamodule else dm.train_dataloader())
    trainer.save_checkpoint(tmp_path / "a.ckpt")
    built_before = tiny_translator()
    built_before._build(Vocabs(*model.vocabs))
    built_before.load_state_dict(model.state_dict())
    for one in (model, Translator.load_from_checkpoint(tmp_path / "a.ckpt"), built_before):
        assert one.translate(["Anna"]) == one.translate(["Anna"], "de") == one.translate(["Anna"], "deu")
        for language in ("en", "fr"):
            with pytest.raises(LingoError, match="trained on en-de"):
                one.translate(["Anna"], language)


def test_what_translate_refuses(learnt):
    model = learnt[0]
    with pytest.raises(LingoError, match=r"line 2 has .* limit for one source is 4,096"):
        model.translate(["one", "two " * 48_000], "de")
    for sentences in ("one", ["one", None], [1]):
        with pytest.raises(LingoError, match="list of sentences"):
            model.translate(sentences, "de")
    with pytest.raises(LingoError, match="<bt>"):
        model.translate(["one"], "de", tag="bt")


def test_translate_normalizes_if_asked(learnt):
    assert learnt[0].translate(["TWO SIX ONE"], "de", normalize=[str.lower]) == ["zwei sechs eins"]


def test_a_huge_row_in_a_dataset_of_ones_own(learnt, tmp_path):
    dataset = NMTDataset([("one", "eins"), ("one " * 5000, "eins")], *learnt[0].vocabs, "en", "de")
    with pytest.raises(LingoError, match="line 2"):
        quiet_trainer(tmp_path).test(learnt[0], torch.utils.data.DataLoader(dataset, collate_fn=collate_fn))
