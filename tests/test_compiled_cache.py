"""An upgrade may change one file alone, and leave numba's cache where it is."""

from support import python

HEAD = "from lingo_dm.core.arrays import kernel\n"
CALLER = HEAD + "from callee import STEP, base\n@kernel\ndef total():\n    return base() + STEP\n"
RUN = "from caller import total; print(total(), len(total.stats.cache_hits))"


def test_a_loop_is_compiled_again_when_what_it_imports_has_changed(tmp_path):
    def run(base, step):
        (tmp_path / "numbers_only.py").write_text(f"STEP = {step}\n")
        callee = f"from numbers_only import STEP\n@kernel\ndef base():\n    return {base}\n"
        if not (path := tmp_path / "callee.py").exists() or path.read_text() != HEAD + callee:
            path.write_text(HEAD + callee)
        return python("-B", "-c", RUN, cwd=tmp_path).stdout.split()[-2:]

    (tmp_path / "caller.py").write_text(CALLER)
    assert [run(10, 1), run(10, 1), run(20, 1), run(20, 2)] == [
        ["11", "0"],
        ["11", "1"],
        ["21", "0"],
        ["22", "0"],
    ]


def test_a_loop_is_compiled_again_when_its_argument_class_is_renamed(tmp_path):
    for name in ("Before", "After"):
        shape = f"from collections import namedtuple\n{name} = namedtuple('{name}', 'size')\n"
        (tmp_path / "loops.py").write_text(HEAD + shape + "@kernel\ndef size(one):\n    return one.size\n")
        run = f"from loops import *; print(size({name}(7)))"
        assert python("-B", "-c", run, cwd=tmp_path).stdout.split()[-1] == "7"
