import random
import sys
from string import ascii_lowercase
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from benchmarks.scoring_data import (
    COPY,
    GOOD,
    MISPAIRED,
    TRUNCATED,
    WRONG_LANGUAGE,
    clean,
    with_noise,
)
from lingo_dm import LingoError, load_data, score_pairs


def score(src, tgt):
    return score_pairs(pd.DataFrame({"src": src, "tgt": tgt}))


def test_scores_are_probabilities_in_the_frames_order(toy):
    tgt = [*toy[1][:5], toy[1][900], "", None, *toy[1][8:]]
    frame = pd.DataFrame({"en": toy[0], "de": tgt}, index=range(3000, 0, -1))
    scores = score_pairs(frame, src_col="en", tgt_col="de")
    assert scores.shape == (3000,) and scores.min() >= 0 and scores.max() <= 1
    assert np.flatnonzero(scores < 0.5).tolist() == [5, 6, 7]
    assert np.array_equal(scores, score_pairs(frame, src_col="en", tgt_col="de"))


def test_scores_do_not_depend_on_the_number_of_cores(toy, monkeypatch):
    sides = [side * 18 for side in toy]  # more than one block
    scores = []
    for cores in (1, 5):
        monkeypatch.setattr("os.process_cpu_count", lambda cores=cores: cores)
        scores.append(score(*sides))
    assert np.array_equal(*scores) and scores[0].min() > 0.5


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_few_rows_get_the_benefit_of_the_doubt(toy, count):
    assert (score(toy[0][:count], toy[1][:count]) > 0.5).tolist() == [True] * count


def test_mistakes_name_the_remedy():
    with pytest.raises(LingoError, match="src_col and tgt_col"):
        score_pairs(pd.DataFrame({"en": ["a"], "de": ["b"]}))
    with pytest.raises(LingoError, match="lexical, embedding"):
        score_pairs(pd.DataFrame({"src": ["a"], "tgt": ["b"]}), method="length")


@pytest.mark.parametrize("name", ["ntrex-fin", "ntrex-jpn", "ntrex-tha"])
@pytest.mark.parametrize(
    ("kind", "least"), [(MISPAIRED, 0.9), (WRONG_LANGUAGE, 0.9), (COPY, 0.95), (TRUNCATED, 0.7)]
)
def test_planted_noise_is_found(corpora, name, kind, least):
    noisy = with_noise(clean(*corpora[name]), {kind: 0.2}, random.Random(0), corpora["ntrex-fra"][1])
    scores, good = score(noisy.src, noisy.tgt), noisy.classes == GOOD
    assert np.mean(scores[~good] < 0.5) >= least
    assert np.mean(scores[good] < 0.5) <= 0.02
    assert scores.mean() == pytest.approx(good.mean(), abs=0.06)


def test_a_glossary_among_sentences_is_kept(public_data):
    frame = load_data(public_data / "exchange/pontoon.yo.tmx.gz", "en", "yo")
    assert np.sum(score_pairs(frame)[4016:4125] < 0.5) <= 3


def test_a_headword_with_its_meanings_is_no_cut_sentence(corpora):
    src, tgt = corpora["ntrex-tur"]
    english, turkish = (sorted({word for text in side for word in text.split()}) for side in (src, tgt))
    rng = random.Random(0)
    heads = rng.sample([word for word in english if word.isalpha() and word.islower()], 200)
    meanings = [", ".join(rng.sample([w for w in turkish if w.isalpha() and w.islower()], 2)) for _ in heads]
    assert np.mean(score(heads + src, meanings + tgt)[:200] < 0.5) < 0.1
    cut = [text.split()[0] for text in tgt[:200]] + tgt[200:]
    assert np.mean(score(src, cut)[:200] < 0.5) > 0.75


def test_embeddings_show_mispaired_rows_where_nothing_can_be_learnt():
    pytest.importorskip("sentence_transformers")
    src = ["The dog is barking loudly.", "It rains all day long.", "The train is late again."]
    tgt = ["Собака громко лает.", "Весь день идёт дождь.", "Она читает новую книгу."]
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    try:
        scores = score_pairs(pd.DataFrame({"src": src, "tgt": tgt}), "embedding", model)
    except LingoError as error:
        pytest.skip(str(error))
    assert (scores > 0.5).tolist() == [True, True, False]


def score_with_cosines(monkeypatch, src, tgt, cosines):
    """By the embedding method, with a stand-in for the model that gives the rows about these cosines."""
    meanings, errors = np.random.default_rng(0).normal(size=(2, len(src), 256))
    sides = iter((meanings, cosines[:, None] * meanings + np.sqrt(1 - cosines**2)[:, None] * errors))
    vectors = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in sides)
    model = SimpleNamespace(encode=lambda texts, **_: next(vectors))
    library = SimpleNamespace(SentenceTransformer=lambda name: model)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    return score_pairs(pd.DataFrame({"src": src, "tgt": tgt}), "embedding")


def test_a_high_cosine_does_not_clear_a_pair_that_was_cut(corpora, monkeypatch):
    noisy = with_noise(clean(*corpora["ntrex-fin"]), {TRUNCATED: 0.2}, random.Random(0), ["unused"])
    cut = noisy.classes == TRUNCATED
    scores = score_with_cosines(monkeypatch, noisy.src, noisy.tgt, np.where(cut, 1, 0.8))
    assert np.mean(scores[cut] < 0.5) >= 0.75


def test_a_word_list_loses_only_its_lowest_cosines(monkeypatch):
    rng = random.Random(0)
    src, tgt = (["".join(rng.choices(ascii_lowercase, k=8)) for _ in range(500)] for _ in range(2))
    cosines = np.append(np.full(20, 0.1), np.linspace(0.55, 1, 480))
    removed = score_with_cosines(monkeypatch, src, tgt, cosines) < 0.5
    assert removed[:20].mean() >= 0.9 and removed[20:].mean() < 0.03


@pytest.mark.parametrize("form", ["translate English to German: {}", "{} </s> [de_DE]"])
def test_what_every_source_starts_or_ends_with_is_passed_over(toy, form):
    marked = [form.format(src) for src in toy[0]]
    assert np.array_equal(score(marked, toy[1]), score(*toy))


def test_a_pair_that_is_repeated_changes_no_score(toy):
    scores = score(*(side + side[:1] * 4000 for side in toy))
    assert np.array_equal(scores[:3000], score(*toy)) and set(scores[3000:]) == {scores[0]}


@pytest.mark.parametrize("other", ["interface", "news"])
def test_a_second_domain_is_no_wrong_language(public_data, pairs, other):
    strings = load_data(public_data / "exchange/focus-ios.de.xliff", "en", "de")
    second = pairs["ntrex-deu"] if other == "news" else list(zip(strings.src, strings.tgt, strict=True))
    mixed = pairs["multi30k-de"][: len(second)] + second
    assert np.mean(score(*zip(*mixed, strict=True))[len(second) :] < 0.5) < 0.02


@pytest.mark.parametrize("kind", ["French", "swapped"])
def test_a_second_domain_in_the_wrong_languages_is_still_dropped(pairs, kind):
    second = pairs["ntrex-fra"] if kind == "French" else [pair[::-1] for pair in pairs["ntrex-deu"]]
    gone = score(*zip(*pairs["multi30k-de"][:3000], *second[:600], strict=True)) < 0.5
    assert gone[3000:].mean() > 0.9 and gone[:3000].mean() < 0.02
