"""Scores whose states are sums, so that they come out the same however the data is batched or sharded."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import sacrebleu
import torch
from torch import Tensor
from torchmetrics import Metric

from lingo_dm.batching.dataset import NMTDataset
from lingo_dm.core.languages import without_region

# For languages written without spaces. sacreBLEU's own choice for Japanese needs MeCab.
_TOKENIZERS = {
    "zh": ("zh", "zho", "chi", "cmn", "yue"),
    "char": ("ja", "jpn", "th", "tha", "km", "khm", "lo", "lao", "my", "mya", "bo", "bod", "dz", "dzo"),
}


class _SacreScore(Metric):
    higher_is_better = True
    full_state_update = False
    statistics: Tensor

    def __init__(self, scorer: sacrebleu.metrics.base.Metric, size: int) -> None:
        super().__init__()
        self.scorer = scorer
        self.add_state("statistics", torch.zeros(size, dtype=torch.long), dist_reduce_fx="sum")

    def update(self, hypotheses: Sequence[str], references: Sequence[str]) -> None:
        if len(hypotheses):
            by_sentence = self.scorer._extract_corpus_statistics(hypotheses, [references])
            self.statistics += torch.tensor(by_sentence, device=self.device).sum(0)

    def compute(self) -> Tensor:
        score = self.scorer._compute_score_from_stats(self.statistics.tolist()).score
        return torch.tensor(score, dtype=torch.float32)


class BLEU(_SacreScore):
    """sacreBLEU's corpus BLEU, from 0 to 100, with a tokenizer that suits the language."""

    def __init__(self, language: str = "") -> None:
        code = without_region(language)
        tokenizer = next((name for name, codes in _TOKENIZERS.items() if code in codes), "13a")
        # Its statistics: two lengths, then matches and totals of 1-grams to 4-grams.
        super().__init__(sacrebleu.BLEU(tokenize=tokenizer, force=True), 2 + 2 * 4)


class ChrF(_SacreScore):
    """sacreBLEU's corpus chrF, from 0 to 100."""

    def __init__(self) -> None:
        super().__init__(sacrebleu.CHRF(), 3 * 6)  # both sides' counts and the matches, of 1 to 6 characters


class TokenLoss(Metric):
    """Summed negative log-likelihood and the number of tokens that it covers."""

    full_state_update = False
    sums: Tensor

    def __init__(self) -> None:
        super().__init__()
        # In millionths: whole numbers add up alike in any order, and not every device has float64.
        self.add_state("sums", torch.zeros(2, dtype=torch.long), dist_reduce_fx="sum")

    def update(self, losses: Tensor, tokens: Tensor) -> None:
        self.sums += torch.stack([(losses.nan_to_num(1e9, 1e9) * 1e6).long().sum(), tokens.sum() * 10**6])

    def compute(self) -> Tensor:
        return self.sums


class Scoreboard:
    """Loss, perplexity, BLEU and chrF for each set and direction of one evaluation run."""

    def __init__(self, datasets: Mapping[str, NMTDataset], device: torch.device) -> None:
        self.datasets = dict(datasets)
        self.cells: dict[tuple[str, tuple[str, str]], tuple[TokenLoss, BLEU, ChrF]] = {}
        for name, dataset in datasets.items():
            for _, _, src_lang, tgt_lang in dataset.packed.segments:
                metrics = TokenLoss().to(device), BLEU(tgt_lang).to(device), ChrF().to(device)
                self.cells[name, (src_lang, tgt_lang)] = metrics
                self._add(
                    metrics,
                    torch.zeros(0, device=device),
                    torch.zeros(0, dtype=torch.long, device=device),
                    [],
                    [],
                )

    @staticmethod
    def _add(
        metrics: tuple[TokenLoss, BLEU, ChrF],
        losses: Tensor,
        tokens: Tensor,
        hypotheses: list[str],
        references: list[str],
    ) -> None:
        metrics[0].update(losses, tokens)
        for score in metrics[1:]:
            score.update(hypotheses, references)

    def update(
        self, loader: int, rows: list[int], losses: Tensor, tokens: Tensor, hypotheses: list[str]
    ) -> None:
        """Take each row's summed loss, number of tokens and translation."""
        name, dataset = list(self.datasets.items())[loader]
        directions, references = dataset.directions(rows), [dataset.tgt_sentences[row] for row in rows]
        if dataset.tgt_vocab.lowercase:  # the model can write no capital
            references = [text.lower() for text in references]
        for direction in set(directions):
            own = [place for place, other in enumerate(directions) if other == direction]
            texts = [hypotheses[place] for place in own], [references[place] for place in own]
            self._add(self.cells[name, direction], losses[own], tokens[own], *texts)

    def compute(self, stage: str) -> dict[str, float]:
        """Keys such as val_bleu, val_bleu_news and val_bleu_news_en-de.

        Over several sets or directions, the loss is pooled by token and BLEU and chrF are plain means.
        """
        several_directions = len({direction for _, direction in self.cells}) > 1
        groups: dict[str, list[list[float]]] = defaultdict(list)
        for (name, direction), (loss, bleu, chrf) in self.cells.items():
            values = [*loss.compute().tolist(), bleu.compute().item(), chrf.compute().item()]
            labels = [label for label in (name, "-".join(direction) * several_directions) if label]
            for depth in range(len(labels) + 1 if values[1] else 0):
                groups["".join(f"_{label}" for label in labels[:depth])].append(values)
        scores = {}
        for suffix, members in groups.items():
            total, tokens, bleus, chrfs = map(sum, zip(*members, strict=True))
            scores[f"{stage}_loss{suffix}"] = total / tokens
            scores[f"{stage}_perplexity{suffix}"] = math.exp(
                min(total / tokens, 80)
            )  # float32 ends near e^88
            scores[f"{stage}_bleu{suffix}"] = bleus / len(members)
            scores[f"{stage}_chrf{suffix}"] = chrfs / len(members)
        return scores
