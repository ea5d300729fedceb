"""The report as one HTML page, with its charts as inline SVG."""

from collections.abc import Mapping, Sequence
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
    return template.render(report, evidence_chart=_evidence_chart, histogram=_histogram)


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


def _histogram(counts: Sequence[int]) -> dict[str, Any]:
    step = -(-len(counts) // _MOST_BARS)
    sums = np.add.reduceat(counts, np.arange(0, len(counts), step)).tolist()
    width = _WIDTH / len(sums)
    bars = [
        {
            "x": round(number * width, 1),
            "width": round(width * 0.9, 1),
            "height": round(max(1, total / max(sums) * _HEIGHT), 1),
            "label": f"{number * step}"
            + f" to {(number + 1) * step - 1}" * (step > 1)
            + f" tokens: {total:,}",
        }
        for number, total in enumerate(sums)
        if total
    ]
    median = int(np.searchsorted(np.cumsum(counts), sum(counts) / 2))
    return {"bars": bars, "end": len(sums) * step, "median": median, "longest": len(counts) - 1}
