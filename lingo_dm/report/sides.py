"""Whether the two sides of a corpus have changed places, judged from a sample and with no model."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lingo_dm.core.arrays import text_bytes
from lingo_dm.core.languages import standard_code

# A few of the commonest words of languages that share their script with many others.
_COMMON_WORDS = {
    "af": "die en van nie het om te vir wat",
    "ca": "el els amb per que una és dels i",
    "cs": "se na je že to pro jsem ale jako",
    "cy": "yn y ac mae ar yr wedi ei bod",
    "da": "og at det er til på af ikke jeg",
    "de": "der die und das ist ein eine nicht mit auf ich",
    "en": "the and of is to with that you it are",
    "es": "el la los las que y una por con es",
    "et": "ja on ei et see oli kui ning ta",
    "eu": "eta da ez bat du dira ere zen",
    "fi": "ja on ei että se oli hän mutta ovat",
    "fr": "le les des et est une dans du je pas",
    "ga": "an agus na ar tá go ag sé",
    "ha": "da ya na ta ba cikin wani suka",
    "hr": "je se na da su za od koji",
    "hu": "az és hogy nem egy is van meg",
    "id": "yang dan di ini itu dengan tidak untuk",
    "is": "og að er í á sem ekki við",
    "it": "il di che è non per una della gli sono",
    "lt": "ir kad yra su iš buvo į tai",
    "lv": "un ir ka ar par uz no kas",
    "ms": "yang dan di ini itu dengan tidak untuk",
    "nb": "og det er på til av ikke jeg å",
    "nl": "het een van en ik niet dat op zijn",
    "no": "og det er på til av ikke jeg å",
    "pl": "się nie w na że jest z jak",
    "pt": "o os que não uma do da em com é",
    "ro": "și şi în cu nu este pe care să",
    "sk": "sa na je že to pre som ale ako",
    "sl": "je se na da so za ki pa",
    "sv": "och att det är på som för inte jag",
    "sw": "na ya wa kwa ni katika za kuwa",
    "tl": "ang ng sa mga ay na ko hindi",
    "tr": "bir ve bu için ile çok değil olarak",
    "vi": "và của là không có một những được",
    "yo": "ti ni àti tí ó sí ní pé",
}
_SCRIPTS = {
    "Arabic": "ar fa ur ps ckb",
    "Armenian": "hy",
    "Bengali": "bn as",
    "Cyrillic": "ru uk bg be mk kk ky tg mn tt",
    "Devanagari": "hi mr ne sa",
    "Ethiopic": "am ti",
    "Georgian": "ka",
    "Greek": "el",
    "Gujarati": "gu",
    "Han": "zh yue",
    "Hangul": "ko",
    "Hebrew": "he yi",
    "Hiragana": "ja",
    "Kannada": "kn",
    "Khmer": "km",
    "Lao": "lo",
    "Malayalam": "ml",
    "Myanmar": "my",
    "Sinhala": "si",
    "Tamil": "ta",
    "Telugu": "te",
    "Thai": "th",
    "Tibetan": "bo dz",
}
# The signs of a language must be in this share of the rows on the wrong side, and this many times rarer on
# the right one. Clean NTREX and Multi30k never have more on the wrong side than on the right.
_LEAST_SHARE, _CONTRAST = 0.2, 2
_CLEARLY_CLOSER = 0.03  # in cosine; two samples of one language differ by less


def contradicts_languages(sides: Sequence[pa.Array], languages: Sequence[str]) -> bool | None:
    """True if the sides are swapped, False if they are not, None if the languages do not say."""
    findings = set()
    for own, language in enumerate(languages):
        if signs := _signs_of(standard_code(language) or ""):
            shares = [pc.match_substring_regex(side, signs).true_count / len(side) for side in sides]
            if max(shares) >= max(_LEAST_SHARE, _CONTRAST * min(shares)):
                findings.add(shares[own] < shares[1 - own])
    return findings.pop() if len(findings) == 1 else None


def _signs_of(code: str) -> str | None:
    if code in _COMMON_WORDS:
        return f"(?i)(^| )({_COMMON_WORDS[code].replace(' ', '|')}) "
    return next((rf"\p{{{script}}}" for script, codes in _SCRIPTS.items() if code in codes.split()), None)


def mirrors(sides: Sequence[pa.Array], others: Sequence[pa.Array]) -> bool:
    """Whether each side is spelt more like the other corpus's opposite side than like its own."""
    likeness = (
        np.array([_spelling(side) for side in sides]) @ np.array([_spelling(side) for side in others]).T
    )
    return bool((likeness[[0, 1], [1, 0]] > likeness.diagonal() + _CLEARLY_CLOSER).all())


def _spelling(texts: pa.Array) -> np.ndarray:
    """A unit vector of pairs of bytes. Square roots keep the commonest from deciding alone."""
    data = np.frombuffer(text_bytes(pc.utf8_lower(texts)), np.uint8).astype(np.int32)
    counts = np.bincount(data[:-1] << 8 | data[1:], minlength=1 << 16)
    return np.sqrt(counts / max(1, int(counts.sum())))
