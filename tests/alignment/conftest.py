import pytest

from benchmarks.alignment_data import clean_corpora
from examples.toy_corpus import toy_pairs


@pytest.fixture(scope="session")
def toy():
    """3,000 synthetic pairs, as a list for each side."""
    return tuple(map(list, zip(*toy_pairs(3000), strict=True)))


@pytest.fixture(scope="session")
def corpora(public_data):
    return clean_corpora(public_data)


@pytest.fixture(scope="session")
def pairs(corpora):
    return {name: list(zip(*sides, strict=True)) for name, sides in corpora.items()}
