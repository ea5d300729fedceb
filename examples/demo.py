"""`make demo`: write a synthetic corpus with a slip in it, see that mended, train, and translate.

Arguments override configs/demo.yaml, as in `python -m examples.demo --trainer.max_steps 100`.
"""

import sys
import warnings
from pathlib import Path

from lightning.pytorch.cli import LightningCLI

from examples.toy_corpus import toy_pairs
from lingo_dm import LingoWarning, NMTDataModule
from lingo_dm.model import Translator

CONFIG = Path(__file__).resolve().parents[1] / "configs/demo.yaml"
FOLDER = Path("runs/demo")


def write_corpus() -> None:
    pairs = toy_pairs(8000)
    english, german = (list(side) for side in zip(*pairs, strict=True))
    # Each file loses a line. The counts still match, but 1,500 rows in between are mispaired.
    del german[3000], english[4500]
    # And the usual litter: repeats, a copy, an empty side.
    english += [*english[:20], "Berlin, Paris, Oslo.", "Anna needs 2 hats in Riga."]
    german += [*german[:20], "Berlin, Paris, Oslo.", ""]
    FOLDER.mkdir(parents=True, exist_ok=True)
    for language, lines in (("en", english), ("de", german)):
        (FOLDER / f"toy.{language}").write_text("\n".join(lines) + "\n", "utf-8")


def main() -> None:
    write_corpus()
    warnings.simplefilter("ignore", LingoWarning)  # the report, printed below, says the same
    sys.argv[1:1] = ["--config", str(CONFIG)]
    cli = LightningCLI(
        Translator, NMTDataModule, run=False, seed_everything_default=0, save_config_callback=None
    )
    data, model, trainer = cli.datamodule, cli.model, cli.trainer
    (FOLDER / "report.html").write_text(data.report.to_html(), "utf-8")

    trainer.fit(model, data)
    scores = trainer.test(model, data, verbose=False)[0]

    print(f"\n{data.report}\n{'Page':<11}{FOLDER / 'report.html'}\n")
    print(f"BLEU {scores['test_bleu']:.1f}, chrF {scores['test_chrf']:.1f} on held-out synthetic sentences\n")
    sources, references = data.test_dataset.src_sentences[:4], data.test_dataset.tgt_sentences[:4]
    for source, translation, reference in zip(sources, model.translate(sources), references, strict=True):
        print(f"  {source}\n  {translation}   ({'correct' if translation == reference else 'wrong'})\n")


if __name__ == "__main__":
    main()
