"""The evidence that one row's source goes with another row's target, from words and lengths.

Scores are log likelihood ratios in nats, translation against chance, so 0 stands for no evidence.
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.diagnosis.repeats import RepeatModel, equal_sources, runners_up
from lingo_dm.alignment.diagnosis.row_lengths import RowLengths
from lingo_dm.alignment.diagnosis.row_lexicon import BAND, REACH, RowLexicon
from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.diagnosis.terse_model import Associations, Candidates, TerseModel, above_chance
from lingo_dm.alignment.diagnosis.word_hashes import hash_words
from lingo_dm.alignment.features.measures import lengths_of
from lingo_dm.alignment.features.sampling import spread_out
from lingo_dm.core.arrays import kernel
from lingo_dm.core.workers import open_executor

_BLOCK = 1 << 15  # rows scored at once, which bounds memory
_WORD_WEIGHT = 0.9  # words come in phrases, so they are not counted in full
_SOFTENING = 8.0  # nats, past which a score grows as its square root: so does its error
ALWAYS_READ = 100_000  # rows whose words are read, however well their lengths agree
FEW_ROWS = 100  # are read in any corpus: a probe for a far offset needs its words
_ALWAYS_CLOSE = 10_000  # rows of a corpus that is small enough for a closer look at each terse one
_CLEAR_WORDS = 4.0  # nats over chance and all neighbours; a slipped row seldom gets as much
_COPY = 4.0  # nats: where names and codes stay untranslated, a wrong neighbour is seldom one
_FOLD_BUDGET = 400_000  # words that all folds learn from together; a small corpus affords more folds
_TERSE_SAMPLE = 1500  # rows: about a hundred for each weight of the model
FEWEST_TERSE = 40  # rows; fewer are judged like sentences


class RowModel(NamedTuple):
    """What translations look like in one corpus."""

    sides: Sides
    lexicon: RowLexicon
    lengths: RowLengths
    repeats: RepeatModel | None
    associations: Associations | None = None
    terse: TerseModel | None = None

    @classmethod
    def learn(cls, sides: Sides, src: np.ndarray, tgt: np.ndarray) -> RowModel:
        """From pairs of these source rows and these target rows, of which enough are translations."""
        repeats = RepeatModel.learn(sides, src, tgt)
        src, tgt = sides.telling_pairs(src, tgt)
        words = sides.words(src, tgt)
        corpus_words = len(words[0].hashes) * len(sides) // max(len(src), 1)
        folds = int(np.clip(_FOLD_BUDGET // (corpus_words + 1), 2, 8))
        model = cls(sides, RowLexicon.learn(*words, folds), RowLengths.learn(sides, src, tgt), repeats)
        return model._with_terse_model(src, tgt)

    def with_words_of(self, src: np.ndarray, tgt: np.ndarray) -> RowModel:
        """The same weights and lengths, with words, n-grams and endings learnt from these pairs of rows."""
        src, tgt = self.sides.telling_pairs(src, tgt)
        lexicon = RowLexicon.learn(*self.sides.words(src, tgt), len(self.lexicon.table))
        return self._replace(lexicon=lexicon, associations=Associations.learn(self.sides, src, tgt))

    def _with_terse_model(self, src: np.ndarray, tgt: np.ndarray) -> RowModel:
        sides = self.sides
        terse = np.flatnonzero(sides.terse[src] & (tgt >= REACH) & (tgt < len(sides) - REACH))
        if len(terse) < FEWEST_TERSE:
            return self
        model = self._replace(associations=Associations.learn(sides, src, tgt))
        terse = terse[spread_out(len(terse), _TERSE_SAMPLE)]
        src, tgt = src[terse], _with_rivals(sides, src[terse], tgt[terse])
        words = self.word_scores(np.repeat(src, tgt.shape[1]), tgt.ravel()).reshape(tgt.shape)
        return model._replace(terse=TerseModel.learn(model._candidates(src, tgt, words)))

    def _candidates(self, src: np.ndarray, tgt: np.ndarray, word_scores: np.ndarray) -> Candidates:
        bins = self.sides.bins
        lengths = self.lengths.scores[bins[0, src, None], bins[1].take(tgt, mode="clip")]
        scores = word_scores, lengths * self.lengths.weights[src, None]
        return Candidates.of(self.sides, src, tgt, scores, self.associations)

    def pair_scores(
        self, src: np.ndarray, tgt: np.ndarray, by_surface: np.ndarray | bool = True
    ) -> np.ndarray:
        """Like `word_scores`, but a terse row is judged by all that it shows, where `by_surface` allows."""
        scores = self.word_scores(src, tgt)
        terse = by_surface & self.sides.terse[src] & (tgt >= 0) & (tgt < len(self.sides))
        if self.terse and terse.any():
            pairs = self._candidates(src[terse], tgt[terse, None], scores[terse, None])
            scores[terse] = self.terse.score(pairs)[:, 0]
        return scores

    def word_scores(self, src: np.ndarray, tgt: np.ndarray) -> np.ndarray:
        """By pair of rows, from words alone. A target past either end scores 0."""
        inside = (tgt >= 0) & (tgt < len(self.sides))
        scores = np.zeros((len(src), BAND), np.float32)
        self.lexicon.score(*self.sides.words(src, tgt * inside), 0, scores)
        return _WORD_WEIGHT * scores[:, REACH] * inside

    def band(self, start: int, stop: int, offset: int = 0) -> np.ndarray:
        """By (row, column): each source against the targets within REACH of `offset` rows further on."""
        scores = np.zeros((stop - start, BAND), np.float32)
        share = 1 if stop - start <= FEW_ROWS else min(ALWAYS_READ / len(self.sides), 1)

        def fill(first: int) -> None:
            self._fill(first, offset, share, scores[first - start : first - start + _BLOCK])

        with open_executor(None) as executor:
            list((executor.map if len(scores) > _BLOCK else map)(fill, range(start, stop, _BLOCK)))
        return scores

    def _fill(self, start: int, offset: int, share: float, scores: np.ndarray) -> None:
        sides, sources = self.sides, slice(start, start + len(scores))
        scored = sides.informative[sources] | sides.seen_before[sources]
        read = scored & self.lengths.doubtful(sides, start, len(scores), offset, share)
        self._score_words(start, offset, read, scores)
        terse, equal = read & sides.terse[sources], equal_sources(sides, start, len(scores))
        words = _WORD_WEIGHT * scores[terse]
        _combine(scores, start, offset, sides.measures, sides.bins, scored, equal, *self.lengths)
        if self.terse and len(words):
            self._hold_copies(start, offset, scores)
            close = terse & _unclear(scores) if len(sides) > _ALWAYS_CLOSE else terse
            if len(rows := start + np.flatnonzero(close)):
                scores[close] = self._terse_band(self.terse, rows, offset, words[close[terse]], equal[close])
        # A pair's errors would add up with each repeat, so those count only where they leave no doubt.
        again = np.flatnonzero(sides.seen_before[sources])
        scores[again] *= scores[again].max(axis=1, keepdims=True) >= _CLEAR_WORDS
        if self.repeats:
            self.repeats.add_to(scores, sides, start, offset)

    def _score_words(self, start: int, offset: int, read: np.ndarray, scores: np.ndarray) -> None:
        """Only the sources that are to be `read` are split into words, and the targets within their reach."""
        sides, count = self.sides, len(scores)
        sources, low = slice(start, start + count), start + offset - REACH
        targets = slice(*np.clip([low, low + count + 2 * REACH], 0, len(sides)).tolist())
        in_reach = np.zeros(count + 2 * REACH, bool)
        for column in range(BAND):
            in_reach[column : column + count] |= read
        in_reach = in_reach[max(targets.start - low, 0) :]
        src = hash_words(sides.rows["src"][sources], read)
        tgt = hash_words(sides.rows["tgt"][targets], in_reach[: targets.stop - targets.start])
        self.lexicon.score(src, tgt, sides.digests(sources), start + offset - targets.start, scores)

    def _hold_copies(self, start: int, offset: int, scores: np.ndarray) -> None:
        """A terse source that is copied in its own row speaks against any other target."""
        measures, sources = self.sides.measures, slice(start, start + len(scores))
        at = np.flatnonzero(self.sides.terse[sources] & (measures[sources, 0] == measures[sources, 1]))
        partners = (start + offset + at[:, None] + np.arange(-REACH, REACH + 1)).clip(0, len(measures) - 1)
        src = measures[start + at, :1]
        scores[at] = -_COPY / 2 * ((measures[partners, 1] != src) & (lengths_of(src) > 0))

    def _terse_band(
        self, model: TerseModel, rows: np.ndarray, offset: int, words: np.ndarray, equal: np.ndarray
    ) -> np.ndarray:
        sides, partners = self.sides, rows[:, None] + np.arange(-REACH, REACH + 1) + offset
        targets = sides.measures[partners.clip(0, len(sides) - 1), 1]
        scores = above_chance(model.score(self._candidates(rows, partners, words)), targets, equal)
        # The model has seen no copies: those in their own rows are not informative.
        np.maximum(scores, _COPY, out=scores, where=targets == sides.measures[rows, :1])
        scores *= (partners >= 0) & (partners < len(sides)) & (lengths_of(targets) > 0)
        # A source that stands many times in a row meets the same targets again and again.
        return scores * np.minimum(2 / equal, 1)[:, None]


def _unclear(scores: np.ndarray) -> np.ndarray:
    """The rows that are worth a closer look: two or more together, which do not clearly fit as they stand."""
    rivals = np.delete(scores.T, REACH, axis=0).max(axis=0, initial=0)
    unclear = np.pad(scores[:, REACH] - rivals < _CLEAR_WORDS, 1, constant_values=True)
    return unclear[1:-1] & (unclear[:-2] | unclear[2:])


def _with_rivals(sides: Sides, src: np.ndarray, tgt: np.ndarray) -> np.ndarray:
    """By (source, column): its own target row, and two wrong ones."""
    # Neighbours at every distance, so that those which a slip makes true partners are few.
    steps = np.outer(1 + np.arange(len(src)) % REACH, [-1, 1])
    # One that repeats either side is no wrong partner, so a far row takes its place.
    repeats = [
        sides.measures[:, side].take(rows[:, None] + steps, mode="clip") == sides.measures[rows, side, None]
        for side, rows in enumerate((src, tgt))
    ]
    far = np.roll(tgt, len(tgt) // 2)[:, None]
    return np.column_stack([tgt, np.where(repeats[0] | repeats[1], far, tgt[:, None] + steps)])


@kernel
def _combine(
    scores: np.ndarray,
    start: int,
    offset: int,
    measures: np.ndarray,
    bins: np.ndarray,
    scored: np.ndarray,
    equal: np.ndarray,
    length_scores: np.ndarray,
    length_weights: np.ndarray,
) -> None:
    """Add lengths to the scores of words, and take off what neighbouring rows have in common.

    Rows on one topic, or in alphabetical order, resemble each other's targets: the runner-up shows how much.
    """
    for at in range(len(scores)):
        row = start + at
        first = second = third = np.float32(-1e9)
        for column in range(BAND):
            other, score = row + offset + column - REACH, np.float32(0)
            if scored[at] and 0 <= other < bins.shape[1] and bins[1, other]:
                fit = length_scores[np.uint64(bins[0, row]), np.uint64(bins[1, other])]
                score = np.float32(_WORD_WEIGHT) * scores[at, column] + length_weights[row] * fit
            scores[at, column] = score
            first, second, third = (
                max(first, score),
                max(second, min(first, score)),
                max(third, min(second, score)),
            )
        if second > 0 and (equal[at] > 1 or first == second):
            second, third = runners_up(scores[at], equal[at], measures, row + offset)
        common = max((second + third) * np.float32(0.5), np.float32(0))
        trust = np.float32(_SOFTENING) / (np.float32(_SOFTENING) + common)  # near-duplicates differ by chance
        for column in range(BAND):
            score = (scores[at, column] - common) * trust
            scores[at, column] = score / np.sqrt(np.float32(1) + abs(score) * np.float32(1 / _SOFTENING))
