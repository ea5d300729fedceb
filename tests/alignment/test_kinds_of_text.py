"""Repair invents no pair and spares what is in step, whatever the order, size or kind of the text."""

import random
from itertools import pairwise
from string import ascii_lowercase

import pandas as pd
import pyarrow as pa
import pytest
from support import module_of, pairs_of, sides_of, write_pairs

from benchmarks.alignment_accuracy import diagnose
from benchmarks.alignment_data import as_rows, slipped, with_swaps
from benchmarks.repair import (
    ORDERS,
    after_lost_line,
    after_short_slips,
    interface_strings,
    kept_pairs,
    touched,
    word_list,
)
from examples.toy_corpus import toy_pairs
from lingo_dm import LingoError, LingoWarning, NMTDataModule
from lingo_dm.alignment import diagnose_rows, measure_rows


@pytest.fixture(scope="module")
def words(pairs):
    return word_list(pairs["multi30k-de"][:10_000])


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("name", "side", "line"), [("multi30k-de", 1, 100), ("ntrex-tha", 0, 1500)])
def test_a_line_lost_from_sorted_text_is_found(pairs, name, side, line, order):
    wrong, kept = after_lost_line(sorted(pairs[name][:4000], key=ORDERS[order]), side, line)
    assert wrong == 0 and kept > 0.99


@pytest.mark.parametrize("name", ["ntrex-zho-CN", "ntrex-jpn", "ntrex-fin"])
def test_case_digits_and_punctuation_are_not_needed(pairs, name):
    def bare(text):
        return "".join(letter for letter in text.lower() if letter.isalpha() or letter == " ")

    ordered = sorted(((bare(src), bare(tgt)) for src, tgt in pairs[name]), key=ORDERS["by source length"])
    assert touched(ordered) == 0
    wrong, kept = after_lost_line(ordered, 1, 300)
    assert wrong == 0 and kept > 0.98


def test_the_datamodule_trains_on_no_invented_pair(pairs, tmp_path):
    ordered = sorted(pairs["multi30k-de"][:4000], key=ORDERS["by source length"])
    location = write_pairs(tmp_path / "sorted", ordered)
    (tmp_path / "sorted.de").write_text("\n".join(de for _, de in ordered[:100] + ordered[101:]), "utf-8")
    with pytest.warns(LingoWarning, match="repaired"):
        kept = pairs_of(NMTDataModule(location, "en", "de", val=0, vocab={"size": 1000}).train_dataset)
    assert set(kept) <= set(ordered) and len(kept) > 3950


