from functools import cache

import pytest

transformers = pytest.importorskip("transformers")


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    """The folder of a tiny model, or the name of a real one if its tokenizer can be downloaded."""
    from tiny_models import save_tiny

    @cache
    def find(kind):
        if "/" not in kind:
            return save_tiny(kind, tmp_path_factory.mktemp("models") / kind)
        try:
            transformers.AutoTokenizer.from_pretrained(kind)
        except OSError:
            return None
        return kind

    return lambda kind: find(kind) or pytest.skip(f"{kind} cannot be downloaded")
