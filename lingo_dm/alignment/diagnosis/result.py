"""The result of a diagnosis, and how it prints."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from lingo_dm.alignment.scoring import NoiseEstimate

Verdict = Literal["aligned", "misaligned", "noisy", "copied", "dialogue", "undecided"]
NOISY = 0.5  # with a greater share of non-translations, a model learns more from them than from the rest
_NOTABLE_NOISE = 0.15  # clean corpora are estimated well below this, and from here on filtering pays
_USUAL_LIMIT = 5  # rows; sentences show a slip of this size, so only a higher limit is worth a remark
_RANGES_PRINTED = 10


@dataclass(frozen=True)
class Sample:
    line: int
    src: str
    tgt: str


@dataclass(frozen=True)
class SuspectRange:
    """Rows `start` to `stop` (exclusive) of the corpus, which lie in one file or pair of files."""

    start: int
    stop: int
    src_file: str
    tgt_file: str
    first_line: int
    last_line: int
    offset: int | None  # the translation of row i stands in row i + offset; None if unknown
    extra_lines: int  # how many more lines the target file has than the source file
    samples: list[Sample]  # for the first hundred ranges only

    def place(self) -> str:
        if not self.src_file:
            return f"rows {self.start} to {self.stop - 1}"
        files = " and ".join(dict.fromkeys([self.src_file, self.tgt_file]))
        return f"{files}, lines {self.first_line} to {self.last_line}"

    def __str__(self) -> str:
        parts = []
        if self.offset:
            way = "below" if self.offset > 0 else "above"
            parts.append(
                f"likely offset {self.offset:+d} (each target stands {abs(self.offset)} {way} its source)"
            )
        if self.extra_lines:
            longer = "target" if self.extra_lines > 0 else "source"
            parts.append(f"unequal line counts (the {longer} has {abs(self.extra_lines):,} more)")
        return f"{self.place()}: {'; '.join(parts) or 'the sides do not match, at any single offset'}"


@dataclass(frozen=True)
class ProfileBin:
    """Mean evidence, in nats a row, that rows are translations: as paired, and with their neighbours."""

    start: int
    stop: int
    paired: float
    mispaired: float


@dataclass(frozen=True)
class Diagnosis:
    """Whether the two sides of a corpus are in step. A measure that cannot be taken is 0."""

    verdict: Verdict
    rows: int
    length_correlation: float
    mispaired_length_correlation: float
    anchor_agreement: float  # the share of names and numbers that the other side has too
    mispaired_anchor_agreement: float
    copied_rows: int
    suspects: list[SuspectRange]
    undecided_rows: int  # among which a slip would not show
    undecided_from: str | None  # in an aligned corpus, about where the longest stretch of them begins
    detection_limit: int | None  # in its other rows: a slip of so many is found nine times in ten
    profile: list[ProfileBin]
    noise: NoiseEstimate

    @property
    def suspect_ranges(self) -> list[tuple[int, int]]:
        return [(suspect.start, suspect.stop) for suspect in self.suspects]

    def looks_aligned(self) -> bool:
        """False only on evidence: a corpus that is too small to judge passes."""
        return self.verdict in ("aligned", "dialogue", "undecided")

    def noise_warning(self) -> str | None:
        """What to do about the pairs that are no translation, if they are many and no slip explains them."""
        if self.verdict not in ("aligned", "noisy", "undecided") or (self.noise.share or 0) < _NOTABLE_NOISE:
            return None
        return (
            f"About {self.noise.share:.0%} of the pairs are no translation. "
            'cleaning={"drop_non_translations": True} leaves them out.'
        )

    def summary(self) -> str:
        if self.verdict == "aligned":
            text = f"aligned: no slip found in {self.rows:,} rows"
            if self.undecided_rows:
                text += (
                    f", but about {self.undecided_rows:,} give too little evidence to tell; "
                    f"the longest stretch starts near {self.undecided_from}"
                )
            if (self.detection_limit or 0) > _USUAL_LIMIT:
                text += f"; a slip of under {self.detection_limit} rows could pass unseen"
            return text
        if self.verdict == "undecided":
            return f"undecided: too little evidence in {self.rows:,} rows to tell whether they are in step"
        if self.verdict == "copied":
            return f"copied: the target copies the source in {self.copied_rows:,} of {self.rows:,} rows"
        if self.verdict == "noisy":
            return f"noisy: about {self.noise.share:.0%} of {self.rows:,} rows are no translation"
        if self.verdict == "dialogue":
            return (
                f"dialogue: in {self.rows:,} rows, targets come back as the next row's source, untranslated"
            )
        suspect_rows, count = sum(stop - start for start, stop in self.suspect_ranges), len(self.suspects)
        where = "1 range" if count == 1 else f"{count:,} ranges"
        return f"misaligned: {suspect_rows:,} of {self.rows:,} rows are suspect, in {where}"

    def to_dict(self) -> dict[str, Any]:
        derived = {"looks_aligned": self.looks_aligned(), "summary": self.summary()}
        return {**derived, "suspect_ranges": [list(span) for span in self.suspect_ranges], **asdict(self)}

    def __str__(self) -> str:
        lines = [
            self.summary(),
            "                      as paired  mispaired",
            f"  length correlation  {self.length_correlation:9.2f}  {self.mispaired_length_correlation:9.2f}",
            f"  names and numbers   {self.anchor_agreement:9.2f}  {self.mispaired_anchor_agreement:9.2f}",
        ]
        if warning := self.noise_warning():
            lines.append(warning)
        for suspect in self.suspects[:_RANGES_PRINTED]:
            lines.append(str(suspect))
            for sample in suspect.samples:
                label = sample.line if suspect.src_file else sample.line - 1
                lines += [f"  {label:>8}  {_clip(sample.src)}", f"  {'':>8}  {_clip(sample.tgt)}"]
        if len(self.suspects) > _RANGES_PRINTED:
            lines.append(f"and {len(self.suspects) - _RANGES_PRINTED:,} more ranges")
        return "\n".join(lines)

    __repr__ = __str__


def _clip(text: str) -> str:
    return text if len(text) <= 100 else text[:99] + "…"
