"""Telling the special tokens of a prompt from data that merely spells one.

A tokenizer turns "</s>" into its end token wherever it stands, so a sentence about HTML would end early.
Its `split_special_tokens` is no cure: it also splits those of the chat template, and a unigram model finds
"</s>" among its pieces anyway. So in prompts each special token is replaced by a random *alias*, and a copy
of the tokenizer knows the special tokens by their aliases alone.
"""

import re
import secrets
from collections.abc import Iterable, Mapping
from typing import Any

ALIAS_START = f"q{secrets.token_hex(6)}"  # lower-case ASCII, which every normalizer leaves alone
ALIAS = re.compile(f"{ALIAS_START}(\\d+)z")


def alias(number: int) -> str:
    return f"{ALIAS_START}{number}z"


def with_aliases(text: str, special: Mapping[str, int]) -> str:
    present = sorted((token for token in special if token in text), key=len, reverse=True)
    if not present:
        return text
    return re.sub("|".join(map(re.escape, present)), lambda found: alias(special[found[0]]), text)


def special_tokens(tokenizer: Any, language_tokens: Iterable[str]) -> dict[str, int]:
    """Also the added tokens that the chat template writes, which not every model marks as special."""
    template = str(tokenizer.chat_template or "")
    added = [
        token.content
        for token in tokenizer.added_tokens_decoder.values()
        if token.special or (token.content.strip() and token.content in template)
    ]
    tokens = list(dict.fromkeys([*tokenizer.all_special_tokens, *added, *language_tokens]))
    return dict(zip(tokens, tokenizer.convert_tokens_to_ids(tokens), strict=True))


def aliased_description(description: dict[str, Any], special: Mapping[str, int]) -> dict[str, Any]:
    """The content of tokenizer.json, with each special token renamed."""
    names = {token: alias(number) for token, number in special.items()}
    model = dict(description["model"])
    if model["type"] == "Unigram":
        model["vocab"] = [(names.get(piece, piece), score) for piece, score in model["vocab"]]
    else:
        model["vocab"] = {names.get(piece, piece): number for piece, number in model["vocab"].items()}
        model["unk_token"] = names.get(model["unk_token"], model["unk_token"])
    if "merges" in model:
        model["merges"] = [
            pair for pair in model["merges"] if names.keys().isdisjoint([*pair, "".join(pair)])
        ]
    added = [
        {**one, "content": names.get(one["content"], one["content"])} for one in description["added_tokens"]
    ]
    return {**description, "model": model, "added_tokens": added}
