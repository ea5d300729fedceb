"""The report of a prepared folder, with what the batch settings add to it."""

import html
import json
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow.parquet as pq

from lingo_dm.report.page import render_page
from lingo_dm.report.summary import summarize
from lingo_dm.settings import DataSettings
from lingo_dm.store.folder import Prepared
from lingo_dm.store.ledger import SPLITS

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1


class Report:
    """Prints as a short summary. `rows_read == rows_kept + len(dropped)`, always."""

    def __init__(self, prepared: Prepared, settings: DataSettings) -> None:
        self._prepared, self._settings = prepared, settings
        self._stored = json.loads((prepared.folder / "report.json").read_bytes())
        self.warnings: list[str] = self._stored["warnings"]

    @property
    def rows_read(self) -> int:
        return sum(source["read"] for source in self._stored["sources"])

    @property
    def rows_kept(self) -> int:
        return sum(self._total("kept").values())

    @cached_property
    def dropped(self) -> "pd.DataFrame":
        """Every row that is in no split: `file`, `line`, `reason`, `src`, `tgt`."""
        return self._table("dropped")

    @cached_property
    def changed(self) -> "pd.DataFrame":
        """Every change to a side of a row: `file`, `line`, and `change`, such as white_space or cut."""
        return self._table("changed")

    @cached_property
    def repaired(self) -> "pd.DataFrame":
        """Every pair that was made anew: `file`, and the first line and number of lines on each side."""
        return self._table("repaired")

    def _table(self, name: str) -> "pd.DataFrame":
        return pq.read_table(self._prepared.folder / f"{name}.parquet").to_pandas()

    def _total(self, key: str) -> Counter[str]:
        return sum((Counter(source[key]) for source in self._stored["sources"]), Counter())

    def to_dict(self) -> dict[str, Any]:
        kept = self._total("kept")
        return {
            **self._stored,
            "folder": str(self._prepared.folder),
            "read": self.rows_read,
            "kept": {split: kept[split] for split in SPLITS},
            "dropped": dict(self._total("dropped").most_common()),
            "changed": dict(self._total("changed")),
            "max_length": self._settings.max_length,
            "epoch": self._epoch if kept["train"] else None,
        }

    @cached_property
    def _epoch(self) -> dict[str, Any]:
        train, budget = self._settings.training_pairs(self._prepared), self._settings.budget
        plan = train.plan(budget, self._settings.seed)
        mix, corpora = plan.mix, [p for p in self._prepared.parts if p.role == "train" and not p.swapped]
        shares = [
            {"name": part.name, "pairs": size, "drawn": drawn, "share": drawn / sum(mix.draws)}
            for part, size, drawn in zip(corpora, mix.sizes, mix.draws, strict=True)
        ]
        size = f"{budget.batch_size:,} pairs" if budget.batch_size else f"{budget.max_tokens:,} tokens"
        return {"batches": plan.steps, "budget": size, "padding": train.padding(plan), "mix": shares}

    def to_html(self) -> str:
        """One self-contained page."""
        return render_page(self.to_dict())

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = "width:100%;height:42em;border:0"
        page = html.escape(self.to_html())
        return f'<iframe sandbox title="Data report" style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return summarize(self.to_dict())
