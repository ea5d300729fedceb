import json
import random

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.alignment_accuracy import diagnose
from benchmarks.alignment_data import slipped, with_swaps
from lingo_dm import LingoError, diagnose_alignment, shuffle_target_side


def shuffled(lines):
    return random.Random(0).sample(lines, len(lines))


def uniform_corpus(count):
    """Synthetic word-for-word translations, all of one length, with no names or numbers."""
    rng = random.Random(0)
    words = [["".join(rng.choices(letters, k=4)) for _ in range(120)] for letters in ("abcdefgh", "stuvwxyz")]
    sentences = [rng.choices(range(120), k=9) for _ in range(count)]
    return [[" ".join(side[word] for word in sentence) for sentence in sentences] for side in words]


def test_a_clean_corpus_stands_out_from_its_own_mispaired_rows(toy):
    result = diagnose(*toy)
    assert (result.verdict, result.suspect_ranges, result.looks_aligned()) == ("aligned", [], True)
    assert result.length_correlation > 0.9 > 0.1 > abs(result.mispaired_length_correlation)
    assert result.anchor_agreement > 3 * result.mispaired_anchor_agreement


@given(start=st.integers(0, 970), by=st.integers(1, 3), upwards=st.booleans())
def test_a_slip_is_found_with_its_ends_and_offset(toy, start, by, upwards):
    src, tgt = toy[0][:1000], slipped(toy[1][:1000], start, start + 30, by if upwards else 30 - by)
    (suspect,) = diagnose(src, tgt).suspects
    assert abs(suspect.start - start) <= 5
    assert abs(suspect.stop - start - 30) <= 5
    assert suspect.offset == (-by if upwards else by)


def test_a_large_offset_is_named(toy):
    (suspect,) = diagnose(toy[0], slipped(toy[1], 1000, 3000, 250)).suspects
    assert suspect.offset == -250
    assert suspect.samples[0].src == toy[0][suspect.samples[0].line - 1]


def test_shuffling_is_caught_and_leaves_no_target_in_its_row(toy):
    frame = pd.DataFrame({"en": toy[0], "de": toy[1]}, index=range(3000, 0, -1))
    broken = shuffle_target_side(frame, "de")
    assert not (broken.de == frame.de).any()
    assert sorted(broken.de) == sorted(toy[1])
    assert frame.de.tolist() == toy[1]
    assert diagnose_alignment(broken, "en", "de").suspect_ranges == [(0, 3000)]


def test_a_name_in_every_row_proves_nothing(toy):
    src, tgt = ([f"Smith 2019 {line}" for line in side] for side in (toy[0], shuffled(toy[1])))
    result = diagnose(src, tgt)
    assert not result.looks_aligned()
    assert result.anchor_agreement == pytest.approx(result.mispaired_anchor_agreement, abs=0.03)


def test_copies_of_the_source_prove_nothing(toy):
    assert diagnose(toy[0], toy[0]).verdict == "copied"
    assert not diagnose(toy[0], toy[0]).looks_aligned()
    half = [pair[row % 2] for row, pair in enumerate(zip(toy[0], shuffled(toy[1]), strict=True))]
    assert diagnose(toy[0], half).verdict == "misaligned"


def test_sentences_of_one_length_are_judged_by_their_words():
    src, tgt = uniform_corpus(1000)
    assert diagnose(src, tgt).verdict == "aligned"
    assert diagnose(src, shuffled(tgt)).suspect_ranges == [(0, 1000)]
    assert not diagnose(src, slipped(tgt, 0, 1000)).looks_aligned()
    ((start, stop),) = diagnose(src, slipped(tgt, 400, 430)).suspect_ranges
    assert abs(start - 400) <= 5
    assert abs(stop - 430) <= 5


ORDINARY = {
    "sorted by source length": lambda pairs: sorted(pairs, key=lambda pair: len(pair[0])),
    "sorted by total length": lambda pairs: sorted(pairs, key=lambda pair: len(pair[0] + pair[1])),
    "sorted by ratio": lambda pairs: sorted(pairs, key=lambda pair: len(pair[0]) / len(pair[1])),
    "a few rows over and over": lambda pairs: pairs[:7] * 300,
    "one odd row repeated": lambda pairs: [*pairs[:500], *[("Yes.", pairs[0][1])] * 99, *pairs[500:]],
    "empty lines": lambda pairs: [(s * (i % 7 > 0), t * (i % 11 > 0)) for i, (s, t) in enumerate(pairs)],
    "templates": lambda pairs: [(f"sentence {i}", f"Satz {i}") for i in range(len(pairs))],
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_corpora_raise_no_alarm(toy, kind):
    src, tgt = zip(*ORDINARY[kind](list(zip(*toy, strict=True))), strict=True)
    assert diagnose(src, tgt).looks_aligned()


def test_scattered_noise_is_no_slip(toy):
    assert diagnose(toy[0], with_swaps(toy[1], 0.3)[0]).verdict == "aligned"


def test_a_word_list_is_too_little_evidence():
    rng = random.Random(0)
    src, tgt = (["".join(rng.choices("abcdefgh", k=rng.randint(3, 12))) for _ in range(2000)] for _ in "st")
    result = diagnose(src, tgt)
    assert result.looks_aligned()
    assert "too little evidence" in result.summary()


@given(st.lists(st.tuples(st.text() | st.none(), st.text() | st.none()), max_size=15))
def test_a_tiny_corpus_of_any_text_passes_and_gives_plain_json(pairs):
    result = diagnose_alignment(pd.DataFrame(pairs, columns=["src", "tgt"]))
    assert result.verdict == "undecided"
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["looks_aligned"]


def test_the_profile_covers_every_row_and_dips_at_the_slip(toy):
    profile = diagnose(toy[0], slipped(toy[1], 1500, 1600)).to_dict()["profile"]
    assert (len(profile), profile[0]["start"], profile[-1]["stop"]) == (200, 0, 3000)
    assert 1485 <= min(profile, key=lambda part: part["paired"])["start"] < 1600


def test_a_missing_column_is_named():
    with pytest.raises(LingoError, match="'src'"):
        diagnose_alignment(pd.DataFrame({"en": ["a"], "de": ["b"]}))


def test_public_corpora_are_clean_until_they_slip(corpora):
    for name, (src, tgt) in corpora.items():
        assert diagnose(src, tgt).verdict == "aligned", name
        ((start, stop),) = diagnose(src, slipped(tgt, 900, 930)).suspect_ranges
        assert abs(start - 900) <= 5 >= abs(stop - 930), name


def test_captions_that_alternate_long_and_short_hide_no_even_offset(corpora):
    src, tgt = (side[:3000] for side in corpora["multi30k-de"])
    ((start, stop),) = diagnose(src, slipped(tgt, 0, 3000, 400)).suspect_ranges
    assert stop - start > 2950
    assert diagnose(
        *zip(*sorted(zip(src, tgt, strict=True), key=lambda p: len(p[0] + p[1])), strict=True)
    ).looks_aligned()
