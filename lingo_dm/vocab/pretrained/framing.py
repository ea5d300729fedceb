"""What a pretrained model takes: `input_ids`, `attention_mask` and `labels`.

Masks come from lengths and never from the pad id, which in most language models is also the end token.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import kernel
from lingo_dm.core.errors import LingoError
from lingo_dm.vocab.framing import Frame, Framing, SideIds, round_up, trimmed
from lingo_dm.vocab.pieces import completed
from lingo_dm.vocab.pretrained.encoding import TOKENIZER_LOCK, own_call
from lingo_dm.vocab.pretrained.languages import language_tokens, languages_set, model_code, sets_languages
from lingo_dm.vocab.pretrained.prompts import (
    Field,
    Template,
    aliased,
    columns_in,
    fill,
    for_direction,
    in_chat,
)
from lingo_dm.vocab.pretrained.special_tokens import ALIAS, alias, with_aliases
from lingo_dm.vocab.pretrained.vocab import PretrainedVocab
from lingo_dm.vocab.tags import Direction, corpus_tag

IGNORED = -100  # the label that transformers' losses skip

_TEXT = Field("src")  # in a template, the side's own text
_WORD = "a"  # stands in for it, to see what the tokenizer puts around a text


@dataclass  # not frozen: Lightning rebuilds the dataclasses in a batch to change its precision
class _Prompted(Framing):
    prompt: str
    uses_lengths = True

    @property
    def columns(self) -> list[str]:  # type: ignore[override]
        return columns_in(self.prompt)


@dataclass
class EncoderDecoderFraming(_Prompted):
    """The source and the target, as `tokenizer(prompt, text_target=target)` gives them.

    Attributes:
        code_position: Where the target's language code stands in the labels: 0, -1 or nowhere.
    """

    code_position: int | None = None

    def frames(self, vocabs: Any, direction: Direction) -> tuple[Frame, Frame]:
        vocab, tokenizer = vocabs.src, vocabs.src.tokenizer
        for_direction(self.prompt, direction)  # fails early if it cannot be filled
        codes = language_tokens(tokenizer)
        opening = [vocab.token_to_id(tag) for tag in _tags(vocab, direction)]
        if sets_languages(tokenizer):
            src, tgt = own_frames(tokenizer, *(model_code(language, codes) for language in direction[:2]))
        else:
            src, tgt = own_frames(tokenizer)
            if codes and not self.prompt.startswith(">>"):
                opening.insert(0, vocab.special[codes[model_code(direction.tgt_lang, codes)]])
        return Frame(src.before + opening, src.after), tgt

    def encode(
        self, vocab: Any, direction: Direction, side: str, text: pa.Array, columns: pa.Table
    ) -> SideIds:
        if side == "tgt":
            return SideIds(vocab.encode_column(text))
        return _encode(vocab, aliased(for_direction(self.prompt, direction), vocab.special), text, columns)

    def arrange(
        self, src: np.ndarray, tgt: np.ndarray, lengths: np.ndarray, pad_id: int, multiple: int
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        mask, labels = np.empty_like(src), np.empty_like(tgt)
        _mask_and_labels(tgt, lengths, mask, labels)
        return src, {"attention_mask": mask, "labels": labels}

    def model_inputs(self, batch: Any) -> dict[str, Any]:
        return {"input_ids": batch.src, **batch.tensors}

    def generation_inputs(self, batch: Any) -> dict[str, Any]:
        inputs = super().generation_inputs(batch)
        if self.code_position == 0:  # `generate` puts the decoder's start token before it
            inputs["decoder_input_ids"] = batch.tgt[:, :1]
        elif self.code_position == -1:
            inputs["decoder_start_token_id"] = batch.tgt.gather(1, batch.lengths[:, 1:] - 1)[:, 0].tolist()
        return inputs


@dataclass
class DecoderOnlyFraming(_Prompted):
    """One sequence: the prompt, the answer with its end token, and what a chat template writes after that.

    The source side holds the prompt and the target side the answer, which alone has labels.

    Attributes:
        trailer: The ids after the end token, mostly a line break.
        has_answers: False for sentences to translate: the sequence is then the left-padded prompt.
    """

    chat: bool
    trailer: tuple[int, ...] = ()
    has_answers: bool = True
    pads_source_left = True

    @classmethod
    def of(cls, vocab: PretrainedVocab, prompt: str, chat: bool) -> DecoderOnlyFraming:
        rest = _ending(vocab, in_chat(vocab.tokenizer, [_TEXT])[1] if chat else "")[1]
        return cls(prompt, chat, tuple(vocab.encoder.encode([rest])[0][1:]))

    def without_targets(self) -> DecoderOnlyFraming:
        return replace(self, has_answers=False)

    def frames(self, vocabs: Any, direction: Direction) -> tuple[Frame, Frame]:
        self._templates(vocabs.src, direction)  # fails early if they cannot be made
        # A chat template writes its own BOS.
        return Frame([] if self.chat else own_frames(vocabs.src.tokenizer)[0].before, []), Frame([], [])

    def _templates(self, vocab: PretrainedVocab, direction: Direction) -> tuple[Template, Template]:
        prompt, after = [*_tags(vocab, direction), *for_direction(self.prompt, direction)], ""
        if self.chat:
            prompt, after = in_chat(vocab.tokenizer, prompt)
        *prompt, last = aliased(prompt, vocab.special)
        # A token holds the space before its word, so the prompt's last space belongs to the answer.
        kept = str(last).rstrip(" ")
        return [*prompt, kept], [str(last)[len(kept) :], _TEXT, _ending(vocab, after)[0]]

    def encode(
        self, vocab: Any, direction: Direction, side: str, text: pa.Array, columns: pa.Table
    ) -> SideIds:
        prompt, answer = self._templates(vocab, direction)
        if side == "src":
            return _encode(vocab, prompt, text, columns)
        texts, end = fill(answer, {"src": text}), alias(vocab.eos_id)
        # The answer is encoded as it stands in the sequence: alone, Llama's tokenizer would put a space
        # before it. Where a token would span both, the prompt keeps the ids that it has in generation.
        ids, is_apart = _continuing(vocab, str(prompt[-1]).rpartition(" ")[2] or end, texts)
        ids = completed(ids.filter(is_apart), is_apart, texts, lambda rest: _continuing(vocab, end, rest)[0])
        return SideIds.clipped(ids, 0, _tail(vocab, answer[2:], {}))

    def lengths(self, src: np.ndarray, tgt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        joined = src + tgt + len(self.trailer) if self.has_answers else src
        return joined, joined

    def arrange(
        self, src: np.ndarray, tgt: np.ndarray, lengths: np.ndarray, pad_id: int, multiple: int
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        trailer = np.array(self.trailer, np.int64)
        width = round_up(_longest_sum(lengths) + len(trailer), multiple) if self.has_answers else src.shape[1]
        ids, mask, labels = (np.empty((len(src), width), np.int64) for _ in range(3))
        if self.has_answers:
            _join(src, tgt, lengths, trailer, pad_id, ids, mask, labels)
        _pad_left(src, lengths, pad_id)
        if not self.has_answers:
            ids[:], mask[:], labels[:] = src, np.arange(width)[::-1] < lengths[:, :1], IGNORED
        return src, {"input_ids": ids, "attention_mask": mask, "labels": labels}

    def model_inputs(self, batch: Any) -> dict[str, Any]:
        return batch.tensors


def own_frames(tokenizer: Any, *codes: str) -> tuple[Frame, Frame]:
    """The special tokens that the tokenizer puts around a source and a target of these languages."""
    if codes:
        with TOKENIZER_LOCK, languages_set(tokenizer, *codes):
            return own_frames(tokenizer)

    def frame(is_target: bool) -> Frame:
        bare, framed = (
            own_call(tokenizer, [_WORD], is_target, add_special_tokens=one)[0] for one in (False, True)
        )
        start = next(place for place in range(len(framed) + 1) if framed[place : place + len(bare)] == bare)
        return Frame(framed[:start], framed[start + len(bare) :])

    return frame(False), frame(True)


def _tags(vocab: PretrainedVocab, direction: Direction) -> list[str]:
    tags = [corpus_tag(direction.tag)] if direction.tag else []
    if tags and tags[0] not in vocab:
        raise LingoError(
            f"The pretrained tokenizer has no token {tags[0]} for a corpus's tag. Leave the tag out; or call "
            f"dm.tokenizer.add_tokens([{tags[0]!r}], special_tokens=True) and resize the model's embeddings."
        )
    return tags


def _ending(vocab: PretrainedVocab, after: str) -> tuple[str, str]:
    """What follows an answer, up to its end token and from that token on. It is the first special one."""
    after = with_aliases(after, vocab.special)
    end = ALIAS.search(after)
    return (after[: end.end()], after[end.start() :]) if end else (after + alias(vocab.eos_id), "")


def _encode(vocab: PretrainedVocab, template: Template, text: pa.Array, columns: pa.Table) -> SideIds:
    """The whole prompt is encoded at once, since a token may span the edge of the source."""
    values = {**{name: columns[name] for name in columns.column_names}, "src": text}
    ids, place = vocab.encode_column(fill(template, values)), template.index(_TEXT)
    if template == ["", _TEXT, ""]:
        return SideIds(ids)
    head = _sizes(vocab, pc.utf8_rtrim(fill(template[:place], values), " "))
    return SideIds.clipped(ids, head, _tail(vocab, template[place + 1 :], values))


def _tail(vocab: PretrainedVocab, template: Template, values: dict[str, Any]) -> np.ndarray:
    return _sizes(vocab, fill([_WORD, *template], values)) - len(vocab.encode(_WORD))


def _sizes(vocab: PretrainedVocab, texts: pa.Array) -> np.ndarray:
    return SideIds(vocab.encode_column(texts)).lengths


def _continuing(
    vocab: PretrainedVocab, context: str, texts: pa.Array
) -> tuple[pa.LargeListArray, np.ndarray]:
    """The ids of texts that follow the context, and for which of them the context's own ids stay the same."""
    opening = vocab.encoder.encode([context])[0]
    ids = vocab.encode_column(fill([context, _TEXT], {"src": texts}))
    offsets, values = ids.offsets.to_numpy(), ids.values.to_numpy()
    is_apart = np.diff(offsets) > len(opening)
    for place, number in enumerate(opening):
        is_apart &= values.take(offsets[:-1] + place, mode="clip") == number
    return trimmed(ids, np.minimum(len(opening), np.diff(offsets)), 0), is_apart


