import inspect

import pytest

from lingo_dm import LingoError, NMTDataModule

NAMES = list(inspect.signature(NMTDataModule).parameters)


@pytest.mark.parametrize(
    "value", [object(), [object()], {"a": object()}, -1.5, b"x"], ids=lambda one: type(one).__name__
)
@pytest.mark.parametrize("name", NAMES)
def test_a_setting_of_the_wrong_type_is_a_lingo_error(name, value):
    with pytest.raises(LingoError):
        NMTDataModule(**{"train": "train.tsv", name: value})
