"""Slips among lines of a few words: interface strings, word lists and codes."""

import random

import numpy as np
import pytest
from support import sides_of

from benchmarks.alignment_accuracy import diagnose
from benchmarks.alignment_data import slipped
from benchmarks.repair import (
    after_long_slip,
    after_lost_line,
    after_short_slips,
    interface_strings,
    kept_pairs,
    touched,
    word_list,
)
from examples.toy_corpus import toy_pairs
from lingo_dm import NMTDataModule


def synthetic_word(rng, letters="abcdefghijklmnop"):
    return "".join(rng.choices(letters, k=rng.randint(3, 9)))


def synthetic_loanwords(count):
    """A sorted list of words that occur once. One in three is borrowed into Cyrillic, the rest are unrelated."""
    rng, cyrillic = random.Random(0), str.maketrans("bdfklmnprstaeiou", "бдфклмнпрстаеиоу")

    def word():
        return "".join(rng.choice("bdfklmnprst") + rng.choice("aeiou") for _ in range(rng.randint(2, 5)))

    sources = sorted({word() for _ in range(count)})
    return [(src, (word() if row % 3 else src).translate(cyrillic)) for row, src in enumerate(sources)]


@pytest.mark.parametrize("size", [100, 1400])
def test_loanwords_in_another_alphabet_show_a_slip_in_a_word_list(size):
    entries = synthetic_loanwords(1500)
    assert touched(entries) == 0
    gone, kept = after_long_slip(entries, size)
    assert gone == 1 and kept > 0.85


@pytest.mark.parametrize("size", [60, 200])
def test_a_long_slip_in_a_word_list_is_mended_or_dropped(corpora, size):
    words = word_list(list(zip(*corpora["multi30k-de"], strict=True))[:10_000])
    gone, kept = after_long_slip(words, size)
    assert gone == 1 and kept > 0.6


def unrelated_words():
    """A synthetic list whose sides are linked by length alone."""
    rng = random.Random(0)
    lengths = [rng.randint(3, 12) for _ in range(3000)]
    return (
        ["".join(rng.choices(letters, k=max(length + rng.randint(-4, 4), 2))) for length in lengths]
        for letters in ("abcdefghijklmnop", "абвгдежзиклмнопр")
    )


def test_a_word_list_in_which_a_slip_could_hide_is_not_called_aligned():
    result = diagnose(*unrelated_words())
    assert result.length_correlation > 0.4 and result.verdict == "undecided"
    assert result.undecided_rows == result.rows


def test_the_report_names_such_a_list_inside_an_aligned_corpus(tmp_path):
    sentences = sides_of(toy_pairs(4000))
    assert diagnose(*sentences).undecided_rows == 0
    for language, lines, entries in zip(("en", "de"), sentences, unrelated_words(), strict=True):
        text = "\n".join([*lines[:3000], *entries[:500], *lines[3000:]])
        (tmp_path / f"mixed.{language}").write_text(text, "utf-8")
    dm = NMTDataModule(str(tmp_path / "mixed.{lang}"), "en", "de", vocab={"kind": "word"})
    assert "aligned: no slip found in 4,500 rows, but about 500 give too little evidence" in str(dm.report)
    assert "mixed.en, line 3001" in str(dm.report)


