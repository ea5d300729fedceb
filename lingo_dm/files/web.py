"""HTTP and HTTPS, through urllib.

fsspec's client rewrites the escapes of signed URLs, and does not show the headers that tell whether a
download is whole.
"""

import netrc
import string
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from email.utils import parsedate_to_datetime
from ssl import SSLCertVerificationError
from typing import IO, Any
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from lingo_dm.files.streams import checked_length, decompressed

# Seconds of silence. A start with a complete cache waits out the first, so it is the shorter.
_ANSWER_TIMEOUT, _DOWNLOAD_TIMEOUT = 20, 120
_GZIP_MAGIC = b"\x1f\x8b"

_stamped: dict[str, tuple[int, str | None]] = {}  # each URL's size and ETag when this process last asked


class Web:
    """Stands where another remote file has its fsspec file system."""

    def info(self, url: str) -> dict[str, Any]:
        """The size and the headers that change with the content, as far as the server gives them."""
        headers = _headers(url)
        if "ETag" not in headers and _is_just_modified(headers):
            # Last-Modified counts whole seconds, so it would miss another change within this one.
            time.sleep(1)
            if _is_just_modified(headers := _headers(url)):  # as a page that is made on request always is
                del headers["Last-Modified"]
        names = ("ETag", "Content-MD5") if "ETag" in headers else ("Last-Modified", "Content-MD5")
        self.expect(url, 0 if _is_compressed(headers) else _length(headers), headers["ETag"])
        return {"size": _length(headers), **{name: headers[name] for name in names}}

    def expect(self, url: str, size: int, etag: str | None = None) -> None:
        """What is downloaded next is cached under a stamp of this many bytes, and must have them all."""
        _stamped[url] = size, etag

    @contextmanager
    def open(self, url: str, mode: str = "rb") -> Iterator[IO[bytes]]:
        """The file's bytes, without the compression that the server added for the transfer."""
        with _ask(url, "GET", "gzip", _DOWNLOAD_TIMEOUT) as response:
            size = _length(response.headers)
            if not _is_compressed(response.headers):
                if not size and url not in _stamped:
                    self.info(url)
                stamped_size, etag = _stamped.get(url, (0, None))
                if not size or (etag and etag == response.headers["ETag"]):
                    size = max(size, stamped_size)
                try:
                    yield checked_length(response, size)
                except EOFError:
                    _stamped.pop(url, None)  # the file may really be shorter now
                    raise
                return
            stream = checked_length(response, size or len(_GZIP_MAGIC))  # gzip checks the rest
            # Some servers declare a .gz file's own compression, and others compress it once more.
            is_stored_so = urlsplit(url).path.lower().endswith((".gz", ".tgz")) and (
                zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(stream.peek(), 2) != _GZIP_MAGIC
            )
            yield stream if is_stored_so else decompressed(stream, "gzip")


def _headers(url: str) -> Message:
    try:
        response = _ask(url, "HEAD", "identity", _ANSWER_TIMEOUT)
    except OSError as error:
        if not isinstance(error.__cause__, HTTPError):
            raise
        response = _ask(url, "GET", "identity", _ANSWER_TIMEOUT)  # a signature holds for one method only
    with response:
        return response.headers


def _length(headers: Message) -> int:
    """0 if the server does not say."""
    length = headers.get("Content-Length", "").strip()
    return int(length) if length.isdecimal() else 0


def _is_compressed(headers: Message) -> bool:
    return headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip")


def _is_just_modified(headers: Message) -> bool:
    with suppress(ValueError):  # a date that is missing or malformed
        now = parsedate_to_datetime(headers["Date"]).timestamp() if "Date" in headers else time.time()
        return -1 <= now - parsedate_to_datetime(headers.get("Last-Modified", "")).timestamp() < 1
    return False


def _ask(url: str, method: str, encoding: str, timeout: float) -> Any:
    parts = urlsplit(url)
    origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    # Only what cannot be sent at all is escaped: spaces, and letters outside ASCII.
    target = quote(url[len(f"{parts.scheme}://{parts.netloc}") :], safe=string.punctuation)
    passwords = request.HTTPPasswordMgrWithPriorAuth()  # for this origin, and none that it redirects to
    if parts.username is not None:
        passwords.add_password(None, origin, unquote(parts.username), unquote(parts.password or ""), True)
    else:
        with suppress(OSError, netrc.NetrcParseError):
            if login := netrc.netrc().authenticators(parts.hostname or ""):
                passwords.add_password(None, origin, login[0], login[2], True)
    authorize = request.HTTPBasicAuthHandler(passwords)
    authorize.http_error_401 = lambda *_: None  # type: ignore[method-assign]  # the password is sent already
    opener = request.build_opener(request.HTTPCookieProcessor, authorize)
    headers = {"Accept-Encoding": encoding, "User-Agent": "lingo_dm"}
    try:
        return opener.open(request.Request(origin + target, headers=headers, method=method), timeout=timeout)
    except HTTPError as error:
        error.close()
        is_temporary = error.code >= 500 or error.code in (408, 429)
        kinds = {401: PermissionError, 403: PermissionError, 404: FileNotFoundError, 410: FileNotFoundError}
        kind = ConnectionError if is_temporary else kinds.get(error.code, OSError)
        raise kind(f"the server answers {error.code} {error.reason}") from error
    except URLError as error:
        is_untrusted = isinstance(error.reason, SSLCertVerificationError)
        raise ConnectionError(
            f"{error.reason}{'; SSL_CERT_FILE names the authorities to trust' if is_untrusted else ''}"
        ) from error
