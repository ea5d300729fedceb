import json
import textwrap
from collections import Counter

import pandas as pd
import pytest
from support import module_of, pairs_of, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoError, load_data, save_data
from lingo_dm.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
PAIRS = toy_pairs(400)
SRC, TGT = map(list, zip(*PAIRS, strict=True))


def paragraphs(sentences, size=4):
    return [" ".join(filter(None, sentences[at : at + size])) for at in range(0, len(sentences), size)]


def prepared(folder, corpus, **settings):
    dm = module_of(folder, 1, **{"train": corpus, "val": 0, "test": 0, **settings})
    dm.prepare_data()
    dm.setup()
    assert dm.report.rows_read == dm.report.rows_kept + len(dm.report.dropped)
    return dm


def books(folder, src, tgt):
    (folder / "book.en").write_text("\n\n".join(src) + "\n", "utf-8")
    (folder / "book.de").write_text("\n\n".join(tgt) + "\n", "utf-8")
    return str(folder / "book.{lang}")


@pytest.mark.parametrize("policy", ["repair", "raise", "warn", "ignore"])
def test_rows_become_pairs_with_their_rows_line_and_columns(tmp_path, policy):
    tgt = [*TGT[:41], None, *TGT[42:]]
    frame = pd.DataFrame({"en": paragraphs(SRC), "de": paragraphs(tgt), "page": range(100)})
    frame.to_csv(path := tmp_path / "pages.tsv", sep="\t", index=False)
    dm = prepared(tmp_path, Corpus(path, columns=["page"], split_sentences=True), on_misaligned=policy)
    kept = dm.train_dataset.to_pandas()
    assert pairs_of(dm.train_dataset) == PAIRS[:41] + PAIRS[42:]
    assert kept.page.tolist() == [at // 4 for at in range(400) if at != 41]
    assert (kept.line == kept.page + 2).all()
    assert dm.report.dropped.values.tolist() == [[str(path), 12, "unaligned", SRC[41], ""]]


def test_files_need_not_have_the_same_paragraphs(tmp_path):
    src, tgt = [*SRC[:100], None, *SRC[101:]], [*TGT[:300], None, *TGT[301:]]
    dm = prepared(
        tmp_path, Corpus(books(tmp_path, paragraphs(src), paragraphs(tgt, 7)), split_sentences=True)
    )
    kept = [at for at in range(400) if at not in (100, 300)]
    assert pairs_of(dm.train_dataset) == [PAIRS[at] for at in kept]
    assert dm.train_dataset.to_pandas().line.tolist() == [at // 4 * 2 + 1 for at in kept]
    assert dm.report.dropped.values.tolist() == [
        [str(tmp_path / "book.en"), 151, "unaligned", SRC[300], ""],
        [str(tmp_path / "book.de"), 29, "unaligned", "", TGT[100]],
    ]
    assert dm.report.repaired.empty


@pytest.mark.parametrize("keep_merged", [False, True])
def test_merged_sentences_are_kept_or_listed(tmp_path, keep_merged):
    tgt = [*TGT[:9], merged := f"{TGT[9][:-1]} und {TGT[10]}", None, *TGT[11:]]
    corpus = Corpus(list(zip(paragraphs(SRC), paragraphs(tgt), strict=True)), split_sentences=True)
    dm = prepared(tmp_path, corpus, cleaning={"keep_merged": keep_merged})
    pair = [(f"{SRC[9]} {SRC[10]}", merged)] * keep_merged
    assert pairs_of(dm.train_dataset) == PAIRS[:9] + pair + PAIRS[11:]
    assert len(dm.report.dropped) == (0 if keep_merged else 3)
    assert dm.report.repaired[["src_line", "src_count"]].values.tolist() == [[3, 2]] * keep_merged


def test_many_merges_are_a_warning_with_the_remedy(tmp_path):
    tgt = [f"{text[:-1]} und" if at % 4 == 1 else text for at, text in enumerate(TGT)]
    corpus = Corpus(list(zip(paragraphs(SRC), paragraphs(tgt), strict=True)), split_sentences=True)
    dm = prepared(tmp_path, corpus)
    assert set(pairs_of(dm.train_dataset)) <= set(PAIRS)
    assert any("keep_merged" in warning for warning in dm.report.warnings)


def test_hard_wrapped_text_in_both_directions(tmp_path):
    sides = ([textwrap.fill(text, 72) for text in paragraphs(side, 10)] for side in (SRC, TGT))
    dm = prepared(tmp_path, Corpus(books(tmp_path, *sides), split_sentences=True, both_directions=True))
    assert pairs_of(dm.train_dataset) == PAIRS + [pair[::-1] for pair in PAIRS]


def test_a_blank_line_in_a_cell_ends_a_sentence(tmp_path):
    rows = list(zip(paragraphs(SRC), paragraphs(TGT), strict=True))
    rows[0] = f"{SRC[0][:-1]}\n\n{'  '.join(SRC[1:4])}", f"{TGT[0][:-1]}\n\n{' '.join(TGT[1:4])}"
    dm = prepared(tmp_path, Corpus([*rows, ("", "")], split_sentences=True))
    assert pairs_of(dm.train_dataset) == [(SRC[0][:-1], TGT[0][:-1]), *PAIRS[1:]]
    assert dm.report.dropped[["line", "reason"]].values.tolist() == [[101, "empty"]]


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ['"It rains.', 'We stay."', '"Why?" he said.', "Nobody knew.", "We left.", '"Go."']),
        ("de", ["„Es regnet.", "Wir bleiben.“", "„Warum?“, sagte er.", "»Geh.«", "Er ging."]),
        ("fr", ["« Il pleut.", "Nous restons. »", "« Pourquoi ? » dit-il.", "Il partit."]),
        ("zh", ["“下雨了。", "我们留下。”", "“走吧。”", "他走了。"]),
    ],
)
def test_sentences_are_cut_alike_and_keep_their_quotation_marks(tmp_path, language, sentences):
    text = [("" if language == "zh" else " ").join(sentences)]
    write_pairs(tmp_path / "text", [text * 2], languages := (f"{language}-AA", f"{language}-ZZ"))
    beads, options = tmp_path / "beads.jsonl", ["--src_lang", languages[0], "--tgt_lang", languages[1]]
    main(["align", str(tmp_path / "text.{lang}"), "--split", *options, "--beads", str(beads)])
    assert [json.loads(line)["src"] for line in beads.read_text("utf-8").splitlines()] == sentences


