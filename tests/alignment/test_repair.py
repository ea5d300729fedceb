import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.alignment_data import as_rows, check_files, repair_scores, slipped, with_swaps
from examples.toy_corpus import toy_pairs
from lingo_dm import LingoError
from lingo_dm.alignment import check_alignment, find_non_translations, measure_rows
from lingo_dm.core.rows import ROWS


def pairs_of(table, *columns):
    return list(zip(*(table[column].to_pylist() for column in columns or ("src", "tgt")), strict=True))


def test_a_clean_corpus_is_the_same_table(toy):
    rows = as_rows(toy)
    result = check_alignment(rows, measure_rows(rows), [("a", "b")], "repair")
    assert result.rows is rows
    assert (len(result.dropped), len(result.repaired), result.after) == (0, 0, None)


@settings(max_examples=20)
@given(
    lost=st.lists(
        st.tuples(st.integers(0, 1), st.integers(0, 590)),
        min_size=1,
        max_size=5,
        unique_by=lambda x: x[1] // 20,
    )
)
def test_every_line_is_kept_with_its_partner_or_reported(toy, lost):
    sides = [lines[:600] for lines in toy]
    for side, line in lost:
        del sides[side][line]
    result = check_files(tuple(sides))
    if result.after is None:  # two opposite losses a few rows apart are below what diagnosis claims
        return
    assert (result.rows.schema, result.dropped.schema) == (ROWS, ROWS)
    assert len(set(pairs_of(result.rows)) - set(zip(*toy, strict=True))) == 0
    assert len(result.rows) >= 600 - 2 * len(lost)
    for name, lines in zip(("src", "tgt"), sides, strict=True):
        dropped = [row for row in pairs_of(result.dropped, f"{name}_line", name) if row[1] is not None]
        assert sorted(pairs_of(result.rows, f"{name}_line", name) + dropped) == list(enumerate(lines, 1))
    moved = [(i, j) for i, j in pairs_of(result.rows, "src_line", "tgt_line") if i != j]
    assert pairs_of(result.repaired, "src_line", "tgt_line") == moved


def test_rows_outside_the_slip_are_untouched_even_if_they_are_noise(toy):
    tgt = slipped(toy[1], 1000, 1030)
    tgt[985] = tgt[1050] = "Dieser Satz gehört zu keinem anderen, und er ist auch viel länger als sie alle."
    result = check_files((toy[0], tgt))
    before, after = list(zip(toy[0], tgt, strict=True)), pairs_of(result.rows)
    assert (after[:1000], after[-1970:]) == (before[:1000], before[1030:])
    assert pairs_of(result.dropped) == [(toy[0][1000], None), (None, tgt[1029])]
    assert result.after.verdict == "aligned"


def test_a_long_shifted_run_is_not_copied(toy):
    whole = as_rows((toy[0], toy[1][:5] + toy[1][6:]))
    rows = pa.Table.from_batches(whole.to_batches(700))
    result = check_alignment(rows, measure_rows(rows), [("a", "b")], "repair")
    assert pairs_of(result.rows) == [pair for row, pair in enumerate(zip(*toy, strict=True)) if row != 5]
    text = whole["tgt"].chunk(0).buffers()[2].address
    assert sum(len(chunk) for chunk in result.rows["tgt"].chunks if chunk.buffers()[2].address == text) > 2700


def test_each_pair_of_files_is_repaired_by_itself(toy):
    files = [[lines[start : start + 25] for lines in toy] for start in range(0, 1000, 25)]
    del files[3][0][10], files[4][1][0], files[39][1][24]
    result = check_files(*map(tuple, files))
    assert pairs_of(result.rows) == [
        pair for row, pair in enumerate(zip(*toy, strict=True)) if row < 999 and row not in (85, 100)
    ]
    assert pairs_of(result.dropped, "file", "src_line") == [(3, 11), (4, 1), (39, 25)]
    assert set(result.repaired["file"].to_pylist()) == {"3.src", "4.src"}


def test_merged_lines_are_kept_on_request(toy):
    src, tgt = toy[0][:300], [*toy[1][:100], " ".join(toy[1][100:102]), *toy[1][102:300]]
    assert pairs_of(check_files((src, tgt)).dropped) == [(src[100], tgt[100]), (src[101], None)]
    result = check_files((src, tgt), keep_merged=True)
    assert pairs_of(result.rows)[100] == (" ".join(src[100:102]), tgt[100])
    assert pairs_of(result.repaired, "src_line", "src_count", "tgt_count")[0] == (101, 2, 1)
    assert (pairs_of(result.dropped), pairs_of(result.joined)) == ([], [(src[101], None)])


