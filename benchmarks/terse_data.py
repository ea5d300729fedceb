"""Terse text from Debian's packages: gettext catalogues and FreeDict's dictionaries.

The stored weights were fitted on none of these, though on some of their English in other languages.
Those that are not installed are left out.
"""

import gettext
import gzip
import os
import re
from pathlib import Path

Pairs = list[tuple[str, str]]
_ROWS = 3000
_CATALOGUES = {
    "ko": "gtk30",
    "he": "gtk30",
    "hu": "gtk20-properties",
    "ar": "gtk20",
    "vi": "coreutils",
    "ta": "glib20",
    "pl": "xkeyboard-config",
    "zh_TW": "system-config-printer",
    "tr": "gdk-pixbuf",
    "el": "iso_3166-1",
    "uk": "iso_4217",
    "ja": "iso_639-2",
}
_DICTIONARIES = ("afr", "cym", "hrv", "hun", "ita", "srp")  # dict-freedict-eng-*


def catalogues() -> dict[str, Pairs]:
    found = {}
    for language, name in _CATALOGUES.items():
        if path := gettext.find(name, "/usr/share/locale", [language]):
            with open(path, "rb") as file:
                entries = gettext.GNUTranslations(file)._catalog  # type: ignore[attr-defined]
            pairs = [(key.split("\x04")[-1], text) for key, text in entries.items() if isinstance(key, str)]
            found[f"{name}, {language}"] = _tidy(pairs)[:_ROWS]
    return found


def dictionaries() -> dict[str, Pairs]:
    """The middle of each, as headwords beside their first meaning. DICTD names another folder to look in."""
    found = {}
    for language in _DICTIONARIES:
        path = Path(os.environ.get("DICTD", "/usr/share/dictd"), f"freedict-eng-{language}.dict.dz")
        if path.exists():
            text = gzip.decompress(path.read_bytes()).decode()
            pairs = _tidy(re.findall(r"^(\S.*?) /.*/.*\n\s*(?:\d\. )?([^,;(\n]*)", text, re.MULTILINE))
            found[language] = pairs[max(len(pairs) - _ROWS, 0) // 2 :][:_ROWS]
    return found


def _tidy(pairs: Pairs) -> Pairs:
    return [
        (" ".join(src.split()), " ".join(tgt.split())) for src, tgt in pairs if src.strip() and tgt.strip()
    ]
