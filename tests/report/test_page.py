import html
import os
import re
import shutil
import subprocess

import pytest
from support import module_of, write_pairs

from examples.toy_corpus import toy_pairs

HOSTILE = '<script>document.title="run"</script><img src=x onerror="document.title=1"> {{ 7*7 }}'
ARABIC = "مرحبا بالعالم!"

# Added to a copy of the page, to ask the browser what it made of it.
PROBE = """<script>
const cell = [...document.querySelectorAll("td")].find(cell => cell.textContent.includes("مرحبا"));
const band = document.querySelector("rect.suspect").getBoundingClientRect();
const chart = document.querySelector("svg").getBoundingClientRect();
document.title = [document.title, getComputedStyle(cell).direction, document.images.length,
    Math.round(10 * (band.left - chart.left) / chart.width), document.body.scrollWidth <= innerWidth].join("|");
</script>"""


@pytest.fixture
def report(tmp_path):
    pairs = toy_pairs(1000)
    targets = [de for _, de in pairs[:500] + pairs[501:700] + pairs[699:]]
    rows = [*zip((en for en, _ in pairs), targets, strict=True), (HOSTILE, HOSTILE), (ARABIC, "")]
    with pytest.warns(UserWarning, match="repaired"):
        return module_of(tmp_path, train=write_pairs(tmp_path / "<b>&", rows)).report


def test_the_page_is_self_contained_and_escaped(report):
    page = report.to_html()
    assert "<script" not in page and "<b>&" not in page and HOSTILE in html.unescape(page)
    assert not re.search(r"https?:|<link|url\(", page)
    for heading in (
        "Before:",
        "After:",
        "Target after",
        "leakage",
        "Tokens a word",
        "padding",
        "Training lengths",
    ):
        assert heading in page
    assert html.escape(page) in report._repr_html_()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_shows_the_slip_where_it_is_and_arabic_right_to_left(report, tmp_path):
    without_policy = re.sub("<meta http-equiv.*", "", report.to_html())
    (tmp_path / "page.html").write_text(without_policy + PROBE, "utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        "chromium",
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        (tmp_path / "page.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<title>Data report|rtl|0|5|true</title>" in shown


def test_the_page_shows_the_scores_and_the_worst_pairs(tmp_path):
    pairs = toy_pairs(600)
    pairs[300] = (pairs[300][0], "<i>Impressum</i> 1999 und 2024, alle Rechte vorbehalten, Verlag Zyx")
    page = module_of(tmp_path, train=write_pairs(tmp_path / "noisy", pairs)).report.to_html()
    worst = page[page.index("worst pairs") : page.index("</details>")]
    assert "Pair scores" in page and "0.95 to 1.00" in page
    assert ">301<" in worst and "&lt;i&gt;Impressum" in worst
