import json
import random
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from own_filters import Without
from support import module_of, pairs_of, write_pairs

from examples.toy_corpus import toy_pairs
from lingo_dm import Corpus, LingoError, LingoWarning, NMTDataModule, load_data

GOOD = toy_pairs(200)
UNFIT = [
    ("", "leer"),
    GOOD[0],
    ("Same here", "Same here"),
    ("Yes.", "Das ist ein viel zu langer Satz " * 3),
    (" ".join(en for en, _ in GOOD[:15]), " ".join(de for _, de in GOOD[:15])),
]
OFF = {
    "drop_empty": False,
    "drop_duplicates": False,
    "drop_copies": False,
    "max_ratio": None,
    "drop_leakage": False,
}


def test_each_dropped_row_has_its_file_line_and_reason(tmp_path):
    report = module_of(tmp_path, GOOD + UNFIT).report
    assert list(report.dropped.reason) == ["empty", "duplicate", "copy", "length_ratio", "too_long"]
    assert list(report.dropped.line) == [201, 202, 203, 204, 205]
    assert set(report.dropped.file) == {str(tmp_path / "train.en")}
    assert (report.rows_read, report.rows_kept) == (205, 200)


def test_every_filter_can_be_switched_off(tmp_path):
    dm = module_of(tmp_path, GOOD + UNFIT, cleaning={**OFF, "too_long": "cut"}, val=0)
    assert len(dm.train_dataset) == 205 and dm.report.dropped.empty
    src, tgt = dm.train_dataset[-1]
    assert (len(src), src[-1], tgt[-1]) == (128, 3, 3)
    assert 205 in set(dm.report.changed.query("change == 'cut'").line)


def test_only_white_space_and_the_space_mark_change(tmp_path):
    odd = [(" Ａ\u00a0“b”\t ﬁ é\u0301 ", "x，y\u2581z  ！")]
    dm = module_of(tmp_path, GOOD + odd, val=0)
    assert pairs_of(dm.train_dataset) == [*GOOD, ("Ａ “b” ﬁ é\u0301", "x，y z ！")]
    assert Counter(dm.report.changed.change) == {"white_space": 2, "space_mark": 1}
    assert dm.tgt_vocab.decode(dm.train_dataset[-1][1]) == "x，y z ！"


@settings(max_examples=25)
@given(st.lists(st.tuples(*[st.text("ab É.\t\u2003\n", max_size=9)] * 2), max_size=40), st.integers(0, 3))
@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_every_row_is_kept_or_reported(tmp_path_factory, pairs, seed):
    pairs = GOOD[:10] + pairs
    frame = pd.DataFrame(pairs, columns=["src", "tgt"])
    dm = NMTDataModule(
        frame,
        val=2,
        test=1,
        seed=seed,
        vocab={"kind": "char"},
        on_misaligned="ignore",
        cache_dir=tmp_path_factory.mktemp("c"),
    )
    kept = [
        pair for dataset in (dm.train_dataset, dm.val_dataset, dm.test_dataset) for pair in pairs_of(dataset)
    ]
    dropped = list(zip(dm.report.dropped.src, dm.report.dropped.tgt, strict=True))
    assert Counter(kept + dropped) == Counter(
        tuple(" ".join(side.split()) for side in pair) for pair in pairs
    )


@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_the_usual_ratio_is_learnt(tmp_path):
    dense = [(en, "".join(chr(0x4E00 + ord(letter)) for letter in de[::5])) for en, de in GOOD]
    assert module_of(tmp_path, dense, vocab={"kind": "char"}, max_length=256, val=0).report.dropped.empty


def test_nothing_left_names_the_reasons(tmp_path):
    with pytest.raises(LingoError, match="too_long 200"):
        module_of(tmp_path, GOOD, max_length=3).prepare_data()


def test_a_misspelt_option_is_an_error(tmp_path):
    with pytest.raises(LingoError, match="Did you mean 'max_ratio'"):
        module_of(tmp_path, cleaning={"max_ration": 2})


def test_a_filter_of_ones_own_is_reported_and_never_served_stale(tmp_path):
    for word in ("Anna", "Boris"):
        dropped = module_of(tmp_path, GOOD, cleaning={"filters": [Without(word)]}).report.dropped
        assert list(dropped.src) == [en for en, _ in GOOD if word in en]
        assert set(dropped.reason) == {"Without"}


def test_the_wrong_language_is_dropped(tmp_path):
    french = (
        "The children are playing in the garden behind the house.",
        "Les enfants jouent dans le jardin derrière la maison.",
    )
    dropped = module_of(tmp_path, [*GOOD, french], cleaning={"drop_wrong_language": True}).report.dropped
    assert 201 in set(dropped.line) and len(dropped) < 20 and set(dropped.reason) == {"wrong_language"}


def test_bokmal_is_known_to_language_identification(tmp_path):
    english = "The children are playing in the garden behind the house."
    pairs = [(english, "Barna leker i hagen bak huset, og jeg vet ikke hva de gjør."), (english, GOOD[0][1])]
    dm = module_of(tmp_path, train=pairs, tgt_lang="nob_Latn", cleaning={"drop_wrong_language": True})
    assert dm.report.dropped[["line", "reason"]].values.tolist() == [[2, "wrong_language"]]


