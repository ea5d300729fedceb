"""Writing down what happened to every row."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lingo_dm.core.rows import DROPPED
from lingo_dm.prepare.read import Findings
from lingo_dm.report import FORMAT_VERSION
from lingo_dm.report.usage import Usage
from lingo_dm.store.ledger import SPLITS, Ledger
from lingo_dm.store.shards import Part, each_shard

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
    findings: Sequence[Findings],
    ledger: Ledger,
    over_long: np.ndarray,
    usage: Usage,
) -> None:
    with (
        pq.ParquetWriter(folder / "dropped.parquet", DROPPED) as dropped,
        pq.ParquetWriter(folder / "changed.parquet", _CHANGED) as changed,
        pq.ParquetWriter(folder / "repaired.parquet", _REPAIRED) as repaired,
    ):
        sources = []
        for part, found in zip(parts, findings, strict=True):
            reasons, samples = _write(dropped, _dropped(part, found, ledger), "reason")
            changes, _ = _write(changed, _changed(part, found, ledger, over_long), "change")
            if found.repaired is not None:
                repaired.write_table(found.repaired.cast(_REPAIRED))
            kept = {split: count for split, count in ledger.tally(part.span).items() if split in SPLITS}
            sources.append(
                {
                    "name": part.name,
                    "role": part.role,
                    "group": part.group,
                    "direction": part.direction,
                    "files": part.files[:_FILES_NAMED],
                    "file_count": len(part.files),
                    "notes": sorted(set(found.notes.values()))[:_FILES_NAMED],
                    "read": sum(kept.values()) + reasons.total(),
                    "kept": kept,
                    "dropped": dict(reasons.most_common()),
                    "samples": samples,
                    "changed": changes,
                    "repaired": 0 if found.repaired is None else len(found.repaired),
                    "before": found.before and found.before.to_dict(),
                    "after": found.after and found.after.to_dict(),
                    "repair_samples": _repair_samples(part, found),
                }
            )
    facts = {
        "format": FORMAT_VERSION,
        "sources": sources,
        "vocab": usage.to_dict(),
        "warnings": [*(warning for found in findings for warning in found.warnings), *usage.warnings()],
    }
    (folder / "report.json").write_text(json.dumps(facts), "utf-8")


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
            shown += [_sample(table, row) for row in rows[: _SAMPLES - len(shown)]]
    return counts, samples


def _sample(table: pa.Table, row: int) -> dict[str, Any]:
    record = table.slice(row, 1).to_pylist()[0]
    clipped = {side: record[side][:_SAMPLE_CHARACTERS] for side in ("src", "tgt") if record.get(side)}
    return {**record, **clipped}


def _places(part: Part, rows: pa.Table) -> list[pa.ChunkedArray]:
    return [pa.array([src for src, _ in part.files], pa.large_string()).take(rows["file"]), rows["src_line"]]


def _dropped(part: Part, found: Findings, ledger: Ledger) -> Iterator[pa.Table]:
    yield from found.left_out
    for _, shard, span in each_shard([part]):
        if (gone := ~ledger.kept(span)).any():
            rows = shard.read().filter(gone)
            reasons = pa.array(ledger.fates).take(ledger.codes[span][gone])
            yield pa.table([*_places(part, rows), reasons, rows["src"], rows["tgt"]], DROPPED.names)


def _changed(part: Part, found: Findings, ledger: Ledger, over_long: np.ndarray) -> Iterator[pa.Table]:
    for rows in found.changed:
        yield pa.table([*_places(part, rows), rows["change"]], _CHANGED.names)
    for _, shard, span in each_shard([part] if part.role == "train" else []):
        if (cut := over_long[span] & ledger.kept(span)).any():
            rows = shard.read().filter(cut)
            yield pa.table([*_places(part, rows), pa.repeat("cut", len(rows))], _CHANGED.names)


def _repair_samples(part: Part, found: Findings) -> list[dict[str, Any]]:
    """The sample rows of the first suspect ranges, each with the target that it has now."""
    if found.before is None or found.after is None:
        return []
    numbers = {src: number for number, (src, _) in enumerate(part.files)}
    rows, shown = part.read(), []
    for suspect in found.before.suspects[:_FILES_NAMED]:
        in_file = pc.equal(rows["file"], numbers[suspect.src_file])
        for sample in suspect.samples:
            row = pc.index(pc.and_(in_file, pc.equal(rows["src_line"], sample.line)), True).as_py()
            texts = {
                "src": sample.src,
                "before": sample.tgt,
                "after": rows["tgt"][row].as_py() if row >= 0 else None,
            }
            shown.append(
                {
                    "line": sample.line,
                    **{key: text and text[:_SAMPLE_CHARACTERS] for key, text in texts.items()},
                }
            )
    return shown
