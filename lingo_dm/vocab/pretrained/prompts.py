"""Prompts and chat templates, reduced to fixed text with gaps that each row fills."""

import re
from collections.abc import Mapping
from string import Formatter
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import strings, whole
from lingo_dm.core.errors import LingoError
from lingo_dm.core.languages import UNNAMED, english_name
from lingo_dm.vocab.pretrained.special_tokens import with_aliases
from lingo_dm.vocab.tags import Direction

TRANSLATE = "translate {src_name} to {tgt_name}: {src}"
LANGUAGE_FIELDS = ("src_lang", "tgt_lang", "src_name", "tgt_name")

# A template that escapes or rewrites its messages would change these characters.
_GAP = 'Gäp"<&{}paG'
_GAPS = re.compile(_GAP.format(r"(\d+)"))


class Field(NamedTuple):
    name: str
    format: str = ""


Template = list[str | Field]


def parse_prompt(prompt: str) -> Template:
    try:
        parsed = list(Formatter().parse(prompt))
    except ValueError as error:
        raise LingoError(
            f"The prompt {prompt!r} cannot be read: {error}. Write a brace as {{{{ or }}}}."
        ) from error
    template: Template = []
    for text, name, spec, conversion in parsed:
        if name in ("", "tgt") or conversion or (name == "src" and spec):
            raise LingoError(
                f"The prompt {prompt!r} may use {{src}}, {{{'}, {'.join(LANGUAGE_FIELDS)}}} and carried "
                "columns, and nothing else. The target follows the prompt by itself."
            )
        template += [text] if name is None else [text, Field(name, spec or "")]
    if Field("src") not in template:
        raise LingoError(f"The prompt {prompt!r} must say where the source goes, with {{src}}.")
    return template


def columns_in(prompt: str) -> list[str]:
    names = (part.name for part in parse_prompt(prompt) if isinstance(part, Field))
    return [name for name in dict.fromkeys(names) if name not in ("src", *LANGUAGE_FIELDS)]


def for_direction(prompt: str, direction: Direction) -> Template:
    """The prompt with its languages filled in."""

    def filled(field: Field) -> str | Field:
        if field.name not in LANGUAGE_FIELDS:
            return field
        argument = f"{field.name[:3]}_lang"
        language = getattr(direction, argument)
        if language in UNNAMED:
            raise LingoError(
                f"The prompt {prompt!r} names the languages. Set {argument}, or give another prompt."
            )
        return language if field.name == argument else english_name(language) or language

    return _joined([part if isinstance(part, str) else filled(part) for part in parse_prompt(prompt)])


def in_chat(tokenizer: Any, prompt: Template) -> tuple[Template, str]:
    """What the chat template writes before the assistant's answer, and after it."""
    fields = [part for part in prompt if isinstance(part, Field)]
    question = "".join(part if isinstance(part, str) else _GAP.format(fields.index(part)) for part in prompt)
    answer = _GAP.format(len(fields))
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    remedy = "Set pretrained.chat to False, or give the tokenizer another template."
    try:
        text = tokenizer.apply_chat_template(messages, tokenize=False)
    except Exception as error:  # a template may raise anything
        raise LingoError(
            f"The chat template fails on a question and its answer: {error}. {remedy}"
        ) from error
    before, _, after = text.partition(answer)
    if text.count(answer) != 1 or _GAPS.findall(before) != _GAPS.findall(question):
        raise LingoError(f"The chat template does not write each message once and as it is. {remedy}")
    parts = _GAPS.split(before)
    return [fields[int(part)] if place % 2 else part for place, part in enumerate(parts)], after


def aliased(template: Template, special: Mapping[str, int]) -> Template:
    return [with_aliases(part, special) if isinstance(part, str) else part for part in _joined(template)]


def _joined(template: Template) -> Template:
    """Text and fields in turn, beginning and ending with text."""
    joined: Template = [""]
    for part in template:
        if isinstance(part, str):
            joined[-1] = f"{joined[-1]}{part}"
        else:
            joined += [part, ""]
    return joined


def fill(template: Template, values: Mapping[str, pa.Array | pa.ChunkedArray]) -> pa.Array:
    """The text of each row; or one text for all, if the template has no fields."""
    parts = [
        pa.scalar(part, pa.large_string()) if isinstance(part, str) else _formatted(values[part.name], part)
        for part in template
        if part
    ]
    if not any(isinstance(part, Field) for part in template):
        return strings(["".join(map(str, template))])
    return (
        parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, pa.scalar("", pa.large_string()))
    )


def _formatted(column: pa.Array | pa.ChunkedArray, field: Field) -> pa.Array:
    """As Python's `format` writes it. A missing value is left out."""
    column = whole(column)
    if column.type in (pa.string(), pa.large_string()) and not field.format:
        return column.cast(pa.large_string()).fill_null("")
    try:
        return strings(["" if value is None else format(value, field.format) for value in column.to_pylist()])
    except (ValueError, TypeError) as error:
        raise LingoError(
            f"The prompt cannot write the column {field.name!r} as {field.format!r}: {error}."
        ) from error
