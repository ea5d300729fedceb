import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.alignment_data import gold_documents, strict_f1, with_merges
from lingo_dm import LingoError, align_documents, align_one_to_one

SMALL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
METHODS = ["length", "lexical"]


sentences = st.lists(st.text(max_size=30) | st.sampled_from(["", "Anna, 12.", "你好。", "สวัสดี"]), max_size=9)


@given(documents=st.lists(st.tuples(sentences, sentences), max_size=4), method=st.sampled_from(METHODS))
def test_beads_hold_every_sentence_once_and_in_order(documents, method):
    for (src, tgt), beads in zip(documents, align_documents(documents, method), strict=True):
        assert [index for bead in beads for index in bead.src] == list(range(len(src)))
        assert [index for bead in beads for index in bead.tgt] == list(range(len(tgt)))
        assert all((bead.src or bead.tgt) and 0 <= bead.confidence <= 1 for bead in beads)


@pytest.mark.parametrize(("method", "least"), [("length", 0.9), ("lexical", 0.99)])
def test_merged_sentences_are_found(toy, method, least):
    document, gold = with_merges(toy[0][:600], toy[1][:600], 0.2)
    assert strict_f1([(gold, align_documents([document], method)[0])]) >= least


def test_confidence_says_how_often_beads_are_right(toy):
    rng = random.Random(0)
    free_translation = ["x" * round(len(line) * rng.lognormvariate(0, 0.25)) for line in toy[0]]
    document, gold = with_merges(toy[0], free_translation, 0.2)
    truth = {tuple(map(tuple, bead)) for bead in gold}
    beads = align_documents([document], "length")[0]
    confidence, right = np.array([(bead.confidence, bead[:2] in truth) for bead in beads]).T
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.05)
    assert right[confidence < 0.7].mean() < 0.9 < right[confidence > 0.95].mean()


@pytest.mark.parametrize("start", [0, 500, 1100])
@pytest.mark.parametrize("side", [0, 1])
def test_a_long_gap_is_crossed_with_no_bad_pair(toy, start, side):
    document = [lines[:1500] for lines in toy]
    del document[side][start : start + 400]
    pairs = align_one_to_one(*document)
    assert set(pairs) <= set(zip(*toy, strict=True))
    assert len(pairs) >= 1095


def test_unrelated_texts_give_no_confident_pairs(toy):
    assert len(align_one_to_one(toy[0][:400], toy[1][400:800])) < 8


def test_documents_stay_apart_and_results_repeat(toy):
    documents = [(toy[0][:50], toy[1][:49]), ([], toy[1][49:50]), (toy[0][50:51], toy[1][50:51]), ([], [])]
    first, lone, single, empty = aligned = align_documents(documents)
    assert (first[-1][:2], lone[0][:2], single[0][:2], empty) == (((49,), ()), ((), (0,)), ((0,), (0,)), [])
    assert align_documents(documents) == aligned


def test_a_blank_line_joins_no_bead(toy):
    src, tgt = toy[0][:40], toy[1][:40]
    assert align_one_to_one([*src[:20], "", *src[20:]], tgt) == list(zip(src, tgt, strict=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([(["a"], ["b"])], "neural"), "lexical"),
        (([("One text.", "Ein Text.")],), "list of sentences"),
        (([(["a"], ["b"], ["c"])],), "pair"),
        (([([1], ["b"])],), "string"),
        (([([None], ["b"])],), "string"),
    ],
)
def test_wrong_arguments_name_the_remedy(arguments, message):
    with pytest.raises(LingoError, match=message):
        align_documents(*arguments)


def test_embeddings_tell_what_lengths_and_spelling_cannot():
    pytest.importorskip("sentence_transformers")
    src = [
        "the dog is barking",
        "it rains all day",
        "i am very hungry",
        "the train is late",
        "she reads a book",
    ]
    tgt = ["собака громко лает", "весь день идёт дождь", "поезд опаздывает", "она читает книгу"]
    beads = align_documents([(src, tgt)], "embedding", SMALL_MODEL)[0]
    assert [bead[:2] for bead in beads] == [
        ((0,), (0,)),
        ((1,), (1,)),
        ((2,), ()),
        ((3,), (2,)),
        ((4,), (3,)),
    ]


def test_embeddings_show_where_a_short_clause_belongs():
    pytest.importorskip("sentence_transformers")
    src = [
        "we left the village early in the morning and walked along the river to the old mill",
        "it was snowing",
        "in the evening our guide cooked a soup and told us long stories about his youth in the mountains",
    ]
    morning = "мы вышли из деревни рано утром и пошли вдоль реки к старой мельнице"
    evening = "вечером наш проводник сварил суп и рассказывал нам длинные истории о своей юности в горах"
    documents = [
        (src, [f"{morning} шёл снег", evening]),
        (src, [morning, f"шёл снег {evening}"]),
        ([""], [""]),
    ]
    early, late, _ = align_documents(documents, "embedding", SMALL_MODEL)
    assert [bead.src for bead in early + late] == [(0, 1), (2,), (0,), (1, 2)]
    assert min(bead.confidence for bead in early + late) > 0.8


def test_a_model_of_static_embeddings_serves_too(toy, tmp_path):
    library = pytest.importorskip("sentence_transformers")
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    weights = np.random.default_rng(0).standard_normal((len(tokenizer), 16), np.float32)
    library.SentenceTransformer(modules=[StaticEmbedding(tokenizer, weights)]).save(str(tmp_path))
    beads = align_documents([(toy[0][:20], toy[0][1:20])], "embedding", str(tmp_path))[0]
    assert [bead[:2] for bead in beads] == [((0,), ()), *(((row + 1,), (row,)) for row in range(19))]


def test_a_lost_chapter_of_a_free_translation_is_crossed(public_data):
    chapters = gold_documents(public_data, "mac-dev")
    src = [line for chapter in chapters[:3] + chapters[4:] for line in chapter["src"]]
    pairs = align_one_to_one(src, [line for chapter in chapters for line in chapter["tgt"]])
    orphans = set(chapters[3]["tgt"])
    assert len(pairs) > 500
    assert sum(tgt in orphans for _, tgt in pairs) <= 2


@pytest.mark.parametrize(("name", "least"), [("textberg-dev", 0.905), ("parice", 0.94), ("mac-dev", 0.86)])
def test_public_gold_alignments(public_data, name, least):
    documents = gold_documents(public_data, name)
    beads = align_documents([(document["src"], document["tgt"]) for document in documents])
    assert strict_f1(zip((document["gold"] for document in documents), beads, strict=True)) >= least
