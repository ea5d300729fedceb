"""Tags: reserved tokens that open a source sentence, and that no text can produce.

A model of several target languages is told which one to write by a language tag, <2de> (Johnson et al.
2017). A corpus's own tag follows it, such as <bt> for back-translations (Caswell et al. 2019).
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lingo_dm.core.errors import LingoError


class Direction(NamedTuple):
    """The languages of some pairs, and their corpus's tag as the user wrote it."""

    src_lang: str
    tgt_lang: str
    tag: str | None = None

    def __str__(self) -> str:
        return f"{self.src_lang}-{self.tgt_lang}"


def corpus_tag(tag: object) -> str:
    """Gives <bt> for "bt" and for "<bt>"."""
    if not isinstance(tag, str) or not tag.strip("<>") or tag.lstrip("<").startswith("2"):
        raise LingoError(f"tag is {tag!r}. Give a word such as 'bt'; tags like <2de> are kept for languages.")
    return f"<{tag.removeprefix('<').removesuffix('>')}>"


def any_tag(tag: object) -> str:
    """A language's tag, or else a corpus's."""
    return tag if isinstance(tag, str) and re.fullmatch("<2.+>", tag) else corpus_tag(tag)


def needed_tags(directions: Iterable[Direction], extra: Sequence[str] = ()) -> list[str]:
    """The tags that a vocabulary must have to train on these, with any that are reserved for later."""
    directions = list(directions)
    targets = sorted({direction.tgt_lang for direction in directions} | set(target_languages(extra)))
    languages = [f"<2{language}>" for language in targets if len(targets) > 1]
    own = {corpus_tag(direction.tag) for direction in directions if direction.tag}
    return languages + sorted(own | {tag for tag in extra if not target_languages([tag])})


def target_languages(tags: Sequence[str]) -> list[str]:
    """Those that have a tag: none where a vocabulary serves only one."""
    return [tag[2:-1] for tag in tags if tag.startswith("<2")]


def opening_tags(direction: Direction, known: Sequence[str]) -> list[str]:
    """The tags before a source, given those that the vocabulary has."""
    languages = target_languages(known)
    if languages and direction.tgt_lang not in languages:
        raise LingoError(
            f"This vocabulary serves the target languages {', '.join(languages)}. "
            f"Set tgt_lang to one of them (it is {direction.tgt_lang!r})."
        )
    own = [corpus_tag(direction.tag)] if direction.tag else []
    require_tags(own, known)
    return [f"<2{direction.tgt_lang}>", *own] if languages else own


def require_tags(needed: Sequence[str], known: Sequence[str]) -> None:
    if missing := [tag for tag in needed if tag not in known]:
        raise LingoError(
            f"This data needs the tags {', '.join(missing)}, which the vocabulary lacks. Keep to the "
            "languages and tags that it was made with; a new one reserves tags by vocab.extra_tags."
        )