def test_blank_lines_at_the_end_of_a_tiny_file_are_just_dropped():
    result = check_files((["yes", "no", "", ""], ["ja", "nein"]))
    assert pairs_of(result.rows) == [("yes", "ja"), ("no", "nein")]


def test_damage_everywhere_in_more_rows_than_are_aligned_at_once():
    kept, right, survivors = repair_scores(*map(list, zip(*toy_pairs(14_000), strict=True)), seed=0)
    assert right >= 0.997 * kept
    assert right >= 0.97 * survivors


def test_a_merged_line_does_not_stay_beside_the_half_that_is_left(corpora):
    src, tgt = map(list, corpora["multi30k-de"])
    src, tgt, halves = src[:3000], tgt[:3000], []
    for line in range(2900, 0, -200):
        for first in (line + 20, line):
            src[first : first + 2] = [" ".join(src[first : first + 2])]
        del tgt[line + 1]
        halves.append((src[line], tgt[line]))
    assert len(set(halves) & set(pairs_of(check_files((src, tgt)).rows))) <= 1


@pytest.mark.parametrize("extra", [0, 7])
def test_unrelated_texts_are_refused(toy, extra):
    with pytest.raises(LingoError, match=r'(?s)cannot be repaired.*on_misaligned="ignore"'):
        check_files((toy[0][:400], toy[1][400 : 800 + extra]))


def test_a_word_list_with_a_lost_line_is_refused():
    rng = random.Random(0)
    src, tgt = (["".join(rng.choices("abcdefgh", k=rng.randint(3, 9))) for _ in range(n)] for n in (900, 899))
    with pytest.raises(LingoError, match="too little evidence of where they part"):
        check_files((src, tgt))


def test_losing_most_rows_is_refused(toy):
    with pytest.raises(LingoError, match=r"of 900 rows would be kept\. One side may have been cut short"):
        check_files((toy[0][:900], toy[1][:400]))


def test_raise_and_warn_say_where(toy):
    files = toy[0], slipped(toy[1], 1000, 1030)
    with pytest.raises(LingoError, match=r"0.src and 0.tgt, lines 100\d to 10[23]\d: likely offset -1"):
        check_files(files, on_misaligned="raise")
    result = check_files(files, on_misaligned="warn")
    assert (
        pairs_of(result.rows) == list(zip(*files, strict=True)) and "likely offset -1" in result.warnings[0]
    )


@pytest.mark.parametrize("mode", ["raise", "warn"])
def test_unequal_line_counts_are_an_error_unless_repaired(mode):
    with pytest.raises(LingoError, match="unequal line counts"):
        check_files((["a", "b", "c"], ["x", "y"]), on_misaligned=mode)


def test_a_copied_target_is_a_warning_and_is_left_to_cleaning(toy):
    result = check_files((toy[0], toy[0]))
    assert len(result.rows) == 3000 and "copies the source" in result.warnings[0]


def test_scattered_non_translations_are_found(toy):
    tgt, swapped = with_swaps(toy[1], 0.1)
    found = find_non_translations(as_rows((toy[0], tgt)))
    assert found[swapped].mean() > 0.9
    assert found[~swapped].mean() < 0.01
    assert find_non_translations(as_rows(toy)).mean() < 0.005


@pytest.mark.parametrize("count", [0, 5, 500])
def test_the_noise_filter_removes_little_where_it_can_learn_nothing(count):
    rng = random.Random(0)
    words = [["".join(rng.choices("abcdefgh", k=rng.randint(1, 9))) for _ in range(count)] for _ in "st"]
    assert not find_non_translations(as_rows(words)).any()


@pytest.mark.parametrize("name", ["ntrex-deu", "ntrex-zho-CN", "ntrex-tha"])
def test_public_corpora_are_repaired_and_filtered(corpora, name):
    src, tgt = corpora[name]
    kept, right, survivors = repair_scores(src, tgt, seed=1)
    assert right >= np.maximum(0.997 * kept, 0.97 * survivors)
    noisy, swapped = with_swaps(tgt, 0.1)
    found = find_non_translations(as_rows((src, noisy)))
    assert found[swapped].mean() >= 0.75
    assert found[~swapped].mean() <= 0.02