@kernel
def _mask_and_labels(tgt: np.ndarray, lengths: np.ndarray, mask: np.ndarray, labels: np.ndarray) -> None:
    for row in range(len(tgt)):
        src_length, tgt_length = lengths[row, 0], lengths[row, 1]
        for place in range(mask.shape[1]):
            mask[row, place] = place < src_length
        for place in range(labels.shape[1]):
            labels[row, place] = tgt[row, place] if place < tgt_length else IGNORED


@kernel
def _longest_sum(lengths: np.ndarray) -> int:
    longest = 1
    for row in range(len(lengths)):
        longest = max(longest, lengths[row, 0] + lengths[row, 1])
    return longest


@kernel
def _join(
    src: np.ndarray,
    tgt: np.ndarray,
    lengths: np.ndarray,
    trailer: np.ndarray,
    pad_id: int,
    ids: np.ndarray,
    mask: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Padded on the right, so that a model's own position ids are right."""
    for row in range(len(src)):
        start, stop = lengths[row, 0], lengths[row, 0] + lengths[row, 1]
        for place in range(ids.shape[1]):
            ids[row, place], labels[row, place] = pad_id, IGNORED
            mask[row, place] = place < stop + len(trailer)
        for place in range(start):
            ids[row, place] = src[row, place]
        answer, answer_labels = ids[row, start:], labels[row, start:]
        for place in range(stop - start):
            answer[place] = answer_labels[place] = tgt[row, place]
        for place in range(len(trailer)):
            ids[row, stop + place] = trailer[place]


@kernel
def _pad_left(src: np.ndarray, lengths: np.ndarray, pad_id: int) -> None:
    for row in range(len(src)):
        ids, shift = src[row], src.shape[1] - lengths[row, 0]
        if shift > 0:
            for place in range(len(ids) - 1, -1, -1):
                ids[place] = ids[place - shift] if place >= shift else pad_id
