"""The evidence that one row's source goes with another row's target, from words and lengths.

Scores are log likelihood ratios in nats, translation against chance, so 0 stands for no evidence.
"""

from typing import NamedTuple

import numpy as np

from lingo_dm.alignment.diagnosis.repeats import RepeatModel
from lingo_dm.alignment.diagnosis.row_lexicon import BAND, REACH, RowLexicon
from lingo_dm.alignment.diagnosis.sides import Sides
from lingo_dm.alignment.diagnosis.terse_model import Associations, Candidates, TerseModel, above_chance
from lingo_dm.alignment.diagnosis.word_hashes import hash_words
from lingo_dm.alignment.features.lengths import PER_E_FOLD, USUAL_SPREAD, LengthModel
from lingo_dm.alignment.features.measures import lengths_of
from lingo_dm.alignment.features.sampling import spread_out
from lingo_dm.core.arrays import kernel
from lingo_dm.core.workers import open_executor

_BLOCK = 1 << 15  # rows scored at once, which bounds memory
_WORD_WEIGHT = 0.9  # words come in phrases, so they are not counted in full
_SOFTENING = 8.0  # nats, past which a score grows as its square root: so does its error
_WIDEST_SPREAD = 0.25  # of length ratios; past this, the pairs are no translations
_LENGTH_WINDOW = 32  # rows over which lengths must vary to count
ALWAYS_READ = 100_000  # rows whose words are read, however well their lengths agree
FEW_ROWS = 100  # are read in any corpus: a probe for a far offset needs its words
_CLEAR_LENGTHS = 0.5  # nats in three rows; three slipped rows seldom get as much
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
    length_scores: np.ndarray  # by (source bin, target bin)
    length_weights: np.ndarray  # by row: 0 where lengths say nothing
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
        bins = sides.bins[0, src], sides.bins[1, tgt]
        lengths = LengthModel.guess(*bins)
        for _ in range(2):  # pairs that fit badly may be no translations, and count for less
            weights = 1 / (1 + 0.5 * np.exp(-lengths.log_ratios(*bins)[bins]))
            lengths = lengths.refit(*bins, weights)
            lengths = LengthModel(lengths.shift, min(lengths.spread, _WIDEST_SPREAD))
        weights = _length_weights(sides, max(lengths.spread, USUAL_SPREAD))
        model = cls(
            sides,
            RowLexicon.learn(*words, folds),
            lengths.log_ratios(*bins).astype(np.float32),
            weights,
            repeats,
        )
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
        lengths = self.length_scores[bins[0, src, None], bins[1].take(tgt, mode="clip")]
        scores = word_scores, lengths * self.length_weights[src, None]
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
        sides, count = self.sides, len(scores)
        sources, low = slice(start, start + count), start + offset - REACH
        targets = slice(*np.clip([low, low + count + 2 * REACH], 0, len(sides)).tolist())
        read = self._doubtful(start, count, offset, share)
        in_reach = np.zeros(count + 2 * REACH, bool)
        for column in range(BAND):
            in_reach[column : column + count] |= read
        in_reach = in_reach[max(targets.start - low, 0) :]
        scored = sides.informative[sources] | (again := read & sides.seen_before[sources])
        src = hash_words(sides.rows["src"][sources], read & scored)
        tgt = hash_words(sides.rows["tgt"][targets], in_reach[: targets.stop - targets.start])
        self.lexicon.score(src, tgt, sides.digests(sources), start + offset - targets.start, scores)
        terse = read & scored & sides.terse[sources]
        words = _WORD_WEIGHT * scores[terse]
        _combine(
            scores,
            start,
            offset,
            sides.measures,
            sides.bins,
            scored,
            self.length_scores,
            self.length_weights,
        )
        if self.terse and len(words):
            self._hold_copies(start, offset, scores)
            unclear = terse & _unclear(scores) if len(sides) > _ALWAYS_CLOSE else terse
            if len(rows := start + np.flatnonzero(unclear)):
                scores[unclear] = self._terse_band(self.terse, rows, offset, words[unclear[terse]])
        # A pair's errors would add up with each repeat, so those count only where they leave no doubt.
        scores[again] *= scores[again].max(axis=1, keepdims=True) >= _CLEAR_WORDS
        if self.repeats:
            self.repeats.add_to(scores, sides, start, offset)

    def _hold_copies(self, start: int, offset: int, scores: np.ndarray) -> None:
        """A terse source that is copied in its own row speaks against any other target."""
        measures, sources = self.sides.measures, slice(start, start + len(scores))
        at = np.flatnonzero(self.sides.terse[sources] & (measures[sources, 0] == measures[sources, 1]))
        partners = (start + offset + at[:, None] + np.arange(-REACH, REACH + 1)).clip(0, len(measures) - 1)
        src = measures[start + at, :1]
        scores[at] = -_COPY / 2 * ((measures[partners, 1] != src) & (lengths_of(src) > 0))

    def _terse_band(self, model: TerseModel, rows: np.ndarray, offset: int, words: np.ndarray) -> np.ndarray:
        sides, around = self.sides, rows[:, None] + np.arange(-REACH, REACH + 1)
        partners = around + offset
        targets = sides.measures[partners.clip(0, len(sides) - 1), 1]
        repeats = (sides.measures[around.clip(0, len(sides) - 1), 0] == sides.measures[rows, :1]).sum(axis=1)
        scores = above_chance(model.score(self._candidates(rows, partners, words)), targets, repeats)
        # The model has seen no copies: those in their own rows are not informative.
        np.maximum(scores, _COPY, out=scores, where=targets == sides.measures[rows, :1])
        scores *= (partners >= 0) & (partners < len(sides)) & (lengths_of(targets) > 0)
        # A source that stands many times in a row meets the same targets again and again.
        return scores * np.minimum(2 / repeats, 1)[:, None]

    def _doubtful(self, start: int, count: int, offset: int, share: float) -> np.ndarray:
        """The rows whose words are read: the `share` whose lengths agree least, and all that are in doubt."""
        if share == 1:
            return np.ones(count, bool)
        fit = np.empty(count, np.float32)
        _fit_lengths(fit, start, offset, self.sides.bins, self.length_scores)
        fit *= self.length_weights[start : start + count]
        sums = np.convolve(np.minimum(fit, 1.5), np.ones(3))  # capped, so one row cannot vouch for three
        doubt = sums <= max(np.sort(sums[::8])[int(count // 8 * share / 3)], _CLEAR_LENGTHS)
        return doubt[:-2] | doubt[1:-1] | doubt[2:]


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


def _length_weights(sides: Sides, spread: float) -> np.ndarray:
    """Lengths tell neighbours apart only where they differ by more than a translation's does.

    In text that is sorted by length they do not, and a wrong neighbour may even fit best.
    """
    logs = sides.bins * np.float32(1 / PER_E_FOLD)
    steps = np.minimum(np.abs(np.diff(logs, prepend=logs[:, :1])), 0.5)  # one odd line is no variety
    starts = np.arange(0, max(len(sides) - _LENGTH_WINDOW // 2, 1), _LENGTH_WINDOW)[: len(sides)]
    sizes = np.diff(starts, append=len(sides))
    variety = np.add.reduceat(steps, starts, axis=1).min(axis=0) / sizes
    # From nothing where neighbours differ as much as translations do, to all where they differ by 70% more.
    return np.repeat(np.clip((variety / spread - 1) / 0.7, 0, 1).astype(np.float32), sizes)


@kernel
def _fit_lengths(
    fit: np.ndarray, start: int, offset: int, bins: np.ndarray, length_scores: np.ndarray
) -> None:
    """The score of each row's length, at the offset in reach that suits its window best."""
    for first in range(start, start + len(fit), _LENGTH_WINDOW):
        stop, best, highest = min(first + _LENGTH_WINDOW, start + len(fit)), offset, -np.inf
        for step in (0, -1, 1, -2, 2, -3, 3):
            total = 0.0
            for row in range(first, stop):
                other = min(max(row + offset + step, 0), bins.shape[1] - 1)
                total += length_scores[bins[0, row], bins[1, other]]
            if total > highest:
                best, highest = offset + step, total
            if highest > _CLEAR_LENGTHS * (stop - first):
                break
        for row in range(first, stop):
            fit[row - start] = length_scores[
                bins[0, row], bins[1, min(max(row + best, 0), bins.shape[1] - 1)]
            ]


@kernel
def _combine(
    scores: np.ndarray,
    start: int,
    offset: int,
    measures: np.ndarray,
    bins: np.ndarray,
    scored: np.ndarray,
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
        if second > 0:
            second, third = _runners_up(scores[at], measures, row, offset)
        common = max((second + third) * np.float32(0.5), np.float32(0))
        trust = np.float32(_SOFTENING) / (np.float32(_SOFTENING) + common)  # near-duplicates differ by chance
        for column in range(BAND):
            score = (scores[at, column] - common) * trust
            scores[at, column] = score / np.sqrt(np.float32(1) + abs(score) * np.float32(1 / _SOFTENING))


@kernel
def _runners_up(
    scores: np.ndarray, measures: np.ndarray, row: int, offset: int
) -> tuple[np.float32, np.float32]:
    """A row's two best scores for wrong targets. If either side is repeated, several are right."""
    last, best = len(measures) - 1, row + offset + scores.argmax() - REACH
    sources = targets = 0
    for step in range(-REACH, REACH + 1):
        sources += measures[min(max(row + step, 0), last), 0] == measures[row, 0]
        targets += measures[min(max(row + offset + step, 0), last), 1] == measures[best, 1]
    wrong = BAND - max(sources, targets)
    ordered = np.sort(scores)
    return (ordered[wrong - 1], ordered[max(wrong - 2, 0)]) if wrong else (np.float32(0), np.float32(0))
