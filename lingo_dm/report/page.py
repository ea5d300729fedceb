"""The report as one HTML page, with its charts as inline SVG."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

_WIDTH, _HEIGHT = 600, 100  # of a chart's drawing area
_MOST_BARS = 64


def render_page(report: Mapping[str, Any]) -> str:
    import jinja2  # only a page needs it, and a warm start counts its milliseconds

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lingo_dm", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, percent="{:.1%}".format)
    template = environment.get_template("page.html.jinja")
    return template.render(
        report,
        evidence_chart=_evidence_chart,
        length_histogram=_length_histogram,
        score_histogram=_score_histogram,
    )


def _evidence_chart(diagnosis: Mapping[str, Any], marked: Mapping[str, Any]) -> dict[str, Any]:
    """Two lines along the corpus, and the suspect ranges of `marked` as bands behind them."""
    bins = diagnosis["profile"]
    values = [one[name] for one in bins for name in ("paired", "mispaired")]
    low, high = min([*values, 0]), max([*values, 1])

    def point(row: int, value: float) -> str:
        return (
            f"{row / diagnosis['rows'] * _WIDTH:.1f},{5 + (high - value) / (high - low) * (_HEIGHT - 10):.1f}"
        )

    lines = {
        name: " ".join(point(one[edge], one[name]) for one in bins for edge in ("start", "stop"))
        for name in ("paired", "mispaired")
    }
    scale = _WIDTH / max(1, marked["rows"])
    # Ranges that fall on the same pixels are drawn once.
    bands = {
        (int(start * scale), max(2, round((stop - start) * scale)))
        for start, stop in marked["suspect_ranges"]
    }
    return {**lines, "bands": sorted(bands)}


def _length_histogram(counts: Sequence[int]) -> dict[str, Any]:
    step = -(-len(counts) // _MOST_BARS)
    starts = range(0, len(counts), step)
    labels = [f"{start} to {start + step - 1} tokens" if step > 1 else f"{start} tokens" for start in starts]
    bars = _bars(np.add.reduceat(counts, starts).tolist(), labels)
    median = int(np.searchsorted(np.cumsum(counts), sum(counts) / 2))
    return {"bars": bars, "end": len(starts) * step, "median": median, "longest": len(counts) - 1}


def _score_histogram(counts: Sequence[int]) -> dict[str, Any]:
    edges = pairwise(np.linspace(0, 1, len(counts) + 1))
    return {"bars": _bars(counts, [f"{low:.2f} to {high:.2f}" for low, high in edges])}


def _bars(counts: Sequence[int], labels: Sequence[str]) -> list[dict[str, Any]]:
    width = _WIDTH / len(counts)
    return [
        {
            "x": round(number * width, 1),
            "width": round(width * 0.9, 1),
            "height": round(max(1, count / max(counts) * _HEIGHT), 1),
            "label": f"{label}: {count:,}",
        }
        for number, (count, label) in enumerate(zip(counts, labels, strict=True))
        if count
    ]