def test_scattered_non_translations_are_dropped(tmp_path):
    pairs, rng = toy_pairs(3000), random.Random(0)
    swapped = set(rng.sample(range(3000), 200))
    noisy = [(en, rng.choice(pairs)[1] if row in swapped else de) for row, (en, de) in enumerate(pairs)]
    dropped = module_of(tmp_path, noisy, cleaning={"drop_non_translations": True}).report.dropped
    rows = set(dropped.line - 1)
    assert len(rows & swapped) > 170 and len(rows - swapped) < 150


def slipped(folder, pairs):
    location = write_pairs(folder / "slipped", pairs)
    (folder / "slipped.de").write_bytes("".join(de + "\n" for _, de in pairs[:300] + pairs[301:]).encode())
    return location


def test_a_slip_is_repaired_and_every_line_accounted_for(tmp_path):
    pairs = toy_pairs(800)
    for _ in range(2):  # a run from the cache warns too
        dm = module_of(tmp_path, train=slipped(tmp_path, pairs), val=0)
        with pytest.warns(LingoWarning, match="repaired"):
            kept = pairs_of(dm.train_dataset)
    assert set(kept) <= set(pairs) and len(kept) > 760
    assert {en for en, _ in kept} | set(dm.report.dropped.src) - {""} == {en for en, _ in pairs}
    assert set(dm.report.repaired.src_line - dm.report.repaired.tgt_line) == {1}
    assert dm.report.rows_read == len(kept) + len(dm.report.dropped)


@pytest.mark.parametrize(
    "settings", [{"on_misaligned": "raise"}, {"on_misaligned": "warn"}, {"on_misaligned": "ignore"}]
)
def test_unequal_files_are_an_error_unless_repaired(tmp_path, settings):
    with pytest.raises(LingoError, match="799"):
        module_of(tmp_path, train=slipped(tmp_path, toy_pairs(800)), **settings).prepare_data()


def test_unrelated_text_is_refused_and_nothing_is_prepared(tmp_path):
    pairs = [(en, de) for (en, _), (_, de) in zip(toy_pairs(600), toy_pairs(600, 1), strict=True)]
    with pytest.raises(LingoError, match='on_misaligned="ignore"'):
        module_of(tmp_path, pairs).prepare_data()
    assert not list((tmp_path / "cache").glob("*/report.json"))


def test_supplied_sets_are_warned_of_and_never_repaired(tmp_path):
    pairs = toy_pairs(400, 5)
    rotated = [(en, de) for (en, _), (_, de) in zip(pairs, pairs[1:] + pairs[:1], strict=True)]
    with pytest.warns(LingoWarning, match="misaligned"):
        assert (
            pairs_of(module_of(tmp_path, val=write_pairs(tmp_path / "val", rotated)).val_dataset) == rotated
        )
    with pytest.raises(LingoError, match="399"):
        module_of(tmp_path, val=slipped(tmp_path, pairs)).prepare_data()


@pytest.mark.parametrize("language", ["arb", "deu", "hin", "jpn", "rus", "tha", "zho-CN", "fin"])
def test_the_defaults_spare_real_text(public_data, language):
    dm = NMTDataModule(Corpus(public_data / "ntrex/{lang}.txt"), "eng", language, val=0)
    harsh = dm.report.dropped.query("reason not in ('duplicate', 'copy', 'empty')")
    assert len(harsh) <= 0.002 * 1997 and dm.report.repaired.empty
    stored = {
        " ".join(text.split()) for text in load_data(public_data / "ntrex/{lang}.txt", "eng", language).tgt
    }
    assert {dm.tgt_vocab.decode(tgt) for _, tgt in dm.train_dataset} <= stored


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_documents_with_anothers_target_are_left_out_and_the_rest_kept(public_data, seed):
    good = load_data(public_data / "ntrex/{lang}.txt", "eng", "deu").map(lambda text: " ".join(text.split()))
    frame = good.assign(doc=(public_data / "ntrex/doc_ids.txt").read_text().split())[:900]
    long = [rows for rows in frame.groupby("doc").indices.values() if len(rows) >= 18]
    for rows in random.Random(seed).sample(long, 4):
        frame.loc[rows, "tgt"] = good.tgt[rows + 1000].to_numpy()
    kept = set(pairs_of(NMTDataModule(Corpus(frame, doc_col="doc"), val=0).train_dataset))
    right = kept & set(zip(good.src, good.tgt, strict=True))
    assert len(kept - right) <= 3 and len(right) > 0.97 * (frame.tgt == good.tgt[:900]).sum()


@pytest.mark.filterwarnings("ignore::lingo_dm.LingoWarning")
def test_a_glob_of_unaligned_documents_gives_their_sure_pairs(public_data, tmp_path):
    gold = set()
    for number, line in enumerate((public_data / "alignment/parice.jsonl").read_text("utf-8").splitlines()):
        document = {
            side: [" ".join(text.split()) for text in texts]
            for side, texts in json.loads(line).items()
            if side in ("src", "tgt")
        }
        for side, texts in document.items():
            (tmp_path / f"{number}.{side}").write_text("\n".join(texts), "utf-8")
        gold |= {
            (document["src"][src[0]], document["tgt"][tgt[0]])
            for src, tgt in json.loads(line)["gold"]
            if len(src) == len(tgt) == 1
        }
    kept = set(pairs_of(NMTDataModule(f"{tmp_path}/*.{{lang}}", val=0).train_dataset))
    assert len(kept & gold) > 0.95 * len(kept) and len(kept & gold) > 0.8 * len(gold)
