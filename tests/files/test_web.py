"""Downloads and their stamps, against a server that misbehaves as real ones do."""

import base64
import gzip
import io
import os
import threading
import time
import traceback
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pandas as pd
import pytest

from lingo_dm import LingoError, LingoWarning, load_data
from lingo_dm.files.locations import stored_files
from lingo_dm.files.stamps import stamp_files, stamp_paths

DOG = [("dog", "Hund")]
TEXT = b"dog\tHund\n" * 100
SECRET = "hunter2"


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, path = self.server, self.path.partition("?")[0]
        server.requests.append((self.command, self.path, self.headers["Authorization"]))
        body = server.files.get(path[1:])
        headers = {"Location": body} if isinstance(body, str) else dict(server.headers)
        status = 404 if body is None else 302 if isinstance(body, str) else server.status[self.command]
        if status == 200 and self.command in server.length_on:
            headers.setdefault("Content-Length", len(body))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value() if callable(value) else value)
        self.end_headers()
        if status == 200 and self.command == "GET":
            self.wfile.write(body[: server.cut])

    do_GET = do_HEAD = answer

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.headers, self.requests = {"a.tsv": TEXT}, {}, []
        self.status, self.length_on, self.cut = {"HEAD": 200, "GET": 200}, ("HEAD", "GET"), None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that wants only the headers hangs up."""

    def downloads(self):
        return sum(method == "GET" for method, *_ in self.requests)


@pytest.fixture
def server():
    yield (server := Server())
    server.stop()


def test_every_kind_of_location(server, pairs):
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("a.en", "dog\n"), archive.writestr("a.de", "Hund\n")
    server.files |= {
        "a.en.gz": gzip.compress(b"dog\n"),
        "a.de.gz": gzip.compress(b"Hund\n"),
        "a.parquet": pd.DataFrame(DOG, columns=["src", "tgt"]).to_parquet(),
        "a.zip": zipped.getvalue(),
        "gr%C3%BC%C3%9Fe%201.tsv": b"dog\tHund\n",
        "big.tsv": TEXT * 2000,
    }
    for location in (
        "@/a.{lang}.gz",
        "@/a.parquet?download=true",
        "zip://a.{lang}::@/a.zip?v=a::b",
        "@/grüße 1.tsv",
    ):
        assert pairs(location.replace("@", server.url), "en", "de") == DOG
    assert len(load_data(f"{server.url}/big.tsv")) == 200_000


def test_signed_urls_are_sent_as_written(server):
    signed = "/a.tsv?cred=a%2Fb%2A%7e%3D&name=x+y%20z&raw=a/b*c[1]"
    server.files["moved.tsv"] = signed
    server.status["HEAD"] = 403  # as S3 answers when the signature is for GET
    for path in (signed, "/moved.tsv"):
        assert stamp_paths([server.url + path]) and len(load_data(server.url + path)) == 100
    assert {path for _, path, _ in server.requests} == {signed, "/moved.tsv"}


def test_a_password_goes_to_its_own_server_only(server, tmp_path, monkeypatch):
    other = Server()
    server.files |= {"near.tsv": "/a.tsv", "far.tsv": f"{other.url}/a.tsv"}
    for name in ("near.tsv", "far.tsv"):
        load_data(server.url.replace("://", "://me:p%2Fw@") + f"/{name}")
    other.stop()
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password p/w")
    (tmp_path / ".netrc").chmod(0o600)
    load_data(f"{server.url}/a.tsv")
    assert {sent for *_, sent in server.requests} == {"Basic " + base64.b64encode(b"me:p/w").decode()}
    assert {sent for *_, sent in other.requests} == {None}


@pytest.mark.parametrize(("name", "layers"), [("a.tsv", 1), ("a.tsv.gz", 1), ("a.tsv.gz", 2)])
@pytest.mark.parametrize("length_on", [("HEAD", "GET"), ()])
def test_content_encoding(name, layers, length_on, server, pairs):
    server.files[name] = gzip.compress(gzip.compress(TEXT) if layers == 2 else TEXT)
    server.headers, server.length_on = {"Content-Encoding": "gzip", "ETag": '"1"'}, length_on
    assert stamp_paths([f"{server.url}/{name}"]) and pairs(f"{server.url}/{name}") == DOG * 100
    for server.cut in (0, 20, -4):
        with pytest.raises(LingoError, match="cannot be read"):
            load_data(f"{server.url}/{name}")


@pytest.mark.parametrize("length_on", [("HEAD", "GET"), ("HEAD",), ("GET",)])
@pytest.mark.parametrize("cut", [0, 90])
def test_a_download_that_is_cut_short(length_on, cut, server):
    server.length_on, server.cut = length_on, cut
    with pytest.raises(LingoError, match=f"ended after {cut} of 900 bytes"):
        load_data(f"{server.url}/a.tsv")


def test_an_etag_without_a_length_is_not_trusted(server):
    url = f"{server.url}/a.tsv"
    server.headers, server.length_on, server.cut = {"ETag": '"1"'}, (), 90
    of_the_cut_file, server.cut = stamp_paths([url]), None
    assert stamp_paths([url]) != of_the_cut_file
    server.cut = 90  # this would be cached under the whole file's stamp
    with pytest.raises(LingoError, match="ended after 90 of 900"):
        load_data(url)
    server.files["a.tsv"], server.cut = TEXT[:9], None
    assert len(load_data(url)) == 1


def test_a_length_that_was_given_for_another_encoding(server):
    server.files["a.tsv"], server.headers = (
        gzip.compress(b"a\tb"),
        {"ETag": '"1"', "Content-Encoding": "gzip"},
    )
    stamp_paths([f"{server.url}/a.tsv"])
    server.files["a.tsv"], server.headers = b"a\tb", {"ETag": '"1"'}
    assert len(load_data(f"{server.url}/a.tsv")) == 1


def test_a_shorter_file_needs_another_etag(server):
    url, server.headers = f"{server.url}/a.tsv", {"ETag": '"1"'}
    stamp_paths([url])
    server.files["a.tsv"] = TEXT[:90]  # as from a proxy that kept a part
    with pytest.raises(LingoError, match="ended after 90 of 900"):
        load_data(url)
    stamp_paths([url])
    server.files["a.tsv"], server.headers = TEXT[:9], {"ETag": '"2"'}
    assert len(load_data(url)) == 1


@pytest.mark.parametrize(
    ("header", "values"),
    [("ETag", ['"1"', '"2"']), ("Last-Modified", [f"Mon, 01 Jan 2024 00:00:0{s} GMT" for s in (0, 1)])],
)
def test_a_stamp_from_headers_downloads_nothing(header, values, server):
    server.files["moved.tsv"] = "/a.tsv"
    stamps = []
    for server.headers[header] in (values[0], *values):
        stamps.append(stamp_paths([f"{server.url}/moved.tsv"]))
    assert stamps[0] == stamps[1] != stamps[2] and not server.downloads()
    server.files["a.tsv"] = TEXT * 2
    assert stamp_paths([f"{server.url}/moved.tsv"]) != stamps[2]


def test_a_cache_that_cannot_be_written_is_no_error(server, write):
    url = f"{server.url}/a.tsv"
    assert stamp_paths([url], write("not_a_folder", "")) == stamp_paths([url])


@pytest.mark.parametrize("is_made_on_request", [False, True])
def test_without_such_headers_the_content_counts(is_made_on_request, server):
    if is_made_on_request:
        server.headers["Last-Modified"] = lambda: BaseHTTPRequestHandler.date_time_string(None)
    stamps = []
    for server.files["a.tsv"] in (b"a\tb", b"a\tb", b"a\tc"):
        stamps.append(stamp_paths([f"{server.url}/a.tsv"]))
    assert stamps[0] == stamps[1] != stamps[2]


def test_two_changes_within_a_second(server):
    stamps = set()
    for server.files["a.tsv"] in (b"a\tb", b"a\tc"):
        server.headers["Last-Modified"] = BaseHTTPRequestHandler.date_time_string(None)
        stamps.add(stamp_paths([f"{server.url}/a.tsv"]))
    assert len(stamps) == 2


def test_the_stamp_is_of_the_full_url(server):
    server.headers["ETag"] = '"1"'
    assert len({stamp_paths([f"{server.url}/a.tsv?id={number}"]) for number in (1, 2)}) == 2


@pytest.mark.parametrize(
    "stamp", [stamp_paths, lambda urls, memory: stamp_files(stored_files(*urls), memory)]
)
def test_the_last_stamp_stands_in_while_the_server_is_gone(stamp, server, tmp_path):
    url = server.url.replace("://", f"://me:{SECRET}@") + f"/a.tsv?t={SECRET}"
    stamp([url], tmp_path)
    server.files["a.tsv"] = TEXT * 2
    last = stamp([url], tmp_path)
    assert SECRET not in str([(path, path.read_text()) for path in tmp_path.iterdir()])
    for status, message in ((404, "not found"), (403, "credentials"), (401, "credentials")):
        server.status = {"HEAD": status, "GET": status}
        with pytest.raises(LingoError, match=message) as error:
            stamp([url], tmp_path)
        assert SECRET not in "".join(traceback.format_exception(error.value))
    server.status = {"HEAD": 503, "GET": 503}
    for _ in range(2):
        with pytest.warns(LingoWarning, match="cannot be reached.*out of date") as caught:
            assert stamp([url], tmp_path) == last
        assert SECRET not in str(caught[0].message)
        server.stop()
    with pytest.raises(LingoError, match="cannot be reached"):
        stamp([url], tmp_path / "other")


def test_a_remote_glob_while_the_store_is_gone(tmp_path, monkeypatch):
    class EndpointConnectionError(Exception):
        pass

    def fail(*_, **__):
        raise EndpointConnectionError

    store, pattern = fsspec.filesystem("memory"), f"memory://{tmp_path}/*.tsv"
    store.pipe(f"{tmp_path}/a.tsv", TEXT)
    last = stamp_paths([pattern], tmp_path)
    monkeypatch.setattr(type(store), "glob", fail)
    with pytest.warns(LingoWarning, match="cannot be reached"):
        assert stamp_paths([pattern], tmp_path) == last


@pytest.mark.parametrize("size", [10, (64 << 20) + 1])
def test_a_local_edit_that_keeps_size_and_time(size, write):

    os.truncate(write("a.tsv", "a"), size)
    before, status = stamp_paths(["a.tsv"]), os.stat("a.tsv")
    time.sleep(0.02)  # a tick of the file system's clock
    assert stamp_paths(["a.tsv"]) == before
    if size == 10:  # as a fresh checkout does
        os.utime("a.tsv")
        assert stamp_paths(["a.tsv"]) == before
    with Path("a.tsv").open("r+b") as file:
        file.write(b"b")
    os.utime("a.tsv", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert stamp_paths(["a.tsv"]) != before
