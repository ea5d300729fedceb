"""Tables whose rows each name their languages."""

import pandas as pd
import pytest

from lingo_dm import LingoError, load_data

ROWS = pd.DataFrame(
    [
        ("eng", "A dog runs.", "German", "Ein Hund läuft."),
        ("en", "It rains.", "de", "Es regnet."),
        ("de", "Es schneit.", "en", "It snows."),
    ],
    columns=["source_lang", "source", "target_lang", "target"],
)
WRITERS = {
    "csv": lambda rows, path: rows.to_csv(path, index=False),
    "jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "json": lambda rows, path: rows.to_json(path, orient="columns"),
    "parquet": lambda rows, path: rows.to_parquet(path),
    "xlsx": lambda rows, path: rows.to_excel(path, index=False),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_row_in_another_direction_is_refused_and_each_remedy_works(tmp_path, suffix):
    WRITERS[suffix](ROWS, path := tmp_path / f"mixed.{suffix}")
    line = 4 if suffix in ("csv", "xlsx") else 3
    with pytest.raises(LingoError, match=f"line {line}: this row is 'de' to 'en', not 'en' to 'de'"):
        load_data(path, "en", "de", on_malformed="skip")

    assert list(load_data(path, "de", "en", where=[("source_lang", "==", "de")]).tgt) == ["It snows."]
    assert list(load_data(path, "en", "de", src_col="source", tgt_col="target").src) == list(ROWS.source)
    assert list(load_data(path).src) == list(ROWS.source)

    WRITERS[suffix](ROWS[:2], path)
    assert load_data(path, "en", "de").values.tolist() == ROWS[["source", "target"]][:2].values.tolist()


def test_sides_that_are_named_for_their_languages_need_no_check():
    rows = ROWS[:2].rename(columns={"source": "en", "target": "de"})  # the others name the original's

    assert list(load_data(rows, "de", "en").src) == list(rows.de)


def test_names_of_languages_in_every_row_give_the_direction(write):
    path = write("a.tsv", "German\tEnglish\tEs regnet.\tIt rains.\nGerman\tEnglish\tEs schneit.\tIt snows.\n")

    assert list(load_data(path, "en", "de").src) == ["It rains.", "It snows."]
