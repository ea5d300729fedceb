"""The probability that a pair is a usable translation, with no download, in any script.

Whatever depends on the languages is learnt from the corpus itself, against negatives that are made
by mispairing its rows: which words go together (`words`), what each side's language looks like
(`language`), and how lengths and punctuation correspond (`features`). That turns each pair into a few
dozen features that mean the same in any corpus.

A small stored `classifier` reads those, and says how well they fit a translation and each kind of
noise. How common each kind is in this corpus is estimated last, so the same doubtful pair is kept in
a clean corpus and dropped from a noisy one. `pairs` scores every row, and `noise` a sample.
"""

from lingo_dm.alignment.scoring.noise import NoiseEstimate, estimate_noise
from lingo_dm.alignment.scoring.pairs import find_non_translations, score_pairs

__all__ = ["NoiseEstimate", "estimate_noise", "find_non_translations", "score_pairs"]
