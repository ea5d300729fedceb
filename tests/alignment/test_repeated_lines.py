"""Corpora in which pairs, or one side of them, stand several times: upsampled, sung, or translated twice."""

import random

import pytest
from support import sides_of

from benchmarks.alignment_accuracy import diagnose
from benchmarks.alignment_data import REPEATS
from benchmarks.repair import after_long_slip, after_lost_line, after_short_slips, touched
from examples.toy_corpus import toy_pairs


@pytest.mark.parametrize("kind", REPEATS)
@pytest.mark.parametrize("name", ["synthetic", "ntrex-fin"])
def test_repeats_hide_no_slip_and_fake_none(request, name, kind):
    distinct = toy_pairs(2000) if name == "synthetic" else request.getfixturevalue("pairs")[name]
    repeated = REPEATS[kind](distinct, random.Random(0))[:3000]
    assert touched(repeated) == 0
    wrong, kept = after_lost_line(repeated, 0, 1501)
    assert wrong == 0 and kept > 0.98
    gone, _ = after_long_slip(repeated, 30)
    assert gone == 1
    gone, lost = after_short_slips(repeated, 5, 6)
    assert gone >= 0.75 and lost < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_doubled_rows_that_show_nothing_else_do_not_drift_by_two(seed):
    rng = random.Random(seed)
    words = [tuple("".join(rng.choices("abcdefgh", k=rng.randint(3, 9))) for _ in "st") for _ in range(1500)]
    assert touched([pair for pair in words for _ in range(2)]) == 0


def test_one_junk_pair_that_stands_everywhere_does_not_make_a_corpus_noisy():
    junk = ("All rights reserved by the authors of this page.", "Zum Seitenanfang 2004")
    result = diagnose(*sides_of([each for pair in toy_pairs(1000) for each in (pair, junk, junk)]))
    assert result.looks_aligned() and result.noise.share < 0.05


def test_repeated_sources_with_several_translations(pairs):
    """As in Tatoeba: short, sorted, and each source once for each of its translations."""
    short = [(" ".join(src.split()[:5]), " ".join(tgt.split()[:5])) for src, tgt in pairs["multi30k-de"]]
    ordered = sorted(set(short[:12_000]), key=lambda pair: (len(pair[0]), pair))
    assert touched(ordered) == 0
    for line in (100, 7000):
        wrong, kept = after_lost_line(ordered, 1, line)
        assert wrong <= 0.001 and kept > 0.98