def test_the_steps_are_cached_apart_from_the_unsplit_corpus(tmp_path):
    path = write_pairs(tmp_path / "text", list(zip(paragraphs(SRC), paragraphs(TGT), strict=True)))
    sizes = [
        prepared(tmp_path, Corpus(path, split_sentences=split), seed=seed, max_length=512).report.rows_kept
        for seed, split in enumerate((True, False, True))
    ]
    assert sizes == [400, 100, 400]
    assert len(list((tmp_path / "cache").glob("sentences-*"))) == 1


def test_a_test_set_may_be_running_text(tmp_path):
    test = Corpus(list(zip(paragraphs(SRC[:40]), paragraphs(TGT[:40]), strict=True)), split_sentences=True)
    assert pairs_of(prepared(tmp_path, PAIRS[40:], test=test).test_dataset) == PAIRS[:40]


@pytest.mark.parametrize(("src", "tgt", "message"), [([" "], [" "], "blank"), (SRC[:9], [" "], "be paired")])
def test_text_without_pairs_is_an_error(tmp_path, src, tgt, message):
    with pytest.raises(LingoError, match=message):
        prepared(tmp_path, Corpus(books(tmp_path, src, tgt), split_sentences=True))


def test_what_cannot_split_refuses(tmp_path):
    with pytest.raises(LingoError, match="align --split"):
        load_data(PAIRS, split_sentences=True)
    with pytest.raises(LingoError, match="align --split"):
        save_data(Corpus(PAIRS, split_sentences=True), tmp_path / "out.tsv")


def test_the_command_splits_and_lists_every_sentence(tmp_path, capsys):
    path = books(tmp_path, paragraphs(SRC), paragraphs(TGT[:50] + TGT[51:], 7))
    beads, languages = tmp_path / "beads.jsonl", ["--src_lang", "en", "--tgt_lang", "de"]
    assert main(["align", path, "--split", *languages, "--beads", str(beads)]) == 0
    assert capsys.readouterr().out.splitlines() == list(map("\t".join, PAIRS[:50] + PAIRS[51:]))
    records = [json.loads(line) for line in beads.read_text("utf-8").splitlines()]
    assert [record["src"] for record in records] == SRC
    assert (records[50]["src_lines"], records[50]["tgt_lines"]) == ([25], [])


@pytest.mark.parametrize(("name", "language"), [("deu", "de"), ("zho-CN", "zh"), ("hin", "hi")])
def test_news_loses_no_character_and_most_pairs_come_back(tmp_path, corpora, name, language):
    pairs = [pair for pair in zip(*corpora[f"ntrex-{name}"], strict=True) if not pair[0][-1].isalnum()]
    src, tgt = zip(*pairs[:600], strict=True)  # without the headlines, which no mark ends
    rows = list(zip(paragraphs(src, 6), paragraphs(tgt, 6), strict=True))
    corpus = Corpus(rows, tgt_lang=language, split_sentences=True)
    dm = prepared(tmp_path, corpus, max_length=512, vocab={"size": 3000}, cleaning={"keep_merged": True})
    kept = dm.train_dataset.to_pandas()
    for side, given in (("src", src), ("tgt", tgt)):
        found = "".join([*kept[side], *dm.report.dropped[side]])
        assert Counter("".join(found.split())) == Counter("".join("".join(given).split()))
    truth = dict(zip(src, tgt, strict=True))
    whole = kept[kept.src.isin(truth) & kept.tgt.isin(tgt)]
    assert len(whole) > 0.8 * len(src)
    assert (whole.src.map(truth) == whole.tgt).mean() > 0.995


@pytest.mark.parametrize("language", ["th", "tha_Thai", "lo"])
def test_a_language_without_full_stops_is_refused(tmp_path, language):
    corpus = Corpus([("It rains. We stay.", "ฝนตก เราอยู่บ้าน")], split_sentences=True, tgt_lang=language)
    with pytest.raises(LingoError, match="does not mark where sentences end"):
        prepared(tmp_path, corpus)
