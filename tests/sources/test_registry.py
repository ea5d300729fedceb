"""A format from outside the package."""

import pytest

from lingo_dm import Corpus, LingoError, load_data, save_data
from lingo_dm.formats import numbered_lines, read_records, register_format, registry


def read(file, options):
    records = ((number, line.split(" => ")) for number, line in numbered_lines(file, options) if line)
    return read_records(records, file.name, options)


def write_pairs(tables, stream, options):
    for table in tables:
        for row in table.to_pylist():
            stream.write(f"{row['src']} => {row['tgt']}\n".encode())


@pytest.fixture(autouse=True)
def registered():
    register_format("glossary", [".GLOSS"], read, write_pairs)
    yield
    del registry.FORMATS["glossary"]


def test_it_gets_globs_compression_and_line_numbers(write, pairs):
    save_data(write("a.tsv", "dog\tHund\n"), "a.gloss.gz")
    write("b.gloss", "\ncat => Katze\n")
    assert pairs("*.gloss*") == [("dog", "Hund"), ("cat", "Katze")]
    assert next(Corpus("b.gloss").chunks()).line.tolist() == [2]
    with pytest.raises(LingoError, match=r"c\.dat, line 2"):
        load_data(write("c.dat", "a => b\nc\n"), format="glossary")


def test_a_format_without_a_writer(write):
    with pytest.raises(LingoError, match=r"not written.*glossary"):
        save_data(write("a.tsv", "dog\tHund\n"), "a.xliff")
