"""Writing down what happened to every row."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lingo_dm.core.rows import DROPPED, as_dropped, origins
from lingo_dm.report import FORMAT_VERSION
from lingo_dm.report.notices import heavy_losses
from lingo_dm.store.folder import StoredSet
from lingo_dm.store.ledger import SPLITS, Ledger
from lingo_dm.store.parts import Part, each_shard

# So that the report stays small, whatever the corpus.
_SAMPLES = 3  # for each source and reason
_SAMPLE_CHARACTERS = 300
_FILES_NAMED = 5
_CHANGED = pa.schema([("file", pa.large_string()), ("line", pa.int64()), ("change", pa.large_string())])
_REPAIRED = pa.schema(
    [
        ("file", pa.large_string()),
        *((name, pa.int64()) for name in ("src_line", "tgt_line", "src_count", "tgt_count")),
    ]
)


def write_report(
    folder: Path,
    parts: Sequence[Part],
    ledger: Ledger,
    sets: Sequence[StoredSet],
    cut: np.ndarray,
    vocab: dict[str, Any],
    warnings: Sequence[str],
) -> None:
    with (
        pq.ParquetWriter(folder / "dropped.parquet", DROPPED) as dropped,
        pq.ParquetWriter(folder / "changed.parquet", _CHANGED) as changed,
        pq.ParquetWriter(folder / "repaired.parquet", _REPAIRED) as repaired,
    ):
        sources = []
        for part in parts:
            reasons, samples = _write(dropped, _dropped(part, ledger), "reason")
            changes, _ = _write(changed, _changed(part, ledger, cut), "change")
            for table in () if part.swapped else part.records("repaired"):
                repaired.write_table(table.cast(_REPAIRED))
            kept = {split: count for split, count in ledger.tally(part.span).items() if split in SPLITS}
            found = {
                "kept": kept,
                "dropped": dict(reasons.most_common()),
                "samples": samples,
                "changed": changes,
            }
            sources.append({**_describe(part), **found})
    written = sum(segment.size for one in sets for segment in one.segments)
    if sum(source["read"] - sum(source["dropped"].values()) for source in sources) != written:
        raise RuntimeError("A row that was read is neither kept nor dropped. Please report this bug.")
    warnings = [
        *(text for part in parts if not part.swapped for text in _warnings(part)),
        *heavy_losses(sources),
        *warnings,
    ]
    facts = {"format": FORMAT_VERSION, "sources": sources, "vocab": vocab, "warnings": warnings}
    (folder / "report.json").write_text(json.dumps(facts), "utf-8")


def _describe(part: Part) -> dict[str, Any]:
    """What the steps before cleaning have found. The other direction of a corpus does not repeat it."""
    (src_lines, _), (tgt_lines, _) = part.fact("lines")[:: -1 if part.swapped else 1]
    skipped, fact = part.fact("skipped"), (lambda _, default=None: default) if part.swapped else part.fact
    # A row is a line from each side, or one line that a repair left alone, or a merged pair.
    lines = src_lines + tgt_lines + part.fact("lone_lines", 0) - part.fact("joined_lines", 0)
    return {
        "name": part.name,
        "role": part.role,
        "group": part.group,
        "direction": str(part.direction),
        "files": part.files[:_FILES_NAMED],
        "file_count": len(part.files),
        "notes": fact("notes", [])[:_FILES_NAMED],
        "lines": {"src": src_lines + skipped, "tgt": tgt_lines + skipped},
        "read": lines // 2 + skipped,
        "repaired": fact("repaired", 0),
        "before": fact("before"),
        "after": fact("after"),
        "repair_samples": list(map(_clipped, fact("repair_samples", []))),
    }


def _warnings(part: Part) -> Iterator[str]:
    for step in part.steps:
        yield from step.facts.get("warnings", ())
        if step.facts.get("after"):
            yield (
                f"{part.name} was out of step and has been repaired: {step.facts['repaired']:,} pairs made "
                f"anew, {step.facts['left_out']:,} rows left out. See report.repaired and report.dropped."
            )


def _write(
    writer: pq.ParquetWriter, tables: Iterable[pa.Table], by: str
) -> tuple[Counter[str], dict[str, list[dict[str, Any]]]]:
    """Write the rows; count them, and keep the first few, for each value of one column."""
    counts: Counter[str] = Counter()
    samples: dict[str, list[dict[str, Any]]] = {}
    for table in filter(len, tables):
        writer.write_table(table.cast(writer.schema))
        coded = table[by].combine_chunks().dictionary_encode()
        for code, value in enumerate(coded.dictionary.to_pylist()):
            rows = np.flatnonzero(coded.indices.to_numpy() == code)
            counts[value] += len(rows)
            shown = samples.setdefault(value, [])
            shown += [_clipped(table.slice(row, 1).to_pylist()[0]) for row in rows[: _SAMPLES - len(shown)]]
    return counts, samples


def _clipped(record: dict[str, Any]) -> dict[str, Any]:
    texts = (name for name in ("src", "tgt", "before", "after") if record.get(name))
    return {**record, **{name: record[name][:_SAMPLE_CHARACTERS] for name in texts}}


def _dropped(part: Part, ledger: Ledger) -> Iterator[pa.Table]:
    for table in part.records("dropped"):
        yield table.select([0, 1, 2, 4, 3]).rename_columns(DROPPED.names) if part.swapped else table
    for _, shard, span in each_shard([part]):
        if (gone := ~ledger.kept(span)).any():
            reasons = pa.array(ledger.fates).take(ledger.codes[span][gone])
            yield as_dropped(shard.read().filter(gone), part.files, reasons)


def _changed(part: Part, ledger: Ledger, cut: np.ndarray) -> Iterator[pa.Table]:
    for rows in () if part.swapped else part.records("changed"):
        yield pa.table([*origins(rows, part.files), rows["change"]], _CHANGED.names)
    for _, shard, span in each_shard([part] if part.role == "train" else []):
        if (own := cut[span] & ledger.kept(span)).any():
            rows = shard.read().filter(own)
            yield pa.table([*origins(rows, part.files), pa.repeat("cut", len(rows))], _CHANGED.names)
