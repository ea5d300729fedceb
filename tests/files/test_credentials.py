"""Passwords and query values are never shown or saved."""

import string
import time
import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lingo_dm import LingoError, load_data
from lingo_dm.files.atomic import atomic_write
from lingo_dm.files.credentials import HIDDEN, is_secret_name, is_withheld, safe_cause, without_credentials
from lingo_dm.files.locations import find_files


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:pw@host/a.tsv", "https://#@host/a.tsv"),
        ("HTTPS://ghp_abc@host:8443/a@b.tsv", "HTTPS://#@host:8443/a@b.tsv"),
        ("https://me@work.org:p@ss@host/a.tsv?to=a@b.c&sig=x", "https://#@host/a.tsv?to=#&sig=#"),
        ("s3://KEY:ab/cd+ef@bucket/a.tsv", "s3://#@bucket/a.tsv"),
        ("ftp://me:two words@host/a.tsv", "ftp://#@host/a.tsv"),
        (
            "https://host/a.{lang}?X-Amz-Signature=a%2Fb&v=1&empty=",
            "https://host/a.{lang}?X-Amz-Signature=#&v=#&empty=",
        ),
        ("https://host?rlkey=a==", "https://host?rlkey=#"),
        ("https://host/a.tsv?abc123==", "https://host/a.tsv?#"),
        ("https://host/a.tsv?v=1&abc123&def==", "https://host/a.tsv?v=#&#&#"),
        ("zip://*.tsv::https://me:pw@host/a.zip?t=1", "zip://*.tsv::https://#@host/a.zip?t=#"),
        (
            "abfs://data@account.dfs.core.windows.net/a?sig=x",
            "abfs://data@account.dfs.core.windows.net/a?sig=#",
        ),
        ("postgresql+psycopg://me:pw@db/corpus", "postgresql+psycopg://#@db/corpus"),
        ("host=db password=pw user=me", "host=db password=# user=me"),
        ("403, url='https://host/a?jwt=e.y.J', sorry", "403, url='https://host/a?jwt=#', sorry"),
        (
            "Max retries exceeded with url: /a.tsv?code=abc (refused)",
            "Max retries exceeded with url: /a.tsv?code=# (refused)",
        ),
    ],
)
def test_what_is_hidden(text, shown):
    shown = shown.replace("#", HIDDEN)
    assert without_credentials(text) == without_credentials(shown) == shown
    assert is_withheld(shown) and not is_withheld(text)


@pytest.mark.parametrize(
    "text",
    [
        "abfs://container@account.dfs.core.windows.net/a.tsv",
        "sftp://me@host:22/a.tsv",
        "hf://datasets/owner/name@main/a.tsv",
        "github://owner:repository@main/a.tsv",
        "http://host:8080/me@work/a.tsv",
        "http://[::1]:8080/me@work/a.tsv",
        "file://C:/me@work/a.tsv",
        "zip://a.tsv::me@work.zip",
        "s3://bucket/part?/lang=en/*.tsv",
        "data/part?.tsv",
        "R&D=1/a.tsv",
        "tcp://scheduler:8786",
        "Is it x=1? Set a=2&b=3.",
    ],
)
def test_what_holds_no_secret_is_kept(text):
    assert without_credentials(text) == text


@given(st.text(string.ascii_letters + string.digits + "-._~%!$'()*+,;=:@/", max_size=12))
def test_no_password_or_value_shows(middle):
    secret = f"QQ{middle}QQ"
    for url in (f"https://me:{secret.replace('@', '')}@host/a.tsv", f"https://host/a.tsv?a=1&b={secret}&c=2"):
        assert "QQ" not in without_credentials(f"{url} was not found.")


def test_long_text_takes_no_long_time():
    started = time.process_time()
    for piece in ("a", "/", "a://", "http://a:", "/?", "&a", "http://a?"):
        without_credentials(piece * (100_000 // len(piece)))
    assert time.process_time() - started < 20  # the square of this length would take minutes


def test_secret_names():
    secret = """api_key apiKey APIKey apikey accessToken jwt subscription-key token hf_token HF_TOKEN password
        db_passwd client_secret aws_access_key_id aws_secret_access_key Authorization auth key id_token
        X-Api-Key sas_token credentials cookie"""
    ordinary = """max_token_count bos_token eos_token pad_token tokenizer tokens max_tokens token_column author
        monkey keyword src_key sort_key secret_file password_env signal design id path bypass"""
    assert [name for name in secret.split() if not is_secret_name(name)] == []
    assert [name for name in ordinary.split() if is_secret_name(name)] == []


def test_a_cause_is_kept_only_if_its_whole_chain_is_clean():
    error = ValueError("bad row")
    assert safe_cause(error) is error
    error.__cause__ = OSError("https://host/a?" + "token=abc")
    assert safe_cause(error) is None


SECRET = "hunter2"


@pytest.mark.parametrize(
    "location",
    [
        "nothing://me:@@host/a.tsv",
        "memory://a.tsv?token=@",
        "ftp://me:@/x@127.0.0.1/a.tsv",
        "zip://a.tsv::memory://me:@@a.zip",
    ],
)
def test_tracebacks_show_no_secret(location):
    with pytest.raises(LingoError) as error:
        load_data(location.replace("@", SECRET, 1), format="tsv")
    assert SECRET not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize("location", ["https://me:pw@127.0.0.1/a.tsv", "zip://a.tsv::memory://a.zip?t=1"])
def test_a_saved_url_is_asked_for_again(location):
    with pytest.raises(LingoError, match="Give the full URL again"):
        find_files(without_credentials(location))
    with (
        pytest.raises(LingoError, match="Give the full URL again"),
        atomic_write(without_credentials(location)),
    ):
        pass
