"""Keeping passwords and tokens out of everything that is shown or saved.

No list of names can tell which parts of a URL are secret, so its password and every query value are hidden:

    https://me:pw@example.org/a.tsv?sig=abc  ->  https://<hidden>@example.org/a.tsv?sig=<hidden>

The marker stays visible, so that a saved config or checkpoint asks for the URL again, where a URL with the
secret cut out would be tried and fail for no clear reason.
"""

import re
import traceback

HIDDEN = "<hidden>"

_USER = re.compile(
    r"""
    \b([A-Za-z][A-Za-z0-9+]{0,30})://
    (   [^/?\s]{1,4096}                                       # up to the last @ before the path
      | [^/:@\s\[]{0,256} :(?!:|\d+(?:[/?\s]|$)) [^@\n]{0,256} (?:@[^/?\s]{0,256})?  # a password with / or ?
    )@""",
    re.VERBOSE,
)
# Here a colon before an @ is no password: github://owner:repository@commit, file://C:/me@work.
_WITHOUT_PASSWORDS = {"github", "git", "file", "local", "zip", "tar"}
# A query begins after a slash. Libraries also quote a path and its query without the host.
_QUERY_START = re.compile(r"/[^/?#\s]*[?#]")
_QUERY_VALUE = re.compile(r"([?&#][^=?&#/\s]+=)([^&\s]+)")
_WEB_QUERY = re.compile(r"(?i)(https?://[^?\s]{1,4096})(\?\S+)")
_NAMELESS_VALUE = re.compile(r"(^\?|&(?![^=&]*=(?:&|$)))([^=&]+=*)(?=&|$)")  # = pads base64
_CONNECTION_STRING = re.compile(r"(?i)(\b(?:password|pwd|accountkey)=)([^;&\s]+)")

# The last word of a name says what the value is: `access_token` is a token, `token_column` is a column.
_SECRET_WORD = re.compile(
    r"(token|secret|pass(word|wd|phrase)|^pass|pwd|^pw|credentials?|creds|^auth|authorization|^bearer|jwt|^pat"
    r"|cookies?|^sig|signature|^sas|^keys?|(api|access|secret|private|auth)keys?)$"
)
# What these words qualify is a piece of text or the name of a field: `bos_token`, `sort_key`.
_ORDINARY_KINDS = re.compile(
    r"bos|eos|pad|unk|unknown|sep|separator|cls|mask|start|end|stop|special|split|tag|placeholder|lang|language"
    r"|src|tgt|source|target|text|translation|doc|id|sort|group|join|primary|partition|cache|column|field|json"
)


def without_credentials(text: str) -> str:
    """A location or a message, with HIDDEN for the password and the query values of each URL in it."""
    text = _USER.sub(_hide_user, text)
    text = _WEB_QUERY.sub(lambda url: url[1] + _NAMELESS_VALUE.sub(_hide_value, url[2]), text)
    if query := _QUERY_START.search(text):
        start = query.end() - 1
        text = text[:start] + _QUERY_VALUE.sub(_hide_value, text[start:])
    return _CONNECTION_STRING.sub(_hide_value, text)


def _hide_user(match: re.Match[str]) -> str:
    scheme, user = match[1].lower(), match[2]
    # On the web a lone user name is often a token. Elsewhere it is a name: abfs://container@account.
    is_secret = "http" in scheme or (":" in user and scheme not in _WITHOUT_PASSWORDS)
    return f"{match[1]}://{HIDDEN}@" if is_secret else match[0]


def _hide_value(match: re.Match[str]) -> str:
    punctuation = match[2][len(match[2].rstrip("'\").,:;")) :]  # of the sentence around the URL
    return match[1] + HIDDEN + punctuation


def is_withheld(text: str) -> bool:
    """Whether this is HIDDEN, or a URL in which HIDDEN stands for something."""
    return text == HIDDEN or any(
        mark in text for mark in (f"://{HIDDEN}@", f"={HIDDEN}", f"?{HIDDEN}", f"&{HIDDEN}")
    )


def is_secret_name(name: str) -> bool:
    """Whether an argument of this name holds a secret, if its value is a string."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower())
    while words and words[-1] in ("id", "value", "string", "str", "header"):  # as in aws_access_key_id
        words.pop()
    if not words or not _SECRET_WORD.search(words[-1]):
        return False
    is_ordinary = len(words) == 2 and words[1] in ("token", "key", "keys")
    return not (is_ordinary and _ORDINARY_KINDS.fullmatch(words[0]) and words != ["id", "token"])


def safe_cause(error: BaseException) -> BaseException | None:
    """For `raise ... from safe_cause(error)`: the error, unless its traceback would show a credential."""
    shown = "".join(traceback.format_exception(error))
    return error if without_credentials(shown) == shown else None