@pytest.mark.parametrize("count", [50_001, 130_000])
def test_words_are_read_at_every_size(count):
    ordered = sorted(toy_pairs(count), key=ORDERS["by source length"])
    src, tgt = sides_of(ordered)
    kept = kept_pairs(src, slipped(tgt, count // 2, count - 100))
    assert set(kept) <= set(ordered) and len(kept) > count - 20


@pytest.mark.parametrize("name", ["multi30k-fr", "ntrex-rus", "ntrex-jpn"])
@pytest.mark.parametrize(("size", "least"), [(5, 0.9), (3, 0.6), (2, 0.6)])
def test_short_slips_are_mended_or_dropped(pairs, name, size, least):
    gone, lost = after_short_slips(pairs[name][:4000], size, 12)
    assert gone >= least and lost < 0.01


@pytest.mark.parametrize(("size", "least"), [(5, 0.9), (3, 0.6)])
def test_one_proven_slip_brings_out_fainter_ones_among_short_lines(pairs, size, least):
    endings = [tuple(" ".join(text.split()[-5:]) for text in pair) for pair in pairs["multi30k-de"][:3000]]
    gone, lost = after_short_slips(endings, size, 16)
    assert gone >= least and lost < 0.01


def test_lines_lost_from_both_sides_do_not_pair_their_partners(pairs):
    text = pairs["multi30k-de"][:4000]
    src, tgt = sides_of(text)
    for line in range(3900, 0, -100):
        del src[line + 20], tgt[line + 21], tgt[line]
    kept = kept_pairs(src, tgt)
    assert set(kept) <= set(text) and len(kept) > 3800


@pytest.mark.parametrize("name", ["ntrex-hin", "ntrex-deu"])
def test_shuffled_sentences_of_one_article_give_no_new_wrong_pair(pairs, name):
    src, tgt = sides_of(pairs[name])
    for start in range(100, 1900, 90):
        tgt[start : start + 15] = random.Random(start).sample(tgt[start : start + 15], 15)
    kept = set(kept_pairs(src, tgt))
    assert kept <= {*pairs[name], *zip(src, tgt, strict=True)} and len(kept) > 1600


def test_interface_strings_and_their_glossary_are_left_alone(public_data):
    for name, strings in interface_strings(public_data).items():
        assert touched(strings) == touched(sorted(strings)) == 0, name


@pytest.mark.parametrize("name", ["multi30k-de", "ntrex-deu"])
def test_a_dictionary_inside_a_corpus_keeps_its_entries(pairs, words, name):
    mixed = [*pairs[name][:900], *words, *pairs[name][900:1900]]
    assert touched(mixed) == 0
    wrong, kept = after_lost_line(mixed, 1, 100)
    assert wrong == 0 and kept > 0.99


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("line", [10, 300])
def test_a_word_list_is_left_alone_and_never_paired_by_guess(words, order, line):
    ordered = sorted(words, key=ORDERS[order])
    assert touched(ordered) == 0
    assert after_lost_line(ordered, 1, line)[0] == 0


@pytest.mark.parametrize("side", [0, 1])
def test_a_line_lost_inside_a_dictionary_invents_no_entry(pairs, words, side):
    mixed = [*pairs["ntrex-deu"][:900], *words[::4], *pairs["ntrex-deu"][900:]]
    wrong, kept = after_lost_line(mixed, side, 1000)
    assert wrong == 0 and kept > 0.85


def test_an_alphabet_beyond_16_bits_is_read(pairs):
    adlam = {letter: 0x1E922 + letter - ord("a") for letter in range(ord("a"), ord("z") + 1)}
    text = [(src, tgt.lower().translate(adlam)) for src, tgt in pairs["multi30k-de"][:2000]]
    ordered = sorted(text, key=ORDERS["by source length"])
    assert diagnose(*sides_of(ordered)).verdict == "aligned"
    wrong, kept = after_lost_line(ordered, 1, 300)
    assert wrong == 0 and kept > 0.98


def test_blank_lines_at_the_end_do_not_hide_a_lost_line():
    assert kept_pairs(["yes", "no", "maybe", ""], ["ja", "vielleicht", ""]) == []


@pytest.mark.parametrize("turns", [3, 6, 1000])
def test_dialogue_turns_stay_with_their_replies(pairs, turns):
    lines = [src for src, _ in pairs["ntrex-deu"]]
    dialogue = [(lines[row], lines[row + 1]) for row in range(len(lines) - 1) if (row + 1) % turns]
    assert diagnose(*sides_of(dialogue)).verdict == "dialogue"
    assert touched(dialogue) == 0


@pytest.mark.parametrize("lost", [0, 1])
def test_unrelated_texts_of_matching_lengths_are_refused(pairs, lost):
    src, tgt = sides_of(pairs["multi30k-de"][:4000])
    src, tgt = sorted(src[:2000], key=len), sorted(tgt[2000:], key=len)
    assert kept_pairs(src, tgt[lost:]) == []


@pytest.mark.parametrize("name", ["multi30k-de", "ntrex-fin", "ntrex-zho-CN"])
def test_a_mostly_mispaired_corpus_is_noisy(pairs, name):
    src, tgt = sides_of(pairs[name][:4000])
    result = diagnose(src, with_swaps(tgt, 0.83)[0])
    assert (result.verdict, result.looks_aligned()) == ("noisy", False)
    assert result.noise.share == pytest.approx(0.83, abs=0.15)


def test_a_noisy_corpus_is_refused_unless_it_is_filtered(toy, tmp_path):
    noisy = list(zip(toy[0], with_swaps(toy[1], 0.7)[0], strict=True))
    with pytest.raises(LingoError, match=r"(?s)drop_non_translations.*on_misaligned"):
        module_of(tmp_path, noisy).prepare_data()
    kept = pairs_of(module_of(tmp_path, noisy, val=0, cleaning={"drop_non_translations": True}).train_dataset)
    right = set(kept) & set(zip(*toy, strict=True))
    assert len(right) > 0.9 * len(kept) and len(right) > 750


def test_a_shuffled_corpus_is_refused_with_the_same_remedy(toy, tmp_path):
    with pytest.raises(LingoError, match=r"(?s)on_misaligned.*drop_non_translations"):
        module_of(tmp_path, list(zip(toy[0], with_swaps(toy[1], 1)[0], strict=True))).prepare_data()


def test_some_noise_is_a_warning_with_the_remedy(toy):
    frame = pd.DataFrame({"src": toy[0], "tgt": with_swaps(toy[1], 0.3)[0]})
    with pytest.warns(LingoWarning, match="drop_non_translations"):
        NMTDataModule(frame, vocab={"size": 400}).prepare_data()


def test_a_small_corpus_whose_words_cannot_be_learnt_is_undecided():
    rng = random.Random(0)
    src = [en for en, _ in toy_pairs(200)]
    tgt = ["".join(chr(0x4E00 + rng.randrange(50)) for _ in line[::4]) for line in src]
    assert diagnose(src, tgt).verdict == "undecided"


@pytest.mark.parametrize(("letters", "seed"), [("abcdefgh", 0), (ascii_lowercase, 0), (ascii_lowercase, 16)])
def test_entries_that_cannot_be_judged_go_only_if_a_line_was_lost_among_them(toy, letters, seed):
    rng, text = random.Random(seed), list(zip(*toy, strict=True))
    entries = [tuple("".join(rng.choices(letters, k=rng.randint(3, 9))) for _ in "st") for _ in range(400)]
    mixed = [*text[:1000], *entries, *text[1000:]]
    src, tgt = sides_of(mixed)
    assert set(kept_pairs(src, tgt[:50] + tgt[51:])) == set(mixed) - {mixed[50]}
    kept = set(kept_pairs(src, tgt[:1200] + tgt[1201:]))
    assert kept <= set(mixed) and len(kept) > 2990


def test_the_chunks_of_a_table_make_no_difference(toy):
    whole = as_rows((toy[0], slipped(toy[1], 690, 720)))
    first, second = (
        diagnose_rows(rows, measure_rows(rows), [("a", "b")]).to_dict()
        for rows in (whole, pa.Table.from_batches(whole.to_batches(700)))
    )
    assert first == second and first["verdict"] == "misaligned"


def test_shards_that_have_each_others_targets_are_left_out(pairs):
    """Multi30k alternates long and short rows, so lengths agree in any two shards."""
    captions = pairs["multi30k-de"][:3600]
    src, tgt = sides_of(captions)
    tgt[900:1200], tgt[2100:2400] = tgt[2100:2400], tgt[900:1200]
    kept = set(kept_pairs(src, tgt))
    assert kept <= set(captions) and len(kept) > 2990


def test_unrelated_sentences_that_were_paired_by_length_are_left_out():
    text = toy_pairs(3300)
    others = sorted(text[3000:], key=lambda pair: len(pair[0]))
    unrelated = [(src, tgt) for (src, _), (_, tgt) in pairwise(others)]
    random.Random(0).shuffle(unrelated)
    kept = set(kept_pairs(*sides_of([*text[:1000], *unrelated, *text[1000:3000]])))
    assert len(kept - set(text)) < 10 and len(kept) > 2980


def test_a_passage_in_another_language_is_no_unrelated_text(pairs):
    german, french = pairs["multi30k-de"], pairs["multi30k-fr"]
    assert touched([*german[:900], *french[900:1000], *german[1000:3000]]) == 0


def test_a_reversed_passage_of_interface_strings_is_left_out(public_data):
    strings = interface_strings(public_data)["pontoon.yo.tmx.gz"]
    src, tgt = sides_of(strings)
    tgt[1390:1490] = tgt[1390:1490][::-1]
    assert len(set(kept_pairs(src, tgt)) - set(strings)) < 5


def test_a_small_shuffled_corpus_of_short_lines_is_refused(public_data):
    src, tgt = sides_of(interface_strings(public_data)["focus-ios.de.xliff"])
    assert not diagnose(src, tgt[::-1]).looks_aligned()


@pytest.mark.parametrize("name", ["multi30k-de", "ntrex-jpn"])
def test_lines_swapped_two_by_two_give_no_new_wrong_pair(pairs, name):
    src, tgt = sides_of(pairs[name][:2000])
    tgt[600:1000] = [tgt[row ^ 1] for row in range(600, 1000)]
    assert set(kept_pairs(src, tgt)) <= set(pairs[name])
