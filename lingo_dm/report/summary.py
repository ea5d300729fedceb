"""The report on one screen."""

from collections.abc import Iterator, Mapping
from typing import Any

_MOST_SOURCES = 8
_MOST_RANGES = 3


def summarize(report: Mapping[str, Any]) -> str:
    return "\n".join(f"{label:<11}{text}".rstrip() for label, text in _lines(report))


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def _lines(report: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Read", f"{report['read']:,} rows"
    yield "Kept", f"{sum(report['kept'].values()):,}: {_listed(report['kept'])}"
    yield "Dropped", f"{sum(report['dropped'].values()):,}: {_listed(report['dropped'])}".removesuffix(": ")
    if report["changed"]:
        yield "Changed", _listed(report["changed"])
    # Those that need a look come first, in case the list is cut short.
    sources = sorted(report["sources"], key=lambda one: not (one["before"] and one["before"]["suspects"]))
    for source in sources[:_MOST_SOURCES]:
        yield from _source_lines(source)
    if len(sources) > _MOST_SOURCES:
        yield "", f"and {len(sources) - _MOST_SOURCES:,} more sources, in the JSON and on the page"
    for label, (side, vocab) in zip(("Vocabulary", ""), report["vocab"].items(), strict=True):
        unknown = max(vocab["unknown_rate"].values(), default=0)
        usage = f"{vocab['tokens_per_word']:.2f} tokens a word, {unknown:.1%} unknown"
        yield label, f"{side}: {vocab['kind']} of {vocab['size']:,}, {usage}"
        for language, own in list(vocab.get("languages", {}).items())[:_MOST_SOURCES]:
            usage = f"{own['tokens_per_word']:.2f} tokens a word, {own['unknown_rate']:.1%} unknown"
            yield "", f"  {language}: {usage}"
    if epoch := report["epoch"]:
        yield (
            "Epoch",
            f"{epoch['batches']:,} batches of up to {epoch['budget']}, {epoch['padding']:.1%} padding",
        )
        if len(epoch["mix"]) > 1:
            yield "Mix", ", ".join(f"{one['name']} {one['share']:.1%}" for one in epoch["mix"])
    for warning in report["warnings"]:
        yield "Note", warning.partition("\n")[0]


def _source_lines(source: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    kept = sum(source["kept"].values())
    yield (
        source["role"].capitalize(),
        f"{source['name']} ({source['direction']}): {source['read']:,} read, {kept:,} kept",
    )
    for note in source["notes"][:2]:
        yield "", f"  {note}"
    if before := source["before"]:
        yield "", f"  {before['summary']}"
        for suspect in before["suspects"][:_MOST_RANGES]:
            offset = f", offset {suspect['offset']:+d}" if suspect["offset"] else ""
            yield (
                "",
                f"    {suspect['src_file']}, lines {suspect['first_line']} to {suspect['last_line']}{offset}",
            )
    if after := source["after"]:
        yield "", f"  repaired, {source['repaired']:,} pairs made anew; now {after['summary']}"