@pytest.mark.parametrize("name", ["pontoon.yo.tmx.gz", "focus-ios.de.xliff"])
@pytest.mark.parametrize(("size", "least"), [(5, 0.8), (3, 0.6)])
def test_short_slips_in_interface_strings_are_mended_or_dropped(public_data, name, size, least):
    strings = interface_strings(public_data)[name]
    gone, lost = after_short_slips(strings, size, len(strings) // 100 + 4)
    assert gone >= least and lost < 0.05


def test_faint_slips_in_interface_strings_prove_each_other(public_data):
    gone, lost = after_short_slips(interface_strings(public_data)["pontoon.yo.tmx.gz"], 5, 40)
    assert gone > 0.7 and lost < 0.03


def test_endings_show_a_slip_where_no_word_is_borrowed():
    rng = random.Random(0)
    endings = [("ly", "но"), ("ness", "ость"), ("ize", "ать"), ("er", "ель"), ("ful", "ый"), ("ism", "ство")]
    entries = sorted(
        (synthetic_word(rng) + src, synthetic_word(rng, "абвгдежзиклмнопр") + tgt)
        for src, tgt in rng.choices(endings, k=2000)
    )
    assert diagnose(*sides_of(entries)).verdict == "aligned"
    gone, kept = after_long_slip(entries, 30)
    assert gone == 1 and kept > 0.95


def test_parts_of_compounds_show_short_slips():
    """Each entry is a new word, and its first and last letters say nothing."""
    rng = random.Random(0)
    parts = [(synthetic_word(rng)[:4], synthetic_word(rng, "абвгдежзиклмнопр")[:4]) for _ in range(200)]
    compounds = [rng.sample(parts, 2) for _ in range(1500)]
    entries = [(f"over{a}{b}ing", f"пере{c}{d}ние") for (a, c), (b, d) in compounds]
    assert touched(entries) == 0
    gone, lost = after_short_slips(entries, 3, 10)
    assert gone >= 0.9 and lost < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_synonyms_sorted_by_their_translation_are_left_alone(seed):
    rng, cyrillic = random.Random(seed), synthetic_loanwords(900)
    entries = [
        (src if not repeat else synthetic_word(rng), tgt + ending)
        for src, tgt in cyrillic
        for repeat, ending in enumerate(rng.choices(["", "", "а", "ть"], k=rng.randint(1, 4)))
    ]
    assert touched(sorted(entries, key=lambda entry: entry[1])) == 0


def test_a_slip_among_untranslated_codes_is_found():
    rng = random.Random(0)
    entries = [(src, tgt if rng.random() < 0.8 else src) for src, tgt in synthetic_loanwords(1500)]
    entries[700:706] = [(code, code) for code in ("ALSA", "HTTP", "PDF", "Bugzilla", "SVG", "Wi-Fi")]
    src, tgt = sides_of(entries)
    assert set(kept_pairs(src, slipped(tgt, 700, 706))) <= set(entries)


@pytest.mark.parametrize("seed", range(3))
def test_losses_that_cancel_out_in_a_glossary_invent_no_entry(seed):
    rng, text = random.Random(seed), toy_pairs(3000)
    glossary = [(synthetic_word(rng), synthetic_word(rng, "абвгдежзиклмнопр")) for _ in range(100)]
    mixed = [*text[:2500], *glossary, *text[2500:]]
    src, tgt = sides_of(mixed)
    del src[2560], tgt[2540]
    for line in range(2400, 0, -80):
        del tgt[line]
    kept = kept_pairs(src, tgt)
    assert set(kept) <= set(mixed) and len(kept) > 2900


@pytest.mark.parametrize("side", [0, 1])
def test_entries_that_recur_in_other_forms_do_not_confirm_their_own_slip(side):
    """As the units in locale data, which come long, short and with a number."""
    entries = synthetic_loanwords(2400)
    units, forms = entries[::8], [("{}", "{}"), ("{}s", "{}ы"), ("{}.", "{}."), ("{}es", "{}и")]
    listed = [entry for entry in entries if entry not in units]
    listed += [(a.format(src), b.format(tgt)) for a, b in forms for src, tgt in units]
    assert touched(listed) == 0
    wrong, kept = after_lost_line(listed, side, 2000)
    assert wrong == 0 and kept > 0.95


def test_an_untranslated_line_beside_its_translation_is_no_slip():
    entries = synthetic_loanwords(1500)
    entries[600:640] = [pair for src, tgt in entries[600:640] for pair in ((src, tgt), (f"{src}s",) * 2)]
    assert touched(entries) == 0


def test_the_diagnosis_says_how_long_a_slip_must_be_to_show(toy):
    assert diagnose(*toy).summary() == "aligned: no slip found in 3,000 rows"
    assert diagnose(*unrelated_words()).detection_limit is None
    src, tgt = sides_of(synthetic_loanwords(1500))
    result = diagnose(src, tgt)
    limit = result.detection_limit
    assert limit > 5 and result.summary().endswith(f"a slip of under {limit} rows could pass unseen")

    def share_found(size):
        return np.mean(
            [not diagnose(src, slipped(tgt, at, at + size)).looks_aligned() for at in range(50, 1400, 70)]
        )

    assert share_found(limit) >= 0.75 and share_found(limit // 3) < 0.5


def test_a_list_of_names_that_slips_here_and_there_is_no_dialogue():
    rng = random.Random(0)
    entries = [(src, src if rng.random() < 0.6 else tgt) for src, tgt in synthetic_loanwords(3000)]
    src, tgt = sides_of(entries)
    tgt = slipped(slipped(tgt, 100, 900), 1700, 2500)
    assert diagnose(src, tgt).verdict == "misaligned"
    assert set(kept_pairs(src, tgt)) <= set(entries)
