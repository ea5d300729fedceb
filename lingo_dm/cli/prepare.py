"""`lingo-dm prepare`: the data settings of `fit`, without torch."""

import json
from typing import Any

from jsonargparse import ArgumentParser

from lingo_dm.files.atomic import atomic_write, refuse_to_overwrite
from lingo_dm.prepare.cache_key import publish
from lingo_dm.prepare.pipeline import prepare
from lingo_dm.report import Report
from lingo_dm.settings import DataSettings
from lingo_dm.store.export import export

# A config for `fit` or `predict` serves here too.
_OTHER_SECTIONS = (
    "model",
    "trainer",
    "seed_everything",
    "ckpt_path",
    "weights_only",
    "return_predictions",
    "output",
)


def run(command: str, argv: list[str]) -> int:
    parser = ArgumentParser(prog=f"lingo-dm {command}", description="Prepare a corpus and write its report.")
    parser.add_argument("-c", "--config", action="config", help="A YAML file with a `data` section.")
    parser.add_argument(
        "--report", type=str, default="data_report", help="Writes REPORT.json and REPORT.html."
    )
    parser.add_argument(
        "--export",
        type=str | None,
        help="A table for the cleaned splits, or a folder for them and the vocabularies.",
    )
    parser.add_class_arguments(DataSettings, "data")
    for section in _OTHER_SECTIONS:
        parser.add_argument(f"--{section}", type=Any, help="Ignored.")
    arguments = parser.parse_args(argv)
    for section in _OTHER_SECTIONS:
        arguments[section] = None  # or their class_paths would be built
    settings = parser.instantiate(arguments).data

    stem = arguments.report.removesuffix(".html").removesuffix(".json")
    inputs = [*settings.input_locations(), *map(str, arguments.config or [])]
    refuse_to_overwrite([f"{stem}.json", f"{stem}.html", *filter(None, [arguments.export])], inputs)
    prepared = prepare(settings)
    publish(settings, prepared)
    report = Report(prepared, settings)
    print(report)
    for suffix, content in (("json", json.dumps(report.to_dict(), indent=1)), ("html", report.to_html())):
        with atomic_write(f"{stem}.{suffix}") as file:
            file.write(content.encode())
    print(f"{'Report':<11}{stem}.html, {stem}.json")
    print(f"{'All drops':<11}{prepared.folder / 'dropped.parquet'}")
    if arguments.export:
        export(prepared, arguments.export, inputs)
        print(f"{'Exported':<11}{arguments.export}")
    return 0
