import json
import subprocess
import sys

import pytest

from benchmarks.alignment_data import slipped
from lingo_dm import load_data
from lingo_dm.cli import main


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_files(src, tgt, stem="text"):
        for language, lines in (("en", src), ("de", tgt)):
            (tmp_path / f"{stem}.{language}").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return [f"{stem}.en", f"{stem}.de"]

    return write_files


def test_diagnose_exits_by_its_verdict(toy, write, capsys):
    assert main(["diagnose", *write(*toy)]) == 0
    assert "aligned" in capsys.readouterr().out
    assert main(["diagnose", *write(toy[0], slipped(toy[1], 100, 160))]) == 1
    printed = capsys.readouterr().out
    assert "text.en and text.de, lines 101 to 160: likely offset -1" in printed
    assert toy[0][106][:50] in printed


def test_diagnose_shows_where_unequal_files_part_as_json(toy, write, capsys):
    assert main(["diagnose", "--json", *write(toy[0], toy[1][:700] + toy[1][701:])]) == 1
    (suspect,) = json.loads(capsys.readouterr().out)["suspects"]
    assert (suspect["stop"], suspect["offset"], suspect["extra_lines"]) == (3000, -1, -1)
    assert abs(suspect["first_line"] - 701) <= 2


def test_diagnose_starts_without_torch_or_pandas(toy, write):
    arguments = ["diagnose", *write(toy[0], slipped(toy[1], 100, 160))]
    script = f"import sys, lingo_dm.cli; lingo_dm.cli.main({arguments}); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"torch", "pandas"} & set(result.stdout.split())


def test_align_prints_the_confident_pairs(toy, write, capsys):
    src, tgt = toy[0][:200], toy[1][:200]
    assert main(["align", *write(src, tgt[:50] + tgt[51:])]) == 0
    expected = [f"{a}\t{b}" for line, (a, b) in enumerate(zip(src, tgt, strict=True)) if line != 50]
    assert capsys.readouterr().out.splitlines() == expected


def test_align_writes_pairs_and_beads_of_many_documents(toy, write, tmp_path):
    write(toy[0][:60], ["", *toy[1][:60]], "one")
    write(toy[0][60:120], [" ".join(toy[1][60:62]), *toy[1][62:120]], "two")
    assert main(["align", "*.en", "*.de", "-o", "out.tsv", "--beads", "beads.jsonl", "--keep-merged"]) == 0
    assert load_data("out.tsv").src.tolist() == [*toy[0][:60], " ".join(toy[0][60:62]), *toy[0][62:120]]
    beads = [json.loads(line) for line in (tmp_path / "beads.jsonl").read_text("utf-8").splitlines()]
    assert (beads[0]["src_lines"], beads[0]["tgt_lines"]) == ([1], [2])
    assert (beads[60]["src_lines"], beads[60]["tgt_lines"]) == ([1, 2], [1])
    assert beads[60]["src_file"].endswith("two.en")


def test_align_never_overwrites_its_input(toy, write, capsys):
    files = write(toy[0][:9], toy[1][:9])
    assert main(["align", *files, "--src_lang", "en", "--tgt_lang", "de", "-o", "text.{lang}"]) == 2
    assert "never overwritten" in capsys.readouterr().err
